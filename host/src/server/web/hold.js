// The view of a plan that waits for an approval, as a diff.

import { ofController, url } from './api.js';
import { h } from './dom.js';
import { count, keyText, time } from './format.js';
import { offset } from './place.js';
import { command, keyLink, pagedList } from './widgets.js';

const PAGE = 10;
const REASON = {
  budget: 'The running version has exceeded deleteBudget. Its creates and updates go on, and its deletes wait.',
  version: 'A new version’s plan exceeds deleteBudget, so that version does not run. This is what it would do, as far as the caches tell.',
};

/** @type {import('./app.js').Panel} */
export const hold = {
  title: 'Held plan',
  needsController: true,

  question(place, controller) {
    const route = ofController(controller, 'hold');
    return { topic: route, url: url(route, { offset: offset(place, 'changes'), limit: PAGE }) };
  },

  draw: ({ controller, hold, changes, changeCount, moreChanges }, place) => (hold ? [
    h('p.verdict', `${count(hold.deleteCount, 'delete')} held since ${time(hold.since)}.`),
    h('p', REASON[hold.reason]),
    command('To allow it:', 'approve', controller, hold.id),
    moreChanges && h('p.warn', 'It has more creates and updates than the host keeps. ', h('code', 'rewire plan'), ' lists them all.'),
    pagedList({ name: 'changes', label: 'Changes', place, size: PAGE, total: changeCount }, changes.map((one) => change(one, controller))),
  ] : h('p.faint', `${controller} holds nothing.`)),
};

/** @param {any} change @param {string} controller */
function change({ parent, action, object, why, diff }, controller) {
  return h(action === 'delete' ? 'li.lost' : 'li', { key: `${action} ${object.kind} ${keyText(object)}` },
    h('p', h(`strong.${action}`, action), ` ${object.kind} `, h('code', keyText(object))),
    h('p.faint', parent && ['for ', keyLink(controller, parent), ': '], why),
    diff.length > 0 && h('div.diff', diff.map(({ path, before, after }) => [
      before != null && h('del', `- ${path}: ${before}`),
      after != null && h('ins', `+ ${path}: ${after}`),
    ])));
}
