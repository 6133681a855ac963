// The line of a chart, as a list of corners. Each is [time, value], with a NaN value wherever the pen lifts.

import { clamp, latest, shortWay, valueAt } from "page/series.js";

const wrapsRound = (field, before, after) => field.circular && Math.abs(after - before) > 180;

/** Adds the corners up to a value. One that `isHeld` is reached by a step, and an angle may leave by the edge. */
function lineTo(corners, field, time, value, isHeld) {
  const [timeBefore, before] = corners.at(-1);
  if (isHeld || Number.isNaN(value)) {
    corners.push([time, before]);
  } else if (wrapsRound(field, before, value)) {
    const edge = value < before ? field.high : field.low;
    const otherEdge = field.low + field.high - edge;
    const share = (edge - before) / shortWay(value - before) || 0;
    const crossing = timeBefore + (time - timeBefore) * share;
    corners.push([crossing, edge], [crossing, NaN], [crossing, otherEdge]);
  }
  corners.push([time, value]);
}

/** Of the samples after `first` that share its pixel, it keeps the lowest, highest and last, so no spike is lost. */
function addExtremes(corners, series, field, first, last) {
  const values = series.values[field.column];
  let low = Infinity;
  let high = -Infinity;
  for (let row = first + 1; row <= last; row++) {
    const value = field.circular ? values[first] + shortWay(values[row] - values[first]) : values[row];
    if (value < low) low = value;
    if (value > high) high = value;
  }
  if (low <= high) {
    corners.push([series.t[first], clamp(low, field.low, field.high)]);
    corners.push([series.t[last], clamp(high, field.low, field.high)]);
  }
  if (wrapsRound(field, values[first], values[last])) corners.push([series.t[last], NaN]);
  corners.push([series.t[last], values[last]]);
}

/** The corners of a field's line from `from` to `to`. */
export function outline(series, field, from, to, secondsPerPixel) {
  if (to < from) return [];
  const { t, held } = series;
  const values = series.values[field.column];
  const corners = [[from, valueAt(series, field, from)]];
  const last = latest(t, to);
  for (let row = latest(t, from) + 1; row <= last; row++) {
    lineTo(corners, field, t[row], values[row], held[row - 1]);
    const firstInPixel = row;
    const pixel = Math.floor((t[row] - from) / secondsPerPixel);
    const pixelEnd = from + (pixel + 1) * secondsPerPixel;
    while (row < last && t[row + 1] < pixelEnd) row++;
    if (row > firstInPixel) addExtremes(corners, series, field, firstInPixel, row);
  }
  lineTo(corners, field, to, valueAt(series, field, to), held[last]);
  return corners;
}
