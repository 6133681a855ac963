// What the list of exchanges says of one row of a log.

import { latest } from "page/series.js";
import { settings } from "page/settings.js";
import { state } from "page/state.js";

const linesByRow = new WeakMap();

/** The exact lines of an exchange. A long run keeps them only for the first of each kind. */
export function linesOf(log, row) {
  if (!linesByRow.has(log.lines)) linesByRow.set(log.lines, new Map(log.lines.map((lines) => [lines.row, lines])));
  return linesByRow.get(log.lines).get(row) ?? {};
}

export const resultOf = (log, row) => settings.results[log.result[row]];
export const channelOf = (log, row) => settings.channels[log.channel[row]];

/** The values of an injection, or undefined if its line was shortened or has characters that were spelled out. */
function valuesInLine(channel, line) {
  try {
    const { cmd: _cmd, type: _type, lat, lng, values, ...rest } = JSON.parse(line);
    const position = lat === null || lng === null ? "signal lost" : `${lat}, ${lng}`;
    const stated = Object.entries(rest).filter(([, value]) => value !== null);
    const others = stated.map(([key, value]) => `${key} ${JSON.stringify(value)}`);
    return [channel === "location" ? position : values.join(", "), ...others].join(" · ");
  } catch {
    return undefined;
  }
}

/** The values of a layer's sample at exactly this time, or nothing. */
function valuesInLayer(layerIndex, channel, t) {
  const series = state.run.layers[layerIndex]?.channels[channel];
  const sample = series ? latest(series.t, t) : -1;
  if (sample < 0 || series.t[sample] !== t) return "";
  const values = series.values.map((column) => column?.[sample]).filter(Number.isFinite);
  return values.join(", ") || "signal lost";
}

/** Of the commands of one channel that share a time, only the last becomes a sample. */
function hasLaterAtSameTime(log, row) {
  const sameTime = log.channel.subarray(row + 1, latest(log.t, log.t[row]) + 1);
  return sameTime.includes(log.channel[row]);
}

/** What was sent, in brief: an injection as its channel and values, and anything else as it was written. */
export function gist(log, row) {
  const channel = channelOf(log, row);
  const { command } = linesOf(log, row);
  if (!channel) return command ?? "another command";
  if (!command)
    return `${channel} ${hasLaterAtSameTime(log, row) ? "" : valuesInLayer(log.layer, channel, log.t[row])}`;
  const values = valuesInLine(channel, command);
  return values === undefined ? command : `${channel} ${values}`;
}

/** The values of an injection before a fault changed it, or nothing. */
export function originalGist(log, row) {
  const channel = channelOf(log, row);
  const { command, original } = linesOf(log, row);
  if (original) return valuesInLine(channel, original) ?? original;
  if (command || !resultOf(log, row).has_original || hasLaterAtSameTime(log, row)) return "";
  const askedAt = Number((log.t[row] - log.held_s[row]).toFixed(6));
  return valuesInLayer(log.original_layer, channel, askedAt);
}
