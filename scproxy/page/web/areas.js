// Which part of the map's plane a run takes up. A run that leaps to another city has several such areas.

import { section, TRAVEL, WORLD_WIDTH } from "page/path.js";

export const EQUATOR_M = 40_075_017;
// Beside a gap of more than about 50 km, streets could not be seen.
const FAR = (50_000 / EQUATOR_M) * WORLD_WIDTH;

const boxAround = (x, y) => ({ left: x, right: x, top: y, bottom: y });

function include(box, x, y) {
  if (x < box.left) box.left = x;
  if (x > box.right) box.right = x;
  if (y < box.top) box.top = y;
  if (y > box.bottom) box.bottom = y;
}

const sizeOf = (box) => Math.max(box.right - box.left, box.bottom - box.top);
const gapBetween = (a, b) => Math.max(a.left - b.right, b.left - a.right, a.top - b.bottom, b.top - a.bottom, 0);

/** A box around each part of a path between its far leaps. */
function boxesOf({ x, y, arrival }) {
  const boxes = [boxAround(x[0], y[0])];
  for (let row = 1; row < x.length; row++) {
    const isFarLeap = arrival[row] !== TRAVEL && Math.hypot(x[row] - x[row - 1], y[row] - y[row - 1]) > FAR;
    if (isFarLeap) boxes.push(boxAround(x[row], y[row]));
    else include(boxes.at(-1), x[row], y[row]);
  }
  return boxes;
}

/** The box around the tracks of a time window that are `near` a point, or else around them all. */
export function areaOf(layers, [from, to], { near } = {}) {
  const boxes = layers.flatMap((layer) => boxesOf(section(layer, from, to)));
  if (near) {
    const spot = boxAround(near.x, near.y);
    boxes.sort((a, b) => gapBetween(a, spot) - gapBetween(b, spot));
  }
  const area = { ...boxes[0] };
  for (const box of boxes) {
    if (near && gapBetween(area, box) > Math.max(FAR, sizeOf(area))) continue;
    include(area, box.left, box.top);
    include(area, box.right, box.bottom);
  }
  return area;
}
