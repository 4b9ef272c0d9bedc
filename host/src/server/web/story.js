// What the stories of a key and of an object share. Whatever is not on record is worded as such.

import { h } from './dom.js';
import { count, duration, time } from './format.js';
import { keyLink, objectLink } from './widgets.js';

/** The entries on a page of a story's list. */
export const PAGE = 10;
const OUTCOME = {
  failed: 'The mapper failed, and the event was to be tried again.',
  parked: 'Parked until the next swap.',
  discarded: 'Discarded with a backlog that overflowed; a sweep stands in for it.',
};

/** @param {any} event @returns {{name: string, digest: string}[]} */
export const mappers = (event) => [event.mapper, ...event.furtherMappers];

/** @param {any} event @param {string} prefix */
export function sighting(event, prefix = '') {
  const occasion = event.occasion === 'live' ? '' : ` (${event.occasion.replace('-', ' ')})`;
  return [
    h('p', prefix, h('strong', event.watch), ` saw the ${event.event}${occasion} of ${event.kind} `, objectLink(event.kind, event.object)),
    event.changedPaths?.length > 0 && h('p.faint', 'changed ', h('code', event.changedPaths.join(', '))),
  ];
}

/** What a watch made of an event. @param {any} one */
export function decision(one) {
  const dropped = one.droppedBy;
  return [
    sighting(one, `${time(one.at)} `),
    one.error && h('p.bad', one.error),
    dropped ? h('p.warn', `Dropped by the ${dropped.controllerWide ? 'controller' : 'watch'}’s predicate `, h('strong', dropped.predicate))
      : one.outcome in OUTCOME ? h('p.warn', OUTCOME[one.outcome])
        : h('p', `${mappers(one).map((mapper) => mapper.name).join(' + ')} gave ${count(one.requestCount, 'key')}`),
  ];
}

/** A key that a decision asked for, and its next run. @param {any} request @param {string} controller */
export function requestedKey({ key, afterMs, ranAt }, controller) {
  return h('p.request', { key }, keyLink(controller, key), afterMs > 0 && ` after ${duration(afterMs)}`,
    ranAt ? h('span.faint', ` next ran at ${time(ranAt)}`) : h('span.warn', ' has no run on record since'));
}

/** @param {any} horizon */
export function horizon({ complete, hostStartedAt, decisionsSince, runsSince }) {
  return h('p.faint', complete ? `This sees everything since the host started, at ${time(hostStartedAt)}.`
    : `This sees decisions since ${time(decisionsSince)}, and runs since ${time(runsSince)}.`);
}
