// A constructed sheet, which a page's content security policy does not forbid.

export const style = new CSSStyleSheet();

style.replaceSync(`
:host {
  display: block;
  --chosen: var(--pad-accent, #3d55d8);
  --line: color-mix(in srgb, currentColor 28%, transparent);
  --paper: var(--pad-paper, color-mix(in srgb, currentColor 4%, transparent));
}
:host([hidden]), :host([bare]) .field, :host(:not([details])) :is(small, .words), .words:empty { display: none; }
:host(:disabled) { opacity: 0.5; }
* { box-sizing: border-box; min-width: 0; }
.whole, .choices { display: grid; gap: 8px; }
.tools, .offers, .guesses, .words, form { display: flex; gap: 6px; }
.tools { align-items: start; justify-content: end; }
.field { flex: 1; }
.words { flex-wrap: wrap; }

input, textarea, button { min-height: 44px; padding: 6px 12px; border: 1px solid var(--line); border-radius: 8px; background: none; color: inherit; font: inherit; }
/* A phone zooms in on any field with smaller type. */
input, textarea { display: block; width: 100%; font-size: max(1em, 16px); }
textarea { padding-block: 9px; resize: vertical; }
button { flex: none; min-width: 44px; cursor: pointer; touch-action: manipulation; }
button:hover { border-color: currentColor; }
button[aria-disabled="true"] { opacity: 0.45; cursor: default; }
:focus-visible { outline: 2px solid var(--chosen); outline-offset: -2px; }

.paper { position: relative; }
.paper:not(:has(.lines)) { width: min(100%, var(--pad-size, 220px)); margin: auto; }
.pad {
  display: block; width: 100%; aspect-ratio: 1; border-radius: 10px; background: var(--paper); outline: 1px solid var(--line); outline-offset: -1px;
  cursor: crosshair; touch-action: none; user-select: none; -webkit-user-select: none; -webkit-touch-callout: none;
}
.pad.lines { height: calc(var(--lines) * var(--pad-line-height, 110px)); aspect-ratio: auto; }
.pad * { vector-effect: non-scaling-stroke; }
.guides { stroke: var(--line); stroke-dasharray: 3 5; }
.guides .base { stroke-dasharray: none; }
.ink { fill: none; stroke: currentColor; stroke-width: 5; stroke-linecap: round; stroke-linejoin: round; }
.lines .ink { stroke-width: 3; }
.picked { stroke: var(--chosen); }
.note { position: absolute; inset: auto 10px 4px; font-size: 0.8em; opacity: 0.75; pointer-events: none; }
.spoken { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }

/* The row keeps its room, so that nothing moves under the hand. */
.choices:not(.inked) { visibility: hidden; }
.offers { min-height: 44px; }
.guesses { flex: 1; overflow-x: auto; scrollbar-width: thin; }
.guess, .word { display: grid; align-content: center; max-width: 100%; padding-block: 2px; overflow-wrap: anywhere; }
.guess bdi { font-size: 1.1em; }
.guess:first-child, .accept { border-color: var(--chosen); background: color-mix(in srgb, var(--chosen) 12%, transparent); font-weight: 600; }
small { font-size: 0.78em; font-weight: 400; opacity: 0.75; }
.doubtful { border: 1px dashed var(--pad-doubt, #b26a00); }
:host(:not([details])) :is(.correcting .offers, .choices:not(.correcting) form), :host([details]) .correct { display: none; }
:host([details]) :is(.offers, .guess) { min-height: 54px; }

@media (forced-colors: active) {
  .guides { stroke: GrayText; }
  .guess:first-child { border-width: 3px; }
}
`);
