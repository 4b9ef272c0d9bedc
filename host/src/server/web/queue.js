// The view of a controller's queue, and of its failing keys.

import { ofController, url } from './api.js';
import { h } from './dom.js';
import { count, duration, number, time } from './format.js';
import { linkTo, offset } from './place.js';
import { command, keyLink, pager, table, tabs } from './widgets.js';

const PAGE = 20;
const TITLES = { waiting: 'Waiting', running: 'Running', timers: 'Timers', failing: 'Failing', hottest: 'Hottest' };

/** @param {import('./place.js').Place} place @returns {keyof TITLES} */
const chosen = (place) => (Object.hasOwn(TITLES, place.list ?? '') ? place.list : 'waiting');

/** @type {import('./app.js').Panel} */
export const queue = {
  title: 'Queue',
  needsController: true,

  question(place, controller) {
    const route = ofController(controller, chosen(place) === 'failing' ? 'failing' : 'queue');
    return { topic: route, url: url(route, { offset: offset(place, 'keys'), limit: PAGE }) };
  },

  controls(place, controller, status) {
    const counts = status.controllers.find(({ name }) => name === controller) ?? {};
    return tabs('Lists of the queue', Object.entries(TITLES).map(([list, title]) => ({
      href: linkTo('queue', { controller, list }),
      text: list in counts ? `${title} ${number(counts[list])}` : title,
      isCurrent: list === chosen(place),
    })));
  },

  draw(view, place) {
    const list = chosen(place);
    const total = { waiting: view.waitingCount, running: view.runningCount, timers: view.timerCount, failing: view.failingCount }[list];
    return [
      total != null && pager({ name: 'keys', label: 'keys', place, size: PAGE, total }),
      (total ?? view.hottest.length) === 0 && h('p.faint', 'There are none.'),
      list === 'failing' ? [
        h('ul', view.failing.map((one) => failingKey(one, view.controller))),
        command('To list them all:', 'queue', view.controller, '--failing'),
      ] : [
        keys(view, list),
        command('To go over every object again:', 'sweep', view.controller),
      ],
    ];
  },
};

/** @param {any} view @param {string} list */
function keys(view, list) {
  const [header, cells] = {
    waiting: [['Next up', 'Priority', 'Waited'], (next) => [number(next.priority), duration(next.waitedMs)]],
    running: [['Key', 'Running for'], (run) => [duration(run.runningMs)]],
    timers: [['Key', 'Source', 'Due in'], (timer) => [timer.source, duration(timer.dueInMs)]],
    hottest: [[`Since ${time(view.hottestSince)}`, 'Runs', 'Failed'], (hot) => [number(hot.runs), number(hot.failures)]],
  }[list];
  return table(header, view[list].map((entry) => ({ key: entry.key, cells: [keyLink(view.controller, entry.key), ...cells(entry)] })));
}

/** @param {any} failure @param {string} controller */
function failingKey({ key, error, attempts, since, retryAt, retryInMs }, controller) {
  const retry = retryAt == null ? 'no retry, since the failure is terminal'
    : retryInMs === 0 ? 'its retry is due' : `next retry in ${duration(retryInMs)}, at ${time(retryAt)}`;
  return h('li.lost', { key },
    h('p', keyLink(controller, key)),
    h('p.bad', error ?? 'Its error was not kept.'),
    h('p.faint', `${count(attempts, 'attempt')} since ${time(since)}; ${retry}`));
}
