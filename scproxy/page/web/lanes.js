// A lane for each quantity: its values at the cursor, and its chart.

import { fitsItsBox } from "page/canvas.js";
import { byId, element, rebuild, setText } from "page/dom.js";
import { plot } from "page/plot.js";
import { QUANTITIES } from "page/quantities.js";
import { cursor, hasContent, isRecording, isRecordPage, shownLayers, state } from "page/state.js";
import { watch } from "page/watching.js";
import { fixed, short } from "page/wording.js";

// In pixels: the room for one layer's value, the least for all values, and that of the axis beside them.
const VALUE_WIDTH = 92;
const LEAST_VALUES_WIDTH = 132;
const AXIS_WIDTH = 78;
const LEAST_CHART_WIDTH = 320;

let lanes = [];

const layersWith = (quantity) => shownLayers().filter(quantity.isIn);

function makeCell(quantity, layer) {
  const title = quantity.tooltip?.(layer) ?? layer.label;
  const style = `grid-column: ${shownLayers().indexOf(layer) + 1}`;
  return element("span", { className: layer.colour, title, style });
}

function makeLane(quantity) {
  const cells = layersWith(quantity).map((layer) => makeCell(quantity, layer));
  const name = element("div", { className: "name" }, quantity.name, " ", quantity.unit && `(${quantity.unit})`);
  const readout = element("div", { className: "readout" }, name, element("div", { className: "values" }, ...cells));
  const canvas = element("canvas");
  const range = element("div", { className: "range" });
  const row = element("div", { className: "lane", role: "group", ariaLabel: quantity.name }, readout, canvas, range);
  // While driving, the map shows these.
  if (isRecordPage() && quantity.isCoordinate) row.classList.add("uncharted");
  return { quantity, cells, canvas, range, row };
}

function whyEmpty() {
  if (!hasContent()) return "Reading the run…";
  if (state.hiddenLayers.size > 0) return "Every layer with values is hidden.";
  return isRecording() ? "The agent has accepted no fix or reading yet." : "The agent accepted no fix or reading.";
}

function arrange() {
  const quantities = QUANTITIES.filter((quantity) => layersWith(quantity).length > 0);
  const layout = quantities.map((quantity) => [quantity.name, layersWith(quantity).map((layer) => layer.label)]);
  rebuild(byId("lanes"), [layout, shownLayers().length], () => {
    lanes = quantities.map(makeLane);
    return lanes.map((lane) => lane.row);
  });
  setText(byId("no-lanes"), whyEmpty());
  byId("no-lanes").hidden = quantities.some((quantity) => quantity.channel !== "replies");
}

/** The values stand beside their charts where that leaves the charts enough room, and otherwise above them. */
function divideWidth() {
  const charts = byId("charts");
  const widthBeside = Math.max(shownLayers().length * VALUE_WIDTH, LEAST_VALUES_WIDTH) + AXIS_WIDTH;
  const isStacked = charts.offsetWidth - widthBeside < Math.max(LEAST_CHART_WIDTH, widthBeside);
  charts.classList.toggle("stacked", isStacked);
  charts.style.setProperty("--gutter", `${isStacked ? AXIS_WIDTH : widthBeside}px`);
}

function reading(layer, quantity) {
  const [start, end] = quantity.span(layer);
  if (cursor() < start || cursor() > end) return "–";
  const value = quantity.valueAt(layer, cursor());
  if (!Number.isNaN(value)) return fixed(value, quantity.decimals);
  return quantity.isCoordinate ? "lost" : "–";
}

function read() {
  for (const { quantity, cells } of lanes) {
    for (const [index, layer] of layersWith(quantity).entries()) setText(cells[index], reading(layer, quantity));
  }
}

function spoken({ quantity, cells }) {
  const values = cells.map((cell) => cell.textContent).join(" and ");
  return `${quantity.name} ${values} ${quantity.unit}`;
}

/** The readout as one sentence, for a screen reader. */
export const spokenReadout = () => lanes.map(spoken).join(", ");

function draw() {
  for (const { canvas, quantity, range } of lanes) {
    if (canvas.clientWidth === 0) continue;
    const limits = plot(canvas, quantity, layersWith(quantity)).map((value) => short(value, quantity.decimals));
    rebuild(range, limits, () => limits.map((limit) => element("span", {}, limit)));
  }
}

function drawIfResized() {
  if (lanes.some(({ canvas }) => !fitsItsBox(canvas))) draw();
}

watch(["run", "marked"], arrange);
watch(["run", "size"], divideWidth);
watch(["run", "window", "second", "marked"], draw);
watch(["size"], drawIfResized);
watch(["run", "cursor", "marked"], read);
