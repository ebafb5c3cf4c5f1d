// Lists from which to choose an extractor or a learner, each with a line about the choice.

import { h } from "./dom.js";
import { inPlainWords } from "./format.js";
import { field } from "./widgets.js";

// The extractors that most people want, by what their samples are.
const USUAL = {
  record: "rows of a table",
  text: "text",
  mail: "e-mail messages",
  ink: "drawn symbols",
  ink_line: "handwritten lines",
  pixels: "pictures",
  vector: "lists of numbers",
};

// `unchosen` is the first entry's text, and `advice` its explanation. `value()` is then null.
export function pluginChoice(title, plugins, unchosen, advice = "") {
  const names = plugins.map(({ name }) => name);
  const usual = Object.keys(USUAL).filter((name) => names.includes(name));
  const others = names.filter((name) => !usual.includes(name)).map((name) => h("option", { value: name }, name));
  const select = h("select",
    h("option", { value: "" }, unchosen),
    usual.map((name) => h("option", { value: name }, `${name}: ${USUAL[name]}`)),
    usual.length ? h("optgroup", { label: "Others" }, others) : others,
  );
  const hint = h("p.hint", advice || null);
  select.onchange = () => {
    const summary = plugins.find(({ name }) => name === select.value)?.summary;
    hint.textContent = summary ? inPlainWords(summary) : advice;
  };
  return { field: field(title, select), hint, select, value: () => select.value || null };
}
