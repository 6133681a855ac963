// Makes a Node server's clock follow a replay in lockstep. Copy this file, install @sinonjs/fake-timers, and start
// the server with `node --import ./clock.mjs server.js`. Then give the replay `--to 19851` beside its page.
import { syncBuiltinESMExports } from "node:module";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import FakeTimers from "@sinonjs/fake-timers";

const PORT = Number(process.env.SCPROXY_CLOCK_PORT ?? 19851);
const REAL_TICK_MS = 2;

const real = { setInterval, now: performance.now.bind(performance) };
const clock = FakeTimers.install({
  now: Date.now(),
  toFake: ["Date", "performance", "hrtime", "setTimeout", "clearTimeout", "setInterval", "clearInterval"],
  shouldClearNativeTimers: true,
});
syncBuiltinESMExports(); // For `import { setTimeout } from "node:timers/promises"`.

// While no replay is connected, time runs on at its usual pace. Under one, timers without a delay still fire,
// since the run may be waiting for a reply that needs them.
const replays = new Set();
let hasDate = false;
let tickedAt = real.now();
const ticker = real.setInterval(() => {
  const elapsedMs = Math.floor(real.now() - tickedAt);
  tickedAt += elapsedMs;
  if (replays.size === 0) clock.tick(elapsedMs);
  else inTurn(() => clock.tick(0));
}, REAL_TICK_MS);
ticker.unref();

// The first time of a run is a new date, on the way to which no timer fires.
async function moveTo(unixMs) {
  if (hasDate) await clock.tickAsync(Math.max(Math.floor(unixMs) - clock.now, 0));
  else clock.setSystemTime(unixMs);
  hasDate = true;
}

// An error in one of the server's timers must hit the server, as it would in real time.
function throwUncaught(error) {
  process.nextTick(() => {
    throw error;
  });
}

// Two replays may share this server, and take turns.
let moving = Promise.resolve();

function inTurn(move) {
  moving = moving.then(move).catch(throwUncaught);
  return moving;
}

async function answer({ cmd, unix_ms }) {
  if (cmd === "ping") return { ok: true, version: "0.1.0" };
  if (cmd === "capabilities") return { ok: true, capabilities: { clock: true, unix_ms: clock.now } };
  if (cmd !== "clock" || !Number.isFinite(unix_ms)) return { ok: false, error: "this target has only a clock" };
  await inTurn(() => moveTo(unix_ms));
  return { ok: true };
}

async function serve(socket) {
  replays.add(socket);
  socket.on("error", () => {});
  socket.on("close", () => {
    replays.delete(socket);
    if (replays.size === 0) hasDate = false;
  });
  try {
    for await (const line of createInterface({ input: socket })) {
      socket.write(`${JSON.stringify(await answer(JSON.parse(line)))}\n`);
    }
  } catch {
    socket.destroy(); // What is not JSON, such as a web page's request, is no replay.
  }
}

const server = createServer({ noDelay: true }, serve).unref();
server.listen(PORT, "127.0.0.1", () => console.error(`clock on 127.0.0.1:${server.address().port}`));
