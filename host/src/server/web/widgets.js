// The parts that several views have: links, commands, lists and their pages.

import { h } from './dom.js';
import { number, percent, shellWord } from './format.js';
import { linkTo, linkWith, offset } from './place.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./place.js').Place} Place */

const DEFAULT_ADMIN = 'http://127.0.0.1:8082';

/** @param {string} controller @param {string} key */
export const keyLink = (controller, key) => h('a.key', { href: linkTo('explain', { controller, key }) }, key);

/** @param {string} kind @param {string} key */
export const objectLink = (kind, key) => h('a.object', { href: linkTo('explain', { object: `${kind}/${key}` }) }, key);

/** The page changes nothing, and shows the command that does. @param {string} purpose @param {...string} words */
export function command(purpose, ...words) {
  const admin = location.origin + location.pathname.replace(/\/$/, '');
  const line = ['rewire', ...words, ...(admin === DEFAULT_ADMIN ? [] : ['--admin', admin])].map(shellWord).join(' ');
  return h('p.command', h('span.faint', `${purpose} `), h('code', line));
}

/** @param {string[]} lines */
export const notes = (lines) => lines.map((note) => h('p.warn', note));

/** @param {number} part @param {number} whole */
export const bar = (part, whole) => h('span.bar', { '--share': percent(part, whole) });

/** @param {string[]} header @param {{key: string, cells: Child[]}[]} rows */
export function table(header, rows) {
  return rows.length > 0 && h('table',
    h('thead', h('tr', header.map((cell) => h('th', { scope: 'col' }, cell)))),
    h('tbody', rows.map(({ key, cells }) => h('tr', { key }, cells.map((cell) => h('td', cell))))));
}

/** Links of which one is the present one. @param {string} label @param {{href: string, text: Child, isCurrent: boolean}[]} links */
export function tabs(label, links) {
  return h('nav.tabs', { 'aria-label': label },
    links.map(({ href, text, isCurrent }) => h('a', { href, 'aria-current': isCurrent && 'page' }, text)));
}

/**
 * The way to the other pages of a list. `name` is the member of the URL that holds its offset, and each link also
 * makes the changes in `also`. A link that leads nowhere stays, so that it keeps the focus.
 * @param {{name: string, label: string, place: Place, size: number, total: number, also?: import('./place.js').Changes}} list
 */
export function pager({ name, label, place, size, total, also = {} }) {
  const start = offset(place, name);
  if (start === 0 && total <= size) return null;
  const last = Math.max(0, Math.ceil(total / size) - 1) * size;
  const step = (text, to) => h(`a.${text.toLowerCase()}`,
    { href: linkWith({ ...also, [name]: to }), 'aria-disabled': to === start && 'true', 'aria-label': `${text} page of ${label}` }, text);
  return h('p.pager', { 'data-list': name },
    h('span.faint', start < total ? `${number(start + 1)}–${number(Math.min(start + size, total))} of ${number(total)}` : `The list has only ${number(total)} now`),
    step('First', 0),
    step('Previous', Math.min(Math.max(start - size, 0), last)),
    step('Next', start + size < total ? start + size : start),
    step('Last', last));
}

/** A titled list with its pager, or nothing if it is empty. @param {Parameters<typeof pager>[0]} list @param {Child[]} items */
export function pagedList(list, items) {
  return list.total > 0 && h(`div.${list.name}`, h('h3', `${list.label} (${number(list.total)})`), pager(list), h('ul', items));
}
