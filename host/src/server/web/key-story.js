// Why a key did or did not run, and what it reads.

import { ofController, url } from './api.js';
import { h } from './dom.js';
import { count, digest, duration, keyText, time } from './format.js';
import { offset } from './place.js';
import { PAGE, decision, horizon, mappers, sighting } from './story.js';
import { command, notes, objectLink, pagedList } from './widgets.js';

/** @typedef {import('./place.js').Place} Place */

/** A run's further causes and changes are folded away. */
const OPEN = 3;
const RELEVANCE = {
  'would-wake': 'The mapper, asked now, gives this key for it.',
  'own-object': 'It is an event of the key’s own object.',
  'related-object': 'Another event of this object maps to this key.',
  unknown: 'Whether it concerned this key is not known.',
};

/** @param {Place} place @param {string} controller @returns {import('./feed.js').Question} */
export function keyQuestion(place, controller) {
  const offsets = ['runs', 'missed', 'timers', 'reads'].map((list) => [`${list}Offset`, offset(place, list)]);
  const route = ofController(controller, 'explain');
  return { topic: `${route} ${place.key}`, url: url(route, { key: place.key, limit: PAGE, ...Object.fromEntries(offsets) }) };
}

/** @param {any} story @param {Place} place */
export function keyStory(story, place) {
  const list = (name, label, total, items) => pagedList({ name, label, place, size: PAGE, total }, items);
  const rank = (miss) => Object.keys(RELEVANCE).indexOf(miss.relevance);
  return [
    h('p.verdict', h('code', story.key), ` ${state(story, offset(place, 'runs') === 0)}.`),
    notes(story.notes),
    story.waiting && [h('h3', 'Waiting'), h('ul', h('li', causes(story.waiting.causes)))],
    list('timers', 'Timers', story.timerCount, story.timers.map((timer) =>
      h('li', h('p', `Due in ${duration(timer.dueInMs)} (${timer.source})`), causes(timer.causes)))),
    list('missed', 'Events that did not wake it', story.missedCount, story.missed.toSorted((a, b) => rank(a) - rank(b)).map((miss) =>
      h('li.miss', { key: `${miss.watch} ${miss.eventId}` }, decision(miss), h('p.faint', RELEVANCE[miss.relevance])))),
    story.readSet && list('reads', 'Read set', story.readSet.count, story.readSet.reads.map(read)),
    story.readSet?.widened && h('p.warn', 'The read set was full, so further reads count as reads of a whole namespace or kind.'),
    list('runs', 'Runs', story.runCount, story.runs.map(run)),
    horizon(story.horizon),
    story.unexamined > 0 && h('p.faint', `For ${count(story.unexamined, 'dropped event')} of other objects, no mapper could be asked whom they concerned.`),
    command('To run it now:', 'enqueue', story.controller, story.key),
  ];
}

/** @param {any} story @param {boolean} hasLatestRun */
function state({ runningMs, waiting, runs, runCount, horizon }, hasLatestRun) {
  if (runningMs != null) return `has been running for ${duration(runningMs)}`;
  if (waiting) return `has waited ${duration(waiting.waitedMs)} in the queue`;
  if (runCount === 0) return `has not run since ${time(horizon.runsSince)}`;
  return hasLatestRun ? `last ran at ${time(runs[0].startedAt)}` : 'is idle';
}

/** @param {any} entry */
function read({ kind, namespace, name, conditions, paths, wokeLastRun, changed }) {
  const what = name == null ? [namespace ? `in ${namespace}` : 'everywhere', conditions.map((it) => [' ', h('code', it)])]
    : objectLink(kind, keyText({ namespace, name }));
  return h(changed ? 'li.miss' : wokeLastRun ? 'li.woke' : 'li', { key: JSON.stringify([kind, namespace, name, conditions, paths]) },
    h('p', name == null ? 'list ' : 'get ', h('strong', kind), ' ', what,
      wokeLastRun && [' ', h('span.pill.accent', 'woke the last run')], changed && [' ', h('span.pill.warn', 'changed since')]),
    h('p.faint', paths == null ? 'all fields' : paths.length === 0 ? 'no field' : paths.map((path) => [h('code.chip', path), ' '])));
}

/** @param {any} one */
function run(one) {
  const again = one.againInMs != null ? `, again in ${duration(one.againInMs)}` : '';
  const attempt = one.attempt > 1 ? ` attempt ${one.attempt},` : '';
  const changes = one.changes.map(({ action, object, why }) => h('p', h(`strong.${action}`, action), ` ${object}`, h('span.faint', `: ${why}`)));
  return h('li', { key: one.startedAt },
    h('p', `${time(one.startedAt)} `, h(one.error ? 'strong.bad' : 'strong.good', one.result),
      h('span.faint', `${attempt} waited ${duration(one.waitedMs)}, took ${duration(one.tookMs)}${again}`)),
    one.error && h('p.bad', one.error),
    causes(one.causes),
    folded(changes, 'more change'),
    one.changeCount > changes.length && h('p.faint', `The journal keeps ${changes.length} of its ${count(one.changeCount, 'change')}.`));
}

/** @param {any[]} all */
function causes(all) {
  return folded(all.map((one) => (one.cause === 'event'
    ? [sighting(one), mappers(one).map((mapper) => h('p.faint', `mapped by ${mapper.name} `, h('code', digest(mapper.digest))))]
    : h('p', one.cause === 'requeue' ? 'The reconciler asked for it.' : 'Somebody enqueued it.'))), 'more cause');
}

/** @param {import('./dom.js').Child[]} items @param {string} noun */
function folded(items, noun) {
  return [items.slice(0, OPEN), items.length > OPEN && h('details', h('summary', count(items.length - OPEN, noun)), items.slice(OPEN))];
}
