// The bar at the bottom: play, pause and step. In a live replay it moves the replay itself, and otherwise the cursor.

import { act, actAndFollow } from "page/connection.js";
import { byId, element, onSubmit, rebuild, setText, toast } from "page/dom.js";
import { setIcon } from "page/icons.js";
import { beside, clamp } from "page/series.js";
import {
  cursor,
  extent,
  follow,
  isRecording,
  isReplaying,
  leaveCursorAt,
  now,
  shownLayers,
  showWholeRun,
  state,
  zoomIn,
  zoomOut,
} from "page/state.js";
import { isInPresentSource, sourceMomentAt } from "page/stretches.js";
import { readTime } from "page/typed.js";
import { changed, watch } from "page/watching.js";
import { fixed, short } from "page/wording.js";

const SPEEDS = [0.1, 0.5, 1, 2, 5, 10, 30, 100];
// Times are shown to this precision.
const SHOWN_S = 0.001;
const LEAST_DIGITS = 6;

// The animation frame that will move the cursor on, while it plays, and how fast it goes.
let frame = null;
let cursorSpeed = 1;

function stop() {
  cancelAnimationFrame(frame);
  frame = null;
  changed("cursor");
}

/** Plays until the end, or until anything else moves the cursor. */
function playFrom(beforeMs) {
  const cursorBefore = state.leftAt;
  frame = requestAnimationFrame((nowMs) => {
    if (state.leftAt !== cursorBefore) return stop();
    const hovered = state.hovered;
    const elapsed = Math.max(nowMs - beforeMs, 0) / 1000;
    leaveCursorAt(state.leftAt + elapsed * cursorSpeed);
    state.hovered = hovered;
    if (state.leftAt < now()) return playFrom(nowMs);
    stop();
    if (state.status) follow();
  });
}

function isPlaying() {
  if (isReplaying()) return !state.status.paused;
  return frame !== null || (isRecording() && state.following);
}

export function togglePlay() {
  if (isReplaying()) {
    if (state.status.paused) actAndFollow("resume");
    else act("pause");
  } else if (isPlaying()) {
    leaveCursorAt(state.leftAt);
    stop();
  } else {
    const isOver = !state.status && state.leftAt >= now();
    leaveCursorAt(isOver ? state.run.start : state.leftAt);
    playFrom(performance.now());
  }
}

/** A time of the page as the bar shows it. While the bar controls a replay, that is the time in the source. */
export const barTime = (t) => (isReplaying() ? (sourceMomentAt(t)?.at ?? t) : t);
export const barExtent = () => (isReplaying() ? [state.status.start_s, state.status.end_s] : extent());
export const thumbTime = () => state.seekingTo ?? barTime(cursor());

/** Takes the replay to a time in its source. */
export function seekTo(at) {
  // A sign would make the seek relative.
  return actAndFollow("seek", clamp(at, ...barExtent()).toFixed(6));
}

/** A sign counts from the cursor. */
function goToTyped(text) {
  if (isReplaying()) return actAndFollow("seek", text);
  const [, sign, unsigned] = /^([-+]?)(.*)$/.exec(text.trim());
  const time = readTime(unsigned);
  if (Number.isNaN(time)) return toast("Write a time such as 90, 1:30 or 250ms, or +10 or -10 to move by that much.");
  if (!sign && time > now() + SHOWN_S) return toast(`${text} is past the end, at ${short(now(), 3)} s.`);
  toast();
  if (!sign) leaveCursorAt(time);
  else leaveCursorAt(sign === "+" ? state.leftAt + time : state.leftAt - time);
}

/** Moves the cursor to the next sample or exchange, in a direction of 1 or -1. */
export function step(direction) {
  const allSeries = shownLayers().flatMap((layer) => Object.values(layer.channels));
  const lists = [...allSeries, ...state.run.logs].map(({ t }) => t);
  lists.push([state.run.start, state.run.end]);
  const neighbours = lists.map((times) => times[beside(times, cursor(), direction)]);
  const found = neighbours.filter((t) => t !== undefined);
  if (found.length > 0) leaveCursorAt(direction > 0 ? Math.min(...found) : Math.max(...found));
}

function showPlayButton() {
  const button = byId("play");
  setIcon(button, isPlaying() ? "pause" : "play");
  button.ariaLabel = isPlaying() ? "Pause" : "Play";
  button.title = isRecording() ? "Hold or play the cursor; the recording goes on (Space)" : "Play or pause (Space)";
}

function showTime() {
  const end = isReplaying() ? state.status.end_s : now();
  if (document.activeElement !== byId("time")) byId("time").value = fixed(thumbTime(), 3);
  byId("time").style.setProperty("--digits", Math.max(fixed(end, 3).length, LEAST_DIGITS));
  setText(byId("total"), isRecording() ? "s" : `of ${short(end, 1)} s`);
}

function showSpeeds() {
  const chosen = isReplaying() ? state.status.speed : cursorSpeed;
  const choices = [...new Set([...SPEEDS, chosen])].filter(Number.isFinite).sort((a, b) => a - b);
  if (isReplaying()) choices.push("max");
  const option = (value) =>
    element("option", { value, selected: value === chosen }, value === "max" ? value : `${value}×`);
  rebuild(byId("speed"), [choices, chosen], () => choices.map(option));
}

function show() {
  showPlayButton();
  showTime();
  showSpeeds();
  byId("looking-back").hidden = !state.status;
  byId("looking-back").classList.toggle("idle", state.following);
  byId("seek-here").hidden = !isReplaying();
  byId("seek-here").disabled = !isInPresentSource(sourceMomentAt(state.leftAt));
  byId("zoom-all").disabled = !state.zoom;
  byId("zoom-out").disabled = !state.zoom;
}

byId("play").onclick = togglePlay;
byId("back").onclick = () => step(-1);
byId("forward").onclick = () => step(1);
byId("seek-here").onclick = () => seekTo(barTime(state.leftAt));
byId("zoom-in").onclick = zoomIn;
byId("zoom-out").onclick = zoomOut;
byId("zoom-all").onclick = showWholeRun;
byId("follow").onclick = () => {
  stop();
  follow();
};
byId("speed").onchange = async ({ target: menu }) => {
  if (!isReplaying()) {
    cursorSpeed = Number(menu.value);
    return;
  }
  const status = await act("speed", menu.value);
  if (!status) menu.value = state.status.speed;
};
byId("time").onfocus = ({ target }) => target.select();
onSubmit("go-to-time", () => {
  const typed = byId("time").value;
  // A negative time that was only shown is no order to go back by that much.
  const isAsShown = typed.startsWith("-") && typed === fixed(thumbTime(), 3);
  if (!isAsShown) goToTyped(typed);
  byId("overview").focus();
});

watch(["cursor", "status", "window"], show);
