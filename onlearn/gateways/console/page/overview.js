// How a model is doing, and what it has learned.

import { call, toModel } from "./api.js";
import { chart, chartTitle } from "./chart.js";
import { confusion } from "./confusion.js";
import { Curve } from "./curve.js";
import { fill, h, patch } from "./dom.js";
import { count, counted, figure, percent, size, text } from "./format.js";
import { button, empty, explained, panel, table, tile } from "./widgets.js";

const MOST_LABELS = 100;

export function overviewTab(root, model) {
  const [tiles, caption, plot, mistakes, labels] = [h("div.tiles"), h("span"), h("div"), h("div"), h("div")];
  const regresses = model.about.task === "regress";
  const recent = h("small", "recent lessons");
  const learned = knowledge(model);
  fill(root, tiles,
    h(regresses ? "div.stack" : "div.columns.wide-first",
      panel(caption, null, plot),
      !regresses && panel("Confusion", recent, mistakes),
    ),
    h(regresses ? "div.stack" : "div.columns", !regresses && panel("Labels", null, labels), learned.view),
  );
  const curve = new Curve();
  let reading;

  return async () => {
    const { about } = model;
    patch(tiles, (regresses ? errorTiles : accuracyTiles)(about.metrics),
      tile("Learned", count(about.learned), `${size(about.memory)} in memory`),
    );
    if (!regresses) {
      patch(mistakes, confusion(about.metrics.recent_confusion));
      patch(labels, labelTable(about));
    }
    await curve.follow(about);
    const drift = about.alarms.find(({ alarm }) => alarm === "drift_detected");
    patch(caption, chartTitle(curve));
    patch(plot, chart(curve, lines(curve), plot.clientWidth, drift?.seq));
    // After the chart, whose lessons would have to wait for it.
    reading ??= learned.read();
  };
}

const accuracyTiles = (metrics) => [
  tile("Recent accuracy", percent(metrics.recent_accuracy), `${percent(metrics.accuracy)} overall`),
  tile("Commonest label", percent(metrics.majority_accuracy), "baseline: always say it"),
  tile("Previous label", percent(metrics.no_change_accuracy), "baseline: say it again"),
];

const errorTiles = (metrics) => [
  tile("Recent mean error", figure(metrics.recent_mae), "absolute"),
  tile("Mean error", figure(metrics.mae), "absolute, overall"),
  tile("RMS error", figure(metrics.rmse), "overall"),
];

const lines = (curve) => [
  { name: "Model", kind: "first", values: curve.model() },
  curve.regresses
    ? { name: "Mean value", kind: "majority", values: curve.mean() }
    : { name: "Commonest label", kind: "majority", values: curve.majority() },
  { name: curve.regresses ? "Previous value" : "Previous label", kind: "previous", values: curve.noChange() },
];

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
