// Numbers as people read them.

export const count = (number) => number.toLocaleString("en-US");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const placeText = ([lat, lng]) => `${lat.toFixed(6)}, ${lng.toFixed(6)}`;
/** Short facts in one line, without those that are false or empty. */
export const joined = (...facts) => facts.filter(Boolean).join(" · ");

/** A number with exactly this many decimals, and no sign on a zero. */
export const fixed = (value, decimals) => value.toFixed(decimals).replace(/^-(?=[0.]*$)/, "");
/** A number with at most this many decimals. */
export const short = (value, decimals) => String(Number(value.toFixed(decimals)));
export const seconds = (t) => `${fixed(t, 3)} s`;
export const length = (metres) => (metres < 10_000 ? `${fixed(metres, 1)} m` : `${fixed(metres / 1000, 1)} km`);

export function duration(span) {
  if (span < 1) return `${short(span, 3)} s`;
  if (span < 2 * 60) return `${short(span, 1)} s`;
  if (span < 2 * 3600) return `${short(span / 60, 1)} min`;
  return `${short(span / 3600, 1)} h`;
}

/** Round values from `from` to `to`, no more than about `most`, and the decimals that tell them apart. */
export function ticks(from, to, most) {
  const power = 10 ** Math.floor(Math.log10((to - from) / most));
  const steps = [1, 2, 5, 10].map((factor) => factor * power);
  const step = steps.find((size) => (to - from) / size <= most);
  const first = Math.ceil(from / step);
  const last = Math.floor(to / step);
  const values = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
  // The logarithm of a power of ten can come out just under a whole number.
  const magnitude = Math.floor(Math.log10(step) + 1e-9);
  return { values, decimals: Math.max(0, -magnitude) };
}
