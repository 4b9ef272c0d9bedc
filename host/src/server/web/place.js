// What the reader looks at. All of it is in the URL's fragment, so a reload, a shared link and Back show the same.

/** @typedef {Record<string, string | undefined>} Place */
/** A member that is null, empty or 0 is taken out. @typedef {Record<string, string | number | null | undefined>} Changes */

/** These belong to the wiring, or to every view, and so outlast a change of view. */
const LASTING = ['filter', 'watches', 'controller'];

/** @returns {Place} */
export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** A link to here, with some changes. @param {Changes} changes @param {Place} from */
export function linkWith(changes, from = here()) {
  const members = Object.entries({ ...from, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(members).toString().replaceAll('%2F', '/')}`;
}

/** A link to the start of a view. @param {string} view @param {Changes} members */
export function linkTo(view, members = {}) {
  const place = here();
  return linkWith({ view, ...members }, Object.fromEntries(LASTING.map((name) => [name, place[name]])));
}

/** @param {string} link @param {{replace?: boolean}} how With `replace`, Back skips the present place. */
export function go(link, { replace = false } = {}) {
  history[replace || link === location.hash ? 'replaceState' : 'pushState'](null, '', link);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** Where a list starts. Whatever is not a count means the top. @param {Place} place @param {string} name */
export const offset = (place, name) => (/^\d{1,15}$/.test(place[name] ?? '') ? Number(place[name]) : 0);
