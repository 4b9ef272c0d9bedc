// Polls the admin API, and wires the page's controls.

import { fill, h } from './dom.js';
import { keyStory, objectStory } from './explain.js';
import * as panels from './panels.js';
import { drawWiring } from './wiring.js';

const POLL_MS = 1000;
/** Rates are taken over this many polls. */
const WINDOW = 5;

const element = (id) => document.getElementById(id);
/** The latest statuses of one run of the host, oldest first. */
let history = [];
let questions = 0;

async function get(route, query = {}) {
  const token = sessionStorage.getItem('token');
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(`v1/${route}?${new URLSearchParams(query)}`, { headers, signal: AbortSignal.timeout(30e3) });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

const ofController = (route) => `controllers/${encodeURIComponent(element('controller').value)}/${route}`;

function draw() {
  if (history.length > 0) drawWiring(element('wiring'), history.at(-1), history.length > 1 ? history[0] : null, element('filter').value);
}

async function refresh() {
  const status = await get('status');
  history = [...history.filter((old) => old.startedAt === status.startedAt).slice(-WINDOW), status];
  document.querySelector('main').hidden = false;
  element('sign-in').hidden = true;
  document.body.classList.remove('stale');
  fill(element('summary'), panels.summary(status));
  fill(element('banners'), panels.banners(status));

  const [select, names] = [element('controller'), status.controllers.map((controller) => controller.name)];
  const chosen = select.value;
  fill(select, names.map((name) => Object.assign(h('option', name), { value: name })));
  if (names.includes(chosen)) select.value = chosen;
  select.hidden = names.length === 0;
  // Drawing would take away what the reader is about to copy.
  const selection = getSelection();
  if (selection.isCollapsed || !element('wiring').contains(selection.anchorNode)) draw();

  const [queue, { shadows }] = await Promise.all([names.length > 0 && get(ofController('queue'), { limit: 5 }), get('shadows')]);
  fill(element('queue'), panels.queue(queue));
  fill(element('shadows'), panels.shadows(shadows));
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    const needsToken = error.status === 401;
    element('sign-in').hidden = !needsToken;
    document.body.classList.add('stale');
    const text = needsToken ? 'This host asks for its admin token.' : `The host does not answer, so this page is not up to date: ${error.message}`;
    fill(element('banners'), h(needsToken ? 'p.banner.warn' : 'p.banner.bad', text));
  }
  setTimeout(poll, POLL_MS);
}

async function explain() {
  const [subject, question] = [element('subject').value.trim(), ++questions];
  const answer = element('mode').value === 'key'
    ? get(ofController('explain'), { key: subject }).then(keyStory)
    : get('explain', { object: subject }).then(objectStory);
  const story = await answer.catch((error) => h('p.bad', error.message));
  if (question === questions) fill(element('story'), story);
}

function showMode() {
  element('subject').placeholder = element('mode').value === 'key' ? 'namespace/name' : 'Kind/namespace/name';
}

element('ask').addEventListener('submit', (event) => {
  event.preventDefault();
  explain();
});
element('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  sessionStorage.setItem('token', element('token').value.trim());
});
document.addEventListener('click', ({ target }) => {
  if (!target.matches('button.key')) return;
  [element('controller').value, element('mode').value, element('subject').value] = [target.dataset.controller, 'key', target.dataset.key];
  showMode();
  explain();
  element('ask').scrollIntoView({ block: 'nearest' });
});
element('mode').addEventListener('change', showMode);
element('filter').addEventListener('input', draw);
addEventListener('resize', draw);
poll();
