// A socket.io server in real time. It prints its port.
import { createServer } from "node:http";
import { Server } from "socket.io";

const server = createServer();
new Server(server, { cors: { origin: "*" } }).on("connection", (socket) => {
  socket.on("position", (position) => socket.emit("echo", position));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
