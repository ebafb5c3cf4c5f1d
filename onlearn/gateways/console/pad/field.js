// The text that has been accepted or typed, and whether a form may send it.

import { html } from "./elements.js";

export class Field {
  view = html("div", { class: "field" });
  #listener;

  // `listener` has `ontyped()`, `onchange()` and `onenter()`.
  constructor(listener) {
    this.#listener = listener;
    this.isMultiline = false;
  }

  get input() {
    return this.view.firstChild;
  }

  set isMultiline(isMultiline) {
    const [tag, old] = [isMultiline ? "textarea" : "input", this.input];
    if (old?.localName === tag) return;
    const input = html(tag, {
      part: "text", dir: "auto",
      oninput: () => this.#listener.ontyped(),
      onchange: () => this.#listener.onchange(),
      onkeydown: (event) => !isMultiline && event.key === "Enter" && !event.isComposing && this.#listener.onenter(),
    });
    input.value = old?.value ?? "";
    this.view.replaceChildren(input);
  }

  get before() {
    return this.input.value.slice(0, this.input.selectionStart);
  }

  // At the caret. Words are kept apart from those beside them, but punctuation is not. A line ends where the pad did, so that is a space.
  insert(text, isWords) {
    const { input } = this;
    const after = input.value.slice(input.selectionEnd);
    if (isWords && /\S$/.test(this.before) && !/^[.,;:!?)]/.test(text)) text = ` ${text}`;
    if (isWords && /^[\p{L}\p{N}]/u.test(after)) text += " ";
    input.setRangeText(text.replaceAll("\n", " "), input.selectionStart, input.selectionEnd, "end");
  }

  // The flags and the message for `setValidity`. An input of the browser's own has them in the visitor's language.
  validity(required, pattern) {
    const probe = Object.assign(html("input", pattern == null ? {} : { pattern }), { required, value: this.input.value.replaceAll("\n", " ") });
    const { valueMissing, patternMismatch } = probe.validity;
    return [{ valueMissing, patternMismatch }, probe.validationMessage];
  }
}
