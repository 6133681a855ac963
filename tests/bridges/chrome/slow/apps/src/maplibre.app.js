import { Map as MapLibre } from "/node_modules/maplibre-gl/dist/maplibre-gl.mjs";
import { root, secondOf, tell, watch } from "./story.js";

const point = (coordinates) => ({ type: "Point", coordinates });
const style = {
  version: 8,
  sources: { phone: { type: "geojson", data: point([11, 48]) } },
  layers: [{ id: "phone", type: "circle", source: "phone" }],
};
const map = new MapLibre({ container: root, style, center: [11, 48], zoom: 16 });

map.on("load", () =>
  watch((second, { latitude, longitude }) => {
    const drawn = map.queryRenderedFeatures().map(({ geometry }) => secondOf(geometry.coordinates[1]));
    tell(second, "centred on", secondOf(map.getCenter().lat), "with the phone at", drawn);
    map.getSource("phone").setData(point([longitude, latitude]));
    map.easeTo({ center: [longitude, latitude], duration: 1000 });
  }),
);
