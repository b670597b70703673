// A document of the aggregator that the page follows: its last good answer, and why the last attempt failed.

import { request } from "./api.js";

const FLICKER_MILLISECONDS = 150; // an answer that comes sooner is drawn without a state in between

export class Feed {
  #path;
  #draw;
  #subject;
  #kept;
  #answers = new Map(); // by subject, the least recently read first
  #attempt = null;

  /**
   * `path()` names the document, or is null while none is wanted. `draw()` is called after each attempt.
   * The last answers about `kept` subjects stay, for when the aggregator goes away. Data is never of another subject.
   */
  constructor(path, draw, { subject = path, kept = 1 } = {}) {
    this.#path = path;
    this.#draw = draw;
    this.#subject = subject;
    this.#kept = kept;
  }

  get data() {
    return this.#answers.get(this.#subject())?.data ?? null;
  }

  get failure() {
    return this.#attempt?.subject === this.#subject() ? this.#attempt.failure : null;
  }

  /** Seconds since the data was last known to be true. */
  get age() {
    const { readAt = 0, data } = this.#answers.get(this.#subject()) ?? {};
    return (Date.now() - readAt) / 1000 + (data?.age ?? 0);
  }

  /** Seconds for which an answer has been awaited; 0 while none is. */
  get waited() {
    return this.#attempt?.since ? (Date.now() - this.#attempt.since) / 1000 : 0;
  }

  /** A later call supersedes this one, so that a slow answer never replaces a newer one. */
  async load() {
    const [path, subject, previous] = [this.#path(), this.#subject(), this.#attempt];
    const controller = new AbortController();
    const attempt = { subject, controller, failure: this.failure, since: previous?.since ?? Date.now() };
    previous?.controller.abort();
    this.#attempt = path === null ? null : attempt;
    if (path === null) return;
    const interim = previous?.subject === subject ? null : setTimeout(this.#draw, FLICKER_MILLISECONDS);
    try {
      this.#keep(subject, await request(path, { signal: controller.signal }));
      attempt.failure = null;
    } catch (failure) {
      attempt.failure = failure;
      if (failure.status === 404) this.#answers.delete(subject);
    }
    if (controller.signal.aborted) return;
    clearTimeout(interim);
    attempt.since = null;
    this.#draw();
  }

  #keep(subject, data) {
    this.#answers.delete(subject);
    this.#answers.set(subject, { data, readAt: Date.now() });
    if (this.#answers.size > this.#kept) this.#answers.delete(this.#answers.keys().next().value);
  }
}
