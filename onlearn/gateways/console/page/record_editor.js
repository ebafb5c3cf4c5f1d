// A record as rows of a name and a value.

import { fill, h } from "./dom.js";
import { text } from "./format.js";
import { NUMBER, TRUTH, readJson, readNumber } from "./typed.js";
import { button, mistake } from "./widgets.js";

export function recordEditor() {
  const list = h("div.record");
  let rows = [];

  function add(field = "", example = null) {
    const name = h("input", { value: field, placeholder: "Field", "aria-label": "Field", autocapitalize: "off" });
    const value = h("input", { value: example == null ? "" : text(example), placeholder: "Missing", "aria-label": field || "Value", autocapitalize: "off" });
    // A box drops line breaks, so whatever is left as it was shown goes back as it came.
    const shown = { name: name.value, value: value.value };
    rows.push({
      name: () => (name.value === shown.name ? field : name.value.trim()),
      value: (what) => (value.value === shown.value ? example : fieldValue(value.value.trim(), example, what)),
    });
    list.append(name, value);
  }

  function write(x) {
    rows = [];
    fill(list);
    for (const [name, value] of Object.entries(x)) add(name, value);
  }

  function read() {
    const record = new Map();
    for (const row of rows) {
      const name = row.name();
      const value = row.value(`the field ${name}`);
      if (!name && value != null) throw mistake(`the value ${text(value)} has no field name; give it one, or clear it`);
      if (record.has(name)) throw mistake(`the field ${name} is there twice; rename or clear one`);
      if (name) record.set(name, value);
    }
    return Object.fromEntries(record);
  }

  add();
  return { view: [list, h("div", button("Add a field", () => add(), "small.repeats"))], read, write, startsFilled: true };
}

// A field keeps the type that it had, so that a postcode stays text and "1,5" does not become a category.
function fieldValue(word, example, what) {
  if (!word) return null;
  if (typeof example === "string") return word;
  if (example instanceof Object) return readJson(word, what);
  const wasNumber = typeof example === "number" || typeof example === "bigint";
  if (NUMBER.test(word) && (wasNumber || !/^0\d/.test(word))) return readNumber(word, what);
  if (wasNumber) throw mistake(`${what} is a number; write it like 1234.5`);
  return TRUTH.test(word) ? word.toLowerCase() === "true" : word;
}
