// Draws a sample as what it is: ink, mail, fields, a picture or text.

import { post } from "./api.js";
import { fill, h, svg } from "./dom.js";
import { figure, text } from "./format.js";
import { explained } from "./widgets.js";

const KINDS = {
  ink: "ink", ink_grid: "ink", ink_angles: "ink", ink_line: "line",
  pixels: "image", histogram: "image", hog: "image",
  mail: "mail", text: "text", sentence: "text", record: "record",
};
const ARRAYS = { float32: Float32Array, float64: Float64Array, uint8: Uint8Array, int32: Int32Array, int64: BigInt64Array };
const [MOST_CHARACTERS, MOST_FIELDS, MAIL_CHARACTERS] = [4000, 60, 1 << 17];

export function kindOf(extractor) {
  const name = extractor.name ?? extractor;
  if (extractor.parts?.length) return kindOf(extractor.parts[0]);
  return Object.hasOwn(KINDS, name) ? KINDS[name] : "other";
}

export function sampleView(about, sample) {
  const kind = kindOf(about.extractor);
  // A drawing may have come with its box.
  const x = unpacked(((kind === "ink" || kind === "line") && sample?.strokes) || sample);
  if (kind === "ink" && Array.isArray(x)) return symbol(x);
  if (kind === "line" && Array.isArray(x)) return line(x);
  if (kind === "line") return h("p.sample.quiet", x.starter ? "The starter: a network trained on generated handwriting" : "Text alone, taught for its words");
  if (kind === "text" && x.meaning) return sampleView(about, x.text);
  if (kind === "mail") return mail(x);
  if (kind === "image" && x.base64) return h("img.sample.picture", { src: `data:image/png;base64,${x.base64}`, alt: "The sample" });
  if (kind === "image" && Array.isArray(x[0])) return pixels(x);
  if (x?.constructor === Object && !x.base64) return fields(x);
  return h("p.sample.words", { dir: "auto" }, text(x).slice(0, MOST_CHARACTERS));
}

export const bytesOf = ({ base64 }) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

// Lists in place of packed arrays, at any depth.
export function unpacked(x) {
  if (Array.isArray(x)) return x.map(unpacked);
  if (!x?.data?.base64 || !Object.hasOwn(ARRAYS, x.dtype)) return x;
  return x.shape.slice(1).reduceRight(
    (items, side) => Array.from({ length: items.length / side }, (_, row) => items.slice(row * side, (row + 1) * side)),
    Array.from(new ARRAYS[x.dtype](bytesOf(x.data).buffer), Number),
  );
}

// A stroke of one point needs a second to be drawn as a dot.
const strokeView = (points) => svg("polyline", { points: [points[0], ...points].map(([x, y]) => `${x},${y}`).join(" ") });

// The strokes as lists of [x, y], and the box around them.
function measured(drawing) {
  const strokes = (typeof drawing[0]?.[0] === "number" ? [drawing] : drawing)
    .map((stroke) => unpacked(stroke.points ?? stroke))
    .filter((stroke) => stroke.length)
    .map((stroke) => stroke.map((point) => [Number(point.x ?? point[0]), Number(point.y ?? point[1])]));
  const extent = (axis) => {
    const values = strokes.flat().map((point) => point[axis]);
    return [values.reduce((a, b) => Math.min(a, b), Infinity), values.reduce((a, b) => Math.max(a, b), -Infinity)];
  };
  const [[left, right], [top, bottom]] = [extent(0), extent(1)];
  return { strokes, left, right, top, bottom };
}

function line(drawing) {
  const { strokes, left, right, top, bottom } = measured(drawing);
  const scale = 100 / (Math.max(bottom - top, (right - left) / 40) || 1);
  const viewBox = strokes.length ? `-5 -5 ${scale * (right - left) + 10} 110` : null;
  return svg("svg.sample.ink.line", { viewBox, preserveAspectRatio: "xMinYMid", role: "img", "aria-label": "A handwritten line" },
    strokes.map((stroke) => strokeView(stroke.map(([x, y]) => [scale * (x - left), scale * (y - top)]))),
  );
}

function symbol(drawing) {
  const { strokes, left, right, top, bottom } = measured(drawing);
  const scale = 80 / (Math.max(right - left, bottom - top) || 1);
  const fitted = ([x, y]) => [50 + scale * (x - (left + right) / 2), 50 + scale * (y - (top + bottom) / 2)];
  return svg("svg.sample.ink", { viewBox: "0 0 100 100", role: "img", "aria-label": "A drawing" },
    strokes.map((stroke) => strokeView(stroke.map(fitted))),
  );
}

function mail(x) {
  const view = h("div.sample.mail", h("p.quiet", "Reading…"));
  const start = x.base64 == null ? x.slice(0, MAIL_CHARACTERS) : { base64: x.base64.slice(0, MAIL_CHARACTERS) };
  post("page/mail", { x: start }).then(
    (message) => fill(view,
      h("strong", { dir: "auto" }, message.subject || "No subject"),
      h("small", h("bdi", message.from), message.to ? [" → ", h("bdi", message.to)] : null),
      h("p.words", { dir: "auto" }, message.text),
      message.files.map((name) => h("span.badge", h("bdi", name))),
    ),
    (error) => fill(view, h("p.quiet", explained(error))),
  );
  return view;
}

const fields = (record) =>
  h("dl.sample.fields", Object.entries(record).slice(0, MOST_FIELDS).map(([name, value]) =>
    h("div", h("dt", name), h("dd", typeof value === "number" && !Number.isInteger(value) ? figure(value, 7) : text(value).slice(0, 300))),
  ));

function pixels(rows) {
  const canvas = h("canvas.sample.picture", { width: rows[0].length, height: rows.length });
  const brightest = rows.flat(2).reduce((a, b) => Math.max(a, b), 0) || 1;
  const image = new ImageData(canvas.width, canvas.height);
  rows.flat().forEach((pixel, index) => {
    const [red, green, blue] = pixel.length >= 3 ? pixel : Array(3).fill(pixel[0] ?? pixel);
    image.data.set([red, green, blue, brightest].map((value) => (255 * value) / brightest), 4 * index);
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
