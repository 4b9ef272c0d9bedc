// Builds the page from nodes and text. Nothing is ever parsed as markup, so whatever the host sends stays text.

/** An element, as in `h('p.faint', 'text', child)`. A child that is false, null or undefined is left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

/** Replaces a container's content, unless that would change nothing but the focus and the selection. */
export function fill(container, ...children) {
  const next = h('div', ...children);
  const same = next.childNodes.length === container.childNodes.length
    && [...next.childNodes].every((child, index) => child.isEqualNode(container.childNodes[index]));
  if (!same) container.replaceChildren(...next.childNodes);
}

/** A key that is explained on a click. */
export function keyButton(controller, key) {
  const button = h('button.key', key);
  Object.assign(button.dataset, { controller, key });
  return button;
}

export function table(header, rows) {
  return rows.length > 0 && h('table',
    h('thead', h('tr', header.map((cell) => h('th', cell)))),
    h('tbody', rows.map((row) => h('tr', row.map((cell) => h('td', cell))))));
}

export const number = (value) => value.toLocaleString('en-US');
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
export const digest = (text) => text.slice('sha256:'.length, 'sha256:'.length + 12);

/** In the reader's time zone, with the date unless it is today's. */
export function time(text) {
  const at = new Date(text);
  const day = at.toDateString() === new Date().toDateString() ? '' : `${at.toLocaleDateString('en-CA')} `;
  return day + at.toLocaleTimeString('en-GB');
}

export function duration(ms) {
  const [size, unit] = [[3600e3, 'h'], [60e3, 'min'], [1e3, 's']].find(([size]) => ms >= size) ?? [1, 'ms'];
  return `${Number((ms / size).toFixed(1))} ${unit}`;
}
