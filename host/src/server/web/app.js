// Joins the parts. The URL says what to ask, two feeds keep the answers up to date, and each change draws the page.

import { access } from './api.js';
import { audit } from './audit.js';
import { h, patch } from './dom.js';
import { explain } from './explain.js';
import { Feed } from './feed.js';
import { age, freshness, outage } from './freshness.js';
import { banners, summary } from './header.js';
import { hold } from './hold.js';
import { go, here, linkTo } from './place.js';
import { queue } from './queue.js';
import { shadows } from './shadows.js';
import { signInForm } from './sign-in.js';
import { tabs } from './widgets.js';
import { drawWires } from './wires.js';
import { statusQuestion, wiring } from './wiring.js';

/**
 * One of the views beside the wiring.
 * @typedef {import('./place.js').Place} Place
 * @typedef {import('./dom.js').Child} Child
 * @typedef {object} Panel
 * @property {string} title
 * @property {boolean} needsController
 * @property {(place: Place, controller: string) => ?import('./feed.js').Question} question
 * @property {(place: Place, controller: string, status: any) => Child} [controls] What it shows before it has an answer.
 * @property {(answer: any, place: Place) => Child} draw
 */

/** @type {Record<string, Panel>} */
const PANELS = { explain, queue, audit, shadows, hold };
/** Rates are taken over this many statuses. */
const WINDOW = 6;
/** How often ages are brought up to date. */
const TICK_MS = 500;
/** A view's question may be costly, so it takes at most a fifth of the host's time. */
const REST_FACTOR = 4;

const statusFeed = new Feed(onStatus, 0);
const panelFeed = new Feed(draw, REST_FACTOR);
/** The latest statuses of one run of the host, oldest first. @type {any[]} */
let statuses = [];
/** @type {import('./wires.js').Edge[][]} */
let edges = [];
/** When the view's answer on screen came. @type {number | undefined} */
let shownAt;
let isPausedByHand = false;
let isPointerDown = false;

/** @param {string} id */
const element = (id) => document.getElementById(id);
/** @param {Place} place */
const viewOf = (place) => (Object.hasOwn(PANELS, place.view ?? '') ? place.view : 'explain');
/** @param {Place} place @returns {string | undefined} */
const controllerOf = (place) => place.controller || statuses.at(-1)?.controllers[0]?.name;

function onStatus() {
  const status = statusFeed.answer?.data;
  if (status && status !== statuses.at(-1)) {
    statuses = [...statuses.filter((old) => old.startedAt === status.startedAt), status].slice(-WINDOW);
  }
  ask();
}

function ask() {
  const place = here();
  const panel = PANELS[viewOf(place)];
  const controller = controllerOf(place);
  const canAsk = statuses.length > 0 && access.state === 'open' && (controller || !panel.needsController);
  statusFeed.follow(statusQuestion(place), place);
  panelFeed.follow(canAsk ? panel.question(place, controller) : null, place);
  draw();
}

function refresh() {
  statusFeed.refresh();
  panelFeed.refresh();
  draw();
}

/** Why the page stands still, if it does. To draw would take away what the reader is about to copy. */
function pause() {
  if (isPausedByHand) return 'Paused';
  return getSelection().isCollapsed ? null : 'Paused while text is selected';
}

function togglePause() {
  isPausedByHand = !isPausedByHand;
  getSelection().removeAllRanges();
  draw();
}

/** Draws what says how old the rest is. That goes on during a pause. */
function drawFreshness() {
  const isOpen = access.state === 'open';
  patch(element('freshness'), isOpen && freshness(statusFeed, pause(), isPausedByHand, togglePause));
  patch(element('access'), isOpen ? outage(statusFeed) : signInForm(refresh));
  if (element('age')) patch(element('age'), shownAt && age(shownAt));
  document.body.classList.toggle('stale', statusFeed.isStale);
  element('board').hidden = !isOpen || statuses.length === 0;
}

function draw() {
  // Between a press and its release nothing moves, so that the click lands where it was aimed.
  if (isPointerDown) return;
  const status = statuses.at(-1);
  if (status && !pause()) {
    const graphs = wiring(statuses, statusFeed.answer.place);
    patch(element('summary'), summary(status));
    patch(element('banners'), banners(status));
    patch(element('panel'), panel(here(), status));
    patch(element('graphs'), graphs.view);
    edges = graphs.edges;
    shownAt = panelFeed.answer?.at;
  }
  drawFreshness();
  drawWires(element('graphs'), edges);
}

/** @param {Place} place @param {any} status */
function panel(place, status) {
  const view = viewOf(place);
  const { title, needsController, controls, draw } = PANELS[view];
  const controller = controllerOf(place);
  const { answer, error } = panelFeed;
  const names = [...new Set([...status.controllers.map(({ name }) => name), controller].filter(Boolean))];
  const onchange = ({ target }) => go(linkTo(view, { controller: target.value, key: place.key, object: place.object, list: place.list }));
  return [
    tabs('Views', Object.entries(PANELS).map(([name, { title }]) => ({ href: linkTo(name), text: title, isCurrent: name === view }))),
    h('div.title',
      h('h2', { id: 'panel-title' }, title),
      h('div', { id: 'age', unmanaged: true }),
      names.length > 0 && view !== 'shadows' && h('select', { id: 'controller', 'aria-label': 'Controller', value: controller, onchange },
        names.map((name) => h('option', { key: name, value: name }, name)))),
    h('div', { key: view, id: view },
      needsController && !controller ? h('p.faint', 'No controller runs yet.') : controls?.(place, controller, status),
      error && h('p.bad', { role: 'alert' }, error),
      h('div', { id: 'answer' }, answer && draw(answer.data, answer.place))),
  ];
}

addEventListener('hashchange', () => {
  isPausedByHand = false;
  if (pause()) getSelection().removeAllRanges();
  const earlier = panelFeed.answer;
  ask();
  // A link far down the page, or below the view on a phone, must not open its answer out of sight.
  if (earlier !== panelFeed.answer && element('panel').getBoundingClientRect().top < 0) element('panel').scrollIntoView();
});
addEventListener('pointerdown', ({ button, target }) => {
  // A menu swallows the release.
  isPointerDown = button === 0 && !target.closest('select');
});
for (const type of ['pointerup', 'pointercancel', 'contextmenu', 'keydown', 'blur']) {
  addEventListener(type, () => {
    isPointerDown = false;
  });
}
addEventListener('pointermove', ({ buttons }) => {
  isPointerDown &&= buttons !== 0;
});
addEventListener('resize', () => drawWires(element('graphs'), edges));
document.addEventListener('visibilitychange', refresh);
setInterval(() => isPointerDown || drawFreshness(), TICK_MS);
ask();
