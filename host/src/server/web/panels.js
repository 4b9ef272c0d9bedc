// The header, the queue and the shadows.

import { count, digest, duration, h, keyButton, number, table, time } from './dom.js';

export function summary({ ready, standby, config, version }) {
  return [
    h(ready ? 'span.pill.good' : 'span.pill.warn', ready ? (standby ? 'standby' : 'ready') : 'not ready'),
    h('span.faint', `${version} · `, Object.assign(h('code', config.source.split('/').at(-1)), { title: config.source }),
      config.digest && ` · ${digest(config.digest)}, applied ${time(config.appliedAt)} · ${count(config.reloads, 'reload')}`),
  ];
}

export function banners({ waitingFor, config, recording, controllers, descriptorShortage }) {
  const hot = controllers.flatMap(({ name, hotKeys }) => hotKeys.map(({ key, kind, object }) => `${name}: ${key}, through ${kind} ${object}`));
  const more = waitingFor.length > 5 ? [`and ${waitingFor.length - 5} more`] : [];
  return [
    waitingFor.length > 0 && h('p.banner.warn', ['Not ready.', ...waitingFor.slice(0, 5), ...more].join('\n')),
    config.digest && config.pending && h('p.banner.faint', `A reload is pending: ${config.pending}`),
    config.lastGood?.restored && h('p.banner.warn', `The last good configuration runs, from the ConfigMap ${config.lastGood.configMap}.`),
    config.lastGood?.trouble && h('p.banner.warn', `The host ${config.lastGood.trouble}`),
    config.rejected && h('p.banner.bad', `A reload was rejected at ${time(config.rejected.at)}, and the live version stays.\n${config.rejected.reason}`),
    descriptorShortage && waitingFor.length === 0 && h('p.banner.bad', descriptorShortage),
    hot.length > 0 && h('p.banner.warn', ['These keys keep waking themselves.', ...hot.slice(0, 5)].join('\n')),
    recording?.stopped && h('p.banner.bad', `The recording to ${recording.file} has stopped: ${recording.stopped}`),
  ];
}

export function queue(view) {
  if (!view) return h('p.faint', 'No controller runs yet.');
  const key = (entry) => keyButton(view.controller, entry.key);
  return [
    h('p', h('strong', view.controller), `: ${number(view.runningCount)} running, ${number(view.waitingCount)} waiting, ${count(view.timerCount, 'timer')}`),
    table([`Hottest since ${time(view.hottestSince)}`, 'Runs', 'Failed'], view.hottest.slice(0, 5).map((hot) => [key(hot), number(hot.runs), number(hot.failures)])),
    table(['Running', 'For'], view.running.map((run) => [key(run), duration(run.runningMs)])),
    table(['Next up', 'Priority', 'Waited'], view.waiting.map((next) => [key(next), number(next.priority), duration(next.waitedMs)])),
    table(['Timers', 'Source', 'Due in'], view.timers.map((timer) => [key(timer), timer.source, duration(timer.dueInMs)])),
  ];
}

export function shadows(reports) {
  if (reports.length === 0) return h('p.faint', 'No watch has a shadow. Add ', h('code', 'shadow: {mapper: NAME}'), ' to one, to try a policy on live events.');
  return reports.map((report) => {
    const side = (name, { requests, failures, seconds }) =>
      [name, number(requests), number(failures), `${(seconds * 1e6 / Math.max(report.events, 1)).toFixed(1)} µs`];
    return h('article',
      h('p', h('strong', `${report.controller} / ${report.watch}`), `: ${number(report.differing)} of ${count(report.events, 'event')} differ`,
        report.skipped > 0 && h('span.warn', `, ${number(report.skipped)} skipped`)),
      report.waitingFor && h('p.warn', `Its events wait for a read: ${report.waitingFor}`),
      difference('Only live: promoting would lose these', report.onlyLive, report.controller, 'li.lost'),
      difference('Only the shadow', report.onlyShadow, report.controller, 'li'),
      difference('Another delay or priority', report.changed, report.controller, 'li'),
      table(['Side', 'Requests', 'Failures', 'Each event'], [side('live', report.live), side('shadow', report.shadow)]),
      report.lastFailure && h('p.bad', `On ${report.lastFailure.object}: ${report.lastFailure.message}`));
  });
}

function difference(title, { keys, moreKeys, examples }, controller, item) {
  return keys > 0 && [
    h('h3', `${title} (${moreKeys ? 'over ' : ''}${number(keys)})`),
    h('ul', examples.slice(0, 3).map((example) => h(item,
      h('p', keyButton(controller, example.key), ` ×${number(example.count)}`),
      h('p.faint', `${example.event} of ${example.object}: ${example.because}`)))),
  ];
}
