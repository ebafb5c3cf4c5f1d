// What the ink may be: the guesses to tap, a line's words, and a box for the right answer.

import { button, html, reuse } from "./elements.js";

const DOUBTFUL = 0.6;
// A finger's click comes a little after it is lifted, if it comes at all.
const CLICK_MILLISECONDS = 400;

const percent = (share) => `${Math.round(100 * share)}%`;
const scored = (name, onclick) => button(name, onclick, html("bdi"), html("small"));

function fillScored({ firstChild, lastChild }, text, share) {
  [firstChild.textContent, lastChild.textContent] = [text, percent(share)];
}

export class Choices {
  // The prediction that is on the screen, and the latest.
  #shown = null;
  #latest = null;
  #proposed = "";
  #isPressed = false;
  #releasing;
  #listener;
  #unlisted;

  #guesses = html("div", { class: "guesses", part: "guesses", role: "group" });
  #words = html("div", { class: "words", role: "group" });
  #correct = button("correct", () => this.#open());
  #accept = html("button", { class: "accept", part: "button accept" });
  #box = html("input", { part: "correction", required: "", autocapitalize: "off", autocomplete: "off", spellcheck: "false", dir: "auto" });

  // `listener.onchoice({label, corrected, typed}, byKeyboard)` hears the choice, and `listener.onpoint(strokes)` which word is pointed at.
  // `listener.among()` gives the only labels that may be chosen, or null.
  constructor(listener) {
    this.#listener = listener;
    const form = html("form", { class: "inline", onsubmit: (event) => this.#submit(event) }, this.#box, this.#accept);
    this.view = html("div", { class: "choices" }, html("div", { class: "offers" }, this.#guesses, this.#correct), form, this.#words);

    // What was pressed is what is chosen, though a new answer arrives before the click.
    this.view.addEventListener("pointerdown", ({ target }) => target.closest("button") && this.#press());
    this.view.addEventListener("click", () => this.#releaseIn(0));
    this.#box.addEventListener("input", (event) => (event.stopPropagation(), this.#box.setCustomValidity("")));
    this.#box.addEventListener("keydown", ({ key }) => key === "Escape" && this.#close());
    for (const type of ["pointerover", "focusin"]) {
      this.#words.addEventListener(type, ({ target }) => {
        const place = [...this.#words.children].indexOf(target.closest("button"));
        listener.onpoint(this.#shown?.segments?.[place]?.strokes ?? []);
      });
    }
    this.#words.addEventListener("pointerleave", () => listener.onpoint([]));
  }

  set messages({ guesses, words, correct, correction, accept, unlisted }) {
    this.#unlisted = unlisted;
    [this.#guesses.ariaLabel, this.#words.ariaLabel, this.#box.ariaLabel, this.#box.placeholder] = [guesses, words, correction, correction];
    [this.#correct.textContent, this.#accept.textContent] = [correct, accept];
  }

  set hasInk(hasInk) {
    this.view.classList.toggle("inked", hasInk);
    if (hasInk) return;
    this.view.classList.remove("correcting");
    this.#box.value = this.#proposed = "";
    this.#box.setCustomValidity("");
    this.#isPressed = false;
    this.show(null);
  }

  show(prediction) {
    this.#latest = prediction;
    if (this.#isPressed) return;
    this.#shown = prediction;
    reuse(this.#guesses, prediction?.scores ?? [], (place) => scored("guess", (event) => this.#tap(place, event)), (view, [label, share]) =>
      fillScored(view, String(label), share),
    );
    reuse(this.#words, prediction?.segments ?? [], (place) => scored("word", () => this.#select(place)), (view, { text, confidence }) => {
      fillScored(view, text, confidence);
      view.classList.toggle("doubtful", confidence < DOUBTFUL);
    });
    // The box follows a line's reading until the writer types in it.
    const isUntouched = this.#box.value === this.#proposed;
    this.#proposed = prediction?.segments ? (prediction.label ?? "").replaceAll("\n", " ") : "";
    if (isUntouched && this.#box.value !== this.#proposed) {
      this.#box.value = this.#proposed;
      this.#box.setCustomValidity("");
    }
  }

  #tap(place, { detail }) {
    // The second half of a double click is not meant for what the first half put there.
    if (detail < 2) this.#listener.onchoice({ label: this.#shown.scores[place][0], corrected: place > 0, typed: false }, detail === 0);
  }

  #submit(event) {
    event.preventDefault();
    const typed = this.#box.value.normalize("NFC").trim().replace(/\s+/g, " ");
    const isGuess = this.#shown?.label != null && typed === String(this.#shown.label).replaceAll("\n", " ");
    if (!typed) return;
    // A listed label may be a number.
    const among = this.#listener.among();
    const label = isGuess ? this.#shown.label : among ? among.find((each) => String(each).normalize("NFC") === typed) : typed;
    if (label !== undefined) return this.#listener.onchoice({ label, corrected: !isGuess, typed: !isGuess }, !this.#isPressed);
    this.#box.setCustomValidity(this.#unlisted);
    this.#box.reportValidity();
  }

  #open() {
    this.view.classList.add("correcting");
    this.#box.focus();
  }

  #close() {
    this.view.classList.remove("correcting");
    this.#correct.focus();
  }

  // So that typing replaces that word.
  #select(place) {
    const word = [...this.#box.value.matchAll(/\S+/g)][place];
    this.#box.focus();
    if (word) this.#box.setSelectionRange(word.index, word.index + word[0].length);
  }

  #press() {
    clearTimeout(this.#releasing);
    this.#isPressed = true;
    const lifted = new AbortController();
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, () => (lifted.abort(), this.#releaseIn(CLICK_MILLISECONDS)), { signal: lifted.signal, capture: true });
    }
  }

  #releaseIn(milliseconds) {
    clearTimeout(this.#releasing);
    this.#releasing = setTimeout(() => {
      this.#isPressed = false;
      this.show(this.#latest);
    }, milliseconds);
  }
}
