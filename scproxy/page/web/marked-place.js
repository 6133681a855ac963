// A place of interest with a radius, such as a geofence. It is only measured from, and never sent to the target.

import { byId, onSubmit, toast } from "page/dom.js";
import { clickedPlace, lookAt, map } from "page/map.js";
import { remember, remembered, settings } from "page/settings.js";
import { state } from "page/state.js";
import { readLength, readPlace } from "page/typed.js";
import { changed } from "page/watching.js";
import { placeText } from "page/wording.js";

function setMarking(isMarking) {
  state.isMarking = isMarking;
  byId("mark").ariaPressed = isMarking;
  byId("marking").hidden = !isMarking;
  if (isMarking) byId("marked-place").focus();
  changed("status");
}

function setMarked(marked) {
  state.marked = marked;
  remember("marked", marked);
  byId("marked-place").value = marked ? placeText(marked.place) : "";
  if (marked) byId("radius").value = marked.radius;
  byId("unmark").disabled = !marked;
  setMarking(false);
  changed("marked");
}

/** Returns whether it worked. */
function mark(place) {
  const radius = readLength(byId("radius").value);
  if (Number.isNaN(radius)) {
    toast("Write the radius in metres, such as 100.");
    return false;
  }
  setMarked({ place, radius });
  return true;
}

function markTyped() {
  const place = readPlace(byId("marked-place").value, settings.place_patterns);
  if (!place) toast(`Write a place such as 48.1374, 11.5755 or 48°08'14.6"N 11°34'31.8"E.`);
  else if (mark(place)) lookAt(place, state.marked.radius);
}

byId("mark").onclick = () => setMarking(!state.isMarking);
byId("mark-first").onclick = () => setMarking(true);
byId("unmark").onclick = () => setMarked(null);
byId("marking").addEventListener("keydown", ({ key }) => {
  if (key === "Escape") setMarking(false);
});
onSubmit("marking", markTyped);
map.on("click", (click) => {
  // The other parts see this click as one for the mark, however they are ordered.
  if (state.isMarking) queueMicrotask(() => mark(clickedPlace(click)));
});

setMarked(state.marked ?? remembered("marked"));
