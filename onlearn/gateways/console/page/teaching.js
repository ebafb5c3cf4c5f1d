// What the pad and the trial box share: the user's name, a lesson that can be undone, and a prediction's remarks.

import { call, randomId } from "./api.js";
import { h } from "./dom.js";
import { text } from "./format.js";
import { button, toast } from "./widgets.js";

const NOT_REMARKS = new Set(["ok", "ref", "label", "scores", "value", "why", "seq"]);

export const userInput = () => h("input", { placeholder: "Everyone", autocapitalize: "off", autocomplete: "off" });
export const userOf = (input) => input.value.trim() || null;

export async function teach(model, x, y, user) {
  const id = randomId();
  await call("learn", { model: model.name, x, y, id, user });
  const undo = async () => {
    await call("forget", { model: model.name, ids: [id], user });
    toast("The lesson is forgotten.");
    await model.refresh();
  };
  toast(["Taught as ", h("bdi", text(y)), "."], button("Undo", undo, "small"));
  model.refresh();
}

// Whatever else the learner said, such as `unfamiliar` or a `verdict`.
export const remarks = (prediction) =>
  h("div.row", Object.entries(prediction)
    .filter(([name, value]) => !NOT_REMARKS.has(name) && value != null && value !== false)
    .map(([name, value]) =>
      value === true
        ? h("span.badge.warning", name)
        : h("span.badge", `${name}: `, h("bdi", typeof value === "number" ? String(Number(value.toPrecision(3))) : text(value))),
    ));
