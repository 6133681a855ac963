// Without a street map, lines of latitude and longitude say where this is.

import { colour, label } from "page/canvas.js";
import { map } from "page/map.js";
import { shortWay } from "page/series.js";
import { ticks } from "page/wording.js";

const PIXELS_PER_PARALLEL = 90;
const PIXELS_PER_MERIDIAN = 120;
// The labels keep this far from each edge, which is clear of the zoom buttons and the scale.
const CLEAR = { left: 110, right: 60, top: 90, bottom: 36 };

export function drawGraticule({ pen, width, height }) {
  const bounds = map.getBounds();
  const lats = ticks(bounds.getSouth(), bounds.getNorth(), Math.max(height / PIXELS_PER_PARALLEL, 2));
  const lngs = ticks(bounds.getWest(), bounds.getEast(), Math.max(width / PIXELS_PER_MERIDIAN, 2));
  const xOf = (lng) => map.latLngToContainerPoint([bounds.getSouth(), lng]).x;
  const yOf = (lat) => map.latLngToContainerPoint([lat, bounds.getWest()]).y;

  pen.fillStyle = colour("graticule");
  for (const lng of lngs.values) pen.fillRect(xOf(lng), 0, 1, height);
  for (const lat of lats.values) pen.fillRect(0, yOf(lat), width, 1);

  for (const lng of lngs.values) {
    const x = xOf(lng);
    const text = `${shortWay(lng).toFixed(lngs.decimals)}°`;
    if (x > CLEAR.left && x < width - CLEAR.right) label(pen, text, x + 4, height - 9, "ground");
  }
  for (const lat of lats.values) {
    const y = yOf(lat);
    const text = `${lat.toFixed(lats.decimals)}°`;
    if (y > CLEAR.top && y < height - CLEAR.bottom) label(pen, text, 6, y - 7, "ground");
  }
}
