// Where a fit is answered, for a manifest or for a waiting pod, with the offer of a plan if it is refused.

import { withQuery } from "../data/api.js";
import { Question } from "../data/question.js";
import { h, render } from "../shared/dom.js";
import { asOf, empty, note } from "../shared/parts.js";
import { fitAnswer } from "./answer.js";
import { roomPlan } from "./plans.js";

export class AnswerBox {
  fit = new Question(() => this.draw());
  #plan = new Question(() => this.draw());
  #unfolded = new Set();
  #element;
  #idle;
  #asked;

  /** `idle` is said while there is no question. */
  constructor(element, idle = "") {
    this.#element = element;
    this.#idle = idle;
    element.addEventListener("click", ({ target }) => {
      if (target.matches("[data-unfold]")) {
        this.#unfolded.add(target.dataset.unfold);
        this.draw();
      } else if (target.matches(".plan-room")) {
        const { query, body } = this.#asked;
        this.#plan.ask(withQuery("plan/room", { ...query, together: false }), body);
      }
    });
    this.draw();
  }

  ask(query, body) {
    this.#asked = { query, body };
    this.#plan.forget();
    this.#unfolded.clear();
    return this.fit.ask(withQuery("fit", query), body);
  }

  clear() {
    this.fit.forget();
    this.draw();
  }

  draw() {
    const { data, failure, waiting } = this.fit;
    if (waiting) render(this.#element, empty("Checking…"));
    else if (failure) render(this.#element, mistake(failure));
    else if (data) render(this.#element, fitAnswer(data, this.#unfolded, roomPlan(this.#plan)), asOf(this.fit));
    else render(this.#element, this.#idle && empty(this.#idle));
  }
}

function mistake({ status, message, line }) {
  const link = line && [" ", h("button.link", { type: "button", "data-line": line }, `Go to line ${line}`)];
  return note([[400, 404].includes(status) ? message : `Cannot check: ${message}`, link], "bad");
}
