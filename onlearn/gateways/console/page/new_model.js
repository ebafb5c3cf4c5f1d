// The dialog that makes a model.

import { call, sender } from "./api.js";
import { h } from "./dom.js";
import { address } from "./place.js";
import { pluginChoice } from "./plugins.js";
import { kindOf } from "./samples.js";
import { ask, field, mistake, nameInput } from "./widgets.js";

const PREDICTIONS = {
  "": "A label, such as spam",
  regress: "A number, such as a price",
  anomaly: "Whether a sample is unusual",
  cluster: "Which group a sample is in",
};

export async function newModel() {
  const plugins = await call("plugins");
  const name = nameInput({ required: true });
  const extractor = pluginChoice("Extractor", plugins.extractors, "Choose what the samples are…", "It turns a sample into numbers that can be learned from.");
  const learner = pluginChoice("Learner", plugins.learners, "The recommended one", "It suits those samples. A challenger can try another later.");
  const task = h("select", Object.entries(PREDICTIONS).map(([value, words]) => h("option", { value }, words)));
  let send = sender();
  const taskField = field("It predicts", task);
  extractor.select.required = true;
  // Lines can only be transcribed.
  extractor.select.addEventListener("change", () => (taskField.hidden = kindOf(extractor.value() ?? "") === "line"));

  async function work() {
    const taken = mistake("there is a model of that name already; choose another");
    const request = { model: name.value.trim(), extractor: extractor.value(), learner: learner.value(), task: (!taskField.hidden && task.value) || null };
    if (!request.model) throw mistake("give it a name");
    const { created } = await send("create", request).catch((error) => Promise.reject(error.code === "conflict" ? taken : error));
    if (created !== false) return;
    // Under the same `once`, a second try would pass for a success.
    send = sender();
    throw taken;
  }

  const body = [field("Name", name), extractor.field, extractor.hint, learner.field, learner.hint, taskField];
  if (await ask({ title: "New model", body, action: "Create", work })) location.hash = address(name.value.trim());
}
