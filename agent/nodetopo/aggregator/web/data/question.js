// A request that is made only when someone asks, such as for a fit or a plan, and its answer.

import { request } from "./api.js";

export class Question {
  data = null;
  failure = null;
  waiting = false;
  asOf = null; // when the cluster was as the answer says
  #draw;
  #controller = null;
  #asked = null;
  #repeating = false;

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
    this.#asked = { path, body };
    this.#controller = new AbortController();
    this.waiting = true;
    this.#draw();
    await this.#send();
  }

  /** Asks the same again. The last answer stays until the next, and also if the aggregator cannot give one. */
  async repeat() {
    if (!this.asked || this.waiting || this.#repeating) return;
    this.#repeating = true;
    await this.#send();
    this.#repeating = false;
  }

  async #send() {
    const [{ path, body }, { signal }] = [this.#asked, this.#controller];
    const outcome = await request(path, { body, signal }).then(
      (data) => ({ data, failure: null, asOf: new Date(Date.now() - (data.age ?? 0) * 1000) }),
      (failure) => (failure.status === 404 ? { failure, data: null } : { failure }),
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
