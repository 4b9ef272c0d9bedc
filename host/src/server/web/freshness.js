// Says whether what the page shows is live, paused or stale.

import { h } from './dom.js';
import { duration, time } from './format.js';

/** @typedef {import('./feed.js').Feed} Feed */

/** Younger than this, an answer's age is not worth a word. */
const FRESH_MS = 3000;

/** @param {number} at */
const ago = (at) => `${duration(Math.round((Date.now() - at) / 1000) * 1000)} ago`;

/** @param {Feed} status @param {?string} pause Why the page stands still. @param {boolean} isPausedByHand @param {() => void} toggle */
export function freshness(status, pause, isPausedByHand, toggle) {
  const [tone, text] = status.isStale ? ['bad', 'Stale'] : pause ? ['warn', pause] : status.answer ? ['good', 'Live'] : ['faint', 'Connecting'];
  return [
    h(`span.pill.${tone}`, { role: 'status' }, text),
    h('button', { id: 'pause', type: 'button', onclick: toggle }, isPausedByHand ? 'Resume' : 'Pause'),
  ];
}

/** @param {Feed} status */
export function outage({ isStale, answer, error }) {
  return isStale && h('p.banner.bad',
    h('span', { role: 'alert' }, `The host does not answer, so this page is stale${error ? `: ${error}` : ''}.`),
    answer && ` It shows ${time(answer.at)}, ${ago(answer.at)}.`);
}

/** @param {number} at When an answer came. */
export const age = (at) => h('p.age.faint', `As of ${time(at)}${Date.now() - at > FRESH_MS ? `, ${ago(at)}` : ''}`);
