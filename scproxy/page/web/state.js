// What every part of the page shares: the run, one cursor and one time window.

import { clamp } from "page/series.js";
import { settings } from "page/settings.js";
import { changed } from "page/watching.js";

const COLOURS = ["first", "second", "third", "fourth"];
const SHORTEST_WINDOW_S = 0.002;
const ZOOM_FACTOR = 2;
// While recording, the charts begin this long, and grow by this factor whenever they are full.
const SHORTEST_LIVE_S = 30;
const LIVE_GROWTH = 1.25;
// When the window goes after the cursor, this share of it is left behind the cursor.
const SHARE_BEHIND = 0.2;

const NO_CONTENT = {
  title: "",
  start: 0,
  end: 0,
  reached: 0,
  origin: 0,
  layers: [],
  events: [],
  logs: [],
  summaries: [],
  notices: [],
  targets: [],
  stretches: [],
};

export const state = {
  // The content of content.py as it was unpacked, and the same with a colour for each layer.
  content: NO_CONTENT,
  run: NO_CONTENT,
  // The answer to `status` while a live run goes on, and otherwise null.
  status: null,
  // The time in the recording up to which a live page has all that was sent.
  knownUntil: 0,
  // Whether a live page has lost its server, which says nothing about the run.
  isCutOff: false,
  // Where the cursor was left, and where the pointer holds it for the moment.
  leftAt: 0,
  hovered: null,
  following: settings.live,
  // The event or exchange that was last clicked, as { t, line }, since several commands can share a time.
  chosenLine: null,
  // The time in the source to which the slider of a replay is being dragged.
  seekingTo: null,
  // The window as [from, to], or null for the whole run.
  zoom: null,
  hiddenLayers: new Set(),
  hasStreets: false,
  // The place that distances are measured from, as { place, radius }, and whether the next click on the map sets it.
  marked: settings.marked ?? null,
  isMarking: false,
};

export const hasContent = () => state.content !== NO_CONTENT;
export const cursor = () => state.hovered ?? state.leftAt;
export const isRecording = () => state.status?.mode === "record";
export const isReplaying = () => state.status?.mode === "replay";
export const hasHandMoved = () => Number.isFinite(state.status?.hand?.lat);
export const shownLayers = () => state.run.layers.filter((layer) => !state.hiddenLayers.has(layer.label));

/** Whether this is the page of `record`, also once that has ended. */
export const isRecordPage = () => settings.live && hasContent() && !state.run.is_replay;

/** The present moment of a live run, or else the end. */
export function now() {
  if (!state.status) return state.run.end;
  return Math.max(state.knownUntil - state.run.origin, state.run.reached);
}

/** Until when a layer's last values hold. */
export function endOf(layer) {
  return layer.end ?? (state.status ? now() : state.run.reached);
}

/** The whole run. While recording it grows in leaps, so that the charts stand still in between. */
export function extent() {
  const { start, end } = state.run;
  if (!isRecording()) return [start, end > start ? end : start + 1];
  let room = SHORTEST_LIVE_S;
  while (room < now()) room *= LIVE_GROWTH;
  return [start, room];
}

export const timeWindow = () => state.zoom ?? extent();

/** Whether any of an event lies within the time window. */
export function isInWindow(event) {
  const [from, to] = timeWindow();
  return event.t <= to && (event.end ?? to) >= from;
}

const reachable = (t) => clamp(t, state.run.start, isRecording() ? now() : state.run.end);

function setWindow(from, to) {
  const [start, end] = extent();
  const span = Math.max(to - from, SHORTEST_WINDOW_S);
  const first = clamp(from, start, end - span);
  state.zoom = span < end - start ? [first, first + span] : null;
  changed("window");
}

/** A window that the user chose. The cursor comes into it, and the map fits it. */
export function zoomTo(from, to) {
  setWindow(from, to);
  const inside = clamp(state.leftAt, ...timeWindow());
  if (inside !== state.leftAt) leaveCursorAt(inside);
  changed("zoom");
}

export function zoomBy(factor, around = cursor()) {
  const [from, to] = timeWindow();
  zoomTo(around - (around - from) * factor, around + (to - around) * factor);
}

export const zoomIn = () => zoomBy(1 / ZOOM_FACTOR);
export const zoomOut = () => zoomBy(ZOOM_FACTOR);
export const showWholeRun = () => zoomTo(...extent());

export function hover(t) {
  state.hovered = t === null ? null : reachable(t);
  changed("cursor");
}

function moveCursor(t) {
  state.leftAt = reachable(t);
  if (state.zoom) keepInWindow(state.leftAt);
  changed("cursor");
}

function keepInWindow(t) {
  const [from, to] = timeWindow();
  const span = to - from;
  if (t > to) setWindow(t - span * SHARE_BEHIND, t + span * (1 - SHARE_BEHIND));
  if (t < from) setWindow(t - span * (1 - SHARE_BEHIND), t + span * SHARE_BEHIND);
}

/** A live run goes on without it. */
export function leaveCursorAt(t) {
  state.following = false;
  state.hovered = null;
  moveCursor(t);
}

export function follow() {
  state.following = true;
  moveCursor(now());
}

/** The cursor goes with a live run, and stays at its last moment. */
function keepUp() {
  if (state.following && hasContent()) moveCursor(state.status ? now() : state.run.reached);
}

export function setContent(content) {
  const hadContent = hasContent();
  const hasOtherClock = !hadContent || content.origin !== state.run.origin;
  const layers = content.layers.map((layer, index) => ({ ...layer, colour: COLOURS[index % COLOURS.length] }));
  state.content = content;
  state.run = { ...content, layers };
  if (hasOtherClock) {
    state.zoom = null;
    state.leftAt = reachable(0);
    state.following = settings.live;
    if (hadContent) changed("zoom");
  }
  if (content.ending) state.status = null;
  keepUp();
  changed("run", "window", "cursor");
}

export function setKnownUntil(t) {
  const secondBefore = Math.floor(now());
  state.knownUntil = t;
  keepUp();
  if (Math.floor(now()) !== secondBefore) changed("second");
}

export function setStatus(status) {
  const modeBefore = state.status?.mode;
  state.status = state.run.ending ? null : status;
  // A replay can run far ahead of its page, so there the server says how far the content goes.
  if (isRecording()) setKnownUntil(status.elapsed_s);
  if (state.status?.mode !== modeBefore) {
    keepUp();
    changed("run", "window", "cursor");
  }
  changed("status");
}
