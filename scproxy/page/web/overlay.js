// What lies over the tracks: the marked place, and the way that a phone driven by hand has still to go.

import { colour, freshCanvas, label } from "page/canvas.js";
import { metresBetween, positionAt } from "page/distance.js";
import { byId } from "page/dom.js";
import { map, mappedLayers, nearView, pixelsPerMetre, toPixel } from "page/map.js";
import { cursor, hasHandMoved, state } from "page/state.js";
import { watch } from "page/watching.js";
import { length } from "page/wording.js";

// In pixels.
const MARK_RADIUS = 3;
const LABEL_GAP = 9;
const CORNER_RADIUS = 3.5;
const DESTINATION_RADIUS = 6;
const PHONE_RADIUS = 7;
// The two digits that make a colour nearly transparent.
const FAINT = "18";

function circle(pen, { x, y }, radius, fill) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fillStyle = fill;
  pen.fill();
  pen.stroke();
}

function writeDistance(pen, centre, { place, radius }) {
  const [layer] = mappedLayers();
  const metres = layer ? metresBetween(positionAt(layer.channels.location, cursor()), place) : NaN;
  if (Number.isNaN(metres)) return;
  const text = `${length(metres)} away, ${metres <= radius ? "inside" : "outside"}`;
  const isOnRight = centre.x > map.getSize().x / 2;
  pen.textAlign = isOnRight ? "right" : "left";
  label(pen, text, isOnRight ? centre.x - LABEL_GAP : centre.x + LABEL_GAP, centre.y - LABEL_GAP, "ground");
}

function drawMarked(pen, marked) {
  const point = nearView(marked.place);
  const centre = toPixel(point);
  const ink = colour("marked");
  pen.strokeStyle = ink;
  pen.lineWidth = 1.5;
  circle(pen, centre, marked.radius * pixelsPerMetre(point), `${ink}${FAINT}`);
  circle(pen, centre, MARK_RADIUS, ink);
  writeDistance(pen, centre, marked);
}

function strokeDotted(pen, points) {
  const box = L.bounds([0, 0], map.getSize());
  pen.setLineDash([2, 4]);
  pen.beginPath();
  for (let index = 1; index < points.length; index++) {
    const ends = L.LineUtil.clipSegment(points[index - 1], points[index], box, false, false);
    if (!ends) continue;
    pen.moveTo(ends[0].x, ends[0].y);
    pen.lineTo(ends[1].x, ends[1].y);
  }
  pen.stroke();
  pen.setLineDash([]);
}

function drawWay(pen, { lat, lng, ahead, lost }) {
  const here = toPixel(nearView([lat, lng]));
  const corners = ahead.map((place) => toPixel(nearView(place)));
  pen.strokeStyle = colour("first");
  pen.lineWidth = 1.5;
  strokeDotted(pen, [here, ...corners]);
  for (const corner of corners) {
    circle(pen, corner, corner === corners.at(-1) ? DESTINATION_RADIUS : CORNER_RADIUS, colour("panel"));
  }
  if (lost) {
    // Without a signal nothing is sent, so only a hollow phone shows where it is.
    pen.lineWidth = 3;
    circle(pen, here, PHONE_RADIUS, colour("panel"));
  }
}

function draw() {
  // Clearing a canvas as large as the map at every status would take time from the run that is watched.
  byId("overlay").hidden = !state.marked && !hasHandMoved();
  if (byId("overlay").hidden) return;
  const { pen } = freshCanvas(byId("overlay"));
  if (hasHandMoved()) drawWay(pen, state.status.hand);
  if (state.marked) drawMarked(pen, state.marked);
}

watch(["status", "size", "map", "marked"], draw);
watch(["cursor"], () => {
  if (state.marked) draw();
});
