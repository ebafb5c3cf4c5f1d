// One model: its heading, its alarms, and a tab.
//
// A tab is called once with its element and `model`: the name, the latest `about` (see `describe` in api.js),
// `refresh()` and a `signal` for leaving. It may return a function, which is called after each `describe`.

import { alarmNotice } from "./alarms.js";
import { describe, sender, toModel } from "./api.js";
import { challengerTab } from "./challenger.js";
import { fill, h, patch } from "./dom.js";
import { count } from "./format.js";
import { historyTab } from "./history.js";
import { overviewTab } from "./overview.js";
import { padTab } from "./pad.js";
import { address } from "./place.js";
import { queueTab } from "./queue.js";
import { kindOf } from "./samples.js";
import { trialTab } from "./trial.js";
import { rollBack } from "./undoing.js";
import { button, poll, problem, toast } from "./widgets.js";

// On these a notice goes below, where it moves nothing from under the hand.
const HANDS_ON = new Set(["try", "queue"]);

function tabsOf(about) {
  return {
    overview: [["Overview", about.alarms.length > 0 && h("span.badge.warning", { title: "Alarms" }, count(about.alarms.length))], overviewTab],
    try: ["ink", "line"].includes(kindOf(about.extractor)) ? ["Write", padTab] : ["Try", trialTab],
    queue: [["Queue", about.held > 0 && h("span.badge", count(about.held))], queueTab],
    history: ["History", historyTab],
    challenger: ["Challenger", challengerTab],
  };
}

// A tab starts afresh when this changes. What is being written or typed outlives a promotion.
const basisOf = (about, tab) => (tab === "try" ? `${about.task} ${kindOf(about.extractor)}` : `${about.serial} ${about.follows}`);

export function showModel(root, name, wantedTab, signal) {
  const [heading, failure, notices, links, body] = [h("div.heading"), h("div.stack"), h("div.stack"), h("nav.tabs"), h("div")];
  for (const element of [failure, notices]) element.classList.toggle("below", HANDS_ON.has(wantedTab));
  fill(root, heading, links, failure, notices, body);
  patch(heading, title({ name }));
  let open;

  const refresh = poll(signal, async () => {
    try {
      const about = await describe(name);
      if (signal.aborted) return;
      const tabs = tabsOf(about);
      const current = Object.hasOwn(tabs, wantedTab) ? wantedTab : "overview";
      if (open && open.model.about.serial !== about.serial) toast("Another model has taken this name, and is the one shown now.");
      if (open?.basis !== basisOf(about, current)) {
        open?.leaving.abort();
        const leaving = new AbortController();
        open = { basis: basisOf(about, current), leaving, model: { name, refresh, signal: AbortSignal.any([signal, leaving.signal]) } };
      }
      const model = Object.assign(open.model, { about });
      patch(heading, title(model), pauseButton(model));
      patch(notices, about.alarms.map((alarm) => notice(model, alarm)));
      patch(links, Object.entries(tabs).map(([tab, [label]]) =>
        h("a", { href: address(name, tab), "aria-current": tab === current && "page" }, label),
      ));
      if (!open.update) {
        fill(body, h("div.stack"));
        open.update = (await tabs[current][1](body.firstChild, model)) ?? (() => {});
      }
      await open.update();
      patch(failure);
    } catch (error) {
      // If it was replaced just now, the next round shows the new one.
      if (error.changed !== "model") patch(failure, problem(error));
    }
  });
}

const title = ({ name, about }) =>
  h("div",
    h("a.back", { href: "#" }, "Models"),
    h("h1", h("bdi", name)),
    about && h("div.row.quiet",
      h("span", `${about.extractor.name} → ${about.learner.name} · seq ${about.seq}`),
      about.paused && h("span.badge.warning", "Learning is paused"),
      about.follows != null && h("a.badge", { href: address(about.follows) }, "Follows ", h("bdi", about.follows)),
    ),
  );

function pauseButton({ about, refresh }) {
  const paused = !about.paused;
  return button(paused ? "Pause" : "Resume", async () => {
    await sender()("configure", { ...toModel(about), paused });
    await refresh();
  }, "small");
}

function notice(model, alarm) {
  const { about } = model;
  const undoable = alarm.alarm === "drift_detected" && alarm.seq != null;
  const fields = Object.entries(alarm.alarm === "inputs_changed" ? about.changed_fields : {});
  return alarmNotice(
    { ...alarm, model: null, detail: fields.map(([field, how]) => [" ", h("bdi", field), ` is ${how}.`]) },
    undoable && h("a", { href: address(model.name, "history", { seq: Math.max(alarm.seq, about.oldest) }) }, "Read the lessons"),
    undoable && button(`Roll back to ${alarm.seq}`, () => rollBack(model, about, alarm.seq), "primary"),
  );
}
