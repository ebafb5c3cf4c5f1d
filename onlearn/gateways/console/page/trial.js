// A box in which to try a sample, and see the reasons for the answer.

import { call, post, stringify, toModel } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { editorFor } from "./editors.js";
import { answerOf, guesses, labelForm, remarks } from "./labelling.js";
import { reasons } from "./reasons.js";
import { Lesson } from "./teaching.js";
import { userField } from "./user.js";
import { acting, button, explained, mistake, panel } from "./widgets.js";

const RECENT = 10;

export function trialTab(root, model) {
  const [editor, user] = [editorFor(model.about), userField(model, "As user", edited)];
  const [result, why] = [h("div.stack", h("p.quiet", "Trying a sample teaches the model nothing.")), h("div.stack.why")];
  const outdated = h("p.quiet", { hidden: true }, "This answer is from before your edit. Teaching takes what is there now.");
  const observing = model.about.abilities.includes("observe") && h("div", button("Observe it without a label", () => lessonShown().observe(), "small"));
  const answer = h("div.stack.answer", { "aria-live": "polite" }, result, labelForm(model, "Another label", learn), observing, outdated, why);
  let [turn, edits, questions, answered] = [0, 0, 0, false];
  let current;

  const shown = () => ({ x: editor.read(), user: user.read() });

  function markStale(stale) {
    answer.classList.toggle("stale", stale);
    outdated.hidden = !stale;
  }

  function edited() {
    edits++;
    markStale(answered);
  }

  async function borrowSample() {
    const { oldest: after, seq: until } = model.about;
    const { samples } = await post("page/lessons", { ...toModel(model.about), after, until, count: RECENT });
    if (!samples.length) throw mistake("the model's history has no samples");
    editor.write(samples.at(-1 - (turn++ % samples.length)).x);
    edited();
  }

  async function predict() {
    const [question, editsBefore] = [++questions, edits];
    const explain = model.about.abilities.includes("explain");
    let prediction;
    try {
      prediction = await call("predict", { model: model.name, ...shown(), explain });
    } catch (error) {
      prediction = error;
    }
    if (question !== questions) return;
    answered = !(prediction instanceof Error);
    markStale(answered && edits !== editsBefore);
    patch(result, answered ? [guesses(prediction, learn), remarks(prediction)] : h("p.failure", explained(prediction)));
    fill(why, answered && answerOf(prediction) != null && [
      h("h3", "Why"),
      explain ? reasons(model.about, prediction.why) : h("p.quiet", `The learner ${model.about.learner.name} cannot say.`),
    ]);
  }

  // On a phone the answer is below the sample.
  async function predictAndShow() {
    await predict();
    result.scrollIntoView({ block: "nearest" });
  }

  function learn(label) {
    return lessonShown().teach(label);
  }

  function lessonShown() {
    const sample = shown();
    if (typeof sample.x === "string" && !sample.x.trim()) throw mistake("enter a sample first");
    const key = stringify([model.about.serial, sample]);
    if (current?.key !== key) current = { key, lesson: new Lesson(model, sample, predict) };
    return current.lesson;
  }

  fill(root, h("div.columns",
    panel("Sample", button("Use a recent one", borrowSample, "small.repeats"),
      h("form.stack", { onsubmit: acting(predictAndShow), oninput: edited }, editor.view, user.view, h("button.primary", "Predict")),
    ),
    panel("Answer", model.about.task === "classify" && h("small", "tap a label to teach it"), answer),
  ));
  // The editor works empty too, as it must for a model with no lessons.
  return editor.startsFilled ? borrowSample().catch(() => {}).then(() => user.update) : user.update;
}
