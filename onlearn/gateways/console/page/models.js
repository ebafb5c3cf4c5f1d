// The first page: the daemon's figures, its alarms, and a card for each model.

import { alarmNotice, alarmTitle } from "./alarms.js";
import { call } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { address, count, counted, figure, percent, size } from "./format.js";
import { pluginList } from "./plugins.js";
import { ask, button, empty, field, meter, poll, problem, tile } from "./widgets.js";

const PAGE = 60;
const MOST_ALARMS = 5;

export function showModels(root, signal) {
  const [notices, tiles, cards, footer] = [h("div.stack"), h("div.tiles"), h("div.cards"), h("div.row")];
  const search = h("input", { type: "search", placeholder: "Name begins with…", "aria-label": "Find a model" });
  fill(root, notices, tiles,
    h("div.heading", h("h1", "Models"), h("div.row", search, button("New model", create, "primary"))),
    cards, footer,
  );
  let limit = PAGE;
  let earlier = null;

  // Only `stats` and `models` are asked, since `describe` would bring every model into memory.
  const refresh = poll(signal, async () => {
    try {
      const [page, stats] = await Promise.all([call("models", { prefix: search.value, limit }), call("stats")]);
      patch(notices, stats.alarms.slice(-MOST_ALARMS).reverse().map(notice));
      patch(tiles, daemonTiles(stats, earlier));
      patch(cards, page.models.length ? page.models.map((entry) => card(entry, stats)) : nothing(search.value));
      patch(footer, page.more && button("Show more", showMore));
      earlier = stats;
    } catch (error) {
      patch(notices, problem(error));
    }
  });
  search.oninput = refresh;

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

function card(entry, stats) {
  const live = stats.active.find(({ model }) => model === entry.model);
  return h("a.card", { href: address(entry.model) },
    h("h2", h("bdi", entry.model)),
    h("div.row",
      entry.status !== "ready" && h("span.badge.bad", "Unavailable"),
      stats.alarms.filter(({ model }) => model === entry.model).map((alarm) => h("span.badge.warning", alarmTitle(alarm))),
      entry.follows != null && h("span.badge", "Follows ", h("bdi", entry.follows)),
    ),
    entry.problem ? h("p.quiet", entry.problem) : score(live),
    h("footer", `${count(entry.learned)} learned`, live?.held > 0 && ` · ${count(live.held)} to label`),
  );
}

function score(live) {
  if (live?.recent_mae != null) return h("div.score", h("strong", figure(live.recent_mae)), h("small", "recent mean error"));
  if (live?.recent_accuracy == null) return h("p.quiet", live ? "Nothing scored yet" : "Idle: open it for its figures");
  const baseline = Math.max(live.majority_accuracy, live.no_change_accuracy);
  return h("div.score",
    h("strong", percent(live.recent_accuracy)),
    h("small", `right lately; the baseline is ${percent(baseline, 0)}`),
    meter(live.recent_accuracy, live.recent_accuracy < baseline ? "against" : ""),
  );
}

async function create() {
  const plugins = await call("plugins");
  const name = h("input", { required: true, maxlength: 256 });
  const [extractor, learner] = [pluginList(plugins.extractors), pluginList(plugins.learners, "The recommended one")];
  const task = h("select", h("option", { value: "classify" }, "A label"), h("option", { value: "regress" }, "A number"));
  const made = await ask({
    title: "New model",
    body: [field("Name", name), field("Extractor", extractor), field("Learner", learner), field("It predicts", task)],
    action: "Create",
    work: () =>
      call("create", { model: name.value.trim(), extractor: extractor.value, learner: learner.value || null, task: task.value }),
  });
  if (made) location.hash = address(name.value.trim());
}
