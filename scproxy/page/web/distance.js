// Distances between the samples of a track: from a marked place, and from another track.

import { earliest, latest, shortWay, valueAt } from "page/series.js";

// As in geo.py.
const EARTH_RADIUS_M = 6_371_008.8;
const RADIANS = Math.PI / 180;
const LATITUDE = { column: 0 };
const LONGITUDE = { column: 1, circular: true, low: -180, high: 180 };
// About one for each pixel of a wide chart.
const MOMENTS_PER_CHART = 2000;
const JUST_BEFORE_S = 1e-6;

/** The latitude and longitude of a track at a time. They are NaN without a fix. */
export const positionAt = (track, t) => [valueAt(track, LATITUDE, t), valueAt(track, LONGITUDE, t)];

export function metresBetween([lat1, lng1], [lat2, lng2]) {
  const north = Math.sin(((lat2 - lat1) * RADIANS) / 2);
  const east = Math.sin((shortWay(lng2 - lng1) * RADIANS) / 2);
  const haversine = north ** 2 + Math.cos(lat1 * RADIANS) * Math.cos(lat2 * RADIANS) * east ** 2;
  return 2 * EARTH_RADIUS_M * Math.asin(Math.sqrt(Math.min(haversine, 1)));
}

/**
 * How far apart two tracks are at a time. `measured` is the Distance of content.py, from which the worst was taken.
 * Between its moments the tracks may come nearer, as two phones do that pass each other, but never go further apart.
 */
export function distanceApart(measured, track, otherTrack, t) {
  const row = latest(measured.t, t);
  if (row < 0) return NaN;
  const before = measured.metres[row];
  if (measured.t[row] === t) return before;
  const most = Math.max(before, measured.metres[row + 1] || 0);
  return Math.min(most, metresBetween(positionAt(track, t), positionAt(otherTrack, t)));
}

/** When a track has a sample, and the last moment of each hold. */
export function turningPoints(track, from, to) {
  const times = [];
  const last = latest(track.t, to);
  for (let row = earliest(track.t, from); row <= last; row++) {
    if (track.held[row - 1]) times.push(track.t[row] - JUST_BEFORE_S);
    times.push(track.t[row]);
  }
  return times;
}

/** A series to draw: `measure` at each of `times` in the window, and often enough between them to show a curve. */
export function measuredSeries(measure, times, from, to) {
  const own = Array.from(times.slice(earliest(times, from), latest(times, to) + 1));
  const step = (to - from) / MOMENTS_PER_CHART;
  const between = Array.from({ length: MOMENTS_PER_CHART + 1 }, (_, index) => from + index * step);
  const t = new Float64Array(own.concat(between)).sort();
  return { t, held: new Uint8Array(t.length), values: [t.map((moment) => measure(moment))] };
}
