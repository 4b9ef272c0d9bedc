// The view of the audit: stale keys by their cause, and each watch's spare runs.

import { url } from './api.js';
import { h } from './dom.js';
import { count, keyText, number, percent } from './format.js';
import { linkWith, offset } from './place.js';
import { bar, command, keyLink, objectLink, pagedList, pager, table } from './widgets.js';

const PAGE = 10;

/** @type {import('./app.js').Panel} */
export const audit = {
  title: 'Audit',
  needsController: true,

  question: (place, controller) => ({
    topic: `audit ${controller}`,
    url: url('audit', { controller, cause: place.cause, offset: offset(place, 'stale'), limit: PAGE }),
  }),

  draw({ controllers: [{ name, readSets, staleCount, stale, causes, watches, untracked }] }, place) {
    if (readSets === 0) return h('p.faint', 'No run has read through the host, so the audit sees nothing.');
    const total = place.cause ? causes.find(({ id }) => id === place.cause)?.keys ?? 0 : staleCount;
    return [
      h('p.verdict', `${count(staleCount, 'stale key')}, of ${number(readSets)} with a read set.`),
      h('ul.causes', causes.map((one) => cause(one, staleCount, one.id === place.cause))),
      place.cause && h('p', h('a.back', { href: linkWith({ cause: null, stale: null }) }, 'The keys of every cause')),
      pagedList({ name: 'stale', label: 'Stale keys', place, size: PAGE, total }, stale.map((key) => staleKey(key, name))),
      staleCount > 0 && command('A stale key may not care about what changed. To run each and find out:', 'audit', name, '--confirm'),
      untracked.map(({ kind, apiVersion, runs }) =>
        h('p.warn', `${count(runs, 'run')} read ${kind} (${apiVersion}) from elsewhere, so its changes are not seen.`)),
      spareRuns(watches.filter((watch) => watch.runs > 0), place),
    ];
  },
};

/** @param {any} cause @param {number} staleCount @param {boolean} isChosen */
function cause({ id, kind, why, droppedBy, watches, remedy, keys }, staleCount, isChosen) {
  const what = {
    unwatched: 'that no watch sees',
    dropped: `that ${droppedBy} dropped on the watch ${watches.join(', ')}`,
    'not-mapped': `that the watch ${watches.join(', ')} mapped to other keys`,
  }[why];
  return h(isChosen ? 'li.woke' : 'li.miss', { key: id },
    h('p.row', h('a', { href: linkWith({ cause: id, stale: null }), 'aria-current': isChosen && 'true' }, `Changes to a ${kind} ${what}`),
      h('span', count(keys, 'key'))),
    bar(keys, staleCount),
    h('p.faint', `To mend it, ${remedy}.`));
}

/** @param {any} stale @param {string} controller */
function staleKey(stale, controller) {
  return h('li', { key: keyText(stale) },
    h('p', keyLink(controller, keyText(stale))),
    stale.because.map((change) => h('p.faint', `read ${change.kind} `, objectLink(change.kind, keyText(change)),
      change.paths.length > 0 ? [', which changed at ', h('code', change.paths.join(', '))] : ', which came, went or changed')));
}

/** @param {any[]} watches @param {import('./place.js').Place} place */
function spareRuns(watches, place) {
  const start = offset(place, 'spare');
  const rows = watches.toSorted((a, b) => b.spare - a.spare).slice(start, start + PAGE)
    .map(({ name, runs, spare }) => ({ key: name, cells: [[name, bar(spare, runs)], number(runs), `${number(spare)} (${percent(spare, runs)})`] }));
  return watches.length > 0 && h('div.spare',
    h('h3', 'Spare runs'),
    h('p.faint', 'Runs for which nothing that the key had read had changed.'),
    pager({ name: 'spare', label: 'watches', place, size: PAGE, total: watches.length }),
    table(['Watch', 'Runs', 'Spare'], rows));
}
