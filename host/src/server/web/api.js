// Asks the admin API, with the reader's token. It only ever reads.

const TIMEOUT_MS = 30e3;

/** `wanted` once the host asks for a token, and `refused` once it has turned one down. */
export const access = { /** @type {'open' | 'wanted' | 'refused'} */ state: 'open', isUnsendable: false };

/** @param {string} token */
export function signIn(token) {
  // A browser sends no other character in a header, and the host takes none.
  access.isUnsendable = !/^[ -~]+$/.test(token);
  access.state = access.isUnsendable ? 'refused' : 'wanted';
  if (!access.isUnsendable) sessionStorage.setItem('token', token);
}

/** @param {string} route @param {Record<string, string | number | undefined>} query */
export function url(route, query) {
  return `v1/${route}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
}

/** @param {string} controller @param {string} route */
export const ofController = (controller, route) => `controllers/${encodeURIComponent(controller)}/${route}`;

/** @param {string} address @param {AbortSignal} signal @returns {Promise<any>} as `schema/openapi.json` describes it */
export async function get(address, signal) {
  const token = sessionStorage.getItem('token');
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(address, { headers, signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
  if (response.ok) {
    access.state = 'open';
    return response.json();
  }
  if (response.status === 401 && token === sessionStorage.getItem('token')) {
    sessionStorage.removeItem('token');
    access.state = token || access.state === 'refused' ? 'refused' : 'wanted';
  }
  const refusal = await response.json().catch(() => null);
  throw new Error(refusal?.error ?? `the answer is ${response.status} ${response.statusText}`);
}
