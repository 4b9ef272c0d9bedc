// The view of how each shadow differs from its live watch.

import { url } from './api.js';
import { h } from './dom.js';
import { count, number, time } from './format.js';
import { linkTo, offset } from './place.js';
import { keyLink, pager, table } from './widgets.js';

/** @typedef {import('./place.js').Place} Place */

const SHADOWS = 5;
const KEYS = 10;

/** @type {import('./app.js').Panel} */
export const shadows = {
  title: 'Shadows',
  needsController: false,

  question(place, controller) {
    const which = place.shadow ? { controller, watch: place.shadow, offset: offset(place, 'keys') }
      : { shadowsOffset: offset(place, 'shadows'), shadowsLimit: SHADOWS };
    return { topic: 'shadows', url: url('shadows', { ...which, limit: KEYS }) };
  },

  draw: ({ shadows, shadowCount }, place) => [
    place.shadow ? h('p', h('a.back', { href: linkTo('shadows') }, 'All shadows'))
      : pager({ name: 'shadows', label: 'shadows', place, size: SHADOWS, total: shadowCount }),
    shadowCount === 0 && (place.shadow ? h('p.faint', `The watch ${place.shadow} has no shadow.`)
      : h('p.faint', 'No watch has a shadow. Add ', h('code', 'shadow: {mapper: NAME}'), ' to one, to try a policy on live events.')),
    shadows.map((one) => report(one, place)),
  ],
};

/** @param {any} report @param {Place} place */
function report({ controller, watch, since, events, differing, skipped, waitingFor, onlyLive, onlyShadow, changed, live, shadow, lastFailure }, place) {
  const side = (key, { requests, failures, seconds }) =>
    ({ key, cells: [key, number(requests), number(failures), `${(seconds * 1e6 / Math.max(events, 1)).toFixed(1)} µs`] });
  const total = Math.max(onlyLive.keys, onlyShadow.keys, changed.keys);
  return h('article', { key: `${controller} ${watch}` },
    h('p.verdict', h('strong', `${controller} / ${watch}`), `: ${number(differing)} of ${count(events, 'event')} differ since ${time(since)}`,
      skipped > 0 && h('span.warn', `, ${number(skipped)} skipped`)),
    waitingFor && h('p.warn', `Its events wait for a read: ${waitingFor}`),
    table(['Side', 'Requests', 'Failures', 'Each event'], [side('live', live), side('shadow', shadow)]),
    lastFailure && h('p.bad', `On ${lastFailure.object}: ${lastFailure.message}`),
    pager({ name: 'keys', label: `keys of ${watch}`, place, size: KEYS, total, also: { controller, shadow: watch } }),
    difference('Only live: promoting would lose these', onlyLive, controller, 'li.lost'),
    difference('Only the shadow', onlyShadow, controller, 'li'),
    difference('Another delay or priority', changed, controller, 'li'));
}

/** @param {string} title @param {any} difference @param {string} controller @param {string} item */
function difference(title, { keys, moreKeys, examples }, controller, item) {
  return examples.length > 0 && [
    h('h3', `${title} (${moreKeys ? 'over ' : ''}${number(keys)})`),
    h('ul', examples.map((example) => h(item, { key: example.key },
      h('p', keyLink(controller, example.key), ` ×${number(example.count)}`),
      h('p.faint', `${example.event} of ${example.object}: ${example.because}`)))),
  ];
}
