// A box in which to try a sample, and see the reasons for the answer.

import { call, post } from "./api.js";
import { fill, h } from "./dom.js";
import { editorFor } from "./editors.js";
import { guesses, labelForm } from "./labelling.js";
import { reasons } from "./reasons.js";
import { remarks, teach, userInput, userOf } from "./teaching.js";
import { acting, button, field, mistake, panel } from "./widgets.js";

const RECENT = 10;

export function trialTab(root, model) {
  const [editor, user] = [editorFor(model.about), userInput()];
  const answer = h("div.stack.answer", { "aria-live": "polite" }, h("p.quiet", "Trying a sample teaches the model nothing."));
  let turn = 0;

  async function borrowSample() {
    const { oldest: after, seq: until } = model.about;
    const { samples } = await post("page/lessons", { model: model.name, after, until, count: RECENT });
    if (!samples.length) throw mistake("the model's history has no samples");
    editor.write(samples.at(-1 - (turn++ % samples.length)).x);
  }

  async function predict(x, owner) {
    const explain = model.about.abilities.includes("explain");
    const prediction = await call("predict", { model: model.name, x, user: owner, explain });
    const learn = async (label) => {
      await teach(model, x, label, owner);
      await predict(x, owner);
    };
    fill(answer,
      guesses(prediction, learn),
      remarks(prediction),
      labelForm(model, "Another label", learn),
      h("h3", "Why"),
      explain ? reasons(model.about, prediction.why) : h("p.quiet", `The learner ${model.about.learner.name} cannot say.`),
    );
  }

  const onsubmit = acting(() => predict(editor.read(), userOf(user)), (message) => fill(answer, h("p.failure", message)));
  fill(root, h("div.columns",
    panel("Sample", button("Use a recent one", borrowSample, "small"),
      h("form.stack", { onsubmit }, editor.view, field("As user", user), h("button.primary", "Predict")),
    ),
    panel("Answer", model.about.task === "classify" && h("small", "tap a label to teach it"), answer),
  ));
  // The editor works empty too, as it must for a key that may not read the history.
  if (editor.startsFilled) return borrowSample().catch(() => {});
}
