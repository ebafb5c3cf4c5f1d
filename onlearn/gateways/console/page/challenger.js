// A champion beside each model that follows it, and the swap that promotes one.

import { call, freeName } from "./api.js";
import { chart, chartTitle } from "./chart.js";
import { Curve } from "./curve.js";
import { fill, h, patch } from "./dom.js";
import { address, count, figure, percent, size } from "./format.js";
import { pluginList } from "./plugins.js";
import { acting, ask, button, field, panel, table, toast } from "./widgets.js";

// Name, field, format, and which way is better.
const OF_LABELS = [["Recent accuracy", "recent_accuracy", percent, 1], ["Accuracy", "accuracy", percent, 1], ["Log loss", "log_loss", figure, -1]];
const OF_VALUES = [["Recent mean error", "recent_mae", figure, -1], ["Mean error", "mae", figure, -1], ["RMS error", "rmse", figure, -1]];
const MOST_CHALLENGERS = 5;

export async function challengerTab(root, model) {
  const champion = model.about.follows ?? model.name;
  const list = h("div.stack");
  let contests = [];

  async function load() {
    const names = champion === model.name ? await followersOf(champion) : [model.name];
    contests = names.slice(0, MOST_CHALLENGERS).map((name) => contest(champion, name, changed));
    fill(list, contests.map(({ view }) => view));
  }

  async function changed() {
    await load();
    await model.refresh();
  }

  fill(root, list, await starter(champion, changed));
  await load();
  return () => Promise.all(contests.map(({ update }) => update()));
}

async function followersOf(champion) {
  const names = [];
  for (let page = { more: true, models: [] }; page.more; ) {
    page = await call("models", { after: page.models.at(-1)?.model, limit: 10000 });
    names.push(...page.models.filter(({ follows }) => follows === champion).map(({ model }) => model));
  }
  return names;
}

function contest(champion, challenger, changed) {
  const [figures, caption, plot] = [h("div"), h("span"), h("div")];
  const curves = [new Curve(), new Curve()];

  async function promote() {
    const swapped = await ask({
      title: "Promote the challenger?",
      body: h("p", "The two swap names, so ", h("bdi", champion), " is answered by the challenger at once. The old champion follows it, and promoting again swaps them back."),
      action: "Promote",
      work: () => call("rename", { model: challenger, to: champion, swap: true }),
    });
    if (!swapped) return;
    toast("The models have swapped names.");
    await changed();
  }

  async function drop() {
    const dropped = await ask({
      title: "Drop the challenger?",
      body: h("p", "This removes ", h("bdi", challenger), " for good."),
      action: "Drop",
      danger: true,
      work: () => call("drop", { model: challenger }),
    });
    if (!dropped) return;
    if (location.hash === address(champion, "challenger")) await changed();
    else location.hash = address(champion, "challenger");
  }

  async function update() {
    const pair = await Promise.all([champion, challenger].map((model) => call("describe", { model })));
    patch(figures, comparison(pair));
    await Promise.all(curves.map((curve, side) => curve.follow(pair[side])));
    const lines = curves.map((curve, side) => ({ name: pair[side].model, kind: side ? "second" : "first", values: curve.model() }));
    patch(caption, chartTitle(curves[0]));
    patch(plot, chart(curves[0], lines, plot.clientWidth));
  }

  const actions = h("div.row", button("Drop", drop, "small"), button("Promote", promote, "small.primary"));
  return { view: h("div.columns", panel("Side by side", actions, figures), panel(caption, null, plot)), update };
}

function comparison(pair) {
  const both = (cell) => pair.map(cell);
  const measures = (pair[0].task === "regress" ? OF_VALUES : OF_LABELS).map(([name, key, format, better]) => {
    const values = both(({ metrics }) => metrics[key]);
    const wins = (side) => !values.includes(null) && better * (values[side] - values[1 - side]) > 0;
    return [name, ...values.map((value, side) => h(wins(side) ? "b.better" : "span", format(value)))];
  });
  return table(["", "Champion", "Challenger"], [
    ["Model", ...both(({ model }) => h("a", { href: address(model) }, h("bdi", model)))],
    ["Extractor", ...both(({ extractor }) => extractor.name)],
    ["Learner", ...both(({ learner }) => learner.name)],
    ...measures,
    ["Learned", ...both(({ learned }) => count(learned))],
    ["Memory", ...both(({ memory }) => size(memory))],
  ]);
}

async function starter(champion, changed) {
  const plugins = await call("plugins");
  const name = h("input", { value: await freeName(champion, "challenger"), required: true });
  const [extractor, learner] = [pluginList(plugins.extractors, "The same"), pluginList(plugins.learners, "The same")];
  const start = h("button.primary", "Start");
  const submit = async () => {
    const plugins = { extractor: extractor.value || null, learner: learner.value || null };
    start.disabled = true;
    await call("fork", { model: champion, to: name.value.trim(), follow: true, ...plugins }).finally(() => (start.disabled = false));
    name.value = await freeName(champion, "challenger");
    await changed();
  };
  return panel("Start a challenger", null,
    h("p.quiet", "It learns the champion's history and then each new lesson, and answers nobody until it is promoted."),
    h("form.toolbar", { onsubmit: acting(submit) }, field("Name", name), field("Extractor", extractor), field("Learner", learner), start),
  );
}
