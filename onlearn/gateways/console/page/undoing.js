// Rollback and forget. Neither can be reversed, so each shows its count first and offers a copy.

import { call, freeName } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { ask, toast } from "./widgets.js";

export async function rollBack(model, to) {
  const request = { model: model.name, to };
  const { undone } = await call("rollback", { ...request, dry_run: true });
  if (!undone) return toast(`There are no lessons after seq ${to}.`);
  await confirmed(model, {
    title: `Roll back to seq ${to}?`,
    warning: `This removes ${counted(undone, "lesson")} for good. Do it if they were wrong. If the world has changed, the model needs them.`,
    action: "Roll back",
    work: async () => toast(`Rolled back ${counted((await call("rollback", request)).undone, "lesson")}.`),
  });
}

export async function forget(model, selection) {
  const request = { model: model.name, ...selection };
  const { forgotten, held, complete, remains } = await call("forget", { ...request, dry_run: true });
  await confirmed(model, {
    title: `Forget ${counted(forgotten, "sample")}?`,
    warning: [
      "The model will score as if it had never seen them, and their bytes are erased for good.",
      held > 0 && ` ${counted(held, "held sample")} will go too.`,
      !complete && ` Older samples that have left the history ${remains === "yes" ? "match too" : "may match"}, and are out of reach. The command onlearn forget --rebuild finishes the job.`,
    ],
    action: "Forget",
    work: async () => toast(`Forgot ${counted((await call("forget", request)).forgotten, "sample")}.`),
  });
}

async function confirmed(model, { title, warning, action, work }) {
  const copy = await freeName(model.name, "copy");
  const keep = h("input", { type: "checkbox" });
  await ask({
    title,
    body: [h("p", warning), h("label.check", keep, h("span", "Keep them in a copy of the model, ", h("bdi", copy)))],
    action,
    danger: true,
    async work() {
      if (keep.checked && !keep.disabled) {
        await call("fork", { model: model.name, to: copy });
        keep.disabled = true;
      }
      await work();
    },
  });
  await model.refresh();
}
