// A surface that turns a mouse, a finger or a pen into strokes.

import { fill, svg } from "./dom.js";
import { strokeView } from "./samples.js";

export class InkPad {
  strokes = [];
  #pen = null;
  #onchange;

  constructor(width, height, onchange) {
    this.size = [width, height];
    this.#onchange = onchange;
    this.view = svg("svg.pad", {
      viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Writing pad",
      onpointerdown: (event) => this.#begin(event),
      onpointermove: (event) => void (event.pointerId === this.#pen && this.#trace(event)),
      onpointerup: (event) => void (event.pointerId === this.#pen && this.replace(this.strokes)),
      onpointercancel: (event) => void (event.pointerId === this.#pen && this.undoStroke()),
    });
  }

  get isDrawing() {
    return this.#pen !== null;
  }

  replace(strokes) {
    this.strokes = strokes;
    this.#pen = null;
    fill(this.view, strokes.map(strokeView));
    this.#onchange();
  }

  undoStroke() {
    this.replace(this.strokes.slice(0, -1));
  }

  pickOut(places) {
    [...this.view.children].forEach((stroke, place) => stroke.classList.toggle("picked", places.includes(place)));
  }

  #begin(event) {
    // A second finger, or the palm beside a pen, draws nothing.
    if (this.isDrawing || event.button !== 0) return;
    this.#pen = event.pointerId;
    this.view.setPointerCapture(this.#pen);
    this.strokes = [...this.strokes, []];
    this.view.append(svg("polyline"));
    this.#trace(event);
  }

  #trace(event) {
    const toPad = this.view.getScreenCTM().inverse();
    const moves = event.getCoalescedEvents?.() ?? [];
    for (const { clientX, clientY } of moves.length ? moves : [event]) {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toPad);
      this.strokes.at(-1).push([Math.round(10 * x) / 10, Math.round(10 * y) / 10]);
    }
    this.view.lastChild.replaceWith(strokeView(this.strokes.at(-1)));
    this.#onchange();
  }
}
