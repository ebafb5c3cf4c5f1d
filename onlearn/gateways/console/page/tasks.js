// What differs between the tasks: how a target is written, the figures, and the lines of the chart.

import { count, figure, percent, text } from "./format.js";

// `measures` are [name, metric, which way is better, any format of its own]. `tiles` gives [name, figure, note].
// `target` and `guess` put a lesson's `y` and `predicted` into words. `unsupervised` models learn without targets.
// `lines` gives [name, kind, values], the model's own first. `top` is the chart's, if it is fixed.
export const TASKS = {
  classify: {
    target: text,
    guess: (label, y) => label !== y && `predicted ${text(label)}`,
    format: percent,
    chartTitle: "Accuracy",
    top: 1,
    measures: [["Recent accuracy", "recent_accuracy", 1], ["Accuracy", "accuracy", 1], ["Log loss", "log_loss", -1, figure]],
    tiles: (metrics) => [
      ["Recent accuracy", metrics.recent_accuracy, `${percent(metrics.accuracy)} overall`],
      ["Commonest label", metrics.majority_accuracy, "baseline: always say it"],
      ["Previous label", metrics.no_change_accuracy, "baseline: say it again"],
    ],
    lines: (curve) => [
      ["Model", "first", hits(curve, predicted)],
      ["Commonest label", "majority", hits(curve, commonest())],
      ["Previous label", "previous", hits(curve, previous)],
    ],
  },
  regress: {
    target: (value) => figure(value, 7),
    guess: (value) => `predicted ${figure(value)}`,
    format: figure,
    chartTitle: "Error",
    measures: [["Recent mean error", "recent_mae", -1], ["Mean error", "mae", -1], ["RMS error", "rmse", -1]],
    tiles: (metrics) => [
      ["Recent mean error", metrics.recent_mae, "absolute"],
      ["Mean error", metrics.mae, "absolute, overall"],
      ["RMS error", metrics.rmse, "overall"],
    ],
    lines: (curve) => [
      ["Model", "first", distances(curve, predicted)],
      ["Mean value", "majority", distances(curve, mean())],
      ["Previous value", "previous", distances(curve, previous)],
    ],
  },
  transcribe: {
    target: text,
    format: percent,
    chartTitle: "Errors",
    measures: [["Recent character errors", "recent_cer", -1], ["Character errors", "cer", -1], ["Recent word errors", "recent_wer", -1], ["Word errors", "wer", -1]],
    tiles: (metrics) => [
      ["Recent character errors", metrics.recent_cer, `${percent(metrics.cer)} overall`],
      ["Recent word errors", metrics.recent_wer, `${percent(metrics.wer)} overall`],
    ],
    lines: (curve) => [
      ["Characters", "first", curve.running(({ errors }) => errors && [errors.wrong_characters, errors.characters])],
      ["Words", "majority", curve.running(({ errors }) => errors && [errors.wrong_words, errors.words])],
    ],
  },
  anomaly: {
    unsupervised: true,
    target: (isAnomaly) => (isAnomaly ? "anomalous" : "normal"),
    guess: (value) => `strangeness ${figure(value, 2)}`,
    format: percent,
    chartTitle: "Anomalous samples",
    measures: [["ROC area", "auc", 1]],
    tiles: (metrics) => [["ROC area", metrics.auc, `of the ${count(metrics.scored)} that were labelled`]],
    lines: (curve) => [["Flagged, with 1% of false alarms", "first", curve.running(({ predicted }) => (predicted == null ? null : [Number(predicted > FLAGGED_FROM), 1]))]],
  },
  cluster: {
    unsupervised: true,
    guess: (cluster) => `cluster ${cluster}`,
    measures: [],
    tiles: () => [],
  },
};

// One normal sample in 10² is as strange.
const FLAGGED_FROM = 2;

const hits = (curve, predict) => curve.running((lesson, ...place) => [Number(predict(lesson, ...place) === lesson.y), 1]);

const distances = (curve, predict) =>
  curve.running((lesson, ...place) => {
    const guess = predict(lesson, ...place);
    return guess == null ? null : [Math.abs(Number(guess) - lesson.y), 1];
  });

// Ways to predict. Each is called for the lessons in turn.
const predicted = (lesson) => lesson.predicted;
const previous = (_, index, lessons) => lessons[index - 1]?.y;

function commonest() {
  const counts = new Map();
  let leader;
  return ({ y }) => {
    const guess = leader;
    counts.set(y, (counts.get(y) ?? 0) + 1);
    if (counts.get(y) > (counts.get(leader) ?? 0)) leader = y;
    return guess;
  };
}

function mean() {
  let sum = 0;
  return ({ y }, index) => {
    const guess = index ? sum / index : null;
    sum += y;
    return guess;
  };
}
