// What the host runs, and what needs somebody's attention.

import { h } from './dom.js';
import { count, digest, duration, number, time } from './format.js';
import { linkTo } from './place.js';
import { command, keyLink } from './widgets.js';

/** A banner's further lines are folded away. */
const OPEN_LINES = 5;

/** @param {any} status */
export function summary({ ready, standby, config, version, shard }) {
  return [
    h(ready ? 'span.pill.good' : 'span.pill.warn', ready ? (standby ? 'standby' : 'ready') : 'not ready'),
    h('span.faint', `${version} · `, shard && `shard ${shard} · `, h('code', { title: config.source }, config.source.split('/').at(-1)),
      config.digest && ` · ${digest(config.digest)}, applied ${time(config.appliedAt)} · ${count(config.reloads, 'reload')}`),
  ];
}

/** @param {any} status */
export function banners({ waitingFor, config, recording, controllers, descriptorShortage, stranded, lease }) {
  const hot = controllers.flatMap(({ name, hotKeys }) =>
    hotKeys.map(({ key, kind, object }) => [`${name}: `, keyLink(name, key), `, through ${kind} ${object}`]));
  const slowed = controllers.flatMap(({ name, slowedKeys }) =>
    slowedKeys.map(({ key, object, pauseMs }) => [`${name}: `, keyLink(name, key), ` rewrites ${object}, and waits ${duration(pauseMs)}`]));
  const failing = controllers.filter((controller) => controller.failing > 0).map(({ name, failing }) =>
    h('a', { href: linkTo('queue', { controller: name, list: 'failing' }) }, `${name} has ${count(failing, 'failing key')}`));
  const holds = controllers.filter((controller) => controller.hold).map(({ name, hold }) =>
    h('a', { href: linkTo('hold', { controller: name }) }, `${name} holds ${count(hold.deleteCount, 'delete')} for an approval`));
  return [
    banner('warn', 'Not ready.', waitingFor),
    config.digest && config.pending && h('p.banner.faint', `A reload is pending: ${config.pending}`),
    config.lastGood?.restored && h('p.banner.warn', `The last good configuration runs, from the ConfigMap ${config.lastGood.configMap}.`),
    config.lastGood?.trouble && h('p.banner.warn', `The host ${config.lastGood.trouble}`),
    config.rejected && h('p.banner.bad', `A reload was rejected at ${time(config.rejected.at)}, and the live version stays.\n${config.rejected.reason}`),
    descriptorShortage && waitingFor.length === 0 && h('p.banner.bad', descriptorShortage),
    lease?.trouble && h('p.banner.warn', `The Lease ${lease.namespace}/${lease.name}: ${lease.trouble}`),
    banner('bad', null, failing),
    banner('warn', null, holds),
    banner('warn', 'These keys keep waking themselves.', hot),
    banner('warn', 'These keys keep rewriting their objects, and are slowed.', slowed),
    stranded.map(({ controller, kind, parents }) => h('div.banner.warn',
      `The controller ${controller} is gone or watches other parents, and ${parents == null ? 'objects' : number(parents)} of the kind ${kind} ${parents == null ? 'may ' : ''}still have its finalizer.`,
      command('To free them:', 'release', controller))),
    recording?.stopped && h('p.banner.bad', `The recording to ${recording.file} has stopped: ${recording.stopped}`),
  ];
}

/** @param {string} tone @param {?string} title @param {import('./dom.js').Child[]} lines */
function banner(tone, title, lines) {
  const all = lines.map((line) => h('div', line));
  return all.length > 0 && h(`div.banner.${tone}`, title, all.slice(0, OPEN_LINES),
    all.length > OPEN_LINES && h('details', h('summary', `${number(all.length - OPEN_LINES)} more`), all.slice(OPEN_LINES)));
}
