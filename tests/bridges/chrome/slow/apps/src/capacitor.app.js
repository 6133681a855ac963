// Capacitor loads a plugin's code when it is first used, which here is during the run.
import { Geolocation } from "@capacitor/geolocation";
import { secondOf, tell, watch } from "./story.js";

watch(async (second) => {
  if (second !== 1) return;
  tell((await Geolocation.checkPermissions()).location);
  await Geolocation.watchPosition({}, (position) => tell("fix", secondOf(position.coords.latitude)));
});
