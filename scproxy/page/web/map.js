// The map's view: what it shows, and how that follows the time window and the cursor.

import { areaOf, EQUATOR_M } from "page/areas.js";
import { byId } from "page/dom.js";
import { pathOf, pointAt, project, projectNear, unproject, WORLD_WIDTH } from "page/path.js";
import { clamp } from "page/series.js";
import { remember, remembered } from "page/settings.js";
import { isRecording, isRecordPage, shownLayers, state, timeWindow } from "page/state.js";
import { changed, watch } from "page/watching.js";

const TOWN_ZOOM = 12;
const STREET_ZOOM = 17;
const CLOSEST_FIT = 22;
const ZOOM_STEP = 0.25;
// In pixels: around a track that is fitted, and how near the edge a phone may come.
const PADDING = 40;
const EDGE = 12;
// For the buttons, and for the pins that stand above their places.
export const HEADROOM = 40;
const AT_ONCE = { animate: false };

export const map = L.map("map", {
  zoomAnimation: false,
  zoomSnap: ZOOM_STEP,
  minZoom: 0,
  maxZoom: 24,
  boxZoom: false,
  doubleClickZoom: false,
});
map.setView([25, 10], 1.5);
map.attributionControl.setPrefix(false);
L.control.scale({ imperial: false }).addTo(map);

let hasTrack = false;
// Until the user moves the map, it keeps the track in view.
let isAutomatic = true;
let wasInView = false;
let viewBeforeReload = remembered("view");

export const mappedLayers = () => shownLayers().filter(pathOf);

/** Functions from the map's plane to pixels in its box, for the present view. */
export function pixelScale() {
  const scale = 2 ** map.getZoom();
  const corner = map.getPixelBounds().min;
  return { x: (x) => x * scale - corner.x, y: (y) => y * scale - corner.y };
}

export function toPixel({ x, y }) {
  const scale = pixelScale();
  return L.point(scale.x(x), scale.y(y));
}

/** A place on the map's plane, on the copy of the world that is in view. */
export const nearView = (place) => projectNear(place, project(0, map.getCenter().lng).x);

export const clickedPlace = ({ latlng }) => [latlng.lat, latlng.wrap().lng];

export function pixelsPerMetre(point) {
  const parallelM = EQUATOR_M * Math.cos((unproject(point).lat * Math.PI) / 180);
  return (WORLD_WIDTH * 2 ** map.getZoom()) / parallelM;
}

/** The layer whose phone the map goes after: the first that has not ended at the cursor. */
function leadingLayer() {
  const layers = mappedLayers();
  return layers.find((layer) => state.leftAt <= (layer.end ?? Infinity)) ?? layers[0];
}

function show({ left, right, top, bottom }) {
  const room = map.getSize().subtract([2 * PADDING, 2 * PADDING + HEADROOM]);
  const scale = Math.min(Math.max(room.x, 1) / (right - left), Math.max(room.y, 1) / (bottom - top));
  const closest = isRecording() || scale === Infinity ? STREET_ZOOM : CLOSEST_FIT;
  const zoom = clamp(Math.floor(Math.log2(scale) / ZOOM_STEP) * ZOOM_STEP, 0, closest);
  const centre = L.point((left + right) / 2, (top + bottom) / 2 - HEADROOM / 2 / 2 ** zoom);
  map.setView(unproject(centre), zoom, AT_ONCE);
  isAutomatic = true;
}

/** Shows the tracks of the time window, but not those in another city than the phone. */
function fit() {
  const leader = leadingLayer();
  if (leader) show(areaOf(mappedLayers(), timeWindow(), { near: pointAt(leader, state.leftAt) }));
}

/** Where the map is fitted already, a second press shows the other cities too. */
function fitOnRequest() {
  const corner = map.getPixelBounds().min;
  fit();
  const wasFitted = map.getPixelBounds().min.equals(corner);
  if (wasFitted && leadingLayer()) show(areaOf(mappedLayers(), timeWindow()));
}

function takeOver() {
  isAutomatic = false;
  wasInView = false;
}

function showFirstTrack() {
  if (viewBeforeReload && isRecording()) {
    map.setView(...viewBeforeReload, AT_ONCE);
    takeOver();
    return;
  }
  // Whoever has found a street and clicked on it wants to stay there.
  const hasFoundStreet = !isAutomatic && map.getZoom() >= TOWN_ZOOM && state.status?.hand;
  if (!hasFoundStreet) fit();
}

function noticeTrack() {
  const hadTrack = hasTrack;
  hasTrack = mappedLayers().length > 0;
  byId("place").hidden = !isRecordPage() && !state.run.layers.some(pathOf);
  map.invalidateSize(AT_ONCE);
  if (hasTrack && !hadTrack) {
    showFirstTrack();
    viewBeforeReload = null;
  }
}

function isInView(point) {
  const view = L.bounds([EDGE, EDGE + HEADROOM], map.getSize().subtract([EDGE, EDGE]));
  return view.contains(toPixel(point));
}

/** Goes after a cursor that leaves the view, but not after the user has looked elsewhere. */
function keepCursorInView() {
  const leader = leadingLayer();
  if (!leader) return;
  const point = pointAt(leader, state.leftAt);
  if (!isInView(point) && (wasInView || isAutomatic)) {
    // While driving by hand, the scale stays as the tester knows it.
    if (isAutomatic && !state.status?.hand) fit();
    else map.panTo(unproject(point), AT_ONCE);
  }
  wasInView = isInView(point);
}

/** Brings a place into view. */
export function reveal(place) {
  const there = unproject(nearView(place));
  if (!map.getBounds().contains(there)) map.panTo(there, AT_ONCE);
}

/** Shows a place with what lies within `radius` metres of it, and stays there while the phone moves. */
export function lookAt(place, radius) {
  const bounds = unproject(nearView(place)).toBounds(2 * radius);
  if (!map.getBounds().contains(bounds) || map.getZoom() < TOWN_ZOOM) {
    map.fitBounds(bounds, { ...AT_ONCE, maxZoom: STREET_ZOOM, padding: [PADDING, PADDING] });
    takeOver();
  }
}

map.on("dragstart keydown", takeOver);
map.on("move zoom", () => changed("map"));
byId("map").addEventListener("wheel", takeOver, { passive: true });
map.zoomControl.getContainer().addEventListener("pointerdown", takeOver);
byId("fit").onclick = fitOnRequest;
addEventListener("pagehide", () => {
  if (hasTrack) remember("view", [map.getCenter(), map.getZoom()]);
});

watch(["size"], () => {
  map.invalidateSize(AT_ONCE);
  if (isAutomatic && !state.status?.hand) fit();
});
watch(["run"], noticeTrack);
watch(["zoom"], fit);
watch(["cursor"], keepCursorInView);
