import Geolocation from "ol/Geolocation.js";
import OpenLayersMap from "ol/Map.js";
import { useGeographic as takeDegrees } from "ol/proj.js";
import View from "ol/View.js";
import { ready, root, secondOf, tell } from "./story.js";

takeDegrees();
const view = new View({ center: [11, 48], zoom: 16 });
const map = new OpenLayersMap({ target: root, view });
const geolocation = new Geolocation({ tracking: true });

geolocation.on("change:position", () => {
  const center = geolocation.getPosition();
  tell(secondOf(center[1]), "centred on", secondOf(view.getCenter()[1]), view.getAnimating());
  view.animate({ center, duration: 400 });
});
map.once("postrender", ready);
