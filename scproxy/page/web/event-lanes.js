// Above the charts: the time axis, and a thin lane for each kind of event, so that none hides another.

import { colour, label } from "page/canvas.js";
import { byId, element, rebuild } from "page/dom.js";
import { fillSpans, timeCanvas } from "page/plot.js";
import { lookOf } from "page/settings.js";
import { state } from "page/state.js";
import { watch } from "page/watching.js";
import { short } from "page/wording.js";

const LOOKS_IN_ORDER = ["note", "loss", "fault", "error", "warning", "difference", "seek", "log"];
// More faults than this share one lane, with a stripe for each, or they would leave the charts no room.
const MOST_FAULT_LANES = 2;
// In pixels.
const MARGIN = 4;
const GAP_AFTER_TICK = 7;
const LEAST_ROOM_FOR_TEXT = 40;
const NARROWEST_LETTER = 4;
const STRIPE_HEIGHT = 4;

function drawAxis() {
  const { pen, x, grid, width, height } = timeCanvas(byId("axis").lastChild);
  for (const t of grid.values) {
    const text = `${short(t, grid.decimals)} s`;
    const left = x(t) + MARGIN;
    if (left + pen.measureText(text).width < width) label(pen, text, left, height / 2);
  }
}

function writeNotes({ pen, x, width, height }, notes) {
  for (const [index, note] of notes.entries()) {
    const left = x(note.t) + GAP_AFTER_TICK;
    const right = Math.min(x(notes[index + 1]?.t ?? Infinity), width);
    const room = right - left - MARGIN;
    if (left < 0 || room < LEAST_ROOM_FOR_TEXT) continue;
    let text = note.title.slice(0, room / NARROWEST_LETTER).replaceAll("\n", " ");
    while (pen.measureText(text).width > room) text = `${text.slice(0, -2)}…`;
    label(pen, text, left, height / 2);
  }
}

/** Each lane has a name, a tooltip, a look, and the events of each of its stripes. */
function arrangeLanes() {
  const eventsByLane = Map.groupBy(state.run.events, (event) => event.lane);
  let lanes = [...eventsByLane].map(([name, events]) => ({
    name,
    title: name,
    look: lookOf(events[0]),
    layer: events[0].layer,
    stripes: [events],
  }));
  const faults = lanes.filter((lane) => lane.look === "fault");
  if (faults.length > MOST_FAULT_LANES) {
    lanes = lanes.filter((lane) => lane.look !== "fault");
    lanes.push({
      name: "faults",
      title: `From the top: ${faults.map((lane) => lane.name).join(", ")}`,
      look: "fault",
      layer: 0,
      stripes: faults.flatMap((lane) => lane.stripes),
    });
  }
  const rank = (lane) => LOOKS_IN_ORDER.indexOf(lane.look);
  return lanes.sort((a, b) => rank(a) - rank(b) || a.layer - b.layer);
}

function makeRow({ name, title, look, stripes }) {
  const readout = element("div", { className: `readout ${look}`, title }, element("span", {}, name));
  const style = `min-height: ${stripes.length * STRIPE_HEIGHT + 2 * MARGIN}px`;
  return element("div", { className: "lane", style }, readout, element("canvas"));
}

function drawLane(canvas, { look, stripes }) {
  const sheet = timeCanvas(canvas);
  const pitch = (sheet.height - 2 * MARGIN) / stripes.length;
  const height = stripes.length > 1 ? pitch - 1 : pitch;
  sheet.pen.fillStyle = colour(look);
  for (const [index, events] of stripes.entries()) fillSpans(sheet, events, { top: MARGIN + index * pitch, height });
  if (look === "note") writeNotes(sheet, stripes[0]);
}

function drawLanes() {
  const lanes = arrangeLanes();
  const rows = byId("event-lanes");
  const titles = lanes.map((lane) => lane.title);
  rebuild(rows, titles, () => lanes.map(makeRow));
  for (const [index, lane] of lanes.entries()) drawLane(rows.children[index].lastChild, lane);
}

watch(["run", "window", "size"], drawAxis);
watch(["run", "window", "size", "second"], drawLanes);
