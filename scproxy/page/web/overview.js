// The slider at the bottom: the whole run, with its events, the time window and the cursor.

import { colour, freshCanvas } from "page/canvas.js";
import { byId } from "page/dom.js";
import { spokenReadout } from "page/lanes.js";
import { fillSpans } from "page/plot.js";
import { clamp } from "page/series.js";
import { lookOf } from "page/settings.js";
import { cursor, isReplaying, leaveCursorAt, now, state, timeWindow } from "page/state.js";
import { isInPresentPass, presentStretch } from "page/stretches.js";
import { barExtent, barTime, seekTo, thumbTime } from "page/transport.js";
import { changed, watch } from "page/watching.js";
import { seconds } from "page/wording.js";

const RAIL = { top: 11, height: 6 };
const ABOVE = { top: 3, height: 6 };
const BELOW = { top: 19, height: 3 };
// Where the events of each look are drawn. The later ones lie on top.
const BANDS = { loss: RAIL, fault: BELOW, note: ABOVE, difference: ABOVE, warning: ABOVE, error: ABOVE };

const slider = byId("overview");
let isDragging = false;

/** How far along the slider a time of the bar is, from 0 to 1. */
function share(t) {
  const [start, end] = barExtent();
  return clamp((t - start) / (end - start || 1), 0, 1);
}

function timeAt(pointer) {
  const [start, end] = barExtent();
  const { left, width } = slider.getBoundingClientRect();
  return start + clamp((pointer.clientX - left) / width, 0, 1) * (end - start);
}

function onSourceClock(event) {
  const { at } = event.moment;
  return { ...event, t: at, end: at + (event.end ?? now()) - event.t };
}

/** The bar of a replay has the notes and losses of the whole source, and what else has happened in this pass. */
function eventsOnBar() {
  if (!isReplaying()) return state.run.events;
  const inThisPass = state.run.events.filter((event) => isInPresentPass(event.moment));
  return [...(state.run.playing?.events ?? []), ...inThisPass.map(onSourceClock)];
}

function draw() {
  const { pen, width } = freshCanvas(slider.firstChild);
  const x = (t) => share(t) * width;
  pen.fillStyle = colour("line");
  pen.fillRect(0, RAIL.top, width, RAIL.height);
  if (state.status) {
    pen.fillStyle = colour("first");
    pen.fillRect(0, RAIL.top, x(barTime(now())), RAIL.height);
  }
  const eventsByLook = Map.groupBy(eventsOnBar(), lookOf);
  for (const [look, band] of Object.entries(BANDS)) {
    pen.fillStyle = colour(look);
    fillSpans({ pen, x, width }, eventsByLook.get(look) ?? [], band);
  }

  const [from, to] = timeWindow().map((t) => share(barTime(t)));
  byId("window").hidden = !state.zoom;
  byId("window").style.left = `${from * 100}%`;
  byId("window").style.width = `${(to - from) * 100}%`;
}

function moveThumb() {
  byId("thumb").style.translate = `${share(thumbTime()) * 100}%`;
  // A screen reader would never stop talking while the cursor follows a run.
  if (state.following && state.status) return;
  [slider.ariaValueMin, slider.ariaValueMax] = barExtent();
  slider.ariaValueNow = thumbTime();
  slider.ariaValueText = `${seconds(cursor())}: ${spokenReadout()}`;
}

/** In a replay, the charts' cursor can go along only as far back as the present stretch reaches. */
function dragTo(time) {
  const stretch = isReplaying() && presentStretch();
  if (stretch) {
    state.seekingTo = time;
    leaveCursorAt(stretch.t + Math.max(time - stretch.at, 0));
  } else {
    leaveCursorAt(time);
  }
}

slider.onpointerdown = (event) => {
  slider.setPointerCapture(event.pointerId);
  isDragging = true;
  dragTo(timeAt(event));
};
slider.onpointermove = (event) => {
  if (isDragging) dragTo(timeAt(event));
};
slider.onpointerup = (event) => {
  if (isDragging && isReplaying()) seekTo(timeAt(event));
};
slider.onlostpointercapture = () => {
  isDragging = false;
  state.seekingTo = null;
  changed("cursor");
};

watch(["run", "window", "size", "status"], draw);
watch(["cursor", "window"], moveThumb);
