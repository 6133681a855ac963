// Reads what people type, by the rules of units.py and places.py. A report has no server to ask.

const CLOCK = /^(?:(?<hours>\d{1,6}):(?=\d\d:))?(?<minutes>\d{1,6}):(?<seconds>[0-5]\d(?:\.\d+)?)$/;
const QUANTITY = /^(?<number>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(?<unit>\D*)$/;
const LARGEST = 1e9;
const SECONDS = new Map(Object.entries({ "": 1, s: 1, ms: 0.001, m: 60, min: 60, h: 3600 }));
const METRES = new Map(Object.entries({ "": 1, m: 1, km: 1000 }));
// Marks without width, which come along when text is copied from a web page.
const INVISIBLE = /[\u200b-\u200f\u202a-\u202e\ufeff]/g;

function readQuantity(text, units) {
  const match = QUANTITY.exec(text.trim().toLowerCase());
  if (!match) return NaN;
  const value = match.groups.number * units.get(match.groups.unit);
  const isInRange = value >= 1 / LARGEST && value <= LARGEST;
  return value === 0 || isInRange ? value : NaN;
}

/** Seconds from 90, 90s, 1.5m, 250ms or 1:30. Anything else is NaN. */
export function readTime(text) {
  const clock = CLOCK.exec(text.trim());
  if (!clock) return Number(readQuantity(text, SECONDS).toFixed(9));
  const { hours = 0, minutes, seconds } = clock.groups;
  return hours * 3600 + minutes * 60 + Number(seconds);
}

/** Metres from 25, 25m or 1.5km. Anything else is NaN. */
export const readLength = (text) => readQuantity(text, METRES);

function readDegrees(angle, partPattern) {
  const parts = angle.match(new RegExp(partPattern, "gi")).map((part) => Number(part.replace(",", ".")));
  if (parts.slice(1).some((sixtieths) => sixtieths >= 60)) return NaN;
  const degrees = parts.reduce((sum, part, power) => sum + part / 60 ** power);
  return /^[-\u2212\u2013SW]|[SW]$/i.test(angle) ? -degrees : degrees;
}

/** A latitude and a longitude, or null. The `patterns` are those of places.py. */
export function readPlace(text, patterns) {
  const tidied = text.replace(INVISIBLE, "").trim().replace(/\s+/g, " ");
  const match = new RegExp(`^(?:${patterns.place})$`, "i").exec(tidied);
  if (!match) return null;
  const angles = match.slice(1).filter(Boolean);
  if (/[EW]$/i.test(angles[0])) angles.reverse();
  const [lat, lng] = angles.map((angle) => readDegrees(angle, patterns.angle_part));
  return Math.abs(lat) <= 90 && Math.abs(lng) <= 180 ? [lat, lng] : null;
}
