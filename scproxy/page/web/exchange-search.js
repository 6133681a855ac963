// Which rows of a log the filter and the search let through.

import { channelOf, gist, linesOf, resultOf } from "page/exchange-words.js";
import { earliest, latest } from "page/series.js";
import { settings } from "page/settings.js";
import { state } from "page/state.js";

/** The channel that a command was meant for, even if it is too malformed to have one. */
function meantFor(log, row) {
  if (channelOf(log, row)) return channelOf(log, row);
  const command = linesOf(log, row).command?.toLowerCase() ?? "";
  const named = settings.channels.find((name) => command.includes(name));
  if (named) return named;
  return /\blat/.test(command) ? "location" : undefined;
}

function isOfKind(log, row, kind) {
  if (kind === "all") return true;
  if (kind === "trouble") return Boolean(resultOf(log, row).look);
  if (kind === "other") return !meantFor(log, row);
  return meantFor(log, row) === kind;
}

/** A test for the rows that have `search` in what the list shows of them, or in their lines. */
function searchTest(log, search) {
  if (!search) return () => true;
  const holds = (...texts) => texts.join("\n").toLowerCase().includes(search);
  const foundLines = log.lines.filter(({ row, command, original, reply }) =>
    holds(gist(log, row), command, original, reply),
  );
  const foundRows = new Set(foundLines.map(({ row }) => row));
  const foundResults = settings.results.map(({ name }) => holds(name));
  const foundChannels = settings.channels.map((name) => holds(name));
  const connection = search.startsWith("#") ? Number(search.slice(1)) : NaN;
  return (row) =>
    foundResults[log.result[row]] ||
    foundChannels[log.channel[row]] ||
    log.connection[row] === connection ||
    foundRows.has(row);
}

/** The rows in the time window that are of this kind and hold `search`. */
export function matchingRows(log, kind, search) {
  const [from, to] = state.zoom ?? [-Infinity, Infinity];
  const first = earliest(log.t, from);
  const last = latest(log.t, to);
  const isFound = searchTest(log, search);
  const rows = new Uint32Array(last - first + 1);
  let length = 0;
  for (let row = first; row <= last; row++) {
    if (isOfKind(log, row, kind) && isFound(row)) {
      rows[length] = row;
      length++;
    }
  }
  return rows.subarray(0, length);
}
