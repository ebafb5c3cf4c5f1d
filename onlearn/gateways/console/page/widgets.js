// The parts that every view is made of.

import { Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { sentence } from "./format.js";

const TOAST_MILLISECONDS = 6000;
let toastTimer;

export function toast(message, action) {
  const element = document.getElementById("toast");
  fill(element, h("span", message), action);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), TOAST_MILLISECONDS);
}

// A mistake in what was typed. It is shown like the daemon's own refusals.
export const mistake = (message) => new Refusal({ code: "invalid", message });

export function explained(error) {
  if (!(error instanceof Refusal)) reportError(error);
  return sentence(error.message);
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
