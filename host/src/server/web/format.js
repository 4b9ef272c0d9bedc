// Numbers, times and names as text.

/** @param {number} value */
export const number = (value) => value.toLocaleString('en-US');
/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${Math.floor(100 * part / whole)}%`;
/** @param {number} rate */
export const perSecond = (rate) => number(rate >= 10 ? Math.round(rate) : Number(rate.toFixed(1)));
/** @param {string} text */
export const digest = (text) => text.slice('sha256:'.length, 'sha256:'.length + 12);
/** @param {{namespace: ?string, name: string}} object */
export const keyText = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
/** @param {string} word */
export const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll('\'', '\'\\\'\'')}'`);

/** In the reader's time zone, with the date unless it is today's. @param {string | number} moment */
export function time(moment) {
  const at = new Date(moment);
  const day = at.toDateString() === new Date().toDateString() ? '' : `${at.toLocaleDateString('en-CA')} `;
  return day + at.toLocaleTimeString('en-GB');
}

/** @param {number} ms */
export function duration(ms) {
  const [size, unit] = [[3600e3, 'h'], [60e3, 'min'], [1e3, 's']].find(([size]) => ms >= size) ?? [1, 'ms'];
  return `${Number((ms / size).toFixed(1))} ${unit}`;
}
