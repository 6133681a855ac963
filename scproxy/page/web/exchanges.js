// The list of exchanges. Only the rows in view exist, so that a million scroll as well as ten.

import { byId, definitions, element, rebuild, setText } from "page/dom.js";
import { matchingRows } from "page/exchange-search.js";
import { gist, linesOf, originalGist, resultOf } from "page/exchange-words.js";
import { clamp, latest } from "page/series.js";
import { settings } from "page/settings.js";
import { cursor, leaveCursorAt, state } from "page/state.js";
import { changed, watch } from "page/watching.js";
import { count, duration, joined, seconds } from "page/wording.js";

// As in lists.css.
const ROW_HEIGHT = 24;
// Browsers cut off an element that is much taller.
const TALLEST_LIST = 8e6;
const KINDS = [
  ["all", "All commands"],
  ["trouble", "Not plainly accepted"],
  ...settings.channels.map((name) => [name, name]),
  ["other", "Other commands"],
];

const scroller = byId("scroller");
// The log that is shown, and those of its rows that the filters let through.
let log = null;
let rows = [];
// Indices into `rows`: the exchange at the cursor, and the first in view.
let current = -1;
let first = 0;
let rowsInView = 1;
let pixelsPerRow = ROW_HEIGHT;
// Where this script last scrolled to, which tells its own scrolling from the user's.
let ownScrollTop = null;

const replyTime = (row) => (Number.isNaN(log.reply_ms[row]) ? "" : `${log.reply_ms[row].toFixed(2)} ms`);

function whyEmpty() {
  if (!log) return "Only a recording has exchanges.";
  return log.t.length > 0 ? "No exchange in the time window matches." : "Nothing has been sent.";
}

function filter() {
  const { logs } = state.run;
  const labels = logs.map((each) => each.label);
  rebuild(byId("log"), labels, () => labels.map((label) => element("option", {}, label)));
  byId("log").hidden = logs.length < 2;
  byId("filters").hidden = logs.length === 0;

  log = logs[byId("log").selectedIndex] ?? null;
  const search = byId("search").value.trim().toLowerCase();
  rows = log ? matchingRows(log, byId("only").value, search) : [];

  byId("extent").style.height = `${Math.min(rows.length * ROW_HEIGHT, TALLEST_LIST)}px`;
  scroller.hidden = rows.length === 0;
  byId("exchange").hidden = rows.length === 0;
  byId("no-exchanges").hidden = rows.length > 0;
  setText(byId("no-exchanges"), whyEmpty());
  setText(byId("exchange-count"), log ? count(rows.length) : "");
}

/** Brings up the recording that a layer was read from, if it has one. */
export function showLogOf(layerIndex) {
  const index = state.run.logs.findIndex((each) => each.layer === layerIndex);
  if (index < 0 || index === byId("log").selectedIndex) return;
  byId("log").selectedIndex = index;
  changed("filter");
}

function choose(index) {
  const row = rows[clamp(index, 0, rows.length - 1)];
  state.chosenLine = { t: log.t[row], line: log.line[row] };
  leaveCursorAt(log.t[row]);
}

/** The last exchange that the cursor has reached. But an event that was clicked may name another. */
function rowAtCursor() {
  const last = latest(log.t, cursor());
  if (state.chosenLine?.t !== cursor()) return last;
  const chosen = log.line.indexOf(state.chosenLine.line);
  return chosen >= 0 ? chosen : last;
}

/** An element that shows whichever row is scrolled into its place. */
function makeSlot(offset) {
  const cells = ["connection", "gist", "original", "result", "reply-time"].map((className) =>
    element("span", { className }),
  );
  return element("div", { role: "option", onclick: () => choose(first + offset) }, element("time"), ...cells);
}

function fillSlot(slot, index) {
  slot.hidden = index >= rows.length;
  if (slot.hidden) return;
  const row = rows[index];
  const result = resultOf(log, row);
  const original = originalGist(log, row);
  const [timeCell, connectionCell, gistCell, originalCell, resultCell, replyTimeCell] = slot.children;
  setText(timeCell, seconds(log.t[row]));
  setText(connectionCell, log.connection[row] > 0 ? `#${log.connection[row]}` : "");
  setText(gistCell, gist(log, row));
  setText(originalCell, original && `was ${original}`);
  setText(resultCell, result.name);
  setText(replyTimeCell, replyTime(row));
  resultCell.className = `result ${result.look}`;
  slot.id = `exchange-${row}`;
  slot.ariaSelected = index === current;
}

function drawRows() {
  const slots = byId("exchange-rows");
  rebuild(slots, rowsInView, () => Array.from({ length: rowsInView + 1 }, (_, offset) => makeSlot(offset)));
  for (const [offset, slot] of [...slots.children].entries()) fillSlot(slot, first + offset);
}

/** Measuring makes the browser lay the page out, which is too slow for every move of the cursor. */
function measure() {
  if (byId("exchanges").hidden) return;
  rowsInView = Math.max(Math.floor(scroller.clientHeight / ROW_HEIGHT), 1);
  pixelsPerRow = (scroller.scrollHeight - scroller.clientHeight) / Math.max(rows.length - rowsInView, 1);
  first = Math.round(scroller.scrollTop / pixelsPerRow) || 0;
}

function details(row) {
  const { command, original, reply } = linesOf(log, row);
  const held = log.held_s[row] > 0 && `held for ${duration(log.held_s[row])}`;
  const line = log.line[row] > 0 && `line ${count(log.line[row])}`;
  return [
    ["command", command ?? `${gist(log, row)} (the exact line is only in the recording)`],
    ["original", original ?? originalGist(log, row)],
    ["reply", reply],
    ["result", joined(resultOf(log, row).name, held, replyTime(row), line)],
  ];
}

function scrollToFirst() {
  scroller.scrollTop = first * pixelsPerRow;
  ownScrollTop = scroller.scrollTop;
}

function followCursor() {
  if (byId("exchanges").hidden) return;
  current = log ? latest(rows, rowAtCursor()) : -1;
  const pairs = current < 0 ? [] : details(rows[current]);
  rebuild(byId("exchange"), pairs, () => definitions(pairs));

  const id = `exchange-${rows[current]}`;
  const isAnother = id !== scroller.getAttribute("aria-activedescendant");
  const isInView = current >= first && current < first + rowsInView;
  if (isAnother && !isInView) {
    first = clamp(current - Math.floor(rowsInView / 2), 0, Math.max(rows.length - rowsInView, 0));
    // Scrolling lays the page out too, so it waits until this frame has done that anyway.
    setTimeout(scrollToFirst);
  }
  scroller.setAttribute("aria-activedescendant", id);
  drawRows();
}

byId("only").append(...KINDS.map(([value, name]) => element("option", { value }, name)));
byId("filters").oninput = () => changed("filter");
scroller.onscroll = () => {
  if (scroller.scrollTop === ownScrollTop) return;
  ownScrollTop = null;
  measure();
  drawRows();
};
scroller.onkeydown = (event) => {
  const stride = { ArrowUp: -1, ArrowDown: 1, PageUp: -rowsInView, PageDown: rowsInView }[event.key];
  if (!stride) return;
  event.preventDefault();
  choose(current + stride);
};

// Other rows are listed now, so the one at the cursor must be brought into view again.
watch(["zoom", "filter"], () => scroller.removeAttribute("aria-activedescendant"));
watch(["run", "window", "filter"], filter);
watch(["run", "window", "filter", "size"], measure);
watch(["run", "window", "filter", "cursor", "size"], followCursor);
