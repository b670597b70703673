// When to read again: never two rounds at once, and not while the page is hidden or paused.

const LEAST_SECONDS = 5;
const MOST_SECONDS = 30;
const REST_FACTOR = 10; // an open page keeps a large cluster's aggregator busy for a tenth of the time at most

export class Refresher {
  paused = false;
  seconds = LEAST_SECONDS;
  #round;
  #timer;
  #running = false;
  #again = false;

  constructor(round) {
    this.#round = round;
    document.addEventListener("visibilitychange", () => this.#whenDue());
  }

  async now() {
    this.#again = this.#running;
    if (this.#running) return;
    clearTimeout(this.#timer);
    this.#running = true;
    const started = performance.now();
    try {
      await this.#round();
    } finally {
      const took = (performance.now() - started) / 1000;
      this.seconds = Math.min(Math.max(took * REST_FACTOR, LEAST_SECONDS), MOST_SECONDS);
      this.#running = false;
      if (this.#again) this.now();
      else this.#timer = setTimeout(() => this.#whenDue(), this.seconds * 1000);
    }
  }

  togglePause() {
    this.paused = !this.paused;
    this.#whenDue();
  }

  #whenDue() {
    if (!this.paused && !document.hidden) this.now();
  }
}
