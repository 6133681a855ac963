// The list of events. Each comes with its time, its time in the source and its place.

import { byId, definitions, element, rebuild, setText } from "page/dom.js";
import { showLogOf } from "page/exchanges.js";
import { icon } from "page/icons.js";
import { reveal } from "page/map.js";
import { beside, clamp, latest } from "page/series.js";
import { lookOf, settings } from "page/settings.js";
import { cursor, isInWindow, leaveCursorAt, state } from "page/state.js";
import { sourceMomentText } from "page/stretches.js";
import { changed, watch } from "page/watching.js";
import { count, counted, duration, joined, placeText, seconds } from "page/wording.js";

const ROWS_PER_PAGE = 300;

const list = byId("event-rows");
// The events that the filter lets through, and their times.
let events = [];
let times = [];
// Those of them that have a row, and the index of the first of these.
let shown = [];
let first = 0;
// The index of the event that the cursor last came to, and the event that was last clicked.
let reached = -1;
let chosen = null;

export const listedEvents = () => events;

export function chooseEvent(event) {
  chosen = event;
  state.chosenLine = event.line ? { t: event.t, line: event.line } : null;
  if (event.line) showLogOf(event.layer);
  leaveCursorAt(event.t);
  if (event.place) reveal(event.place);
}

/** The index of the event that was clicked, while the cursor is still there. Otherwise -1. */
function chosenIndex() {
  if (!chosen || clamp(chosen.t, state.run.start, state.run.end) !== cursor()) return -1;
  return events.indexOf(chosen);
}

/** Goes to the next event of the list, in a direction of 1 or -1, also where several share a time. */
export function stepThroughEvents(direction) {
  const index = chosenIndex();
  const next = events[index >= 0 ? index + direction : beside(times, cursor(), direction)];
  if (next) chooseEvent(next);
}

function lasting({ t, end, lasted_s: lasted }) {
  if (end === null) return state.status ? "still on" : "to the end";
  const span = lasted ?? end - t;
  return span > 0 ? `for ${duration(span)}` : "";
}

/** What can change while the event itself stays the same. */
function annotate(row, event) {
  setText(row.querySelector("small"), joined(lasting(event), event.aside, sourceMomentText(event.moment, event.t)));
  row.classList.toggle("outside", !isInWindow(event));
}

function makeRow(event) {
  const look = lookOf(event);
  const isFinding = event.kind === "error" || event.kind === "warning";
  const severity = isFinding && element("strong", { className: look }, `${event.kind} `);
  const where = [event.place && placeText(event.place), event.place_remark].filter(Boolean).join(" \n");
  const button = element(
    "button",
    { type: "button", onclick: () => chooseEvent(event) },
    element("span", { className: `sign ${look}`, role: "img", ariaLabel: event.kind }, icon(look)),
    element("time", {}, seconds(event.t)),
    element("span", { className: "what" }, severity, event.title, " ", element("small")),
    element("span", { className: "where" }, where),
  );
  const details = event.details.length > 0 && element("dl", { className: "wire" }, ...definitions(event.details));
  return element("li", {}, button, details);
}

function offerMore(side, number) {
  byId(`${side}-events`).hidden = number === 0;
  setText(byId(`${side}-events`), `${count(number)} ${side}`);
}

function fill() {
  first = clamp(first, 0, Math.max(events.length - ROWS_PER_PAGE, 0));
  const wanted = events.slice(first, first + ROWS_PER_PAGE);
  // Rows that stay keep their focus while a live run adds more.
  const firstStale = shown.findIndex((event, index) => event !== wanted[index]);
  while (firstStale >= 0 && list.children.length > firstStale) list.lastChild.remove();
  list.append(...wanted.slice(list.children.length).map(makeRow));
  shown = wanted;
  offerMore("earlier", first);
  offerMore("later", events.length - first - shown.length);
  for (const [index, event] of shown.entries()) annotate(list.children[index], event);
}

function offerKinds(eventsByKind) {
  const menu = byId("kind");
  const kinds = Object.keys(settings.kinds).filter((kind) => eventsByKind.has(kind));
  const kept = menu.value;
  const option = (value) => element("option", { value, selected: value === kept }, "All events");
  // Options that stay as they are keep an open menu open while a live run adds events.
  rebuild(menu, kinds, () => ["", ...kinds].map(option));
  for (const [index, kind] of kinds.entries()) {
    setText(menu.options[index + 1], `${settings.kinds[kind].plural} (${count(eventsByKind.get(kind).length)})`);
  }
}

function holds({ kind, title, aside, details }, search) {
  return [kind, title, aside, details].join(" ").toLowerCase().includes(search);
}

function filter() {
  const all = state.run.events;
  const eventsByKind = Map.groupBy(all, (event) => event.kind);
  offerKinds(eventsByKind);
  const search = byId("event-search").value.trim().toLowerCase();
  const ofKind = eventsByKind.get(byId("kind").value) ?? all;
  events = search ? ofKind.filter((event) => holds(event, search)) : ofKind;
  times = events.map((event) => event.t);

  const errors = all.filter((event) => lookOf(event) === "error");
  byId("event-filters").hidden = all.length === 0;
  byId("no-events").hidden = events.length > 0;
  setText(byId("no-events"), all.length > 0 ? "No event matches." : "No notes, losses, faults or findings.");
  setText(byId("event-count"), count(events.length));
  setText(byId("error-count"), errors.length > 0 ? counted(errors.length, "error") : "");
}

function turnTo(index) {
  first = index;
  fill();
}

/** scrollIntoView would move the whole page too on a narrow screen. */
function scrollTo(row) {
  const panel = byId("event-list");
  const rowAtBottom = row.offsetTop + row.offsetHeight - panel.clientHeight;
  panel.scrollTop = clamp(panel.scrollTop, rowAtBottom, row.offsetTop);
}

/** Marks the last event that the cursor has reached, and brings it into view unless the pointer is only passing. */
function markCurrent() {
  const index = chosenIndex() >= 0 ? chosenIndex() : latest(times, cursor());
  const isNews = index !== reached && state.hovered === null;
  if (isNews) {
    reached = index;
    if (!shown.includes(events[Math.max(index, 0)])) turnTo(index - ROWS_PER_PAGE / 2);
  }
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const row = list.children[index - first];
  if (!row) return;
  row.ariaCurrent = "true";
  if (isNews) scrollTo(row);
}

byId("earlier-events").onclick = () => {
  turnTo(first - ROWS_PER_PAGE);
  byId("event-list").scrollTop = list.offsetHeight;
};
byId("later-events").onclick = () => {
  turnTo(first + ROWS_PER_PAGE);
  byId("event-list").scrollTop = 0;
};
byId("event-filters").oninput = () => changed("filter");

watch(["run", "filter"], filter);
watch(["run", "window", "filter"], fill);
watch(["run", "cursor", "filter"], markCurrent);
