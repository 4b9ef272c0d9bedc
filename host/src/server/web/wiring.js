// The wiring as a graph for each controller: kinds, then watches, then the queue, with rates on the edges.

import { count, digest, h, number } from './dom.js';

const SVG = 'http://www.w3.org/2000/svg';
/** Edges meet a node at the height of its first line. */
const ANCHOR = 16;

/** `earlier` is an older status to take rates against, if there is one. */
export function drawWiring(container, status, earlier, filter) {
  const seconds = earlier ? (new Date(status.now) - new Date(earlier.now)) / 1000 : 0;
  const graphs = status.controllers.flatMap((controller) => {
    const before = earlier?.controllers.find((other) => other.name === controller.name);
    const matches = (watch) => `${controller.name} ${watch.name} ${watch.kind}`.toLowerCase().includes(filter.toLowerCase());
    const watches = controller.watches.filter(matches);
    return watches.length > 0 ? [graph(controller, watches, before, seconds)] : [];
  });
  const empty = status.controllers.length > 0 ? 'No watch matches the filter.' : 'No controller runs yet.';
  const scrolled = [...container.children].map((card) => card.scrollLeft);
  container.replaceChildren(...(graphs.length > 0 ? graphs.map(({ card }) => card) : [h('p.card.faint', empty)]));
  // All that is measured comes before all that is drawn, so that the page is laid out once.
  graphs.map(({ card, edges }) => [card.firstChild, lines(card.firstChild, edges)]).forEach(([area, svg]) => area.append(svg));
  [...container.children].forEach((card, index) => { card.scrollLeft = scrolled[index] ?? 0; });
}

function graph(controller, watches, before, seconds) {
  const rate = (now, then) => (seconds > 0 && now >= then ? (now - then) / seconds : null);
  const queue = queueNode(controller, rate(controller.reconciles, before?.reconciles));
  queue.style.gridRow = `1 / span ${watches.length}`;
  const [area, edges, kinds] = [h('div.graph', queue), [], new Map()];
  const identity = (cache) => `${cache.apiVersion} ${cache.kind} ${cache.objects} ${cache.state}`;
  const cells = watches.map((watch) => {
    const isNew = !kinds.has(identity(watch));
    if (isNew) kinds.set(identity(watch), kindNode(watch));
    return h('div.kinds', isNew && kinds.get(identity(watch)));
  });
  watches.forEach((watch, row) => {
    const [node, old] = [watchNode(watch), before?.watches.find((other) => other.name === watch.name)];
    for (const read of watch.reads) {
      if (!kinds.has(identity(read))) kinds.set(identity(read), cells[row].appendChild(kindNode(read)));
      edges.push({ from: kinds.get(identity(read)), to: node, read: true });
    }
    edges.push({ from: kinds.get(identity(watch)), to: node, rate: rate(watch.events, old?.events), unit: 'ev/s', atEnd: true });
    edges.push({ from: node, to: queue, rate: rate(watch.requests, old?.requests), unit: 'keys/s' });
    cells[row].style.gridRow = node.style.gridRow = row + 1;
    area.append(cells[row], node);
  });
  return { card: h('div.card', area), edges };
}

function kindNode(cache) {
  const fine = cache.state === 'synced' || (cache.state === 'missing' && cache.optional);
  const node = h(fine ? 'div.node' : 'div.node.troubled',
    h('div', h('strong', cache.kind)),
    h(fine ? 'div.faint' : 'div.bad', cache.state === 'synced' ? count(cache.objects, 'object') : cache.state));
  node.title = cache.trouble ?? cache.apiVersion;
  return node;
}

function watchNode(watch) {
  const mappers = watch.plugins.filter((plugin) => plugin.role === 'mapper');
  const alerts = [[watch.backlog, 'in the backlog'], [watch.retrying, 'retrying'], [watch.parked, 'parked'], [watch.discarded, 'discarded']];
  const tags = [watch.role, watch.shadowed && 'shadowed', watch.catchingUp && 'catching up'].filter(Boolean);
  return h(watch.parked > 0 ? 'div.node.watch.troubled' : 'div.node.watch',
    h('div.row', h('span', h('strong', watch.name), h('span.faint', ` ${tags.join(', ')}`)), h('span.faint', count(watch.events, 'event'))),
    watch.predicates.map((predicate) => h('div.row',
      h('span', h('span.faint', 'if '), predicate.test, predicate.controllerWide && h('span.faint', ' (controller)')),
      h(predicate.dropped > 0 ? 'span.warn' : 'span.faint', `${number(predicate.dropped)} dropped`))),
    mappers.map((mapper) => h('div.row', h('span', h('span.faint', 'map '), mapper.name), h('code.faint', digest(mapper.digest)))),
    alerts.filter(([amount]) => amount > 0).map(([amount, what]) => h('div.warn', `${number(amount)} ${what}`)),
    watch.lastFailure && h('div.bad', `${count(watch.failures, 'failure')}; on ${watch.lastFailure.object}: ${watch.lastFailure.message.slice(0, 300)}`),
    watch.trouble && h(watch.optional ? 'div.faint' : 'div.bad', watch.trouble));
}

function queueNode(controller, rate) {
  const row = (name, value) => h('div.row', h('span.faint', name), h('span', value));
  return h('div.node.queue',
    h('div', h('strong', controller.name), controller.state !== 'running' && h('span.warn', ` ${controller.state}`)),
    row('runs/s', rate == null ? '–' : perSecond(rate)),
    row('waiting', number(controller.waiting)),
    row('running', `${controller.running} of ${controller.workers}`),
    row('timers', number(controller.timers)),
    controller.failures > 0 && h('div.row.bad', h('span', 'failed'), h('span', number(controller.failures))));
}

const perSecond = (rate) => number(rate >= 10 ? Math.round(rate) : Number(rate.toFixed(1)));

function lines(area, edges) {
  const [origin, svg, labels] = [area.getBoundingClientRect(), document.createElementNS(SVG, 'svg'), []];
  const shape = (tag, attributes) => {
    const element = document.createElementNS(SVG, tag);
    Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
    return element;
  };
  for (const { from, to, read, rate, unit, atEnd } of edges) {
    const [a, b] = [from.getBoundingClientRect(), to.getBoundingClientRect()];
    const [x1, x2] = [a.right - origin.left, b.left - origin.left];
    const [y1, y2] = [a.top - origin.top + ANCHOR, b.top - origin.top + ANCHOR].map((y) => y + (read ? 18 : 0));
    // The bend keeps to one end of the gap, and the label to the other.
    const [bend, state] = [atEnd ? x1 + 10 : read ? x1 + 20 : x2 - 10, read ? 'read' : rate > 0 ? 'busy' : 'idle'];
    const turn = Math.max(-6, Math.min(6, (y2 - y1) / 2));
    const d = `M${x1},${y1} H${bend - 6} q6,0 6,${turn} V${y2 - turn} q0,${turn} 6,${turn} H${x2}`;
    // Edges share their bends, and a busy one must not hide behind an idle one.
    svg[state === 'busy' ? 'append' : 'prepend'](shape('path', { class: state, d }));
    if (rate != null) {
      const place = atEnd ? { x: x2 - 5, y: y2 - 5, 'text-anchor': 'end' } : { x: x1 + 5, y: y1 - 5 };
      labels.push(Object.assign(shape('text', { class: state, ...place }), { textContent: `${perSecond(rate)} ${unit}` }));
    }
  }
  svg.append(...labels);
  return svg;
}
