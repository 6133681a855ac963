// Draws the tracks, and finds the moment under the pointer.

import { colour, freshCanvas, sampleShape } from "page/canvas.js";
import { byId } from "page/dom.js";
import { drawGraticule } from "page/graticule.js";
import { map, mappedLayers, pixelScale } from "page/map.js";
import { JUMP, pathOf, RECOVERY, section, TRAVEL } from "page/path.js";
import { clamp } from "page/series.js";
import { cursor, hover, isRecording, leaveCursorAt, state, timeWindow } from "page/state.js";
import { watch } from "page/watching.js";

const STYLES = {
  [TRAVEL]: { dashes: [] },
  [JUMP]: { dashes: [5, 5], width: 1.2 },
  [RECOVERY]: { dashes: [0.1, 5], width: 2.2, colour: "loss" },
};
// One huge path that crosses itself is far slower to draw than many short ones.
const LEGS_PER_STROKE = 200;
const LEGS_IN_A_TANGLE = 20_000;
// In pixels.
const BEYOND_EDGE = 20;
const ROOM_PER_DOT = 9;
const MOST_ROOM_FOR_DOTS = 20_000;
const POINTER_REACH = 14;
const TANGLE_SQUARE = 2;
const PIN_SQUARE = 8;
// Of two passes by the pointer, one may be this much further away if it is a whole window nearer to the cursor.
const PIXELS_PER_WINDOW = 2;

// The legs on screen within the time window, which the pointer can pick.
let pickable = [];
// The squares of the map that a track runs through, worked out when they are first asked for.
let crossed = null;

/** A number for the square of this size in which a pixel lies. */
const squareOf = (x, y, size) => Math.floor(x / size) * 65_536 + Math.floor(y / size);

/** The legs of a path that are on screen, none shorter than a pixel, and the samples at their ends. */
function onScreen(path) {
  const scale = pixelScale();
  const box = L.bounds([-BEYOND_EDGE, -BEYOND_EDGE], map.getSize().add([BEYOND_EDGE, BEYOND_EDGE]));
  const legs = [];
  const samples = [];
  let before = null;
  for (let row = 0; row < path.t.length; row++) {
    const x = scale.x(path.x[row]);
    const y = scale.y(path.y[row]);
    if (before && Math.abs(x - before.x) + Math.abs(y - before.y) < 1) {
      // A stop is left at its end, not at its start.
      before = { ...before, t: path.t[row] };
      continue;
    }
    const point = L.point(x, y);
    point.t = path.t[row];
    const ends = before && L.LineUtil.clipSegment(L.point(before.x, before.y), point, box, false, false);
    if (ends) legs.push({ from: before, to: point, ends, arrival: path.arrival[row] });
    if ((path.isSample[row] || !before) && box.contains(point)) samples.push(point);
    before = point;
  }
  return { legs, samples };
}

/** In a tangle of fixes, a leg between two spots that are inked already adds nothing but time. */
function untangled(legs) {
  if (legs.length < LEGS_IN_A_TANGLE) return legs;
  const inked = new Set();
  return legs.filter(({ ends, arrival }) => {
    const inkedBefore = inked.size;
    for (const { x, y } of ends) inked.add(squareOf(x, y, TANGLE_SQUARE));
    return inked.size > inkedBefore || arrival !== TRAVEL;
  });
}

function strokeLegs(pen, legs, layer, width) {
  for (const [arrival, alike] of Map.groupBy(untangled(legs), (leg) => leg.arrival)) {
    const style = STYLES[arrival];
    pen.setLineDash(style.dashes);
    pen.strokeStyle = colour(style.colour ?? layer.colour);
    pen.lineWidth = style.width ?? width;
    for (let first = 0; first < alike.length; first += LEGS_PER_STROKE) {
      pen.beginPath();
      for (const { ends } of alike.slice(first, first + LEGS_PER_STROKE)) {
        pen.moveTo(ends[0].x, ends[0].y);
        pen.lineTo(ends[1].x, ends[1].y);
      }
      pen.stroke();
    }
  }
  pen.setLineDash([]);
}

function hasRoomForDots(legs, samples) {
  const length = legs.reduce((sum, { ends }) => sum + ends[0].distanceTo(ends[1]), 0);
  return samples.length < 3 || samples.length * ROOM_PER_DOT < Math.min(length, MOST_ROOM_FOR_DOTS);
}

function drawDots(pen, samples, layer) {
  pen.beginPath();
  for (const { x, y } of samples) sampleShape(pen, x, y, layer.keyframes);
  pen.fillStyle = colour(layer.keyframes ? "panel" : layer.colour);
  pen.strokeStyle = colour(layer.colour);
  pen.lineWidth = 1.5;
  pen.fill();
  pen.stroke();
}

/** Returns what the pointer can pick of it. */
function drawLayer(pen, layer, isOnTop) {
  if (state.zoom) {
    pen.globalAlpha = 0.25;
    strokeLegs(pen, onScreen(pathOf(layer)).legs, layer, 1.5);
  }
  const { legs, samples } = onScreen(section(layer, ...timeWindow()));
  pen.globalAlpha = isOnTop ? 1 : 0.7;
  strokeLegs(pen, legs, layer, isOnTop ? 2 : 4);
  pen.globalAlpha = 1;
  if (hasRoomForDots(legs, samples)) drawDots(pen, samples, layer);
  // A phone that never moves has no leg.
  const [firstSample] = samples;
  return firstSample ? [...legs, { from: firstSample, to: firstSample, arrival: JUMP }] : legs;
}

function draw() {
  const sheet = freshCanvas(byId("track"));
  const layers = mappedLayers();
  sheet.pen.lineCap = "round";
  if ((layers.length > 0 || state.marked) && !state.hasStreets) drawGraticule(sheet);
  crossed = null;
  pickable = layers.toReversed().flatMap((layer) => drawLayer(sheet.pen, layer, layer === layers[0]));
}

function crossedSquares() {
  const squares = new Set();
  for (const { ends } of pickable) {
    if (!ends) continue;
    const [from, to] = ends;
    const steps = Math.ceil(from.distanceTo(to) / PIN_SQUARE) || 1;
    for (let step = 0; step <= steps; step++) {
      const share = step / steps;
      squares.add(squareOf(from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share, PIN_SQUARE));
    }
  }
  return squares;
}

/** Whether a track runs within about a square of a pixel. */
export function isOnTrack({ x, y }) {
  crossed ??= crossedSquares();
  const around = [-PIN_SQUARE, 0, PIN_SQUARE];
  return around.some((dx) => around.some((dy) => crossed.has(squareOf(x + dx, y + dy, PIN_SQUARE))));
}

/** When a leg comes nearest to a pixel, and how near. A jump is only ever at one of its ends. */
function nearestOnLeg({ from, to, arrival }, { x, y }) {
  const dx = to.x - from.x;
  const dy = to.y - from.y;
  const along = clamp(((x - from.x) * dx + (y - from.y) * dy) / (dx * dx + dy * dy) || 0, 0, 1);
  const share = arrival === TRAVEL ? along : Math.round(along);
  return {
    t: from.t + share * (to.t - from.t),
    distance: Math.hypot(from.x + share * dx - x, from.y + share * dy - y),
  };
}

/** The moment at which a track passes nearest to a pixel, or null. Of several passes, the one nearest to the cursor. */
function timeNear(pixel) {
  const [start, end] = timeWindow();
  let best = null;
  let bestScore = Infinity;
  for (const leg of pickable) {
    const { t, distance } = nearestOnLeg(leg, pixel);
    const score = distance + (PIXELS_PER_WINDOW * Math.abs(t - cursor())) / (end - start);
    if (distance < POINTER_REACH && score < bestScore) {
      best = t;
      bestScore = score;
    }
  }
  return best;
}

// While recording, the map is for driving, and the phone must not leap back whenever the pointer crosses its track.
map.on("mousemove", ({ containerPoint }) => {
  if (!isRecording()) hover(timeNear(containerPoint));
});
map.on("mouseout", () => hover(null));
map.on("click", ({ containerPoint }) => {
  if (isRecording() || state.isMarking) return;
  const t = timeNear(containerPoint);
  if (t !== null) leaveCursorAt(t);
});

watch(["run", "window", "size", "map", "marked"], draw);
