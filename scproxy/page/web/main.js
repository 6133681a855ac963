// Starts the page. Each module below draws its own part, in this order, when what it watches changes.

// This one comes first, since it needs the page before any other has changed it.
import "page/saving.js";
import "page/panels.js";
import "page/heading.js";
import "page/lanes.js";
import "page/event-lanes.js";
import "page/gestures.js";
import "page/desk.js";
import "page/downloads.js";
import "page/marked-place.js";
import "page/track.js";
import "page/overlay.js";
import "page/pins.js";
import "page/phones.js";
import "page/streets.js";
import "page/exchanges.js";
import "page/overview.js";
import "page/keys.js";
import { connect } from "page/connection.js";
import { byId } from "page/dom.js";
import { fromBase64, unpack } from "page/packets.js";
import { settings } from "page/settings.js";
import { hasContent, setContent, state } from "page/state.js";
import { changed, watch } from "page/watching.js";

const resizing = new ResizeObserver(() => changed("size"));
for (const id of ["map", "charts", "lanes", "lists", "overview"]) resizing.observe(byId(id));
matchMedia("(prefers-color-scheme: dark)").onchange = () => changed("run", "size");

// For programs that drive the page, and want to wait for it.
watch(["run"], () => document.body.toggleAttribute("data-drawn", hasContent()));

if (settings.live) {
  connect();
} else {
  const packet = fromBase64(byId("content").textContent);
  setContent(await unpack(state.content, packet));
  byId("content").remove();
}
