// The street map. Nothing is fetched until the user asks, because the tiles' addresses give the place away.

import { byId, element, toast } from "page/dom.js";
import { map } from "page/map.js";
import { remember, remembered, settings } from "page/settings.js";
import { state } from "page/state.js";
import { changed } from "page/watching.js";

// OpenStreetMap has no closer tiles, so beyond this they are enlarged.
const CLOSEST_TILES = 19;

const { url, host, is_default: isDefault } = settings.tiles;
const button = byId("streets");

function credit() {
  if (!isDefault) return element("span", {}, `Tiles from ${host}`);
  const link = (href, text) => element("a", { href, target: "_blank", rel: "noreferrer" }, text);
  const copyright = link("https://www.openstreetmap.org/copyright", "OpenStreetMap");
  const feedback = link("https://www.openstreetmap.org/fixthemap", "Report a map issue");
  return element("span", {}, "© ", copyright, " contributors · ", feedback);
}

const tiles = L.tileLayer(url, {
  attribution: credit().innerHTML,
  maxNativeZoom: CLOSEST_TILES,
  maxZoom: map.getMaxZoom(),
  referrerPolicy: "strict-origin",
  updateWhenIdle: true,
});

function explainFailure() {
  const remedy =
    isDefault && location.protocol === "file:"
      ? "It may refuse a page that is opened as a file. Open this one through a web server, or make it with --tiles URL."
      : "Check the network, or name another server with --tiles URL.";
  toast(`Some map tiles did not come from ${host}. ${remedy}`);
}

function toggleStreets() {
  state.hasStreets = !state.hasStreets;
  remember("streets", state.hasStreets);
  button.ariaPressed = state.hasStreets;
  if (state.hasStreets) tiles.off("tileerror").once("tileerror", explainFailure).addTo(map);
  else tiles.remove();
  changed("map", "status");
}

button.title = `Fetches map tiles from ${host}, which tells that server what place you are looking at.`;
button.onclick = toggleStreets;
byId("tile-host").textContent = `from ${host}`;
if (remembered("streets")) toggleStreets();
