// Shows a prediction, and lets a person pick one of its guesses or type another label.

import { h } from "./dom.js";
import { figure, percent, text } from "./format.js";
import { kindOf } from "./samples.js";
import { folded, readLabel } from "./typed.js";
import { acting, ask, button, meter } from "./widgets.js";

const NOT_REMARKS = new Set(["ok", "ref", "label", "scores", "value", "why", "seq", "segments", "anomalous"]);
const REMARK_TITLES = { unknown_fields: "new fields" };

export const answerOf = ({ label, value, anomalous }) => (value == null ? label : (anomalous ?? value));

// `scores` are [label, probability], where the probability may be null.
export const labelButtons = (scores, teach) =>
  h("div.guesses", scores.map(([label, probability]) =>
    button([h("bdi", text(label)), probability != null && [h("small", percent(probability, 0)), meter(probability)]], () => teach(label), probability == null ? "guess.unscored" : "guess"),
  ));

export function guesses(prediction, teach) {
  const { label, scores, value, anomalous } = prediction;
  if (answerOf(prediction) == null) return h("p.quiet", "The model knows nothing yet, or too little to answer.");
  if (scores) return labelButtons(scores, teach);
  if (value == null) return h("p.value", h("small", "It belongs to"), h("strong", `Cluster ${label}`));
  if (anomalous == null) return h("p.value", h("small", "Predicted"), h("strong", figure(value)));
  return h("p.value",
    h(anomalous ? "strong.failure" : "strong", anomalous ? "Anomalous" : "Normal"),
    h("small", `About one normal sample in ${figure(Number((10 ** value).toPrecision(2)))} is as strange.`),
  );
}

// Whatever else the learner said, such as `unfamiliar` or a `verdict`.
export const remarks = (prediction) =>
  h("div.row", Object.entries(prediction)
    .filter(([name, value]) => !NOT_REMARKS.has(name) && value != null && value !== false)
    .map(([name, value]) => {
      const title = REMARK_TITLES[name] ?? name.replaceAll("_", " ");
      const items = [value].flat().map((item) => (typeof item === "number" ? figure(item, 3) : text(item)));
      return value === true ? h("span.badge.warning", title) : h("span.badge", `${title}: `, h("bdi", items.join(", ")));
    }));

// How a person gives the true answer, if the model takes one.
export function labelForm(model, placeholder, teach) {
  if (model.about.task === "cluster") return null;
  if (model.about.task === "anomaly") return h("div.row", button("It is an anomaly", () => teach(true)), button("It is normal", () => teach(false)));
  const prompt = model.about.task === "regress" ? "The true value" : placeholder;
  const input = h("input", { placeholder: prompt, "aria-label": prompt, required: true, autocapitalize: "off", autocomplete: "off", dir: "auto" });
  const submit = async () => {
    const typed = input.value;
    const label = await intended(model.about, readLabel(model.about, typed));
    if (label == null) return;
    await teach(label);
    // The next one may have been begun meanwhile.
    if (input.value === typed) input.value = "";
  };
  return h("form.inline", { onsubmit: acting(submit) }, input, h("button", "Teach"));
}

// Asks before a slip of the shift key makes a new label. Null if the person thinks better of both.
export async function intended(about, label) {
  const names = about.labels.map(([name]) => name);
  // A written "a" is no slip for "A".
  if (typeof label !== "string" || names.includes(label) || (kindOf(about.extractor) === "ink" && [...label].length === 1)) return label;
  const near = names.find((name) => folded(name) === folded(label));
  if (near == null) return label;
  const isNew = h("input", { type: "checkbox" });
  const answered = await ask({
    title: ["Teach it as “", h("bdi", near), "”?"],
    body: [h("p", "The model has that label already."), h("label.check", isNew, h("span", "No, “", h("bdi", label), "” is a new label"))],
    action: "Teach",
    work() {},
  });
  if (!answered) return null;
  return isNew.checked ? label : near;
}
