// Draws a graph's edges between its nodes, once the browser has laid those out.

import { h, patch } from './dom.js';

/**
 * `from` and `to` are the `data-node` of two nodes. The labels sit by the watch: one above the line, and one below.
 * @typedef {{from: string, to: string, kind: 'events' | 'keys' | 'read', isBusy?: boolean, above?: ?string, below?: ?string}} Edge
 */

/** Edges meet a node at the height of its first line, and reads one line lower. */
const ANCHOR = 16;
const LINE = 18;
const RADIUS = 6;

/** @param {Element} container @param {Edge[][]} edges For each graph in it. */
export function drawWires(container, edges) {
  const graphs = [...container.querySelectorAll('.graph')];
  // All that is measured comes before all that is drawn, so that the page is laid out once.
  const drawings = graphs.map((graph, index) => wires(graph, edges[index]));
  graphs.forEach((graph, index) => patch(graph.querySelector('svg'), drawings[index]));
}

/** @param {Element} graph @param {Edge[]} edges */
function wires(graph, edges) {
  const origin = graph.getBoundingClientRect();
  const boxes = new Map([...graph.querySelectorAll('[data-node]')].map((node) => [node.dataset.node, node.getBoundingClientRect()]));
  const drawn = edges.map(({ from, to, kind, isBusy, above, below }) => {
    const [x1, x2] = [boxes.get(from).right, boxes.get(to).left].map((x) => x - origin.left);
    const [y1, y2] = [from, to].map((node) => boxes.get(node).top - origin.top + ANCHOR + (kind === 'read' ? LINE : 0));
    // The bend keeps to one end of the gap, and the labels to the other.
    const bend = { events: x1 + 10, read: x1 + 20, keys: x2 - 10 }[kind];
    const turn = Math.max(-RADIUS, Math.min(RADIUS, (y2 - y1) / 2));
    const d = `M${x1},${y1} H${bend - RADIUS} q${RADIUS},0 ${RADIUS},${turn} V${y2 - turn} q0,${turn} ${RADIUS},${turn} H${x2}`;
    const state = kind === 'read' ? 'read' : isBusy ? 'busy' : 'idle';
    const [x, y, anchor] = kind === 'keys' ? [x1 + 5, y1, 'start'] : [x2 - 5, y2, 'end'];
    const labels = [
      above && h(`text.${state}`, { x, y: y - 5, 'text-anchor': anchor }, above),
      below && h('text.spare', { x, y: y + 14, 'text-anchor': anchor }, below),
    ];
    return { isBusy, line: h(`path.${state}`, { d }), labels };
  });
  // Edges share their bends, and a busy one must not hide behind an idle one.
  const lines = drawn.toSorted((a, b) => Boolean(a.isBusy) - Boolean(b.isBusy)).map(({ line }) => line);
  return [lines, drawn.map(({ labels }) => labels)];
}
