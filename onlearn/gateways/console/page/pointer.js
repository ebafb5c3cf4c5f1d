// Keeps a click on what the person was looking at.

const [DOUBLE_TAP_MILLISECONDS, DOUBLE_TAP_PIXELS] = [400, 24];

let pressed = null;
let releasing;
const postponed = new Map();

// Redraws `parent` now or, while something in it is being pressed, after that click.
export function unlessPressed(parent, redraw) {
  postponed.delete(parent);
  if (pressed && parent.contains(pressed)) postponed.set(parent, redraw);
  else redraw();
}

function release() {
  pressed = null;
  for (const [parent, redraw] of [...postponed]) unlessPressed(parent, redraw);
}

function releaseIn(milliseconds) {
  clearTimeout(releasing);
  releasing = setTimeout(release, milliseconds);
}

addEventListener("pointerdown", ({ target }) => {
  clearTimeout(releasing);
  pressed = target.closest("button, a");
}, true);
addEventListener("click", () => releaseIn(0), true);
// A finger's click comes a little after it is lifted, if it comes at all.
for (const type of ["pointerup", "pointercancel", "blur"]) addEventListener(type, () => releaseIn(DOUBLE_TAP_MILLISECONDS));

// The second half of a double click would land on whatever the first half put there. Buttons that are meant to be
// pressed in quick succession have the class "repeats".
export function ignoreSecondClicks() {
  let [lastTap, isSecondTap] = [null, false];
  // Not every browser counts taps in `detail`.
  addEventListener("pointerdown", (event) => {
    const near = lastTap && Math.hypot(event.x - lastTap.x, event.y - lastTap.y) < DOUBLE_TAP_PIXELS;
    isSecondTap = near && event.timeStamp - lastTap.timeStamp < DOUBLE_TAP_MILLISECONDS;
    lastTap = event.pointerType === "mouse" ? null : event;
  }, true);
  addEventListener("click", (event) => {
    const isSecond = event.detail > 1 || (event.detail === 1 && isSecondTap);
    if (!isSecond || !event.target.closest("button:not(.repeats)")) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
}
