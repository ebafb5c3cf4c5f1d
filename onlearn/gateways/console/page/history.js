// A model's lessons, newest first, with rollback and forget.

import { post, toModel } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { counted, moment } from "./format.js";
import { place, remember } from "./place.js";
import { kindOf, sampleView } from "./samples.js";
import { TASKS } from "./tasks.js";
import { readLabel } from "./typed.js";
import { forgetLesson, forgetSelection, rollBack } from "./undoing.js";
import { acting, button, empty, explained, field, mistake, nameInput, panel, toast } from "./widgets.js";

const [PAGE, MOST_ROWS, MOST_CHARACTERS] = [20, 5000, 1024];

export async function historyTab(root, model) {
  const [list, news, footer] = [h(`ol.lessons.of-${kindOf(model.about.extractor)}`), h("div.row"), h("div.row")];
  const [user, label] = [nameInput({ value: place().user }), nameInput({ value: place().label, maxlength: null })];
  const seq = h("input", { type: "number", min: 0, required: true, value: place().seq });
  // What the rows are: those of `about` that match `selection`, up to `top`, and around `goal` if there is one.
  let shown;
  let loads = 0;

  async function load(view, { until = view.top, count = PAGE, append = false } = {}) {
    const [turn, { oldest, last_undo }] = [++loads, model.about];
    const page = await post("page/lessons", { ...toModel(view.about), after: oldest, until, count, ...view.selection });
    if (turn !== loads || model.signal.aborted) return;
    const rows = page.samples.reverse().map((lesson) => row(model, view, lesson, undoing));
    if (append) list.append(...rows);
    else {
      shown = { ...view, last_undo };
      fill(list, rows.length ? rows : empty("No lessons", isSelected(view.selection) && "None in the history match."));
      remember({ user: view.selection.user, label: view.selection.label, seq: view.goal });
    }
    fill(footer, page.until > oldest && button("Older", () => load(shown, { until: page.until, append: true })));
    offerNewer();
  }

  async function open(selection, goal = null) {
    const { about } = model;
    if (goal != null && !(goal >= about.oldest && goal <= about.seq)) throw mistake(`the history goes from seq ${about.oldest} to ${about.seq}`);
    await load({ about, selection, goal, top: Math.min((goal ?? about.seq) + PAGE / 2, about.seq) });
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  }

  function offerNewer() {
    const { goal, top, selection } = shown;
    patch(news, model.about.seq > top && [
      goal != null && goal + PAGE < model.about.seq && button("Later", () => open(selection, goal + PAGE), "small"),
      button(goal == null ? "Show newer" : "Newest", () => open(selection), "small"),
    ]);
  }

  // If the row has changed, the person should see how.
  async function undoing(action) {
    try {
      await action;
    } catch (error) {
      if (!error.changed) throw error;
      await model.refresh();
      if (error.changed !== "model") await open(shown.selection, shown.goal);
      toast("The history has changed since it was shown, so nothing was erased. This is how it stands now.", null, true);
    }
  }

  const typedSelection = () => ({
    user: user.value.trim() || null,
    label: label.value.trim() ? readLabel(model.about, label.value) : null,
  });

  // "These" are the rows on the screen, whatever has been typed since. With no filter on, the typed one is shown first.
  async function forgetShown() {
    if (!isSelected(shown.selection)) {
      if (!isSelected(typedSelection())) throw mistake("name a user or a label to forget");
      await open(typedSelection());
    }
    user.value = shown.selection.user ?? "";
    label.value = shown.selection.label ?? "";
    await undoing(forgetSelection(model, shown.about, shown.selection));
  }

  async function rollBackToTyped() {
    if (seq.reportValidity()) await undoing(rollBack(model, shown.about, seq.valueAsNumber));
  }

  fill(root,
    h("div.columns.wide-first",
      h("form.panel.toolbar", { onsubmit: acting(() => open(typedSelection())) },
        field("User", user), model.about.task === "classify" && field("Label", label),
        h("button", "Show"), button("Forget all these", forgetShown),
      ),
      h("form.panel.toolbar", { onsubmit: acting(() => open(shown.selection, seq.valueAsNumber)) },
        field("Seq", seq), h("button", "Go to"), button("Roll back", rollBackToTyped),
      ),
    ),
    panel("Lessons", news, list, footer),
  );
  try {
    await open(typedSelection(), seq.value ? seq.valueAsNumber : null);
  } catch (error) {
    // The address may be an old one, or another model's.
    if (error.code !== "mistake" && error.code !== "invalid") throw error;
    toast(explained(error));
    await open({});
  }
  // New lessons wait for a tap, so that no row moves under one. Erased ones leave at once.
  return async () => {
    const { about } = model;
    seq.placeholder = `${about.oldest} to ${about.seq}`;
    if (about.last_undo > shown.last_undo) await load(shown, { count: Math.min(Math.max(list.children.length, PAGE), MOST_ROWS) });
    else offerNewer();
  };
}

const isSelected = ({ user, label }) => user != null || label != null;

function row(model, { about, goal }, lesson, undoing) {
  const { seq, user, key, y, predicted, errors, corrected } = lesson;
  const task = TASKS[about.task];
  const guess = !corrected && predicted != null && task.guess(predicted, y);
  return h("li", { "aria-current": seq === goal && "true" },
    h("div.when",
      h("strong", String(seq)), h("small", moment(lesson.time)),
      user != null && h("span.badge", h("bdi", user)), key != null && h("small", "key ", h("bdi", key)),
    ),
    h("div.what", sampleView(about, lesson.x)),
    h("div.outcome",
      h("strong", h("bdi", y == null ? (corrected ? "taken back" : "no label") : task.target(y).slice(0, MOST_CHARACTERS))),
      corrected && h("span.badge", "correction"),
      errors?.wrong_characters > 0 && h("small.failure", `${counted(errors.wrong_characters, "character")} misread`),
      guess && h(about.task === "classify" && y != null ? "small.failure" : "small", h("bdi", guess)),
    ),
    h("div.row",
      button("Roll back to here", () => undoing(rollBack(model, about, seq)), "plain"),
      button("Forget", () => undoing(forgetLesson(model, about, lesson)), "plain"),
    ),
  );
}
