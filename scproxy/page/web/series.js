// Values between samples, by the rules of timeline/interpolator.py.

// Times are whole microseconds, so this is less than any difference between two.
const INSTANT_S = 1e-7;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The index of the last time that is not after `t`, or -1. */
export function latest(times, t) {
  let low = 0;
  let high = times.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times[middle] <= t) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The index of the first time that is not before `t`. */
export const earliest = (times, t) => latest(times, t - INSTANT_S) + 1;

/** The index of the nearest time after `t` or before it, for a direction of 1 or -1. It may be out of range. */
export const beside = (times, t, direction) => (direction > 0 ? latest(times, t) + 1 : earliest(times, t) - 1);

export const shortWay = (turn) => turn - 360 * Math.round(turn / 360);

/** The value of a field at any time: NaN before the first sample, during a loss, and where it is absent. */
export function valueAt(series, field, t) {
  const row = latest(series.t, t);
  const values = series.values[field.column];
  if (row < 0 || !values) return NaN;
  let change = values[row + 1] - values[row];
  if (series.held[row] || Number.isNaN(change)) return values[row];
  if (field.circular) change = shortWay(change);
  const value = values[row] + (change * (t - series.t[row])) / (series.t[row + 1] - series.t[row]);
  if (field.integer) return Math.round(value);
  const isOutside = field.circular && (value < field.low || value > field.high);
  return isOutside ? value - 360 * Math.floor((value - field.low) / 360) : value;
}
