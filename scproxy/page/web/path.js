// A layer's fixes as a path on the map's plane, where longitudes run on past ±180°.
//
// A path has a row for each point, in the columns t, x, y, arrival and isSample.

import { positionAt } from "page/distance.js";
import { latest, shortWay } from "page/series.js";
import { state } from "page/state.js";

export const WORLD_WIDTH = 256;
// How a path arrives at a point.
export const TRAVEL = 0;
export const JUMP = 1;
export const RECOVERY = 2;
// A leg that spans more latitude than this curves visibly on the map, and is drawn in pieces.
const STRAIGHT_DEGREES = 0.25;
const PIECES_PER_CURVE = 16;

// Tiles end at 85°, but a track need not.
L.Projection.SphericalMercator.MAX_LATITUDE = 89.9999;

const pathsByTrack = new WeakMap();

export const project = (lat, lng) => L.CRS.EPSG3857.latLngToPoint({ lat, lng }, 0);
export const unproject = (point) => L.CRS.EPSG3857.pointToLatLng(point, 0);

/** All paths begin near this one, so that they lie on the same copy of the world. */
function firstLongitude() {
  const longitudes = state.run.layers.map((layer) => layer.channels.location?.values[1]?.find(Number.isFinite));
  return longitudes.findLast(Number.isFinite) ?? 0;
}

function build({ t, jumps, values: [lats, lngs] }) {
  const path = { t: [], x: [], y: [], arrival: [], isSample: [] };
  function add(time, { x, y }, arrival, isSample) {
    path.t.push(time);
    path.x.push(x);
    path.y.push(y);
    path.arrival.push(arrival);
    path.isSample.push(isSample);
  }

  let lng = firstLongitude();
  for (let row = 0; row < t.length; row++) {
    if (Number.isNaN(lats[row])) continue;
    const north = lats[row] - lats[row - 1];
    const east = shortWay(lngs[row] - lng);
    let arrival = jumps[row] ? JUMP : TRAVEL;
    if (Number.isNaN(north)) arrival = RECOVERY;
    if (arrival === TRAVEL && Math.abs(north) > STRAIGHT_DEGREES) {
      for (let piece = 1; piece < PIECES_PER_CURVE; piece++) {
        const share = piece / PIECES_PER_CURVE;
        const time = t[row - 1] + share * (t[row] - t[row - 1]);
        add(time, project(lats[row - 1] + share * north, lng + share * east), TRAVEL, false);
      }
    }
    lng += east;
    add(t[row], project(lats[row], lng), arrival, true);
  }
  return path;
}

/** The path of a layer, or null if it has no fix. */
export function pathOf(layer) {
  const track = layer.channels.location;
  if (!track?.values[0]) return null;
  if (!pathsByTrack.has(track)) pathsByTrack.set(track, build(track));
  return pathsByTrack.get(track);
}

/** A place, on the same copy of the world as `x`. */
export function projectNear([lat, lng], x) {
  const point = project(lat, lng);
  point.x += WORLD_WIDTH * Math.round((x - point.x) / WORLD_WIDTH);
  return point;
}

/** A layer's last fix up to a time, or else its first. */
export function lastSeen(layer, t) {
  const path = pathOf(layer);
  const row = Math.max(latest(path.t, t), 0);
  return L.point(path.x[row], path.y[row]);
}

export const isLostAt = (layer, t) => Number.isNaN(positionAt(layer.channels.location, t)[0]);

/** Where a layer is at a time. Without a fix, that is where it was last seen. */
export function pointAt(layer, t) {
  const seen = lastSeen(layer, t);
  return isLostAt(layer, t) ? seen : projectNear(positionAt(layer.channels.location, t), seen.x);
}

/** The part of a layer's path between two times. */
export function section(layer, from, to) {
  const path = pathOf(layer);
  const first = latest(path.t, from) + 1;
  const stop = latest(path.t, to) + 1;
  const start = pointAt(layer, from);
  const end = pointAt(layer, to);
  const startsAtSample = path.t[first - 1] === from && path.isSample[first - 1];
  const cut = (column, head, tail) => [head].concat(column.slice(first, stop), [tail]);
  return {
    t: cut(path.t, from, to),
    x: cut(path.x, start.x, end.x),
    y: cut(path.y, start.y, end.y),
    arrival: cut(path.arrival, JUMP, TRAVEL),
    isSample: cut(path.isSample, startsAtSample, false),
  };
}
