// Draws one quantity of every layer over the time window.

import { colour, freshCanvas, sampleShape } from "page/canvas.js";
import { outline } from "page/outline.js";
import { clamp, earliest, latest } from "page/series.js";
import { endOf, state, timeWindow } from "page/state.js";
import { ticks } from "page/wording.js";

// In pixels.
const MARGIN = 7;
const PIXELS_PER_GRID_LINE = 56;
const PIXELS_PER_DOT = 7;
// The width of a short event's tick, without and with the gap beside it.
const TICK_WIDTH = 2;
const TICK_ROOM = 4;
// A lower tick could not be seen.
const LEAST_TICK_SHARE = 0.3;
// With more samples than this to a pixel, a line is a band. A distance has many even where it is smooth.
const BAND_SAMPLES = 2;
const BAND_MEASUREMENTS = 8;
const WIDEST_BAR = 3;
const BAR_OVERHANG = 0.6;

/** A cleared canvas with the time grid on it, and `x`, which turns a time into a pixel. */
export function timeCanvas(canvas) {
  const { pen, width, height } = freshCanvas(canvas);
  const [from, to] = timeWindow();
  const x = (t) => ((t - from) / (to - from)) * width;
  const grid = ticks(from, to, Math.max(width / PIXELS_PER_GRID_LINE, 3));
  pen.fillStyle = colour("grid");
  for (const t of grid.values) pen.fillRect(Math.round(x(t)), 0, 1, height);
  return { pen, width, height, from, to, x, grid };
}

/** Where short events crowd, each tick stands for several, and is as high as the share of its time that they take. */
function fillTicks({ pen, width }, ticksBySlot, { top, height }) {
  for (const [slot, { left, covered }] of ticksBySlot) {
    const isCrowded = ticksBySlot.has(slot - 1) || ticksBySlot.has(slot + 1);
    const share = isCrowded && covered > 0 ? clamp(covered / TICK_ROOM, LEAST_TICK_SHARE, 1) : 1;
    const x = isCrowded ? slot * TICK_ROOM : left;
    pen.fillRect(Math.min(x, width - TICK_WIDTH), top + height * (1 - share), TICK_WIDTH, height * share);
  }
}

/** Fills the time that each event lasts, within a `band` of the canvas. One that is over in an instant gets a tick. */
export function fillSpans(sheet, events, band) {
  const { pen, x, width } = sheet;
  const ticksBySlot = new Map();
  for (const event of events) {
    const left = x(event.t);
    const right = x(event.end ?? endOf(state.run.layers[event.layer]));
    if (right < 0 || left > width) continue;
    if (right - left >= TICK_ROOM) {
      const start = Math.max(left, 0);
      // The gap keeps it apart from the next.
      const end = Math.min(right - 1, width);
      pen.fillRect(start, band.top, end - start, band.height);
    } else {
      const slot = Math.floor(left / TICK_ROOM);
      const coveredBefore = ticksBySlot.get(slot)?.covered ?? 0;
      ticksBySlot.set(slot, { left, covered: coveredBefore + right - left });
    }
  }
  fillTicks(sheet, ticksBySlot, band);
}

function valueRange(lines, quantity) {
  let low = Infinity;
  let high = -Infinity;
  for (const { corners } of lines) {
    for (const [, value] of corners) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  if (quantity.from_zero) low = 0;
  if (quantity.level) high = Math.max(high, quantity.level());
  return [low, high];
}

function strokeLine({ pen, x, y }, corners) {
  pen.beginPath();
  let isPenDown = false;
  for (const [t, value] of corners) {
    if (Number.isNaN(value)) {
      isPenDown = false;
    } else if (isPenDown) {
      pen.lineTo(x(t), y(value));
    } else {
      pen.moveTo(x(t), y(value));
      isPenDown = true;
    }
  }
  pen.stroke();
}

/** A line that fills each pixel from top to bottom is far quicker to draw as upright bars. */
function fillBand(sheet, corners) {
  const { pen, x, y } = sheet;
  for (let index = 1; index < corners.length; index++) {
    const [timeBefore, before] = corners[index - 1];
    const [time, value] = corners[index];
    if (Number.isNaN(before) || Number.isNaN(value)) continue;
    const left = Math.floor(x(timeBefore));
    if (x(time) - left < WIDEST_BAR) {
      const top = y(Math.max(before, value)) - BAR_OVERHANG;
      const bottom = y(Math.min(before, value)) + BAR_OVERHANG;
      pen.fillRect(left, top, 1, bottom - top);
    } else {
      strokeLine(sheet, [corners[index - 1], corners[index]]);
    }
  }
}

function fillDots({ pen, x, y, from, to }, quantity, { layer, series }) {
  const values = series.values[quantity.column];
  const last = latest(series.t, to);
  pen.beginPath();
  for (let row = earliest(series.t, from); row <= last; row++) {
    if (!Number.isNaN(values[row])) sampleShape(pen, x(series.t[row]), y(values[row]), layer.keyframes);
  }
  pen.fill();
}

function drawLine(sheet, quantity, line) {
  const { pen, from, to, width } = sheet;
  const samplesPerPixel = (latest(line.series.t, to) - earliest(line.series.t, from)) / width;
  pen.fillStyle = colour(line.layer.colour);
  pen.strokeStyle = pen.fillStyle;
  if (samplesPerPixel > (quantity.isMeasured ? BAND_MEASUREMENTS : BAND_SAMPLES)) {
    fillBand(sheet, line.corners);
  } else if (quantity.dots) {
    fillDots(sheet, quantity, line);
  } else {
    strokeLine(sheet, line.corners);
    const pixelsPerDot = line.layer.keyframes ? PIXELS_PER_DOT / 2 : PIXELS_PER_DOT;
    if (!quantity.isMeasured && samplesPerPixel * pixelsPerDot < 1) fillDots(sheet, quantity, line);
  }
}

function shadeLosses(sheet) {
  const losses = state.run.events.filter((event) => event.kind === "loss" && event.layer === 0);
  sheet.pen.fillStyle = colour("shade");
  fillSpans(sheet, losses, { top: 0, height: sheet.height });
}

function lineOf(layer, quantity, { from, to, width }) {
  const series = quantity.series(layer);
  const [, end] = quantity.span(layer);
  return { layer, series, corners: outline(series, quantity, from, Math.min(to, end), (to - from) / width) };
}

/** Returns the values at the top and the bottom of the chart, or the one value of a flat line. */
export function plot(canvas, quantity, layers) {
  const sheet = timeCanvas(canvas);
  const { pen, width, height } = sheet;
  shadeLosses(sheet);

  const lines = layers.map((layer) => lineOf(layer, quantity, sheet));
  const [low, high] = valueRange(lines, quantity);
  if (low > high) return [];
  const isFlat = high - low < 10 ** -quantity.decimals / 2;
  const pixelsPerUnit = (height - 2 * MARGIN) / (high - low);
  const y = (value) => (isFlat ? height / 2 : height - MARGIN - (value - low) * pixelsPerUnit);

  if (quantity.level) {
    pen.fillStyle = colour("marked");
    pen.fillRect(0, y(quantity.level()), width, 1);
  }
  // The first layer lies on top and is the thinnest, so that one which it covers exactly still shows.
  for (const line of lines.toReversed()) {
    const isOnTop = line === lines[0];
    pen.lineWidth = isOnTop ? 1.4 : 2.6;
    pen.globalAlpha = isOnTop ? 1 : 0.75;
    drawLine({ ...sheet, y }, quantity, line);
  }
  return isFlat ? [high] : [high, low];
}
