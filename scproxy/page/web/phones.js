// A phone on the map for each layer, where it is at the cursor.

import { byId, element, rebuild } from "page/dom.js";
import { mappedLayers, pixelsPerMetre, toPixel } from "page/map.js";
import { isLostAt, pathOf, pointAt } from "page/path.js";
import { valueAt } from "page/series.js";
import { locationField } from "page/settings.js";
import { cursor, state } from "page/state.js";
import { watch } from "page/watching.js";

// In pixels. A larger disc is beyond the screen, and only slow to draw.
const LARGEST_DISC = 2000;
const ACCURACY = locationField("accuracy");
const BEARING = locationField("bearing");

function placePhone(phone, layer, t) {
  const track = layer.channels.location;
  const point = pointAt(layer, t);
  const { x, y } = toPixel(point);
  const bearing = valueAt(track, BEARING, t);
  const radius = valueAt(track, ACCURACY, t) * pixelsPerMetre(point) || 0;
  phone.hidden = t < track.t[0] || t > (layer.end ?? Infinity);
  phone.classList.toggle("lost", isLostAt(layer, t));
  phone.classList.toggle("heading", !Number.isNaN(bearing));
  phone.style.translate = `${x}px ${y}px`;
  phone.style.rotate = `${bearing || 0}deg`;
  phone.style.setProperty("--radius", `${Math.min(radius, LARGEST_DISC)}px`);
}

/** While the slider of a replay is dragged, one phone shows where in the source the seek would go. */
function layersAndTime() {
  if (state.seekingTo === null) return [mappedLayers().toReversed(), cursor()];
  const source = { colour: "first", channels: { location: state.run.playing?.track } };
  return [pathOf(source) ? [source] : [], state.seekingTo];
}

function draw() {
  const [layers, t] = layersAndTime();
  const colours = layers.map((layer) => layer.colour);
  const makePhone = (colour) => element("div", { className: `phone ${colour}` }, element("i"));
  rebuild(byId("phones"), colours, () => colours.map(makePhone));
  for (const [index, layer] of layers.entries()) placePhone(byId("phones").children[index], layer, t);
}

watch(["run", "cursor", "size", "map"], draw);
