// The pointer on the charts: point to read, click to stay, drag to zoom.

import { byId, setText } from "page/dom.js";
import { clamp } from "page/series.js";
import { cursor, follow, hover, leaveCursorAt, showWholeRun, state, timeWindow, zoomBy, zoomTo } from "page/state.js";
import { sourceMomentAt, sourceMomentText } from "page/stretches.js";
import { watch } from "page/watching.js";
import { seconds } from "page/wording.js";

// In pixels. A hand moves a little during any click.
const LEAST_DRAG = 6;
// A notch of a mouse wheel scrolls far more than a touchpad does at once, and would zoom too far.
const MOST_WHEEL = 40;
const WHEEL_PER_ZOOM = 100;

const sheet = byId("sheet");
const area = byId("plot-area");
const selection = byId("selection");
// The event with which the pointer was pressed, while it is down.
let pressed = null;
// Where the cursor was before each of the last two clicks, since a double-click must leave it there.
let beforeLastClick = null;
let beforeEarlierClick = null;

const ascending = (a, b) => a - b;

/** How far across the charts the pointer is. It is under 0 over the values at their left. */
function shareAt(pointer) {
  const { left, width } = area.getBoundingClientRect();
  return (pointer.clientX - left) / width;
}

function timeAt(pointer) {
  const [from, to] = timeWindow();
  return from + clamp(shareAt(pointer), 0, 1) * (to - from);
}

/** A finger has no way to point without pressing, so its drag moves the cursor instead of zooming. */
function isZooming(pointer) {
  if (!pressed || pointer.pointerType === "touch") return false;
  return Math.abs(pointer.clientX - pressed.clientX) > LEAST_DRAG;
}

function showSelection(pointer) {
  selection.hidden = !isZooming(pointer);
  if (selection.hidden) return;
  const [left, right] = [pressed, pointer].map((each) => clamp(shareAt(each), 0, 1)).sort(ascending);
  selection.style.left = `${left * 100}%`;
  selection.style.width = `${(right - left) * 100}%`;
}

function release() {
  pressed = null;
  selection.hidden = true;
}

function turnWheel(event) {
  const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (event.ctrlKey || event.metaKey) {
    event.preventDefault();
    zoomBy(Math.exp(clamp(event.deltaY, -MOST_WHEEL, MOST_WHEEL) / WHEEL_PER_ZOOM), timeAt(event));
  } else if (isSideways) {
    event.preventDefault();
    const [from, to] = timeWindow();
    const shift = ((event.deltaX || event.deltaY) / area.clientWidth) * (to - from);
    zoomTo(from + shift, to + shift);
  }
}

function showCursor() {
  const [from, to] = timeWindow();
  byId("cursor").style.translate = `${clamp((cursor() - from) / (to - from), 0, 1) * 100}%`;
  setText(byId("axis-time"), seconds(cursor()));
  setText(byId("axis-source"), sourceMomentText(sourceMomentAt(cursor()), cursor()));
}

sheet.addEventListener("pointerdown", (event) => {
  if (event.button !== 0 || event.target.tagName !== "CANVAS") return;
  pressed = event;
  sheet.setPointerCapture(event.pointerId);
});

sheet.addEventListener("pointermove", (event) => {
  hover(pressed || shareAt(event) >= 0 ? timeAt(event) : null);
  showSelection(event);
});

sheet.addEventListener("pointerup", (event) => {
  if (isZooming(event)) {
    zoomTo(...[timeAt(pressed), timeAt(event)].sort(ascending));
  } else if (pressed) {
    beforeEarlierClick = beforeLastClick;
    beforeLastClick = { leftAt: state.leftAt, following: state.following };
    leaveCursorAt(timeAt(event));
  }
  release();
});

sheet.addEventListener("dblclick", (event) => {
  if (shareAt(event) < 0 || !beforeEarlierClick) return;
  showWholeRun();
  if (beforeEarlierClick.following) follow();
  else leaveCursorAt(beforeEarlierClick.leftAt);
});

sheet.addEventListener("pointercancel", release);
sheet.addEventListener("pointerleave", () => hover(null));
sheet.addEventListener("wheel", turnWheel, { passive: false });

watch(["cursor", "window"], showCursor);
