// The writing pad: guesses appear as the pen moves, and a tap teaches.

import { Channel, stringify } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { InkPad } from "./ink_pad.js";
import { guesses, labelForm, remarks } from "./labelling.js";
import { readingView } from "./reading.js";
import { reasons } from "./reasons.js";
import { Lesson } from "./teaching.js";
import { userField } from "./user.js";
import { button, explained, mistake, panel, toast } from "./widgets.js";

const SIDE = 400;
// Room for two lines, which are shorter on a phone.
const lineSize = () => (matchMedia("(max-width: 820px)").matches ? [420, 280] : [1200, 280]);

export function padTab(root, model) {
  const readsLines = model.about.task === "transcribe";
  const [pad, user] = [new InkPad(...(readsLines ? lineSize() : [SIDE, SIDE]), guess), userField(model, "Writing as user", guess)];
  const [answer, why] = [h("div.stack.answer", { "aria-live": "polite" }), h("div.stack")];
  const reading = readsLines ? readingView(learn, (strokes) => pad.pickOut(strokes)) : null;
  const noun = readsLines ? "line" : "symbol";
  const channel = new Channel();
  model.signal.addEventListener("abort", () => channel.close());
  let [asking, stale] = [false, false];
  // The lesson whose ink is back on the pad, since it may not have arrived.
  let failed = null;

  const shown = () => ({ x: inBox(model.about, pad), user: user.read() });

  // One question at a time, always about the latest ink, so that a slow line never falls behind the pen.
  async function guess() {
    stale = true;
    if (!pad.strokes.length) show(null);
    if (asking) return;
    asking = true;
    try {
      while (stale && pad.strokes.length) {
        stale = false;
        const [first] = pad.strokes;
        const explain = !pad.isDrawing && model.about.abilities.includes("explain");
        const prediction = await channel.call("predict", { model: model.name, ...shown(), explain });
        if (pad.strokes[0] === first) show(prediction);
      }
    } catch (error) {
      stale = error.code === "unreachable";
      patch(answer, h("p.failure", explained(error)));
    } finally {
      asking = false;
    }
  }

  function show(prediction) {
    reading?.show(prediction);
    if (!prediction) patch(answer, h("p.quiet", `Write a ${noun}, with a mouse, a finger or a pen.`));
    else if (!reading) patch(answer, guesses(prediction, learn), remarks(prediction));
    else patch(answer, prediction.label == null ? unread(model) : remarks(prediction));
    if (!prediction) fill(why);
    else if (prediction.why) fill(why, prediction.why.length > 0 && [h("h3", "Why"), reasons(model.about, prediction.why)]);
  }

  // The ink leaves the pad at once, so that the next symbol can be begun while this one is on its way.
  async function learn(label) {
    if (!pad.strokes.length) throw mistake(`write the ${noun} first`);
    const [strokes, sample] = [pad.strokes, shown()];
    const key = stringify(sample);
    const lesson = failed?.key === key ? failed.lesson : new Lesson(model, sample, guess);
    failed = null;
    pad.replace([]);
    try {
      await lesson.teach(label);
    } catch (error) {
      if (pad.strokes.length) return toast(explained(error), button("Try again", () => lesson.teach(label), "small"), true);
      failed = { key, lesson };
      pad.replace(strokes);
      throw error;
    }
  }

  function clear() {
    pad.replace([]);
    reading?.reset();
  }

  const tools = h("div.row", button("Undo stroke", () => pad.undoStroke(), "small.repeats"), button("Clear", clear, "small"));
  fill(root, h(readsLines ? "div.stack.lines" : "div.columns.writing",
    panel("Writing pad", tools, pad.view),
    readsLines
      ? panel("Reading", h("small", "correct it, then teach it"), h("div.stack", reading.view, answer, why, user.view))
      : panel("Guesses", h("small", "tap the right one to teach it"), h("div.stack", answer, labelForm(model, "A new symbol", learn), why, user.view)),
  ));
  show(null);
  return () => {
    user.update();
    // Asks again once the daemon is back.
    if (stale) guess();
  };
}

const unread = ({ about }) =>
  about.learned
    ? h("p.quiet", "It can read nothing here yet.")
    : h("p.quiet", "The model knows nothing yet. The command ", h("code", "onlearn alphabet"), " gives it a start.");

// A model that was told of a writing area judges size and place, so the pad stands for that area.
function inBox({ extractor: { box } }, { strokes, size }) {
  if (!box) return strokes;
  const [left, top, width, height] = box.length === 2 ? [0, 0, ...box] : box;
  return strokes.map((stroke) => stroke.map(([x, y]) => [left + (x * width) / size[0], top + (y * height) / size[1]]));
}
