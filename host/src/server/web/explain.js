// The answers of `explain`. Whatever is not on record is worded as such.

import { count, digest, duration, h, keyButton, time } from './dom.js';

const SHOWN = 5;
const RELEVANCE = {
  'would-wake': 'The mapper, asked now, gives this key for it.',
  'own-object': 'It is an event of the key’s own object.',
  'related-object': 'Another event of this object maps to this key.',
  unknown: 'Whether it concerned this key is not known.',
};
const OUTCOME = {
  failed: 'The mapper failed, and the event was to be tried again.',
  parked: 'Parked until the next swap.',
  discarded: 'Discarded with a backlog that overflowed; a sweep stands in for it.',
};

export function keyStory(story) {
  const rank = (miss) => Object.keys(RELEVANCE).indexOf(miss.relevance);
  const missed = story.missed.toSorted((a, b) => rank(a) - rank(b));
  const state = story.runningMs != null ? `has been running for ${duration(story.runningMs)}`
    : story.waiting ? `has waited ${duration(story.waiting.waitedMs)} in the queue`
      : story.runs.length > 0 ? `last ran at ${time(story.runs[0].startedAt)}` : `has not run since ${time(story.horizon.runsSince)}`;
  return [
    h('p', h('code', story.key), ` ${state}.`),
    notes(story.notes),
    story.waiting && list('Waiting', [story.waiting], 1, (waiting) => h('li', waiting.causes.map(cause))),
    list('Timers', story.timers, story.timers.length, (timer) =>
      h('li', h('p', `Due in ${duration(timer.dueInMs)} (${timer.source})`), timer.causes.map(cause))),
    list('Events that did not wake it', missed, story.missedCount, (miss) =>
      h('li.missed', decision(miss, story.controller), h('p.faint', RELEVANCE[miss.relevance]))),
    list('Runs', story.runs, story.runCount, run),
    horizon(story.horizon),
    story.unexamined > 0 && h('p.faint', `For ${count(story.unexamined, 'dropped event')} of other objects, no mapper could be asked whom they concerned.`),
  ];
}

export function objectStory(story) {
  return [
    h('p', `${story.kind} `, h('code', story.object)),
    notes(story.notes),
    story.watches.map((watch) => [
      list(`${watch.controller} / ${watch.watch}`, watch.decisions, watch.decisionCount, (one) =>
        h(one.outcome === 'mapped' ? 'li' : 'li.missed', decision(one, watch.controller)))
        || h('p.faint', `${watch.controller} / ${watch.watch} has no event of it on record.`),
      notes(watch.notes),
    ]),
    horizon(story.horizon),
  ];
}

const notes = (lines) => lines.map((note) => h('p.warn', note));

function list(title, entries, total, item) {
  const shown = entries.slice(0, SHOWN);
  return shown.length > 0 && [h('h3', total > shown.length ? `${title} (${shown.length} of ${total})` : title), h('ul', shown.map(item))];
}

function run(one) {
  const again = one.againInMs != null ? `, again in ${duration(one.againInMs)}` : '';
  return h('li',
    h('p', `${time(one.startedAt)} `, h(one.error ? 'strong.bad' : 'strong.good', one.result),
      h('span.faint', ` waited ${duration(one.waitedMs)}, took ${duration(one.tookMs)}${again}`)),
    one.error && h('p.bad', one.error),
    one.causes.slice(0, 3).map(cause));
}

function cause(one) {
  if (one.cause !== 'event') return h('p', one.cause === 'requeue' ? 'The reconciler asked for it.' : 'Somebody enqueued it.');
  return [sighting(one), mappers(one).map((mapper) => h('p.faint', `mapped by ${mapper.name} `, h('code', digest(mapper.digest))))];
}

function mappers(event) {
  return [event.mapper, ...event.furtherMappers];
}

function sighting(event, prefix = '') {
  return [
    h('p', prefix, h('strong', event.watch), ` saw the ${event.event}${event.occasion === 'live' ? '' : ` (${event.occasion.replace('-', ' ')})`} of ${event.kind} `, h('code', event.object)),
    event.changedPaths?.length > 0 && h('p.faint', 'changed ', h('code', event.changedPaths.join(', '))),
  ];
}

function decision(one, controller) {
  const dropped = one.droppedBy;
  return [
    sighting(one, `${time(one.at)} `),
    one.error && h('p.bad', one.error),
    dropped ? h('p.warn', `Dropped by the ${dropped.controllerWide ? 'controller' : 'watch'}’s predicate `, h('strong', dropped.predicate))
      : one.outcome in OUTCOME ? h('p.warn', OUTCOME[one.outcome])
        : h('p', `${mappers(one).map((mapper) => mapper.name).join(' + ')} gave ${count(one.requestCount, 'key')} `, one.requests.slice(0, SHOWN).map((request) => [keyButton(controller, request.key), ' '])),
  ];
}

function horizon({ complete, hostStartedAt, decisionsSince, runsSince }) {
  return h('p.faint', complete ? `This sees everything since the host started, at ${time(hostStartedAt)}.`
    : `This sees decisions since ${time(decisionsSince)}, and runs since ${time(runsSince)}.`);
}
