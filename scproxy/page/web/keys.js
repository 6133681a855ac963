// The keys that work anywhere on the page.

import { byId } from "page/dom.js";
import { stepThroughEvents } from "page/events.js";
import { cursor, follow, leaveCursorAt, showWholeRun, state, timeWindow, zoomIn, zoomOut } from "page/state.js";
import { step, togglePlay } from "page/transport.js";

const STRIDES_PER_WINDOW = 20;
const CHOOSING_KEYS = /^(Arrow|Home|End)/;
const MAP_KEYS = /^(Arrow|[-+=])/;

function move(direction, { shiftKey }) {
  const [from, to] = timeWindow();
  if (shiftKey) leaveCursorAt(cursor() + (direction * (to - from)) / STRIDES_PER_WINDOW);
  else step(direction);
}

const showHelp = () => byId("help").showModal();

const KEYS = {
  " ": togglePlay,
  ArrowLeft: (event) => move(-1, event),
  ArrowRight: (event) => move(1, event),
  Home: () => leaveCursorAt(state.run.start),
  End: () => (state.status ? follow() : leaveCursorAt(state.run.end)),
  "[": () => stepThroughEvents(-1),
  "]": () => stepThroughEvents(1),
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  0: showWholeRun,
  f: () => byId("fit").click(),
  m: () => byId("mark").click(),
  n: () => byId("note").focus(),
  "?": showHelp,
};

/** Whether the part that has the focus has its own use for a key. */
function isTaken({ target, key }) {
  if (target.closest("select, [type=radio]")) return CHOOSING_KEYS.test(key);
  if (target.closest("input, dialog")) return true;
  if (target.closest("button") && key === " ") return true;
  return Boolean(target.closest("#map")) && MAP_KEYS.test(key);
}

/** Ctrl+Z takes back an action, except in the middle of typing. The browser would undo the last text, wherever it is. */
function undo(event) {
  const isTyping = event.target.type === "text" && event.target.value !== "";
  if (isTyping || !byId("undo").checkVisibility()) return;
  event.preventDefault();
  byId("undo").click();
}

document.addEventListener("keydown", (event) => {
  const hasControl = event.ctrlKey || event.metaKey;
  if (hasControl && event.key === "z") return undo(event);
  const isBrowsers = (hasControl || event.altKey) && !event.getModifierState("AltGraph");
  const handle = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (!handle || isBrowsers || isTaken(event) || event.defaultPrevented) return;
  event.preventDefault();
  handle(event);
});

// A button that the pointer has pressed gives the keys back, so that Space plays and does not press it again.
document.addEventListener("click", ({ detail: clicks, target }) => {
  if (clicks > 0) target.closest("button:not([role=tab])")?.blur();
});

byId("show-help").onclick = showHelp;
