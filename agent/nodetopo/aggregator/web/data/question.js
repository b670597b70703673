// A request that is made only when someone asks, such as for a fit or a plan, and its answer.

import { request } from "./api.js";

export class Question {
  data = null;
  failure = null;
  waiting = false;
  asOf = null; // when the cluster was as the answer says
  #draw;
  #controller = null;

  /** `draw()` is called at each change. */
  constructor(draw) {
    this.#draw = draw;
  }

  get asked() {
    return this.waiting || this.data !== null || this.failure !== null;
  }

  /** With a `body`, which may be empty, it is a POST. */
  async ask(path, body) {
    this.forget();
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    this.waiting = true;
    this.#draw();
    const outcome = await request(path, { body, signal }).then(
      (data) => ({ data, asOf: new Date(Date.now() - (data.age ?? 0) * 1000) }),
      (failure) => ({ failure }),
    );
    if (signal.aborted) return;
    Object.assign(this, outcome, { waiting: false });
    this.#draw();
  }

  forget() {
    this.#controller?.abort();
    Object.assign(this, { data: null, failure: null, waiting: false, asOf: null });
  }
}
