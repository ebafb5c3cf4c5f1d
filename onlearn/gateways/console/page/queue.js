// The samples that wait for a label, those that would teach most first.

import { call, sender, toModel } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { checkNoForgetSince, countForgets } from "./forgets.js";
import { text } from "./format.js";
import { answerOf, guesses, labelButtons, labelForm } from "./labelling.js";
import { readingForm } from "./reading.js";
import { kindOf, sampleView } from "./samples.js";
import { TASKS } from "./tasks.js";
import { Lesson, holdAgain } from "./teaching.js";
import { button, empty, explained, toast } from "./widgets.js";

const PAGE = 12;
const [GUESSES, MOST_BUTTONS] = [3, 6];
const ADVICE = {
  classify: "The most useful first. Tap the right label.",
  anomaly: "Strangest first. Say which are anomalies.",
  cluster: "A model that clusters takes no labels.",
};

export async function queueTab(root, model) {
  const list = h(`div.cards.queue.of-${kindOf(model.about.extractor)}`);
  let cards = [];
  let loadedAt;
  // Whether the last label was typed, so that the next can be too.
  let typing = false;
  const listener = { onsettle, onreturn };

  async function load() {
    loadedAt = model.about.seq;
    const { samples } = await call("held", { ...toModel(model.about), limit: PAGE });
    cards = samples.map((sample) => new Card(model, sample, listener));
    fill(list, cards.length ? cards.map(({ view }) => view) : empty("Nothing waits for a label", "A prediction with an id holds its sample here."));
    if (typing) cards[0]?.focus();
    typing = false;
  }

  function onsettle(card, wasTyped) {
    const waiting = [...cards.slice(cards.indexOf(card)), ...cards].find(({ isSettled }) => !isSettled);
    if (wasTyped) waiting?.focus();
    typing = wasTyped && !waiting;
  }

  // A sample that is held again goes back to its place or, if its page has given way to the next, to the front.
  async function onreturn({ id, user }) {
    const [sample] = (await call("held", { ...toModel(model.about), id, user })).samples;
    if (!sample) return;
    const card = new Card(model, sample, listener);
    const place = cards.findIndex((each) => each.sample.id === id && each.sample.user === user);
    if (!cards.length) fill(list);
    if (place < 0) list.prepend(card.view);
    else cards[place].view.replaceWith(card.view);
    cards = place < 0 ? [card, ...cards] : cards.with(place, card);
  }

  fill(root, h("div.heading", h("p.quiet", ADVICE[model.about.task] ?? "Least certain first. Type the right answer."), button("Refresh", load, "small")), list);
  await load();
  // Cards never move under someone who is labelling: more come only when these are done.
  return async () => {
    if (cards.every(({ isSettled }) => isSettled) && (cards.length || model.about.held || model.about.seq !== loadedAt)) await load();
    for (const card of cards) card.update();
  };
}

// Once it is dealt with, a note of the same size takes its place.
class Card {
  isSettled = false;
  #send = sender();
  #choices = h("div");
  #model;
  #listener;
  #lesson;

  constructor(model, sample, listener) {
    [this.#model, this.sample, this.#listener] = [model, sample, listener];
    this.#lesson = new Lesson(model, sample, (how) => how === "undone" && listener.onreturn(sample));
    const { id, user, x } = sample;
    const typed = (label) => this.#label(label, true);
    const correction = model.about.task === "transcribe" ? readingForm(sample.label, typed) : null;
    this.view = h("article.card",
      sampleView(model.about, x),
      correction ?? [this.#choices, labelForm(model, "Another label", typed)],
      sample.default != null && h("small", "If nobody labels it, it will be taught as ", h("bdi", text(sample.default)), "."),
      h("footer",
        h("span", { title: id }, h("bdi", id), user != null && [" · ", h("bdi", user)]),
        button("Discard", () => this.#discard(), "plain"),
      ),
    );
    this.update();
  }

  focus() {
    this.view.querySelector("input, textarea")?.focus();
  }

  // Its guesses are from when it was listed, so the labels that the model has met since are offered after them.
  update() {
    const [sample, label] = [this.sample, (y) => this.#label(y, false)];
    if (!sample.scores) return patch(this.#choices, answerOf(sample) != null && guesses(sample));
    const guessed = sample.scores.slice(0, GUESSES);
    const { labels } = this.#model.about;
    const others = labels.length <= MOST_BUTTONS || !guessed.length ? labels.filter(([name]) => !guessed.some(([each]) => each === name)) : [];
    patch(this.#choices, labelButtons([...guessed, ...others.map(([name]) => [name, null])].slice(0, MOST_BUTTONS), label));
  }

  #label(y, wasTyped) {
    return this.#settle(wasTyped, async () => {
      await this.#lesson.teach(y);
      return [h("p", "Taught as ", h("bdi", TASKS[this.#model.about.task].target(y))), button("Undo", () => this.#lesson.undo(), "small")];
    });
  }

  #discard() {
    const { id, user, version } = this.sample;
    let forgets;
    const undo = async () => {
      await checkNoForgetSince(forgets);
      await holdAgain(this.#model.about, this.sample);
      await this.#listener.onreturn(this.sample);
      toast("It is back in the queue.");
      await this.#model.refresh();
    };
    return this.#settle(false, async () => {
      forgets = await countForgets();
      await this.#send("discard", { ...toModel(this.#model.about), id, user, if_version: version });
      // Nothing can hold a lesson again.
      if (this.sample.observed) {
        // The last card's note gives way to the next page at once.
        toast("Left out of the queue. It stays a lesson.");
        return [h("p", "Left out of the queue")];
      }
      toast("Discarded.", button("Undo", undo, "small"));
      return [h("p", "Discarded"), button("Undo", undo, "small")];
    });
  }

  // `work` gives the contents of the note.
  async #settle(wasTyped, work) {
    if (this.view.ariaBusy === "true") return;
    this.view.ariaBusy = "true";
    let note;
    try {
      note = await work();
    } catch (error) {
      if (error.changed !== "held") throw error;
      const message = `${explained(error)} Nothing was changed.`;
      toast(message, null, true);
      note = h("p.failure", message);
    } finally {
      this.view.ariaBusy = "false";
    }
    this.isSettled = true;
    const settled = h("div.card.settled", { style: `min-height: ${this.view.getBoundingClientRect().height}px` }, note);
    this.view.replaceWith(settled);
    this.view = settled;
    this.#listener.onsettle(this, wasTyped);
    await this.#model.refresh();
  }
}
