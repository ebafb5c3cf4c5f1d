// The Write tab: <onlearn-pad>, with the console's own token and lessons.

import "../pad/onlearn-pad.js";
import { call, stringify } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { intended, remarks } from "./labelling.js";
import { reasons } from "./reasons.js";
import { Lesson } from "./teaching.js";
import { readLabel } from "./typed.js";
import { userField } from "./user.js";
import { button, explained, panel, toast } from "./widgets.js";

export function padTab(root, model) {
  const readsLines = model.about.task === "transcribe";
  const pad = h("onlearn-pad", { model: model.name, lines: readsLines && 2, teach: "never", bare: true, details: true });
  const user = userField(model, "Writing as user", () => pad.refresh());
  const [answer, why] = [h("div.stack.answer"), h("div.stack")];
  // The lesson whose ink is back on the pad, since it may not have arrived.
  let failed = null;

  pad.messages = { surface: "Writing pad", undo: "Undo stroke", accept: "Teach", correction: readsLines ? "What is written" : "A new symbol" };
  pad.request = (op, fields) => call(op, { ...fields, before: null, user: user.read(), explain: !pad.isWriting && model.about.abilities.includes("explain") });
  pad.addEventListener("guess", ({ detail }) => show(detail));
  pad.addEventListener("failure", ({ detail }) => patch(answer, h("p.failure", explained(detail))));
  pad.addEventListener("accept", ({ detail }) => learn(detail));

  function show(prediction) {
    if (!prediction) patch(answer, h("p.quiet", `Write a ${readsLines ? "line" : "symbol"}, with a mouse, a finger or a pen.`));
    else patch(answer, prediction.label == null ? unread(model) : remarks(prediction));
    if (!prediction) fill(why);
    else if (prediction.why) fill(why, prediction.why.length > 0 && [h("h3", "Why"), reasons(model.about, prediction.why)]);
  }

  // The ink has left the pad, so that the next symbol can be begun while this one is on its way.
  async function learn({ label, typed, strokes, box }) {
    // The toast undoes a lesson, and the pad must not seem to.
    pad.strokes = [];
    const sample = { x: box ? { strokes, box } : strokes, user: user.read() };
    const key = stringify(sample);
    const lesson = failed?.key === key ? failed.lesson : new Lesson(model, sample, () => pad.refresh());
    failed = { key, lesson };
    let y = label;
    try {
      if (typed && !readsLines) y = await intended(model.about, readLabel(model.about, label));
      if (y == null) return void (pad.strokes = strokes);
      await lesson.teach(y);
      if (failed?.lesson === lesson) failed = null;
    } catch (error) {
      if (pad.strokes.length) return toast(explained(error), button("Try again", () => lesson.teach(y), "small"), true);
      pad.strokes = strokes;
      toast(explained(error));
    }
  }

  fill(root, h(readsLines ? "div.stack" : "div.columns",
    panel("Writing pad", h("small", "tap the right guess to teach it"), pad),
    panel("Details", null, h("div.stack", user.view, answer, why)),
  ));
  show(null);
  return user.update;
}

const unread = ({ about }) =>
  about.learned
    ? h("p.quiet", "It can read nothing here yet.")
    : h("p.quiet", "The model knows nothing yet. The command ", h("code", "onlearn alphabet"), " gives it a start.");
