// A replay's clock counts the seconds played, and never goes back. A stretch begins at each source, pass and seek.

import { latest } from "page/series.js";
import { state } from "page/state.js";
import { seconds } from "page/wording.js";

// Times are shown to the millisecond.
const SAME_TIME_S = 0.0005;
const startsOfStretches = new WeakMap();

/** Where the cursor's time is in the sources, as a SourceMoment of content.py. An event brings its own. */
export function sourceMomentAt(t) {
  const { stretches } = state.run;
  if (stretches.length === 0) return null;
  if (!startsOfStretches.has(stretches)) {
    const starts = stretches.map((stretch) => stretch.t);
    startsOfStretches.set(stretches, starts);
  }
  const stretch = stretches[Math.max(latest(startsOfStretches.get(stretches), t), 0)];
  return { at: stretch.at + t - stretch.t, source: stretch.source, pass_number: stretch.pass_number };
}

/** A moment of the sources in words, or nothing if the time `t` of the page says it all. */
export function sourceMomentText(moment, t) {
  if (!moment || Math.abs(moment.at - t) < SAME_TIME_S) return "";
  const source = moment.source > 0 ? `source ${moment.source + 1}` : "the source";
  const pass = moment.pass_number > 1 ? `pass ${moment.pass_number} of ` : "";
  return `${seconds(moment.at)} in ${pass}${source}`;
}

export const presentStretch = () => state.run.stretches.at(-1);

export const isInPresentSource = (moment) => Boolean(moment) && moment.source === presentStretch().source;

export const isInPresentPass = (moment) =>
  isInPresentSource(moment) && moment.pass_number === presentStretch().pass_number;
