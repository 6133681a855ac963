import { io } from "socket.io-client";
import { watch } from "./story.js";

const socket = io(`http://127.0.0.1:${location.search.slice(1)}`, { transports: ["websocket"] });
watch((second) => socket.emit("position", second));
