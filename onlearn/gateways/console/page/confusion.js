// Which labels a model has lately taken for which.

import { h } from "./dom.js";
import { count, text } from "./format.js";
import { empty, table } from "./widgets.js";

const MOST_LABELS = 12;

// `cells` are [truth, predicted, count].
export function confusion(cells) {
  if (!cells.length) return empty("Nothing scored yet");
  const labels = [...new Set(cells.flatMap(([truth, predicted]) => [truth, predicted]))];
  labels.sort((a, b) => text(a).localeCompare(text(b), undefined, { numeric: true }));
  return labels.length <= MOST_LABELS ? matrix(labels, cells) : commonestMistakes(cells);
}

function matrix(labels, cells) {
  const head = (label, scope) => h("th", { scope, title: text(label) }, h("bdi", text(label)));
  const row = (truth) => {
    const counts = new Map(cells.filter((cell) => cell[0] === truth).map((cell) => cell.slice(1)));
    const total = [...counts.values()].reduce((sum, each) => sum + each, 0);
    return h("tr", head(truth, "row"), labels.map((predicted) => {
      const times = counts.get(predicted);
      return h(truth === predicted ? "td.right" : "td.wrong", { style: `--share: ${times ? 0.15 + (0.85 * times) / total : 0}` }, times);
    }));
  };
  return [
    h("table.matrix", { style: `--labels: ${labels.length}` },
      h("thead", h("tr", h("td"), labels.map((label) => head(label, "col")))),
      h("tbody", labels.map(row)),
    ),
    h("p.quiet.note", "Rows are true labels, and columns are predictions."),
  ];
}

function commonestMistakes(cells) {
  const mistakes = cells.filter(([truth, predicted]) => truth !== predicted).sort((a, b) => b[2] - a[2]);
  if (!mistakes.length) return empty("No recent mistakes");
  return table(
    ["Label", "Taken for", "Times"],
    mistakes.slice(0, MOST_LABELS).map(([truth, predicted, times]) => [text(truth), text(predicted), count(times)]),
  );
}
