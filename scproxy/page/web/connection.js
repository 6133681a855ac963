// The connection to a live run. Its packets arrive in order; a new connection starts again from the whole run.

import { toast } from "page/dom.js";
import { unpack } from "page/packets.js";
import { follow, setContent, setKnownUntil, setStatus, state } from "page/state.js";
import { changed } from "page/watching.js";

const RETRY_MS = 1000;
// For each action that has no answer yet, the function that takes it.
const awaitingAnswers = [];
let socket;
// Unpacking takes a while, and what follows a packet must wait for it.
let inTurn = Promise.resolve();

/** An address on the page's own server, with the token. */
export const address = (path) => new URL(path + location.search, location.href);

/** Carries out an action of `ctl`. Resolves to the status after it, or shows why it failed and resolves to null. */
export function act(action, argument = "") {
  if (socket.readyState !== WebSocket.OPEN) return Promise.resolve(null);
  socket.send(JSON.stringify([action, String(argument)]));
  return new Promise((resolve) => awaitingAnswers.push(resolve));
}

/** Acts, and goes back to the present to show the result. */
export async function actAndFollow(action, argument) {
  const status = await act(action, argument);
  if (status) follow();
  return status;
}

function takePacket(packet) {
  inTurn = inTurn.then(async () => setContent(await unpack(state.content, packet)));
}

function takeMessage({ status, error, answer: isAnswer, known_until: knownUntil }) {
  if (knownUntil !== undefined) inTurn = inTurn.then(() => setKnownUntil(knownUntil));
  if (status) setStatus(status);
  // An action that works takes the last complaint away.
  if (error || isAnswer) toast(error);
  if (isAnswer) {
    const resolve = awaitingAnswers.shift();
    resolve(error ? null : status);
  }
}

function setCutOff(isCutOff) {
  state.isCutOff = isCutOff;
  changed("status");
}

export function connect() {
  socket = new WebSocket(address("socket").href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    if (typeof data === "string") takeMessage(JSON.parse(data));
    else takePacket(new Uint8Array(data));
  };
  socket.onopen = () => setCutOff(false);
  socket.onclose = () => {
    for (const resolve of awaitingAnswers.splice(0)) resolve(null);
    setCutOff(true);
    setTimeout(connect, RETRY_MS);
  };
}
