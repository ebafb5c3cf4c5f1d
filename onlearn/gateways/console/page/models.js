// The first page: the daemon's figures, its alarms, and a card for each model.

import { alarmNotice, alarmTitle } from "./alarms.js";
import { call } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { count, counted, figure, inPlainWords, percent, size } from "./format.js";
import { newModel } from "./new_model.js";
import { address, place, remember } from "./place.js";
import { button, empty, meter, poll, problem, tile } from "./widgets.js";

const PAGE = 60;
const MOST_ALARMS = 5;

export function showModels(root, signal) {
  const [notices, tiles, cards, footer] = [h("div.stack"), h("div.tiles"), h("div.cards"), h("div.row")];
  const search = h("input", { type: "search", value: place().prefix, placeholder: "Name begins with…", "aria-label": "Find a model" });
  fill(root, notices, tiles,
    h("div.heading", h("h1", "Models"), h("div.row", search, button("New model", newModel, "primary"))),
    cards, footer,
  );
  let limit = PAGE;
  let earlier = null;
  let allAlarms = false;
  const idle = new IdleFigures();

  const refresh = poll(signal, async () => {
    try {
      const [page, stats] = await Promise.all([call("models", { prefix: search.value, limit }), call("stats")]);
      const alarms = stats.alarms.toReversed();
      patch(notices, alarms.slice(0, allAlarms ? undefined : MOST_ALARMS).map(notice), alarms.length > MOST_ALARMS && alarmCount(alarms.length));
      patch(tiles, daemonTiles(stats, earlier));
      patch(cards, page.models.length ? page.models.map((entry) => card(entry, stats, idle)) : nothing(search.value));
      patch(footer, page.more && button("Show more", showMore));
      earlier = stats;
      idle.fetch(page.models, stats, signal).then((found) => found && refresh());
    } catch (error) {
      patch(notices, problem(error));
    }
  });
  search.oninput = () => {
    remember({ prefix: search.value });
    refresh();
  };

  function alarmCount(total) {
    const toggle = () => {
      allAlarms = !allAlarms;
      return refresh();
    };
    return h("div.row.quiet",
      allAlarms ? `All ${count(total)} alarms.` : `The newest ${MOST_ALARMS} of ${count(total)} alarms.`,
      button(allAlarms ? "Show fewer" : "Show all", toggle, "small"),
    );
  }

  function showMore() {
    limit += PAGE;
    return refresh();
  }
}

const notice = (alarm) => alarmNotice(alarm, alarm.model != null && h("a.button", { href: address(alarm.model) }, "Open"));

const nothing = (prefix) =>
  prefix ? empty("No name begins like that") : empty("No models yet", "Make one here, or with ", h("code", "onlearn create"), ".");

function daemonTiles(stats, earlier) {
  const seconds = earlier ? stats.uptime - earlier.uptime : 0;
  const rate = (name) => (seconds > 0 ? `${count(Math.round((stats[name] - earlier[name]) / seconds))} a second` : "since the start");
  return [
    tile("Learned", count(stats.learned), rate("learned")),
    tile("Predicted", count(stats.predicted), rate("predicted")),
    tile("Memory", size(stats.memory.resident), `${count(stats.models.loaded)} of ${counted(stats.models.total, "model")} loaded`),
    tile("Disk", size(stats.disk.used), stats.disk.failing ? "writes are failing" : `${size(stats.disk.free)} free`),
  ];
}

const activeOf = (stats, entry) => stats.active.find(({ model }) => model === entry.model);

// `stats` has figures only for the models used last, and for none after a restart. The others are described one at a
// time. That brings them into memory, so it stops before they could push busy ones out.
class IdleFigures {
  #known = new Map();
  #busy = false;

  of(entry) {
    return this.#known.get(entry.serial)?.figures;
  }

  // Resolves to whether there is something new to show.
  async fetch(entries, stats, signal) {
    if (this.#busy) return false;
    this.#busy = true;
    let room = stats.memory.budget / 2 - stats.memory.models;
    const wanted = entries.filter((entry) => entry.status === "ready" && !activeOf(stats, entry) && this.#known.get(entry.serial)?.seq !== entry.seq);
    let found = false;
    for (const { model, serial, seq } of wanted) {
      if (room <= 0 || signal.aborted) break;
      const about = await call("describe", { model, if_serial: serial }).catch(() => null);
      if (!about) continue;
      this.#known.set(serial, { seq, figures: { ...about.metrics, held: about.held } });
      room -= about.memory;
      found = true;
    }
    this.#busy = false;
    return found;
  }
}

function card(entry, stats, idle) {
  const live = activeOf(stats, entry) ?? idle.of(entry);
  return h("a.card", { href: address(entry.model) },
    h("h2", h("bdi", entry.model)),
    h("div.row",
      entry.status !== "ready" && h("span.badge.bad", "Unavailable"),
      stats.alarms.filter(({ model }) => model === entry.model).map((alarm) => h("span.badge.warning", alarmTitle(alarm))),
      entry.follows != null && h("span.badge", "Follows ", h("bdi", entry.follows)),
    ),
    entry.problem ? h("p.quiet", inPlainWords(entry.problem)) : score(live),
    h("footer", `${count(entry.learned)} learned`, live?.held > 0 && ` · ${count(live.held)} to label`),
  );
}

function score(live) {
  if (live?.recent_mae != null) return h("div.score", h("strong", figure(live.recent_mae)), h("small", "recent mean error"));
  if (live?.recent_cer != null) return h("div.score", h("strong", percent(live.recent_cer)), h("small", "of characters wrong lately"));
  if (live?.recent_accuracy == null) return h("p.quiet", live ? "Nothing scored yet" : "Idle: open it for its figures");
  const baseline = Math.max(live.majority_accuracy, live.no_change_accuracy);
  return h("div.score",
    h("strong", percent(live.recent_accuracy)),
    h("small", `right lately; the baseline is ${percent(baseline, 0)}`),
    meter(live.recent_accuracy, live.recent_accuracy < baseline ? "against" : ""),
  );
}
