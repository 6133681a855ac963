// What the clock waits for before it moves on: the page's messages to itself, and its requests.

function createRequests(onGivingUp) {
  const PATIENCE_MS = 2000;
  // A place that has outlasted our patience so often, such as a long poll's, is no longer waited for.
  const MOST_FAILURES = 3;
  // A page may send itself messages without end.
  const MOST_MESSAGE_ROUNDS = 20;
  const pending = new Set();
  const failures = new Map();
  let isWatching = false;
  let hasPosted = false;
  let onQuiet;

  // Returns the function that ends the wait.
  function begin(place) {
    const request = { kind: String(place).replace(/[?#].*|\d+/g, "") };
    if (!(failures.get(request.kind) >= MOST_FAILURES)) pending.add(request);
    return () => {
      if (pending.delete(request) && !pending.size) onQuiet?.();
    };
  }

  // The promise is passed on, so that a rejection that the page leaves unhandled is still reported.
  const during = (promise, place) => promise.finally(begin(place));

  function until(target, events, place) {
    const end = begin(place);
    for (const name of events) target.addEventListener(name, end, { once: true });
    return target;
  }

  function giveUp() {
    for (const kind of new Set([...pending].map((request) => request.kind))) {
      failures.set(kind, (failures.get(kind) ?? 0) + 1);
    }
    pending.clear();
    onGivingUp();
    onQuiet();
  }

  async function settle() {
    let timer;
    let hasGivenUp = false;
    for (;;) {
      let rounds = 0;
      do {
        hasPosted = false;
        await nextTask();
      } while (hasPosted && ++rounds < MOST_MESSAGE_ROUNDS);
      if (!pending.size || hasGivenUp) break;
      timer ??= real.setTimeout(() => {
        hasGivenUp = true;
        giveUp();
      }, PATIENCE_MS);
      await new Promise((resolve) => {
        onQuiet = resolve;
      });
    }
    if (timer) real.clearTimeout(timer);
  }

  function watch() {
    isWatching = true;
    for (const holder of [MessagePort.prototype, globalThis.window, globalThis.Scheduler?.prototype]) {
      for (const name of ["postMessage", "postTask"]) {
        patchMethod(holder, name, (browsers, _, args) => {
          hasPosted = true;
          return browsers(...args);
        });
      }
    }
    patchMethod(globalThis, "fetch", (browsers, _, args) => during(browsers(...args), args[0]?.url ?? args[0]));
    for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]) {
      patchMethod(Response.prototype, name, (browsers, response) => during(browsers(), response.url));
    }
    const places = new WeakMap();
    patchMethod(XMLHttpRequest.prototype, "open", (browsers, request, args) => {
      places.get(request)?.end?.(); // Opening it again ends its request without an event.
      places.set(request, { url: args[1] });
      return browsers(...args);
    });
    patchMethod(XMLHttpRequest.prototype, "send", (browsers, request, args) => {
      browsers(...args);
      if (request.readyState === request.DONE) return;
      const place = places.get(request) ?? {};
      place.end = begin(place.url);
      request.addEventListener("loadend", place.end, { once: true });
    });

    // A socket is waited for until it opens, and from each message that it sends to the next that it gets.
    const replies = new WeakMap();
    function awaitReply(socket) {
      if (!replies.has(socket)) {
        replies.set(socket, []);
        const endAll = () => {
          for (const end of replies.get(socket).splice(0)) end();
        };
        for (const name of ["open", "message", "close"]) socket.addEventListener(name, endAll);
      }
      if (socket.readyState <= socket.OPEN) {
        replies.get(socket).push(begin(socket.url));
      }
      return socket;
    }
    patchMethod(WebSocket.prototype, "send", (browsers, socket, args) => {
      browsers(...args);
      awaitReply(socket);
    });
    patchClass("WebSocket", (browsers, args) => awaitReply(browsers(...args)));

    patchMethod(globalThis.IDBFactory?.prototype, "open", (browsers, _, args) =>
      until(browsers(...args), ["success", "error", "blocked"], "indexedDB"),
    );
    patchMethod(globalThis.IDBDatabase?.prototype, "transaction", (browsers, _, args) =>
      until(browsers(...args), ["complete", "abort"], "indexedDB"),
    );
  }

  return { begin, settle, watch, isQuiet: () => !isWatching || (!pending.size && !hasPosted) };
}
