// Has time wait for a WebSocket: until it opens, and from each message that it sends to the next that it gets.
//
// Many messages never get a reply, such as heartbeats and positions. So each kind of message earns its own patience,
// and a socket has only a few seconds to waste in all.

function watchSockets(waiting, addresses, onOutOfStep) {
  const MOST_WASTED_MS = 3000;
  // After its first miss, a kind of message gets the short patience this often, and then none.
  const SHORT_TRIES = 10;
  // So many replies in a row show that a kind of message is a question.
  const TELLING_ANSWERS = 3;
  const KIND_LENGTH = 32;
  const MOST_KINDS = 30;
  // One new connection may be the app's plan. More mean that its server's heartbeat does not follow the run.
  const HARMLESS_REOPENINGS = 1;
  // By the name of the address, so that what we know outlasts a reconnection.
  const servers = new Map();
  // For each socket: its server, and the replies that it is owed.
  const sockets = new WeakMap();

  // The start of a text, without its numbers, mostly says what it is for.
  function kindOf(data) {
    if (typeof data !== "string") return "binary";
    const start = data.slice(0, 4 * KIND_LENGTH);
    return start.replace(/[-+.\d]+/g, "").slice(0, KIND_LENGTH);
  }

  // The answer to a server's heartbeat gets no reply. socket.io's is one digit, and most others say what they are.
  function isPong(data) {
    return typeof data === "string" && data.length <= KIND_LENGTH && /^\d$|\bpong\b/i.test(data);
  }

  // What the page sends as it hears a message may itself be a reply.
  function createPeer(server, { mayBeReply }) {
    let misses = 0;
    let answersInARow = 0;
    // A message that never has a reply is not out of step, and a push that happens to follow it is no reply.
    let expectsReplies = false;

    function patienceMs() {
      if (answersInARow && !misses) return FULL_PATIENCE_MS;
      const leftMs = Math.max(MOST_WASTED_MS - server.wastedMs, 0);
      if (!misses) return Math.max(Math.min(FULL_PATIENCE_MS, leftMs), SHORT_PATIENCE_MS);
      return misses <= SHORT_TRIES ? Math.min(SHORT_PATIENCE_MS, leftMs) : 0;
    }

    function countAnswer() {
      answersInARow++;
      if (answersInARow >= TELLING_ANSWERS && !mayBeReply) expectsReplies = true;
    }

    return {
      patienceMs,
      hasAnswered: () => answersInARow > 0,

      onAnswered() {
        countAnswer();
        if (server.wastedMs < MOST_WASTED_MS) misses = 0;
      },

      onMissed({ count }) {
        server.wastedMs += patienceMs();
        misses++;
        answersInARow = 0;
        if (expectsReplies) onOutOfStep("request", server.name, count);
      },

      // What comes late cannot be told from a push.
      onLateReply() {},
    };
  }

  function peerFor({ server, isHearing }, data) {
    const { peers } = server;
    let kind = kindOf(data);
    if (!peers.has(kind) && peers.size >= MOST_KINDS) kind = "other";
    if (!peers.has(kind)) peers.set(kind, createPeer(server, { mayBeReply: isHearing }));
    return peers.get(kind);
  }

  function countReopening(server, socket) {
    const isReopening = server.lastSocket?.readyState > WebSocket.OPEN;
    server.lastSocket = socket;
    if (!isReopening) return;
    server.reopenings++;
    if (server.reopenings <= HARMLESS_REOPENINGS) return;
    onOutOfStep("socket", server.name, server.reopenings - server.reportedReopenings);
    server.reportedReopenings = server.reopenings;
  }

  function dropAll(replies) {
    for (const reply of replies.values()) reply.dropped();
    replies.clear();
  }

  // A message ends every wait. Which kind it answers, we can only guess.
  function takeAsReply(replies) {
    const awaited = [...replies].filter(([, reply]) => reply.isAwaited());
    for (const [peer, reply] of awaited) {
      if (awaited.length === 1 || peer.hasAnswered()) reply.arrived();
    }
    dropAll(replies);
  }

  async function hear(state) {
    // A socket that has never spoken unasked is answering too late.
    const replies = [...state.replies.values()];
    const isLate = replies.length > 0 && !replies.some((reply) => reply.isAwaited());
    if (isLate && !state.hasHeard) onOutOfStep("request", state.server.name, 1);
    state.hasHeard = true;
    state.isHearing = true;
    takeAsReply(state.replies);
    await nextTask();
    state.isHearing = false;
  }

  function watch(socket) {
    const address = addresses.addressOf(socket.url);
    const { name } = address;
    if (!servers.has(name)) {
      servers.set(name, { name, peers: new Map(), wastedMs: 0, reopenings: 0, reportedReopenings: 0 });
    }
    const state = { server: servers.get(name), replies: new Map(), hasHeard: false, isHearing: false };
    sockets.set(socket, state);
    countReopening(state.server, socket);

    real.listen(socket, "message", () => inBackground(() => hear(state)));
    real.listen(socket, "close", () => dropAll(state.replies));
    if (socket.readyState === WebSocket.CONNECTING) {
      const opening = waiting.begin(addresses.peerAt(address));
      real.listen(socket, "open", opening.arrived);
      real.listen(socket, "close", opening.dropped);
    }
    return socket;
  }

  patchClass("WebSocket", (original, args) => watch(original(...args)));
  patchMethod(WebSocket.prototype, "send", (original, socket, args) => {
    original(...args);
    if (socket.readyState !== WebSocket.OPEN) return;
    if (!sockets.has(socket)) watch(socket); // It was opened before the run.
    const state = sockets.get(socket);
    if (state.isHearing && isPong(args[0])) return;
    const { replies } = state;
    const peer = peerFor(state, args[0]);
    replies.get(peer)?.dropped();
    replies.set(peer, waiting.begin(peer));
  });
}
