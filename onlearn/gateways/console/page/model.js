// One model: its heading, its alarms, and a tab.
//
// A tab is called once with its element and `model`: the name, the latest `about` (the reply to `describe`),
// `refresh()` and a `signal` for leaving. It may return a function, which is called after each `describe`.

import { alarmNotice } from "./alarms.js";
import { call } from "./api.js";
import { challengerTab } from "./challenger.js";
import { fill, h, patch } from "./dom.js";
import { address, count } from "./format.js";
import { historyTab } from "./history.js";
import { overviewTab } from "./overview.js";
import { padTab } from "./pad.js";
import { queueTab } from "./queue.js";
import { kindOf } from "./samples.js";
import { trialTab } from "./trial.js";
import { rollBack } from "./undoing.js";
import { button, poll, problem } from "./widgets.js";

function tabsOf(about) {
  return {
    overview: ["Overview", overviewTab],
    try: kindOf(about.extractor) === "ink" ? ["Write", padTab] : ["Try", trialTab],
    queue: [["Queue", about.held > 0 && h("span.badge", count(about.held))], queueTab],
    history: ["History", historyTab],
    challenger: ["Challenger", challengerTab],
  };
}

export function showModel(root, name, wantedTab, signal) {
  const [heading, notices, links, body] = [h("div.heading"), h("div.stack"), h("nav.tabs"), h("div.stack")];
  const failure = h("div.stack");
  fill(root, heading, failure, notices, links, body);
  const model = { name, signal };
  patch(heading, title(model));
  let update;

  model.refresh = poll(signal, async () => {
    try {
      model.about = await call("describe", { model: name });
      if (signal.aborted) return;
      const tabs = tabsOf(model.about);
      const current = Object.hasOwn(tabs, wantedTab) ? wantedTab : "overview";
      patch(heading, title(model), pauseButton(model));
      patch(notices, model.about.alarms.map((alarm) => notice(model, alarm)));
      patch(links, Object.entries(tabs).map(([tab, [label]]) =>
        h("a", { href: address(name, tab), "aria-current": tab === current && "page" }, label),
      ));
      update ??= (await tabs[current][1](body, model)) ?? (() => {});
      await update();
      patch(failure);
    } catch (error) {
      patch(failure, problem(error));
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

function pauseButton(model) {
  const paused = !model.about.paused;
  return button(paused ? "Pause" : "Resume", async () => {
    await call("configure", { model: model.name, paused });
    await model.refresh();
  }, "small");
}

function notice(model, alarm) {
  const undoable = alarm.alarm === "drift_detected" && alarm.seq != null;
  return alarmNotice(
    { ...alarm, model: null },
    undoable && h("a", { href: address(model.name, "history") }, "Read the lessons"),
    undoable && button(`Roll back to ${alarm.seq}`, () => rollBack(model, alarm.seq), "primary"),
  );
}
