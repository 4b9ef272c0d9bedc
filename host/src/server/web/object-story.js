// What became of an object's events.

import { url } from './api.js';
import { h } from './dom.js';
import { count } from './format.js';
import { linkWith, offset } from './place.js';
import { PAGE, decision, horizon, requestedKey } from './story.js';
import { command, notes, objectLink, pager } from './widgets.js';

/** @typedef {import('./place.js').Place} Place */

const WATCHES = 5;
/** The host gives this many keys of a decision at a time. */
const REQUESTS = 20;
/** Among other events, one shows this many of its keys. */
const FIRST_REQUESTS = 5;

/** @param {Place} place @returns {import('./feed.js').Question} */
export function objectQuestion(place) {
  const watches = { watchesOffset: offset(place, 'stories'), watchesLimit: WATCHES };
  const part = place.event ? { event: place.event, requestsOffset: offset(place, 'requests') } : { offset: offset(place, 'events') };
  return { topic: `explain ${place.object}`, url: url('explain', { object: place.object, limit: PAGE, ...watches, ...part }) };
}

/** @param {any} story @param {Place} place */
export function objectStory(story, place) {
  const mostEvents = Math.max(0, ...story.watches.map((watch) => watch.decisionCount));
  const mostKeys = Math.max(0, ...story.watches.flatMap((watch) => watch.decisions).map((one) => one.requestCount));
  const heading = [h('p.verdict', `${story.kind} `, h('code', story.object)), notes(story.notes)];
  if (story.candidates.length > 0) return [heading, h('ul', story.candidates.map((key) => h('li', { key }, objectLink(story.kind, key))))];
  return [
    heading,
    pager({ name: 'stories', label: 'watches', place, size: WATCHES, total: story.watchCount }),
    place.event ? [
      h('p', h('a.back', { href: linkWith({ event: null, requests: null }) }, 'All events')),
      pager({ name: 'requests', label: 'keys', place, size: REQUESTS, total: mostKeys }),
    ] : pager({ name: 'events', label: 'events', place, size: PAGE, total: mostEvents }),
    story.watches.map((watch) => h('div', { key: `${watch.controller} ${watch.watch}` },
      h('h3', `${watch.controller} / ${watch.watch} (${count(watch.decisionCount, 'event')})`),
      h('ul', watch.decisions.map((one) => event(one, watch.controller, Boolean(place.event)))),
      notes(watch.notes),
      watch.cached && command('To send it through again:', 'trigger', watch.controller, watch.watch, story.object))),
    horizon(story.horizon),
  ];
}

/** @param {any} one @param {string} controller @param {boolean} isAlone */
function event(one, controller, isAlone) {
  const requests = isAlone ? one.requests : one.requests.slice(0, FIRST_REQUESTS);
  return h(one.outcome === 'mapped' ? 'li' : 'li.miss', { key: `${one.eventId} ${one.pass}` },
    decision(one),
    requests.map((request) => requestedKey(request, controller)),
    !isAlone && one.requestCount > requests.length
      && h('p', h('a.more', { href: linkWith({ event: String(one.eventId) }) }, `All ${count(one.requestCount, 'key')}`)));
}
