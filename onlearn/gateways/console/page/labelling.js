// Lets a person pick one of the model's guesses, or type another label.

import { parse } from "./api.js";
import { h } from "./dom.js";
import { figure, percent, text } from "./format.js";
import { acting, button, meter, mistake } from "./widgets.js";

export const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

// What was typed, as the type that this model's labels have.
export function readLabel(about, typed) {
  const word = typed.trim();
  if (!word) throw mistake("type a label first");
  if (about.task === "regress") {
    if (!NUMBER.test(word) || !Number.isFinite(Number(word))) throw mistake("type a number, such as 12.5");
    return Number(word);
  }
  const known = about.labels[0]?.[0] ?? "";
  if (typeof known === "string") return word;
  if (typeof known === "boolean") {
    if (!/^(true|false)$/i.test(word)) throw mistake("this model's labels are true and false");
    return word.toLowerCase() === "true";
  }
  if (!/^-?\d+$/.test(word)) throw mistake("this model's labels are whole numbers");
  return parse(String(BigInt(word)));
}

export function guesses(prediction, teach) {
  if ("value" in prediction) return h("p.value", h("small", "Predicted"), h("strong", figure(prediction.value)));
  return h("div.guesses", prediction.scores.map(([label, probability]) =>
    button([h("bdi", text(label)), h("small", percent(probability, 0)), meter(probability)], () => teach(label), "guess"),
  ));
}

export function labelForm(model, placeholder, teach) {
  const prompt = model.about.task === "regress" ? "The true value" : placeholder;
  const input = h("input", { placeholder: prompt, "aria-label": prompt, required: true, autocapitalize: "off", autocomplete: "off" });
  const submit = async () => {
    await teach(readLabel(model.about, input.value));
    input.value = "";
  };
  return h("form.inline", { onsubmit: acting(submit) }, input, h("button", "Teach"));
}
