import L from "leaflet";
import { ready, root, secondOf, tell } from "./story.js";

const map = L.map(root).setView([48, 11], 16);
map.on("locationfound", ({ latlng }) => {
  const second = secondOf(latlng.lat);
  tell(second, "centred on", secondOf(map.getCenter().lat), "at zoom", map.getZoom());
  if (second === 1) map.flyTo(latlng, 17, { duration: 0.4 });
  else if (second === 2) map.setView(latlng, 18);
  else map.panTo(latlng);
});
map.locate({ watch: true });
ready();
