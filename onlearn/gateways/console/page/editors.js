// Ways to enter a sample. Each has a `view`, `read()` and `write(x)`.

import { stringify } from "./api.js";
import { fill, h } from "./dom.js";
import { recordEditor } from "./record_editor.js";
import { bytesOf, kindOf, sampleView, unpacked } from "./samples.js";
import { readJson } from "./typed.js";
import { acting, field, mistake } from "./widgets.js";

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
  return { view, read: () => view.value, write: (x) => (view.value = x.text ?? x) };
}

function mailEditor() {
  const area = box("Subject: Lunch on Friday?\n\nPaste a whole message, or type only its text.");
  // A file goes as its own bytes until it is edited, since the box may not show its character set.
  let untouched = null;
  area.oninput = () => (untouched = null);
  const write = (x) => {
    untouched = x;
    area.value = x.base64 == null ? x : decoded(bytesOf(x));
  };
  const typed = () => {
    const message = area.value.trimStart();
    return /^(From |[\w-]+:).*\n/.test(message) ? message : `\n${message}`;
  };
  return { view: [area, filePicker("Or open a message", ".eml,message/rfc822", write)], read: () => untouched ?? typed(), write };
}

// Mail often names no character set, or the wrong one. Other bytes are seldom valid UTF-8 by chance.
function decoded(bytes) {
  const western = new TextDecoder("windows-1252").decode(bytes);
  for (const charset of ["utf-8", /charset="?([\w-]+)/i.exec(western)?.[1]]) {
    try {
      return new TextDecoder(charset, { fatal: true }).decode(bytes);
    } catch {
      continue;
    }
  }
  return western;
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

function jsonEditor() {
  const view = box("The sample as JSON, such as [1.5, 2, 0]");
  return { view, read: () => readJson(view.value, "the sample"), write: (x) => (view.value = stringify(unpacked(x))), startsFilled: true };
}
