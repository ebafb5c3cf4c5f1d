// The parts that every view is made of.

import { Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { inPlainWords, sentence } from "./format.js";

const TOAST_MILLISECONDS = 6000;
let toastTimer;

// One that is `lasting` stays until it is closed or replaced.
export function toast(message, actions = null, lasting = false) {
  const element = document.getElementById("toast");
  fill(element, h("span", message), actions, lasting && button("Close", () => fill(element), "small"));
  clearTimeout(toastTimer);
  if (!lasting) toastTimer = setTimeout(() => fill(element), TOAST_MILLISECONDS);
}

// A refusal in the page's own words, as for a mistake in what was typed.
export const mistake = (message) => new Refusal({ code: "mistake", message });

export function explained(error) {
  if (!(error instanceof Refusal)) reportError(error);
  if (error.code === "paused") return "Learning is paused. Press Resume first.";
  return (error.code === "mistake" ? sentence : inPlainWords)(error.message);
}

// An event handler that ignores a second tap while it works, and shows why it failed.
export function acting(work, show = toast) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await work(event);
    } catch (error) {
      show(explained(error));
    } finally {
      busy = false;
    }
  };
}

export const button = (label, work, kind = "") => h(`button.${kind}`, { type: "button", onclick: acting(work) }, label);
export const field = (label, input) => h("label.field", h("span", label), input);
export const nameInput = (properties) => h("input", { maxlength: 256, autocapitalize: "off", autocomplete: "off", ...properties });
export const empty = (title, ...advice) => h("div.empty", h("strong", title), h("p", advice));
export const problem = (error) => h("div.notice.bad", { role: "alert" }, explained(error));
export const panel = (title, aside, ...body) => h("section.panel", h("header", h("h2", title), aside), body);
export const tile = (label, value, note) => h("div.tile", h("span", label), h("strong", value), h("small", note));
export const meter = (share, kind = "") =>
  h(`span.meter.${kind}`, h("i", { style: `width: ${(100 * Math.min(share, 1)).toFixed(1)}%` }));

export const table = (heads, rows) =>
  h("div.scrolls", h("table.figures",
    h("thead", h("tr", heads.map((head) => h("th", head)))),
    h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell))))),
  ));

// Asks before `work` is done. Resolves to whether it was; a refusal keeps the dialog open.
export function ask({ title, body, action, danger = false, work }) {
  const failure = h("p.failure", { role: "alert" });
  const cancel = button("Cancel", () => dialog.close());
  const confirm = h(danger ? "button.danger" : "button.primary", action);
  const submit = async () => {
    cancel.disabled = confirm.disabled = true;
    try {
      await work();
      dialog.close("done");
    } finally {
      cancel.disabled = confirm.disabled = false;
    }
  };
  const dialog = h("dialog", { oncancel: () => !cancel.disabled },
    h("form", { onsubmit: acting(submit, (message) => fill(failure, message)) },
      h("h2", title), body, failure, h("footer", cancel, confirm),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}

const POLL_MILLISECONDS = 2000;

// Runs `work` now and every few seconds while the page is seen. Returns a function that runs it at once.
export function poll(signal, work) {
  let last = Promise.resolve();
  const run = () => (last = last.then(() => signal.aborted || work()).catch(reportError));
  const loop = async () => {
    await run();
    while (!signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      if (!document.hidden) await run();
    }
  };
  loop();
  return run;
}
