// A pin on the map for each event.

import { byId, element, rebuild } from "page/dom.js";
import { chooseEvent, listedEvents } from "page/events.js";
import { icon } from "page/icons.js";
import { HEADROOM, map, mappedLayers, pixelScale } from "page/map.js";
import { lastSeen, projectNear } from "page/path.js";
import { clamp } from "page/series.js";
import { lookOf } from "page/settings.js";
import { isInWindow, state } from "page/state.js";
import { isOnTrack } from "page/track.js";
import { watch } from "page/watching.js";
import { seconds } from "page/wording.js";

const PIN_SIZE = 21;
// A pin for this many square pixels of the map, within limits.
const ROOM_PER_PIN = 12_000;
const FEWEST_PINS = 8;
const MOST_PINS = 60;
// The looks that have pins. Where there are too many events for the map, the first get theirs first.
const PRIORITY = ["error", "note", "difference", "warning", "loss", "fault", "log"];

/** Places for a pin's head in a ring around its foot, from upright outwards to either side. */
function stemsInRing(ring) {
  const length = ring * (PIN_SIZE + 2);
  const places = 6 * ring;
  return Array.from({ length: places }, (_, index) => {
    const side = index % 2 === 1 ? 1 : -1;
    const angle = (side * Math.ceil(index / 2) * 360) / places;
    const radians = (angle * Math.PI) / 180;
    return { length, angle, offset: [length * Math.sin(radians), -length * Math.cos(radians)] };
  });
}

const STEMS = [1, 2, 3].flatMap(stemsInRing);

const translation = ({ x, y }) => `${x}px ${y}px`;
const placeLayerOf = (event) => state.run.layers[event.place_layer];

function footOf(event, scale) {
  const { x, y } = projectNear(event.place, lastSeen(placeLayerOf(event), event.t).x);
  return L.point(Math.round(scale.x(x)), Math.round(scale.y(y)));
}

/** A stem that leans away from the pins before it, and if it can from the track. Undefined if there is no room. */
function stemFor(foot, pins, box) {
  const isInSight = (head) => box.contains(head) && head.y > HEADROOM + PIN_SIZE / 2;
  const isFree = (head) => pins.every((pin) => pin.head.distanceTo(head) >= PIN_SIZE);
  const stems = STEMS.map(({ length, angle, offset }) => ({ length, angle, head: foot.add(offset) }));
  const possible = stems.filter(({ head }) => isInSight(head) && isFree(head));
  return possible.find(({ head }) => !isOnTrack(head)) ?? possible[0];
}

/** In a crowd, one pin stands for its like nearby. */
function plant(events) {
  const size = map.getSize();
  const box = L.bounds([0, 0], size);
  const scale = pixelScale();
  const feet = events.map((event) => ({ event, foot: footOf(event, scale) }));
  const inView = feet.filter(({ foot }) => box.contains(foot));
  const most = clamp(Math.round((size.x * size.y) / ROOM_PER_PIN), FEWEST_PINS, MOST_PINS);
  const pins = [];
  for (const { event, foot } of inView) {
    const isAlike = (other) => other.event.kind === event.kind && other.foot.distanceTo(foot) < 2 * PIN_SIZE;
    if (inView.length > most && pins.some(isAlike)) continue;
    const stem = stemFor(foot, pins, box);
    if (stem) pins.push({ event, foot, ...stem });
    if (pins.length === most) break;
  }
  return pins;
}

function makePin({ event, foot, head, length, angle }) {
  const look = lookOf(event);
  const stem = element("i", { className: `stem ${look}` });
  stem.style.translate = translation(foot);
  stem.style.height = `${length}px`;
  stem.style.rotate = `${angle + 180}deg`;
  const title = `${seconds(event.t)}: ${event.title}`;
  // The list of events does the same for the keyboard.
  const button = element("button", { type: "button", className: `sign ${look}`, title, tabIndex: -1 }, icon(look));
  button.style.translate = translation(head);
  button.onclick = () => chooseEvent(event);
  L.DomEvent.disableClickPropagation(button);
  return [stem, button];
}

function draw() {
  const layers = mappedLayers();
  const rank = (event) => PRIORITY.indexOf(lookOf(event));
  const events = listedEvents()
    .filter((event) => event.place && rank(event) >= 0 && layers.includes(placeLayerOf(event)))
    .filter(isInWindow)
    .sort((a, b) => rank(a) - rank(b));
  const pins = plant(events);
  rebuild(byId("pins"), pins, () => pins.flatMap(makePin));
}

watch(["run", "window", "size", "map", "filter"], draw);
