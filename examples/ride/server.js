// A ride: the driver's position goes to the rider. A rider who keeps the car waiting for five minutes loses it.
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { Server } from "socket.io";

const PICK_UP = { lat: 48.1374, lng: 11.5755 };
const ARRIVED_WITHIN_M = 25;
const LONGEST_WAIT_MS = 5 * 60 * 1000;
const METRES_PER_DEGREE = 111_195;
const FILES = {
  "/rider": ["rider.html", "text/html"],
  "/driver": ["driver.html", "text/html"],
  "/leaflet.js": ["node_modules/leaflet/dist/leaflet.js", "text/javascript"],
  "/leaflet.css": ["node_modules/leaflet/dist/leaflet.css", "text/css"],
};

const http = createServer(async (request, response) => {
  const [file, type] = FILES[request.url] ?? [];
  if (!file) return response.writeHead(404).end();
  response.writeHead(200, { "content-type": type }).end(await readFile(new URL(file, import.meta.url)));
});
const io = new Server(http);
let state = "on the way";

function changeState(next) {
  state = next;
  io.emit("state", state);
}

function metresFromPickUp({ lat, lng }) {
  const north = lat - PICK_UP.lat;
  const east = (lng - PICK_UP.lng) * Math.cos((lat * Math.PI) / 180);
  return Math.hypot(north, east) * METRES_PER_DEGREE;
}

io.on("connection", (socket) => {
  socket.emit("state", state);
  socket.on("car", (place, acknowledge) => {
    socket.broadcast.emit("car", place);
    if (state === "on the way" && metresFromPickUp(place) < ARRIVED_WITHIN_M) {
      changeState("arrived");
      setTimeout(() => changeState("cancelled"), LONGEST_WAIT_MS);
    }
    acknowledge();
  });
});

http.listen(process.env.PORT ?? 3000, "127.0.0.1", () => console.error(`ride on 127.0.0.1:${http.address().port}`));
