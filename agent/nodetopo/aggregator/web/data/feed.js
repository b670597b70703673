// One document of the aggregator: its last good answer, and why the last attempt failed, if it did.

import { request } from "./api.js";

export class Feed {
  data = null;
  failure = null;
  #path;
  #draw;
  #readAt = 0;
  #loadedPath = null;
  #loading = null;

  /** `path()` names the document, or is null while none is wanted. `draw()` is called after each attempt. */
  constructor(path, draw) {
    this.#path = path;
    this.#draw = draw;
  }

  /** Seconds since the data was last known to be true. */
  get age() {
    return (Date.now() - this.#readAt) / 1000 + (this.data?.age ?? 0);
  }

  /** A later call supersedes this one, so that a slow answer never replaces a newer one. */
  async load() {
    this.#loading?.abort();
    const path = this.#path();
    if (path === null) return;
    const { signal } = (this.#loading = new AbortController());
    try {
      const data = await request(path, { signal });
      if (signal.aborted) return;
      [this.data, this.failure, this.#readAt, this.#loadedPath] = [data, null, Date.now(), path];
    } catch (failure) {
      if (signal.aborted) return;
      this.failure = failure;
      if (path !== this.#loadedPath || failure.status === 404) this.data = null;
    }
    this.#draw();
  }
}
