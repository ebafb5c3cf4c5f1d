// A model's lessons, newest first, with rollback and forget.

import { post } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { figure, moment, text } from "./format.js";
import { readLabel } from "./labelling.js";
import { sampleView } from "./samples.js";
import { forget, rollBack } from "./undoing.js";
import { acting, button, empty, field, mistake, panel } from "./widgets.js";

const PAGE = 20;

export async function historyTab(root, model) {
  const [list, news, footer] = [h("ol.lessons"), h("div.row"), h("div.row")];
  const [user, label] = [h("input", { autocapitalize: "off" }), h("input", { autocapitalize: "off" })];
  const seq = h("input", { type: "number", min: 0, required: true });
  let selection = {};
  let shown;

  async function load(until = null) {
    const { about } = model;
    const wanted = { model: model.name, after: about.oldest, until: until ?? about.seq, count: PAGE, ...selection };
    const page = await post("page/lessons", wanted);
    const rows = page.samples.reverse().map((lesson) => row(model, lesson, undoing));
    if (until === null) {
      shown = about;
      fill(list, rows.length ? rows : empty("No lessons", Object.keys(selection).length > 0 && "None in the history match."));
      fill(news);
    } else list.append(...rows);
    fill(footer, page.until > about.oldest && button("Older", () => load(page.until)));
  }

  async function undoing(action) {
    await action;
    await load();
  }

  function select() {
    selection = {};
    if (user.value.trim()) selection.user = user.value.trim();
    if (label.value.trim()) selection.label = readLabel(model.about, label.value);
  }

  async function showSelected() {
    select();
    await load();
  }

  async function forgetSelected() {
    select();
    if (!Object.keys(selection).length) throw mistake("name a user or a label to forget");
    await undoing(forget(model, selection));
  }

  fill(root,
    h("div.columns.wide-first",
      h("form.panel.toolbar", { onsubmit: acting(showSelected) },
        field("User", user), model.about.task === "classify" && field("Label", label),
        h("button", "Show"), button("Forget all these", forgetSelected),
      ),
      h("form.panel.toolbar", { onsubmit: acting(() => undoing(rollBack(model, seq.valueAsNumber))) },
        field("Seq", seq), h("button", "Roll back"),
      ),
    ),
    panel("Lessons", news, list, footer),
  );
  await load();
  // New lessons wait for a tap, so that no row moves under one. Erased ones leave at once.
  return async () => {
    const { about } = model;
    seq.placeholder = `${about.oldest} to ${about.seq}`;
    if (about.learned < shown.learned) await load();
    else patch(news, about.seq > shown.seq && button("Show newer", () => load(), "small"));
  };
}

function row(model, lesson, undoing) {
  const { seq, id, user, key, y, predicted, corrected } = lesson;
  const regresses = model.about.task === "regress";
  const selection = id == null ? { after: seq - 1, until: seq } : { ids: [id], user };
  return h("li",
    h("div.when",
      h("strong", String(seq)), h("small", moment(lesson.time)),
      user != null && h("span.badge", h("bdi", user)), key != null && h("small", "key ", h("bdi", key)),
    ),
    h("div.what", sampleView(model.about, lesson.x)),
    h("div.outcome",
      h("strong", h("bdi", y == null ? "taken back" : regresses ? figure(y) : text(y))),
      corrected && h("span.badge", "correction"),
      !corrected && predicted != null && predicted !== y &&
        h(regresses ? "small" : "small.failure", "predicted ", h("bdi", regresses ? figure(predicted) : text(predicted))),
    ),
    h("div.row",
      button("Roll back to here", () => undoing(rollBack(model, seq)), "plain"),
      button("Forget", () => undoing(forget(model, selection)), "plain"),
    ),
  );
}
