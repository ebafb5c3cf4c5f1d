// Rollback and forget. Neither can be reversed, so each shows its count first, offers a copy, and erases no more than it showed.

import { call, freeName, sender, toModel } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, text } from "./format.js";
import { sampleView } from "./samples.js";
import { ask, mistake, toast } from "./widgets.js";

const names = (models) => models.map((name, index) => [index > 0 && ", ", h("bdi", name)]);

// In each of these, `about` describes the model as it was when the seq or the lessons were shown.
export const rollBack = (model, about, to) =>
  confirmed(model, {
    op: "rollback",
    request: { ...toModel(about), to },
    action: "Roll back",
    nothing: ({ undone }) => !undone && `there are no lessons after seq ${to}`,
    title: () => `Roll back to seq ${to}?`,
    warning: ({ undone }) =>
      h("p", `This removes ${counted(undone, "lesson")} for good. Do it if they were wrong. If the world has changed, the model needs them.`),
    outcome: ({ undone }) => `Rolled back ${counted(undone, "lesson")}.`,
  });

export function forgetSelection(model, about, selection) {
  const { user, label } = selection;
  const subject = h("p", "All the samples", user != null && [" of the user ", h("b", h("bdi", user))], label != null && [" that have or had the label ", h("b", h("bdi", text(label)))], ".");
  return confirmed(model, forgetting({ ...toModel(about), ...selection }, subject));
}

export function forgetLesson(model, about, { seq, id, user, x, corrected }) {
  const selection = id == null ? { after: seq - 1, until: seq } : { ids: [id], user };
  const subject = [
    sampleView(about, x),
    h("p", corrected ? `Seq ${seq} is a correction. The original lesson goes too, with all its corrections.` : [`The lesson at seq ${seq}`, id != null && ", with any corrections to it", "."]),
  ];
  // After a change its id may be another sample's, so a new count would not do.
  return confirmed(model, { ...forgetting({ ...toModel(about), ...selection }, subject), asOf: about.seq });
}

const forgetting = (request, subject) => ({
  op: "forget",
  request,
  action: "Forget",
  nothing: ({ forgotten, held, complete, copies }) => !forgotten && !held && !copies && complete && "there is nothing left to forget",
  title: ({ forgotten }) => `Forget ${counted(forgotten, "sample")}?`,
  warning: ({ held, complete, remains, copies }) => [
    subject,
    h("p",
      "The model will score as if it had never seen them, and their bytes are erased for good.",
      held > 0 && ` ${counted(held, "held sample")} will go too.`,
      copies && [" Their copies go too, in ", names(copies.map(({ model }) => model)), "."],
      !complete && ` Older samples that have left the history ${remains === "yes" ? "match too" : "may match"}, and are out of reach. The command onlearn forget --rebuild finishes the job.`,
    ),
  ],
  outcome: ({ forgotten }) => `Forgot ${counted(forgotten, "sample")}.`,
});

function followersNote(followers, { detached = [] }) {
  const losing = followers.filter((name) => !detached.includes(name));
  return [
    losing.length > 0 && h("p", "Its challengers lose them too: ", names(losing), "."),
    detached.length > 0 && h("p", "These challengers cannot give them up, and will stop following: ", names(detached), "."),
  ];
}

async function confirmed(model, { op, request, asOf, action, nothing, title, warning, outcome }) {
  const target = { model: request.model, if_serial: request.if_serial };
  const [heading, body, send] = [h("span"), h("div.stack"), sender()];
  const [keep, sweeping] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox" })];
  // A model that never stops learning would refuse every count.
  const sweepingChoice = h("label.check", { hidden: true }, sweeping, h("span", "Also erase any that arrive before I confirm"));
  let counts;

  async function count() {
    const [fresh, { followers }] = await Promise.all([call(op, { ...request, if_seq: asOf, dry_run: true }), call("status", target)]);
    if (nothing(fresh)) throw mistake(nothing(fresh));
    counts = fresh;
    fill(heading, title(counts));
    fill(body, warning(counts), followersNote(followers, counts));
  }

  async function work() {
    if (keep.checked && !keep.disabled) {
      await send("fork", { ...target, to: copy });
      keep.disabled = true;
    }
    const guards = sweeping.checked ? {} : { if_seq: counts.seq, ...(op === "forget" && { if_held: counts.held_version ?? 0 }) };
    try {
      toast(outcome({ ...counts, ...(await send(op, { ...request, ...guards })) }));
    } catch (error) {
      if (!error.changed) throw error;
      // The copy would lack the lessons that have come since.
      if (keep.disabled) await send("drop", { model: copy });
      keep.disabled = false;
      if (error.changed === "model" || asOf != null) throw error;
      await count();
      sweepingChoice.hidden = false;
      throw mistake("more has changed since it was counted, so nothing was erased. The count above is new");
    }
  }

  const [copy] = await Promise.all([freeName(request.model, "copy"), count()]);
  const keepChoice = h("label.check", keep, h("span", "Keep them in a copy of the model, ", h("bdi", copy)));
  await ask({ title: heading, body: [body, keepChoice, sweepingChoice], action, danger: true, work });
  await model.refresh();
}
