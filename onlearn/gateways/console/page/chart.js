// A line chart over a curve's lessons.

import { h, svg } from "./dom.js";
import { percent } from "./format.js";
import { empty } from "./widgets.js";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [244, 46, 8, 10, 40];
const HALF_YEAR_MILLISECONDS = 183 * 86_400_000;
const GRID = [0, 0.25, 0.5, 0.75, 1];

export const chartTitle = (curve) => `${curve.task.chartTitle}, averaged over ${curve.window} lessons`;

// `lines` are {name, kind, values}, and all end at the newest lesson. `mark` is the seq of a drift.
export function chart(curve, lines, width, mark) {
  const { lessons, task } = curve;
  if (lessons.length < 5) return empty("Too few lessons for a chart", "It appears as the model learns.");
  // The visitor has left while the lessons were on their way.
  if (!width) return null;
  const top = task.top ?? (Math.max(...lines.flatMap(({ values }) => values)) || 1);
  const x = (index) => LEFT + ((width - LEFT - RIGHT) * index) / (lessons.length - 1);
  const y = (value) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - value / top);
  const points = (values) =>
    values.flatMap((value, index) => {
      const place = index + lessons.length - values.length;
      return value == null || place < 0 ? [] : `${x(place).toFixed(1)},${y(value).toFixed(1)}`;
    }).join(" ");
  const marked = mark == null ? -1 : lessons.findIndex(({ seq }) => seq > mark);
  const markTitle = mark < lessons[0].seq - 1 ? `← drift began earlier, after seq ${mark}` : "drift";
  const late = marked > 0.6 * lessons.length;

  return [
    svg("svg.chart", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": chartTitle(curve) },
      marked >= 0 && svg("g.drift",
        svg("rect", { x: x(marked), y: TOP, width: width - RIGHT - x(marked), height: y(0) - TOP }),
        svg("text", { x: x(marked) + (late ? -6 : 6), y: y(0) - 8, "text-anchor": late ? "end" : "start" }, markTitle),
      ),
      GRID.map((share) => [
        svg("line", { x1: LEFT, x2: width - RIGHT, y1: y(share * top), y2: y(share * top) }),
        svg("text", { x: LEFT - 8, y: y(share * top) + 4, "text-anchor": "end" }, task.format === percent ? percent(share * top, 0) : short(share * top)),
      ]),
      ["start", "middle", "end"].map((anchor, half) => {
        const index = Math.round((half * (lessons.length - 1)) / 2);
        const place = { x: x(index), "text-anchor": anchor };
        return [
          svg("text", { ...place, y: HEIGHT - 20 }, half ? "" : "seq ", String(lessons[index].seq)),
          svg("text.time", { ...place, y: HEIGHT - 5 }, shortTime(lessons[index].time, lessons[0].time)),
        ];
      }),
      lines.toReversed().map(({ kind, values }) => svg(`polyline.${kind}`, { points: points(values) })),
    ),
    h("div.legend", lines.map(({ name, kind, values }) =>
      h(`span.${kind}`, h("bdi", name), h("b", task.format(values.findLast((value) => value != null)))),
    )),
  ];
}

// As much as tells the times since `first` apart.
function shortTime(seconds, first) {
  const [date, start, now] = [new Date(1000 * seconds), new Date(1000 * first), new Date()];
  if (start.toDateString() === now.toDateString()) return date.toLocaleTimeString();
  if (now - start > HALF_YEAR_MILLISECONDS) return date.toLocaleDateString(undefined, { dateStyle: "medium" });
  return date.toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

const short = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 2 });
