import "zone.js";
import { start } from "./zone.js";

start(window.Zone);
