// Ways to enter a sample. Each has a `view`, `read()` and `write(x)`.

import { parse, stringify } from "./api.js";
import { fill, h } from "./dom.js";
import { NUMBER } from "./labelling.js";
import { kindOf, sampleView, unpacked } from "./samples.js";
import { acting, button, field, mistake } from "./widgets.js";

export const editorFor = (about) =>
  ({ text: textEditor, mail: mailEditor, record: recordEditor, image: imageEditor })[kindOf(about.extractor)]?.(about) ?? jsonEditor();

const box = (placeholder) => h("textarea", { rows: 9, placeholder, "aria-label": "Sample", spellcheck: "false", dir: "auto" });

function filePicker(label, accept, take) {
  const read = (file) =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve({ base64: reader.result.split(",").at(-1) });
      reader.onerror = () => reject(mistake("the file cannot be read"));
      reader.readAsDataURL(file);
    });
  const input = h("input", { type: "file", accept });
  input.onchange = acting(async () => input.files.length && take(await read(input.files[0])));
  return field(label, input);
}

function textEditor() {
  const view = box("Type or paste some text");
  return { view, read: () => view.value, write: (x) => (view.value = x) };
}

function mailEditor() {
  const area = box("Subject: Lunch on Friday?\n\nPaste a whole message, or type only its text.");
  // A file goes as its own bytes until it is edited, since the box may not show its character set.
  let untouched = null;
  area.oninput = () => (untouched = null);
  const write = (x) => {
    untouched = x;
    area.value = x.base64 == null ? x : new TextDecoder().decode(Uint8Array.from(atob(x.base64), (byte) => byte.charCodeAt(0)));
  };
  const typed = () => {
    const message = area.value.trimStart();
    return /^(From |[\w-]+:).*\n/.test(message) ? message : `\n${message}`;
  };
  return { view: [area, filePicker("Or open a message", ".eml,message/rfc822", write)], read: () => untouched ?? typed(), write };
}

function imageEditor(about) {
  const preview = h("div");
  let image = null;
  const write = (x) => fill(preview, sampleView(about, (image = x)));
  const read = () => {
    if (!image) throw mistake("open a picture first");
    return image;
  };
  return { view: [preview, filePicker("Open a picture", "image/*", write)], read, write };
}

function recordEditor() {
  const list = h("div.record");
  let rows = [];
  const add = (name = "", example = null) => {
    const row = {
      name: h("input", { value: name, placeholder: "Field", "aria-label": "Field", autocapitalize: "off" }),
      value: h("input", { value: String(example ?? ""), placeholder: "Missing", "aria-label": name || "Value", autocapitalize: "off" }),
      example,
    };
    rows.push(row);
    list.append(row.name, row.value);
  };
  const write = (x) => {
    rows = [];
    fill(list);
    for (const [name, value] of Object.entries(x)) add(name, value);
  };
  const read = () =>
    Object.fromEntries(rows.filter(({ name }) => name.value).map(({ name, value, example }) => [name.value, fieldValue(name.value, value.value, example)]));
  add();
  return { view: [list, h("div", button("Add a field", () => add(), "small"))], read, write, startsFilled: true };
}

// A field keeps the type that it had, so that a postcode stays text and "1,5" does not become a category.
function fieldValue(name, typed, example) {
  const word = typed.trim();
  if (typed === String(example)) return example;
  if (!word) return null;
  if (typeof example === "string") return word;
  if (NUMBER.test(word)) return Number(word);
  if (typeof example === "number") throw mistake(`the field ${name} is a number; write it like 1234.5`);
  return /^(true|false)$/i.test(word) ? word.toLowerCase() === "true" : word;
}

function jsonEditor() {
  const view = box("The sample as JSON, such as [1.5, 2, 0]");
  const read = () => {
    try {
      return parse(view.value);
    } catch {
      throw mistake("the sample is not JSON; write numbers like [1.5, 2, 0], and text in double quotes");
    }
  };
  return { view, read, write: (x) => (view.value = stringify(unpacked(x))), startsFilled: true };
}
