// Keeps the answer to one question up to date.

import { get } from './api.js';

/**
 * Answers of one `topic` are pages of the same thing, so one may stay on screen until the next has come.
 * @typedef {{url: string, topic: string}} Question
 * @typedef {{data: any, place: import('./place.js').Place, at: number}} Answer
 */

const POLL_MS = 1000;
/** An answer that has been on its way for longer than this is overdue. */
const OVERDUE_MS = 2000;
const MAX_REST_MS = 30e3;

export class Feed {
  /** The latest, with the place that asked for it. @type {?Answer} */
  answer = null;
  /** Why the latest request failed. @type {?string} */
  error = null;
  /** @type {?Question} */
  #question = null;
  #place = {};
  #request = new AbortController();
  /** @type {?number} */
  #askedAt = null;
  #timer = 0;
  #onChange;
  #restFactor;

  /** @param {() => void} onChange @param {number} restFactor It rests this many times as long as an answer took. */
  constructor(onChange, restFactor) {
    this.#onChange = onChange;
    this.#restFactor = restFactor;
  }

  get isStale() {
    return this.error != null || (this.#askedAt != null && performance.now() - this.#askedAt > OVERDUE_MS);
  }

  /** @param {?Question} question @param {import('./place.js').Place} place */
  follow(question, place) {
    const earlier = this.#question;
    this.#question = question;
    this.#place = place;
    if (question?.topic !== earlier?.topic) {
      this.answer = null;
      this.error = null;
    }
    if (question?.url !== earlier?.url) this.refresh();
    else if (this.answer && this.#askedAt == null) this.answer.place = place;
  }

  /** Asks now, in place of a request that is on its way. A hidden page asks nothing. */
  async refresh() {
    clearTimeout(this.#timer);
    this.#request.abort();
    if (!this.#question || document.hidden) {
      this.#askedAt = null;
      return;
    }
    const { signal } = this.#request = new AbortController();
    const started = performance.now();
    this.#askedAt ??= started;
    const { data, error } = await get(this.#question.url, signal).then((data) => ({ data }), (error) => ({ error }));
    if (signal.aborted) return;
    this.error = error?.message ?? null;
    if (data) this.answer = { data, place: this.#place, at: Date.now() };
    this.#askedAt = null;
    const rest = Math.min(this.#restFactor * (performance.now() - started), MAX_REST_MS);
    this.#timer = setTimeout(() => this.refresh(), Math.max(POLL_MS, rest));
    this.#onChange();
  }
}
