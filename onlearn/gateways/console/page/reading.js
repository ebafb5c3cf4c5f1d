// The reading of a handwritten line: a box in which to correct it, its words, and the alternatives.

import { h, patch } from "./dom.js";
import { percent } from "./format.js";
import { labelButtons } from "./labelling.js";
import { unlessPressed } from "./pointer.js";
import { readText } from "./typed.js";
import { acting, meter } from "./widgets.js";

const DOUBTFUL = 0.6;

// The box follows the model's reading until the person types in it.
export class TextForm {
  #proposed = "";

  constructor(teach) {
    const submit = async () => {
      const typed = this.#box.value;
      await teach(readText(typed));
      if (this.#box.value === typed) this.reset();
    };
    this.view = h("form.inline", { onsubmit: acting(submit) }, this.#box, h("button.primary", "Teach"));
  }

  #box = h("textarea.reading", {
    rows: 1, required: true, placeholder: "What is written", "aria-label": "What is written", autocapitalize: "off", spellcheck: "false",
    oninput: () => this.#fit(),
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      // In the queue, a key that is held down would accept one line after another.
      if (!event.repeat) this.view.requestSubmit();
    },
  });

  propose(reading) {
    unlessPressed(this.view, () => {
      const isUntouched = this.#box.value === this.#proposed;
      this.#proposed = reading ?? "";
      if (isUntouched && this.#box.value !== this.#proposed) this.reset();
    });
  }

  reset() {
    this.#box.value = this.#proposed;
    this.#fit();
  }

  // So that typing replaces that word.
  selectWord(index) {
    const word = [...this.#box.value.matchAll(/\S+/g)][index];
    this.#box.focus();
    if (word) this.#box.setSelectionRange(word.index, word.index + word[0].length);
  }

  #fit() {
    this.#box.rows = this.#box.value.split("\n").length;
  }
}

// `point` is told which strokes to pick out on the pad.
export function readingView(teach, point) {
  const [form, words, others] = [new TextForm(teach), h("div.guesses.segments"), h("div.stack")];
  let segments = [];
  const pointAt = ({ target }) => point(segments[[...words.children].indexOf(target.closest("button"))]?.strokes ?? []);
  words.onpointerover = pointAt;
  words.addEventListener("focusin", pointAt);
  words.onpointerleave = () => point([]);

  const word = ({ text, confidence }, index) =>
    h(confidence < DOUBTFUL ? "button.word.doubtful" : "button.word", { type: "button", onclick: () => form.selectWord(index) },
      h("bdi", text), h("small", percent(confidence, 0)), meter(confidence),
    );

  function show(prediction) {
    segments = prediction?.segments ?? [];
    const alternatives = prediction?.scores.slice(1) ?? [];
    form.propose(prediction?.label);
    patch(words, segments.map(word));
    patch(others, alternatives.length > 0 && [h("h3", "Or tap another reading to teach it"), labelButtons(alternatives, (text) => teach(text).then(() => form.reset()))]);
  }

  return { view: [form.view, words, others], show, reset: () => form.reset() };
}
