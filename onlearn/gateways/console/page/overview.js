// How a model is doing, and what it has learned.

import { call, toModel } from "./api.js";
import { chart, chartTitle } from "./chart.js";
import { clusterList } from "./clusters.js";
import { confusion } from "./confusion.js";
import { Curve } from "./curve.js";
import { fill, h, patch } from "./dom.js";
import { count, counted, percent, size, text } from "./format.js";
import { TASKS } from "./tasks.js";
import { button, empty, explained, panel, table, tile } from "./widgets.js";

const MOST_LABELS = 100;

export const overviewTab = (root, model) => (model.about.task === "cluster" ? clusterOverview : scoredOverview)(root, model);

const learnedTile = (about) => tile("Learned", count(about.learned), `${size(about.memory)} in memory`);

async function clusterOverview(root, model) {
  const [tiles, clusters] = [h("div.tiles"), clusterList(model)];
  fill(root, tiles, clusters.view);
  await clusters.read();
  return () => patch(tiles, learnedTile(model.about));
}

function scoredOverview(root, model) {
  const [tiles, caption, plot, mistakes, labels] = [h("div.tiles"), h("span"), h("div"), h("div"), h("div")];
  const [task, hasLabels] = [TASKS[model.about.task], model.about.task === "classify"];
  const recent = h("small", "recent lessons");
  const learned = knowledge(model);
  fill(root, tiles,
    h(hasLabels ? "div.columns.wide-first" : "div.stack",
      panel(caption, null, plot),
      hasLabels && panel("Confusion", recent, mistakes),
    ),
    h(hasLabels ? "div.columns" : "div.stack", hasLabels && panel("Labels", null, labels), learned.view),
  );
  const curve = new Curve();
  let reading;

  return async () => {
    const { about } = model;
    patch(tiles, task.tiles(about.metrics).map(([name, value, note]) => tile(name, task.format(value), note)), learnedTile(about));
    if (hasLabels) {
      patch(mistakes, confusion(about.metrics.recent_confusion));
      patch(labels, labelTable(about));
    }
    await curve.follow(about);
    const drift = about.alarms.find(({ alarm }) => alarm === "drift_detected");
    patch(caption, chartTitle(curve));
    patch(plot, chart(curve, curve.lines(), plot.clientWidth, drift?.seq));
    // After the chart, whose lessons would have to wait for it.
    reading ??= learned.read();
  };
}

function labelTable({ labels, metrics }) {
  if (!labels.length) return empty("No labels yet", "The first lesson brings one.");
  const figures = new Map(metrics.labels.map((entry) => [entry.label, entry]));
  const rows = labels.toSorted((a, b) => b[1] - a[1]).slice(0, MOST_LABELS).map(([label, samples]) => {
    const { precision, recall } = figures.get(label) ?? {};
    return [h("bdi", text(label)), count(samples), percent(precision), percent(recall)];
  });
  return [
    table(["Label", "Samples", "Precision", "Recall"], rows),
    labels.length > MOST_LABELS && h("p.quiet.note", `The commonest ${MOST_LABELS} of ${counted(labels.length, "label")}.`),
  ];
}

// Read once and then on request, since `inspect` holds up the model's lessons.
function knowledge(model) {
  const body = h("div");
  const read = async () => {
    fill(body, h("p.quiet", "Reading…"));
    try {
      fill(body, h("pre.scrolls", (await call("inspect", toModel(model.about))).text));
    } catch (error) {
      fill(body, h("p.quiet", explained(error)));
    }
  };
  const able = model.about.abilities.includes("inspect");
  if (!able) fill(body, h("p.quiet", `The learner ${model.about.learner.name} cannot show this.`));
  return { view: panel("What it has learned", able && button("Refresh", read, "small"), body), read: () => able && read() };
}
