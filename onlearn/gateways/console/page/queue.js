// The held samples, least certain first, each waiting for its label.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { text } from "./format.js";
import { guesses, labelForm } from "./labelling.js";
import { kindOf, sampleView } from "./samples.js";
import { button, empty, toast } from "./widgets.js";

const PAGE = 12;
const GUESSES = 3;

export async function queueTab(root, model) {
  const cards = h(`div.cards.queue.of-${kindOf(model.about.extractor)}`);

  async function load() {
    const { samples } = await call("held", { model: model.name, limit: PAGE });
    fill(cards, samples.length ? samples.map(card) : empty("Nothing waits for a label", "A prediction with an id holds its sample here."));
  }

  function card({ id, user, x, ...prediction }) {
    const sample = { model: model.name, id, user };
    const settle = async (op, fields, message) => {
      view.inert = true;
      await call(op, { ...sample, ...fields }).finally(() => (view.inert = false));
      view.remove();
      toast(message);
      await model.refresh();
    };
    const label = (y) => settle("feedback", { y }, ["Taught as ", h("bdi", text(y)), "."]);
    if (prediction.scores) prediction.scores = prediction.scores.slice(0, GUESSES);
    const view = h("article.card",
      sampleView(model.about, x),
      guesses(prediction, label),
      labelForm(model, "Another label", label),
      h("footer",
        h("span", { title: id }, h("bdi", id), user != null && [" · ", h("bdi", user)]),
        button("Discard", () => settle("discard", {}, "Discarded."), "plain"),
      ),
    );
    return view;
  }

  fill(root, h("div.heading", h("p.quiet", "Least certain first. Tap the right label."), button("Refresh", load, "small")), cards);
  await load();
  // Cards never move under someone who is labelling: more come only when these are done.
  return async () => {
    if (!cards.querySelector("article") && (model.about.held || !cards.children.length)) await load();
  };
}
