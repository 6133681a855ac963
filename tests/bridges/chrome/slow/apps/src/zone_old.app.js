import "zone-old";
import { start } from "./zone.js";

start(window.Zone);
