// Turns a pen, a finger or a mouse into strokes, and leaves the palm out.

import { svg } from "./elements.js";

const SIDE = 400;
// Where the starter's capitals and small letters begin, and its baseline, as shares of the height.
const [CAPITALS, SMALL, BASELINE] = [0.17, 0.39, 0.72];
// A contact that is wider than this many pixels is no fingertip, and one that has moved less is at rest.
const [PALM, AT_REST] = [90, 4];
// For so long after a pen was near, a touch is the hand that holds it.
const PEN_MILLISECONDS = 1000;

// One for the page, since a hand that writes on one pad rests on the next.
let penSeen = -Infinity;

const isPalm = (event) =>
  event.pointerType === "touch" && (Math.max(event.width, event.height) > PALM || event.timeStamp - penSeen < PEN_MILLISECONDS);

// A stroke of one point needs a second to be drawn as a dot.
const strokeView = (points) => svg("polyline", { points: [points[0], ...points].join(" ") });

export class Surface {
  #strokes = [];
  // The pointer that is writing, and its stroke so far.
  #pointer = null;
  #lines = 0;
  #guides = svg("g", { class: "guides", part: "guides" });
  #ink = svg("g", { class: "ink", part: "ink" });
  #listener;

  // `listener.onink()` hears of every change, and `listener.onstroke(before)` of each stroke that is finished.
  constructor(listener) {
    this.#listener = listener;
    const own = (work) => (event) => event.pointerId === this.#pointer?.id && work(event);
    this.view = svg("svg", {
      class: "pad", part: "surface", role: "img",
      onpointerdown: (event) => this.#begin(event),
      onpointermove: (event) => this.#move(event),
      onpointerup: own((event) => this.#finish(event)),
      onpointercancel: own(() => this.#drop()),
      onlostpointercapture: own((event) => this.#finish(event)),
      oncontextmenu: (event) => this.#pointer && event.preventDefault(),
    }, this.#guides, this.#ink);
    new ResizeObserver(() => this.#fit()).observe(this.view);
  }

  get strokes() {
    return this.#pointer ? [...this.#strokes, [...this.#pointer.points]] : this.#strokes;
  }

  set strokes(strokes) {
    [this.#strokes, this.#pointer] = [strokes, null];
    this.#ink.replaceChildren(...strokes.map(strokeView));
    this.#fit();
    this.#listener.onink();
  }

  get isWriting() {
    return this.#pointer !== null;
  }

  // Size and place tell a c from a C. They say nothing about a line.
  get box() {
    return this.#lines ? undefined : [SIDE, SIDE];
  }

  // 0 for a single symbol.
  set lines(count) {
    this.#lines = count;
    const heights = count ? Array.from({ length: count }, (_, line) => (line + BASELINE) / count) : [CAPITALS, SMALL, BASELINE];
    this.#guides.replaceChildren(...heights.map((height) =>
      svg("line", { x2: "100%", y1: `${100 * height}%`, y2: `${100 * height}%`, class: count || height === BASELINE ? "base" : "" }),
    ));
    this.view.classList.toggle("lines", count > 0);
    this.view.style.setProperty("--lines", count);
    this.#fit();
  }

  pickOut(places) {
    [...this.#ink.children].forEach((stroke, place) => stroke.classList.toggle("picked", places.includes(place)));
  }

  // Lines are in pixels. If the pad has become too narrow for its ink, as when a phone is turned, the ink is shown smaller.
  #fit() {
    const { clientWidth: width, clientHeight: height } = this.view;
    const right = this.#strokes.flat().reduce((most, [x]) => Math.max(most, x), width);
    if (!this.#lines) this.view.setAttribute("viewBox", `0 0 ${SIDE} ${SIDE}`);
    else if (width) this.view.setAttribute("viewBox", `0 0 ${right} ${(right * height) / width}`);
  }

  #begin(event) {
    if (event.pointerType === "pen") penSeen = event.timeStamp;
    if (event.button !== 0 || isPalm(event)) return;
    if (this.#pointer) {
      // A hand often lands before its pen or its finger does.
      const { type, hasMoved } = this.#pointer;
      if (type !== "touch" || (hasMoved && event.pointerType !== "pen")) return;
      this.#drop();
    }
    this.#pointer = { id: event.pointerId, type: event.pointerType, start: event, hasMoved: false, points: [] };
    this.view.setPointerCapture(event.pointerId);
    this.#ink.append(svg("polyline"));
    this.#trace([event]);
  }

  #move(event) {
    if (event.pointerType === "pen") penSeen = event.timeStamp;
    const pointer = this.#pointer;
    if (event.pointerId !== pointer?.id) return;
    if (isPalm(event)) return this.#drop();
    pointer.hasMoved ||= Math.hypot(event.x - pointer.start.x, event.y - pointer.start.y) > AT_REST;
    // A page without TLS is not given the points between two frames.
    const between = event.getCoalescedEvents?.() ?? [];
    this.#trace(between.length ? between : [event]);
  }

  #trace(events) {
    const [toPad, { points }] = [this.view.getScreenCTM().inverse(), this.#pointer];
    for (const { clientX, clientY } of events) {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toPad);
      points.push([Math.round(10 * x) / 10, Math.round(10 * y) / 10]);
    }
    this.#ink.lastChild.replaceWith(strokeView(points));
    this.#listener.onink();
  }

  #finish(event) {
    if (event.pointerType === "pen") penSeen = event.timeStamp;
    const before = this.#strokes;
    [this.#strokes, this.#pointer] = [this.strokes, null];
    this.#listener.onstroke(before);
    this.#listener.onink();
  }

  #drop() {
    this.strokes = this.#strokes;
  }
}
