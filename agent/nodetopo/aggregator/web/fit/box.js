// Where a fit is answered, for a manifest or for a waiting pod, with the offer of plans if it lacks room.

import { withQuery } from "../data/api.js";
import { Question } from "../data/question.js";
import { h, render } from "../shared/dom.js";
import { asOf, empty, note } from "../shared/parts.js";
import { fitAnswer } from "./answer.js";
import { nodesPlan, roomPlan } from "./plans.js";

export class AnswerBox {
  fit = new Question(() => this.draw());
  #room = new Question(() => this.draw());
  #nodes = new Question(() => this.draw());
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
      } else if (target.matches(".plan-room")) this.#plan(this.#room, "plan/room");
      else if (target.matches(".ask-again")) this.fit.repeat();
    });
    element.addEventListener("submit", (event) => {
      event.preventDefault();
      const { value, placeholder } = event.target.elements.like;
      this.#plan(this.#nodes, "plan/nodes", { like: value.trim() || placeholder });
    });
    this.draw();
  }

  ask(query, body) {
    this.#asked = { query, body };
    this.#room.forget();
    this.#nodes.forget();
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
    else if (data) render(this.#element, failure && mistake(failure), this.#answer(data));
    else if (failure) render(this.#element, mistake(failure));
    else render(this.#element, this.#idle && empty(this.#idle));
  }

  #answer(data) {
    const plans = { room: () => roomPlan(this.#room), nodes: (like) => nodesPlan(this.#nodes, like) };
    const again = h("button.link.ask-again", { type: "button" }, "Ask again");
    return [asOf(this.fit, again), fitAnswer(data, this.#unfolded, plans)];
  }

  #plan(question, route, more = {}) {
    const { query, body } = this.#asked;
    question.ask(withQuery(route, { ...query, together: false, ...more }), body);
  }
}

function mistake({ status, message, line }) {
  const link = line && [" ", h("button.link", { type: "button", "data-line": line }, `Go to line ${line}`)];
  return note([[400, 404].includes(status) ? message : `Cannot check: ${message}`, link], "bad");
}
