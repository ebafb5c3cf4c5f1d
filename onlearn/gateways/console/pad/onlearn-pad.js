// <onlearn-pad>: a form field that is written by hand, and learns its writer's hand from corrections.

import { Choices } from "./choices.js";
import { button, html } from "./elements.js";
import { Guesser, deliver } from "./errands.js";
import { Field } from "./field.js";
import { Gateway, fetchToken } from "./gateway.js";
import { style } from "./style.js";
import { Surface } from "./surface.js";
import { Writer } from "./writer.js";

const MESSAGES = {
  surface: "Writing pad. You can also type in the text field.",
  hint: "Write here",
  undo: "Undo",
  clear: "Clear",
  guesses: "Guesses",
  words: "Words",
  correct: "Correct…",
  correction: "What you wrote",
  accept: "Accept",
  guessed: "Best guess:",
  accepted: "Entered:",
  waiting: "Reading…",
  unfamiliar: "This is hard to read",
  unread: "Nothing could be read",
  offline: "Reconnecting. Your ink is kept.",
  failed: "Cannot read this now. You can type it.",
  untaught: "The correction could not be learned",
  unlisted: "This field does not take that.",
  pending: "Accept or clear what you have written.",
};
// After so long without an answer, the guesses on the screen are for ink that the writer has left behind.
const PATIENCE_MILLISECONDS = 1500;
const PASSED_TO_INPUT = ["inputmode", "autocomplete", "placeholder"];
const SETTABLE = ["value", "strokes", "token", "among", "messages", "request", "name", "disabled", "required"];

const randomId = () => crypto.getRandomValues(new BigUint64Array(2)).reduce((id, part) => id + part.toString(36), "pad-");

export class OnlearnPad extends HTMLElement {
  static formAssociated = true;
  static observedAttributes = [
    "model", "gateway", "token", "token-url", "lines", "among", "pattern", "required", "value", "aria-label", ...PASSED_TO_INPUT,
  ];

  #internals = this.attachInternals();
  #messages = MESSAGES;
  #token = null;
  #among = null;
  // Whether the value has left that of the attribute.
  #isDirty = false;
  // What Undo goes back to: each has `strokes`, their `writer` and, before an acceptance, the `value` and any `lesson`.
  #past = [];
  // The lesson whose ink Undo has put back. Accepting that ink again corrects it.
  #undone = null;
  // It changes when the pad is emptied, so that a late answer is not shown for the next drawing.
  #drawing = 0;
  // Of the ink on the pad, or null without any.
  #writer = null;
  #wasConnected = false;

  #gateway = new Gateway(() => this.#address(), () => this.#newToken());
  #guesser = new Guesser(() => this.#guess(), (error, passes) => this.#guessFailed(error, passes));
  #surface = new Surface({ onink: () => this.#inkChanged(), onstroke: (strokes) => this.#remember({ strokes }) });
  #choices = new Choices({
    onchoice: (...choice) => this.#accept(...choice),
    onpoint: (places) => this.#surface.pickOut(places),
    among: () => this.#among,
  });
  #field = new Field({ ontyped: () => this.#textReplaced(), onchange: () => this.#emit("change"), onenter: () => this.#submit() });
  #undo = button("undo", () => this.undo());
  #clear = button("clear", () => this.clear());
  #note = html("div", { class: "note", part: "note", "aria-hidden": "true" });
  #spoken = html("div", { class: "spoken", role: "status" });
  #whole = html("div", { class: "whole", role: "group" },
    html("div", { class: "tools" }, this.#field.view, this.#undo, this.#clear),
    html("div", { class: "paper" }, this.#surface.view, this.#note),
    this.#choices.view,
    this.#spoken,
  );

  constructor() {
    super();
    // Without `delegatesFocus`, which would bring up a phone's keyboard at every stroke.
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [style];
    root.append(this.#whole);
    // A label's click is the only one whose target is the element itself.
    this.addEventListener("click", (event) => event.composedPath()[0] === this && this.focus());
  }

  connectedCallback() {
    // A property that was set before this module came hides the accessor.
    for (const name of SETTABLE.filter((each) => Object.hasOwn(this, each))) {
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
    this.#wasConnected = true;
    this.#identify();
    this.#configure();
    this.#inkChanged();
  }

  attributeChangedCallback(name, _, value) {
    if (name === "value" && !this.#isDirty) this.#field.input.value = value ?? "";
    if (name === "among") this.#among = value?.trim() ? value.trim().split(/\s+/) : null;
    if (name === "token") this.#token = value;
    if (name.startsWith("token")) this.#tokenChanged();
    this.#configure();
    this.refresh();
  }

  formResetCallback() {
    this.value = this.getAttribute("value") ?? "";
    this.strokes = [];
    this.#isDirty = false;
  }

  formStateRestoreCallback(state) {
    this.value = state;
  }

  formDisabledCallback(disabled) {
    this.#whole.inert = disabled;
  }

  get value() { return this.#field.input.value; }
  set value(text) {
    this.#field.input.value = text ?? "";
    this.#textReplaced();
  }

  get strokes() { return structuredClone(this.#surface.strokes); }
  set strokes(strokes) {
    [this.#past, this.#writer] = [[], null];
    this.#surface.strokes = structuredClone(strokes).filter((stroke) => stroke.length);
  }

  get token() { return this.#token; }
  set token(token) {
    this.#token = token;
    this.#tokenChanged();
    this.refresh();
  }

  get among() { return this.#among; }
  set among(labels) {
    this.#among = typeof labels === "string" ? labels.trim().split(/\s+/) : labels;
    this.refresh();
  }

  get messages() { return this.#messages; }
  set messages(messages) {
    this.#messages = { ...MESSAGES, ...messages };
    this.#configure();
    this.#inkChanged();
  }

  get name() { return this.getAttribute("name") ?? ""; }
  set name(name) { this.setAttribute("name", name); }
  get disabled() { return this.hasAttribute("disabled"); }
  set disabled(is) { this.toggleAttribute("disabled", Boolean(is)); }
  get required() { return this.hasAttribute("required"); }
  set required(is) { this.toggleAttribute("required", Boolean(is)); }
  get isWriting() { return this.#surface.isWriting; }
  get form() { return this.#internals.form; }
  get validity() { return this.#internals.validity; }
  get validationMessage() { return this.#internals.validationMessage; }
  checkValidity() { return this.#internals.checkValidity(); }
  reportValidity() { return this.#internals.reportValidity(); }
  focus(options) { this.#field.input.focus(options); }

  // It may be replaced, to send requests some other way.
  request(op, fields) {
    return this.#gateway.send(op, fields);
  }

  refresh() {
    if (this.#surface.strokes.length) this.#guesser.refresh();
  }

  undo() {
    const { strokes, writer, value, lesson } = this.#past.pop() ?? { strokes: this.#surface.strokes.slice(0, -1), writer: this.#writer };
    if (writer !== this.#writer) writer?.askAgain();
    this.#writer = writer;
    if (value !== undefined) this.#edit(() => (this.#field.input.value = value));
    if (lesson) {
      this.#undone = lesson;
      this.#takeBack(lesson);
    }
    this.#surface.strokes = strokes;
  }

  clear() {
    const { strokes } = this.#surface;
    if (strokes.length) this.#remember({ strokes });
    this.#surface.strokes = [];
  }

  // Erases all that this writer has taught the pad's model.
  forget() {
    return this.#change("forget", { model: this.getAttribute("model") }, new Writer(this.#gateway));
  }

  get #lines() {
    return this.hasAttribute("lines") ? Math.max(parseInt(this.getAttribute("lines"), 10) || 1, 1) : 0;
  }

  // With lines, `pattern` and `among` describe the whole value, so that is written in one go.
  get #isWrittenWhole() {
    return this.#lines > 0 && (this.hasAttribute("pattern") || this.#among != null);
  }

  #address() {
    const given = this.getAttribute("gateway");
    return given ? new URL(given.replace(/\/?$/, "/"), document.baseURI) : new URL("..", import.meta.url);
  }

  #newToken() {
    if (this.#token == null && this.hasAttribute("token-url")) return fetchToken(this.getAttribute("token-url"));
    return typeof this.#token === "function" ? this.#token() : this.#token;
  }

  #tokenChanged() {
    this.#gateway.reset();
    if (this.#wasConnected) this.#identify();
  }

  // Ahead of any ink, so that what is written without a connection is somebody's. A failure shows when there is ink.
  #identify() {
    (this.#writer?.askAgain() ?? this.#gateway.identify()).catch(() => {});
  }

  #remember(state) {
    this.#past.push({ ...state, writer: this.#writer });
  }

  #configure() {
    const messages = this.#messages;
    this.#surface.lines = this.#lines;
    this.#field.isMultiline = this.#lines > 1;
    this.#choices.messages = messages;
    [this.#undo.textContent, this.#clear.textContent] = [messages.undo, messages.clear];
    this.#surface.view.setAttribute("aria-label", messages.surface);
    const { input } = this.#field;
    for (const name of PASSED_TO_INPUT) {
      if (this.hasAttribute(name)) input.setAttribute(name, this.getAttribute(name));
      else input.removeAttribute(name);
    }
    // A label cannot point into a shadow tree.
    const labels = [...this.#internals.labels].map((label) => label.textContent.trim());
    input.ariaLabel = this.#whole.ariaLabel = this.getAttribute("aria-label") ?? (labels.join(" ") || null);
    input.ariaRequired = String(this.required);
    this.#tellForm();
  }

  #tellForm() {
    const [flags, message] = this.#field.validity(this.required, this.getAttribute("pattern"));
    this.#internals.setFormValue(this.value);
    // Or what is written and not yet accepted would be left out of the form without a word.
    if (this.#surface.strokes.length) this.#internals.setValidity({ badInput: true }, this.#messages.pending, this.#field.input);
    else this.#internals.setValidity(flags, message, this.#field.input);
  }

  // As Enter in an input does, so that the button's name, value and handlers count.
  #submit() {
    const submitter = [...(this.form?.elements ?? [])].find(({ type }) => type === "submit");
    if (submitter) submitter.click();
    else this.form?.requestSubmit();
  }

  // Undo must not throw away what was typed since.
  #textReplaced() {
    this.#past = this.#past.slice(this.#past.findLastIndex(({ value }) => value !== undefined) + 1);
    this.#isDirty = true;
    this.#tellForm();
  }

  #edit(change) {
    change();
    this.#isDirty = true;
    this.#tellForm();
    for (const type of ["input", "change"]) this.#emit(type);
  }

  #inkChanged() {
    const hasInk = this.#surface.strokes.length > 0;
    this.#writer = hasInk ? (this.#writer ?? new Writer(this.#gateway)) : null;
    this.#writer?.noteInk(this.isWriting);
    this.#choices.hasInk = hasInk;
    this.#undo.ariaDisabled = String(!hasInk && !this.#past.length);
    this.#clear.ariaDisabled = String(!hasInk);
    if (!hasInk || this.#note.textContent === this.#messages.hint) this.#note.textContent = hasInk ? "" : this.#messages.hint;
    if (hasInk !== this.validity.badInput) this.#tellForm();
    if (hasInk) return this.refresh();
    this.#drawing++;
    this.#emit("guess", null);
  }

  async #guess() {
    const [{ strokes: x, box, isWriting }, drawing, writer] = [this.#surface, this.#drawing, this.#writer];
    if (!x.length || !this.isConnected) return;
    const guide = this.#lines && { pattern: this.getAttribute("pattern") ?? undefined, before: (!this.#isWrittenWhole && this.#field.before.slice(-100).toWellFormed()) || undefined };
    const overdue = setTimeout(() => drawing === this.#drawing && this.#keepWaiting(), PATIENCE_MILLISECONDS);
    let prediction;
    try {
      const user = await writer.confirm();
      this.#past = this.#past.filter((state) => (state.writer?.user ?? user) === user);
      prediction = await this.request("predict", { model: this.getAttribute("model"), user, x, box, among: this.#among ?? undefined, ...guide });
    } catch (error) {
      if (error.changed !== "user") throw error;
      // The last user left it there.
      if (writer === this.#writer) this.strokes = [];
      return;
    } finally {
      clearTimeout(overdue);
    }
    if (this.#note.textContent === this.#messages.waiting) this.#note.textContent = "";
    if (drawing !== this.#drawing) return;
    this.#choices.show(prediction);
    // Only between strokes, or the note would flicker and a screen reader never finish.
    if (!isWriting) {
      const { guessed, unfamiliar, unread } = this.#messages;
      const doubt = prediction.label == null ? unread : prediction.unfamiliar ? unfamiliar : "";
      this.#note.textContent = doubt;
      this.#spoken.textContent = prediction.label == null ? doubt : `${guessed} ${prediction.label}. ${doubt}`;
    }
    this.#emit("guess", prediction);
  }

  #keepWaiting() {
    this.#choices.show(null);
    if (this.#note.textContent !== this.#messages.offline) this.#say("waiting");
  }

  // A tap on a guess for the first strokes would enter that, and teach it for all the ink.
  #guessFailed(error, passes) {
    if (!this.#surface.strokes.length) return;
    this.#choices.show(null);
    this.#fail(error, passes ? "offline" : "failed");
  }

  #accept(choice, byKeyboard) {
    const { label, corrected } = choice;
    const { strokes, box } = this.#surface;
    const [teach, undone] = [this.getAttribute("teach"), this.#undone?.strokes === strokes && this.#undone];
    const teaches = teach !== "never" && (corrected || teach === "always" || undone);
    this.#remember({ strokes, value: this.value, lesson: teaches && this.#teach(strokes, box, label, undone) });
    this.#surface.strokes = [];
    this.#edit(() => {
      if (this.#isWrittenWhole) this.#field.input.value = "";
      this.#field.insert(String(label), this.#lines > 0);
    });
    this.#spoken.textContent = `${this.#messages.accepted} ${label}`;
    // The button that had the focus has gone.
    if (byKeyboard) (this.hasAttribute("bare") ? this.#undo : this.#field.input).focus();
    this.#emit("accept", { ...choice, strokes: structuredClone(strokes), box });
  }

  // Its id makes it safe to send again. Its writer keeps it from going to whoever has logged in by then.
  #teach(strokes, box, label, undone) {
    const target = undone?.target ?? { model: this.getAttribute("model"), id: randomId() };
    this.#change("learn", { ...target, x: strokes, box, y: label }, this.#writer).then(
      () => this.#emit("taught", { id: target.id, label }),
      (error) => this.#fail(error, "untaught"),
    );
    return { target, strokes, writer: this.#writer };
  }

  async #takeBack(lesson) {
    try {
      await this.#change("feedback", { ...lesson.target, y: null }, lesson.writer);
    } catch (error) {
      // It has been forgotten, or was never learned, so there is nothing left to correct.
      if (error.code === "unknown_id") this.#undone = this.#undone === lesson ? null : this.#undone;
      else if (error.changed !== "user") this.#fail(error, "untaught");
    }
  }

  async #change(op, fields, writer) {
    const send = async () => this.request(op, { ...fields, user: await writer.confirm() });
    const reply = await deliver(send, (error) => this.#fail(error, "offline"));
    if (this.#note.textContent === this.#messages.offline) this.#note.textContent = this.#surface.strokes.length ? "" : this.#messages.hint;
    this.refresh();
    return reply;
  }

  #say(message) {
    if (this.#note.textContent !== this.#messages[message]) this.#note.textContent = this.#spoken.textContent = this.#messages[message];
  }

  #fail(error, message) {
    this.#say(message);
    this.#emit("failure", error);
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: type !== "change" }));
  }
}

if (!customElements.get("onlearn-pad")) customElements.define("onlearn-pad", OnlearnPad);
