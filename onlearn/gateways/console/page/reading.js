// The box in which the reading of a queued line is corrected.

import { h } from "./dom.js";
import { readText } from "./typed.js";
import { acting } from "./widgets.js";

export function readingForm(reading, teach) {
  const fit = () => void (box.rows = box.value.split("\n").length);
  const box = h("textarea.reading", {
    required: true, placeholder: "What is written", "aria-label": "What is written", autocapitalize: "off", spellcheck: "false",
    oninput: fit,
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      // A key that is held down would accept one line after another.
      if (!event.repeat) form.requestSubmit();
    },
  }, reading);
  const form = h("form.inline", { onsubmit: acting(() => teach(readText(box.value))) }, box, h("button.primary", "Teach"));
  fit();
  return form;
}
