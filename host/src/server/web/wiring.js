// The wiring as a graph for each controller: informers, then watches, then the queue, with rates on the edges.

import { url } from './api.js';
import { h } from './dom.js';
import { count, digest, number, perSecond, percent, time } from './format.js';
import { go, here, linkTo, linkWith, offset } from './place.js';
import { pager } from './widgets.js';

/** @typedef {import('./place.js').Place} Place */
/** @typedef {import('./wires.js').Edge} Edge */

const PAGE = 50;
/** The filter applies once typing has rested for this long. */
const TYPING_MS = 150;
let typing = 0;

/** The host filters and pages, so a refresh is no larger with many watches. @param {Place} place @returns {import('./feed.js').Question} */
export function statusQuestion(place) {
  return { topic: 'status', url: url('status', { filter: place.filter, offset: offset(place, 'watches'), limit: PAGE }) };
}

/**
 * @param {any[]} statuses The latest, oldest first. @param {Place} place The one that asked for the last of them.
 * @returns {{view: import('./dom.js').Child, edges: Edge[][]}}
 */
export function wiring(statuses, place) {
  const status = statuses.at(-1);
  const graphs = status.controllers.filter(({ watches }) => watches.length > 0).map((controller) => graph(controller, statuses));
  const empty = status.controllers.length === 0 ? 'No controller runs yet.' : status.watchCount === 0 && 'No watch matches the filter.';
  const view = [
    h('div.title',
      h('h2', { id: 'wiring-title' }, 'Wiring'),
      h('input', { id: 'filter', type: 'search', placeholder: 'Watch, kind or plugin', 'aria-label': 'Filter watches', value: here().filter, oninput })),
    pager({ name: 'watches', label: 'watches', place, size: PAGE, total: status.watchCount }),
    h('div', { id: 'wiring' }, graphs.map(({ card }) => card), empty && h('p.card.faint', empty)),
  ];
  return { view, edges: graphs.map(({ edges }) => edges) };
}

/** @param {InputEvent} event */
function oninput({ target }) {
  clearTimeout(typing);
  typing = setTimeout(() => go(linkWith({ filter: target.value, watches: null }), { replace: true }), TYPING_MS);
}

/** How fast a count of a controller grows, or null if that is not known yet. @param {any[]} statuses @param {string} name @param {(controller: any) => number | undefined} pick */
function rate(statuses, name, pick) {
  const samples = statuses.flatMap(({ now, controllers }) =>
    controllers.filter((controller) => controller.name === name).map((controller) => ({ at: Date.parse(now), value: pick(controller) })))
    .filter(({ value }) => value != null);
  const [first, last] = [samples[0], samples.at(-1)];
  return last.at > first.at && last.value >= first.value ? 1000 * (last.value - first.value) / (last.at - first.at) : null;
}

/** @param {any} controller @param {any[]} statuses */
function graph(controller, statuses) {
  /** @type {Edge[]} */
  const edges = [];
  const drawn = new Set();
  const watched = new Set(controller.watches.map(({ informer }) => informer));
  const rows = controller.watches.map((watch, index) => {
    const [events, keys] = [['events', 'ev/s'], ['requests', 'keys/s']].map(([member, unit]) => {
      const value = rate(statuses, controller.name, ({ watches }) => watches.find(({ name }) => name === watch.name)?.[member]);
      return { isBusy: value > 0, above: value == null ? null : `${perSecond(value)} ${unit}` };
    });
    const spare = controller.readSets > 0 && watch.runs > 0 ? `${percent(watch.spareRuns, watch.runs)} spare` : null;
    const node = `watch ${watch.name}`;
    edges.push(
      { from: `informer ${watch.informer}`, to: node, kind: 'events', ...events },
      { from: node, to: 'queue', kind: 'keys', ...keys, below: spare },
      ...watch.reads.map((read) => ({ from: `informer ${read.informer}`, to: node, kind: 'read' })));
    // An informer stands beside its first watch, or else beside its first reader.
    const informers = [watch, ...watch.reads.filter(({ informer }) => !watched.has(informer))]
      .filter(({ informer }) => !drawn.has(informer) && drawn.add(informer));
    const reads = watch.reads.map(({ kind }) => `reads ${kind}`);
    const flow = [`from ${watch.kind}`, ...reads, events.above, keys.above, spare].filter(Boolean).join(' · ');
    return [
      informers.length > 0 && h('div.informers', { key: `informers ${watch.name}`, '--row': index + 1 }, informers.map(informerNode)),
      watchNode(watch, { key: node, 'data-node': node, '--row': index + 1 }, flow),
    ];
  });
  const queue = queueNode(controller, rate(statuses, controller.name, ({ reconciles }) => reconciles));
  const card = h('div.card', { key: controller.name },
    h('div.graph', { '--rows': rows.length }, queue, rows, h('svg', { unmanaged: true, 'aria-hidden': 'true' })));
  return { card, edges };
}

/** @param {any} cache */
function informerNode({ informer, apiVersion, kind, selection, state, optional, objects, trouble }) {
  const isFine = state === 'synced' || (state === 'missing' && optional);
  return h(isFine ? 'div.node.informer' : 'div.node.informer.troubled', { key: informer, 'data-node': `informer ${informer}`, title: trouble ?? apiVersion },
    h('div', h('strong', kind)),
    selection && h('div.faint', selection),
    h(isFine ? 'div.faint' : 'div.bad', state === 'synced' ? count(objects, 'object') : state));
}

/** @param {any} watch @param {import('./dom.js').Props} props @param {string} flow What its edges say, for where they are not seen. */
function watchNode(watch, props, flow) {
  const { sinceSwap, lastFailure } = watch;
  const mappers = watch.plugins.filter((plugin) => plugin.role === 'mapper');
  const alerts = [[watch.backlog, 'in the backlog'], [watch.retrying, 'retrying'], [watch.parked, 'parked'], [watch.discarded, 'discarded']];
  const tags = [watch.role, watch.shadowed && 'shadowed', watch.catchingUp && 'catching up'].filter(Boolean);
  const isOldFailure = sinceSwap?.failures === 0;
  return h(watch.parked > 0 ? 'div.node.watch.troubled' : 'div.node.watch', props,
    h('div.row', h('span', h('strong', watch.name), h('span.faint', ` ${tags.join(', ')}`)),
      h('span.faint', count(watch.events, 'event'), sinceSwap && ` in ${watch.swaps + 1} versions`)),
    h('div.flow.faint', flow),
    sinceSwap && h('div.row.version', h('span', `Version ${watch.swaps + 1}, since ${time(sinceSwap.at)}`), h('span', count(sinceSwap.events, 'event'))),
    watch.predicates.map((predicate) => h('div.row',
      h('span', h('span.faint', 'if '), predicate.test, predicate.controllerWide && h('span.faint', ' (controller)')),
      h(predicate.dropped > 0 ? 'span.warn' : 'span.faint', `${number(predicate.dropped)} dropped`, sinceSwap && ' by this version'))),
    mappers.map((mapper) => h('div.row', h('span', h('span.faint', 'map '), mapper.name), h('code.faint', digest(mapper.digest)))),
    alerts.map(([amount, what]) => amount > 0 && h('div.warn', `${number(amount)} ${what}`)),
    lastFailure && h(isOldFailure ? 'div.faint' : 'div.bad',
      count(watch.failures, 'failure'), sinceSwap && `, ${number(sinceSwap.failures)} of them in this version`,
      `; on ${lastFailure.object} at ${time(lastFailure.at)}: ${lastFailure.message}`),
    watch.trouble && h(watch.optional ? 'div.faint' : 'div.bad', watch.trouble));
}

/** @param {any} controller @param {?number} runsPerSecond */
function queueNode({ name, state, waiting, running, workers, timers, failing, failures, reconciler, reads }, runsPerSecond) {
  const row = (label, value) => h('div.row', h('span.faint', label), h('span', value));
  const listed = (list, value) => row(h('a', { href: linkTo('queue', { controller: name, list }) }, list), value);
  return h('div.node.queue', { 'data-node': 'queue' },
    h('div', h('strong', name), state !== 'running' && h('span.warn', ` ${state}`)),
    reconciler && h('div.faint', `${reconciler.name} `, h('code', digest(reconciler.digest))),
    row('runs/s', runsPerSecond == null ? '–' : perSecond(runsPerSecond)),
    listed('waiting', number(waiting)),
    listed('running', `${running} of ${workers}`),
    listed('timers', number(timers)),
    failing > 0 && listed('failing', h('strong.bad', number(failing))),
    failures > 0 && row('failed runs', number(failures)),
    reads.map((read) => h(read.trouble && !read.optional ? 'div.bad' : 'div.faint', `reads ${read.kind}`, read.trouble && `: ${read.trouble}`)));
}
