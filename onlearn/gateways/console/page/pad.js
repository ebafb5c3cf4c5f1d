// The writing pad: guesses appear as the pen moves, and a tap teaches.

import { Channel } from "./api.js";
import { fill, h, patch, svg } from "./dom.js";
import { guesses, labelForm } from "./labelling.js";
import { reasons } from "./reasons.js";
import { strokeView } from "./samples.js";
import { remarks, teach, userInput, userOf } from "./teaching.js";
import { button, explained, field, mistake, panel } from "./widgets.js";

const SIDE = 400;

export function padTab(root, model) {
  const pad = svg("svg.pad", { viewBox: `0 0 ${SIDE} ${SIDE}`, role: "img", "aria-label": "Writing pad" });
  const [answer, why, user] = [h("div.stack.answer", { "aria-live": "polite" }), h("div.stack"), userInput()];
  const channel = new Channel();
  model.signal.addEventListener("abort", () => channel.close());
  let strokes = [];
  let pen = null;
  let [asking, stale] = [false, false];

  // One question at a time, always about the latest ink, so that a slow line never falls behind the pen.
  async function guess() {
    stale = true;
    if (asking) return;
    asking = true;
    try {
      while (stale) {
        stale = false;
        const explain = pen === null && model.about.abilities.includes("explain");
        const request = { model: model.name, x: inBox(model.about, strokes), user: userOf(user), explain };
        const prediction = strokes.length ? await channel.call("predict", request) : null;
        show(strokes.length ? prediction : null);
      }
    } catch (error) {
      stale = error.code === "unreachable";
      patch(answer, h("p.failure", explained(error)));
    } finally {
      asking = false;
    }
  }

  function show(prediction) {
    if (!prediction) patch(answer, h("p.quiet", "Draw one symbol, with a mouse, a finger or a pen."));
    else if (prediction.scores?.length === 0) patch(answer, h("p.quiet", "The model knows no symbol yet. Name this one below."));
    else patch(answer, guesses(prediction, learn), remarks(prediction));
    if (!prediction) fill(why);
    else if (prediction.why) fill(why, prediction.why.length > 0 && [h("h3", "Why"), reasons(model.about, prediction.why)]);
  }

  function replace(kept) {
    strokes = kept;
    pen = null;
    fill(pad, strokes.map(strokeView));
    guess();
  }

  let teaching = false;
  async function learn(label) {
    if (teaching) return;
    if (!strokes.length) throw mistake("draw the symbol first");
    const taught = strokes.length;
    teaching = true;
    await teach(model, inBox(model.about, strokes), label, userOf(user)).finally(() => (teaching = false));
    // The next symbol may have been begun meanwhile.
    strokes = strokes.slice(taught);
    fill(pad, strokes.map(strokeView));
    guess();
  }

  function trace(event) {
    const toPad = pad.getScreenCTM().inverse();
    const moves = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY } of moves.length ? moves : [event]) {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toPad);
      strokes.at(-1).push([Math.round(10 * x) / 10, Math.round(10 * y) / 10]);
    }
    pad.lastChild.replaceWith(strokeView(strokes.at(-1)));
    guess();
  }

  pad.onpointerdown = (event) => {
    // A second finger, or the palm beside a pen, draws nothing.
    if (pen !== null || event.button !== 0) return;
    pen = event.pointerId;
    pad.setPointerCapture(pen);
    strokes.push([]);
    pad.append(svg("polyline"));
    trace(event);
  };
  pad.onpointermove = (event) => {
    if (event.pointerId === pen && strokes.length) trace(event);
  };
  pad.onpointerup = (event) => {
    if (event.pointerId === pen) replace(strokes);
  };
  pad.onpointercancel = (event) => {
    if (event.pointerId === pen) replace(strokes.slice(0, -1));
  };
  user.onchange = guess;

  const tools = h("div.row", button("Undo stroke", () => replace(strokes.slice(0, -1)), "small"), button("Clear", () => replace([]), "small"));
  fill(root, h("div.columns.writing",
    panel("Writing pad", tools, pad),
    panel("Guesses", h("small", "tap the right one to teach it"), h("div.stack",
      answer, labelForm(model, "A new symbol", learn), why, field("Writing as user", user),
    )),
  ));
  show(null);
  // Asks again once the daemon is back.
  return () => void (stale && guess());
}

// A model that was told of a writing area judges size and place, so the pad stands for that area.
function inBox({ extractor: { box } }, strokes) {
  if (!box) return strokes;
  const [left, top, width, height] = box.length === 2 ? [0, 0, ...box] : box;
  return strokes.map((stroke) => stroke.map(([x, y]) => [left + (x * width) / SIDE, top + (y * height) / SIDE]));
}
