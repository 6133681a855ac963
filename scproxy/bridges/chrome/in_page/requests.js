// Tells `waiting` of the page's messages to itself, its requests, and the slow work that it gives the browser.

function watchRequests(clock, waiting, addresses) {
  const BODY_READERS = ["arrayBuffer", "blob", "bytes", "formData", "json", "text"];

  // The page gets a promise of ours, so that a rejection that it leaves unhandled is still reported.
  async function during(promise, peer) {
    const reply = waiting.begin(peer);
    try {
      const value = await promise;
      reply.arrived();
      return value;
    } finally {
      reply.dropped();
    }
  }

  function until(target, events, peer) {
    const reply = waiting.begin(peer);
    for (const name of events) real.listen(target, name, reply.arrived, { once: true });
    return target;
  }

  function watchMessages() {
    for (const holder of [MessagePort.prototype, globalThis.window, Scheduler?.prototype]) {
      for (const name of ["postMessage", "postTask", "yield"]) {
        patchMethod(holder, name, (original, _, args) => {
          waiting.noteMessage();
          return original(...args);
        });
      }
    }
  }

  function watchFetch() {
    const peers = new WeakMap();

    async function fetched(promise, peer) {
      const response = await during(promise, peer);
      if (response instanceof Response) peers.set(response, peer);
      return response;
    }

    patchMethod(globalThis, "fetch", (original, _, args) =>
      fetched(original(...args), addresses.peerOf(args[0]?.url ?? args[0])),
    );
    patchMethod(Response.prototype, "clone", (original, response) => {
      const copy = original();
      peers.set(copy, peers.get(response));
      return copy;
    });
    for (const name of BODY_READERS) {
      patchMethod(Response.prototype, name, (original, response) =>
        during(original(), peers.get(response) ?? addresses.peerNamed("Response")),
      );
    }
  }

  function watchXmlHttpRequest() {
    const urls = new WeakMap();
    // For each that is under way: the reply that it is owed, and the timer for its `timeout`.
    const sent = new WeakMap();

    function end(request) {
      const state = sent.get(request);
      if (!state) return;
      sent.delete(request);
      clock.clearTimeout(state.timer);
      if (state.timingOut) request.timeout = state.timeout;
      state.timingOut?.arrived();
      if (request.readyState === request.DONE && request.status) state.reply.arrived();
      else state.reply.dropped();
    }

    function endIfDone({ target }) {
      if (target.readyState === target.DONE) end(target);
    }

    // The browser's own timeout stays, since a server that is really too slow fails the app on a device too.
    function timeOut(request, state) {
      if (request.timeout !== state.timeout) return;
      state.timingOut = waiting.begin(addresses.peerNamed("XMLHttpRequest"));
      request.timeout = 1; // It counts from `send`, so the browser ends the request now, with all its events.
    }

    patchMethod(XMLHttpRequest.prototype, "open", (original, request, args) => {
      end(request); // Opening it again ends its request without an event.
      urls.set(request, args[1]);
      return original(...args);
    });
    patchMethod(XMLHttpRequest.prototype, "send", (original, request, args) => {
      original(...args);
      if (!urls.has(request) || request.readyState === request.DONE) return;
      const state = { reply: waiting.begin(addresses.peerOf(urls.get(request))), timeout: request.timeout };
      if (state.timeout) state.timer = clock.setTimeout(() => timeOut(request, state), state.timeout);
      sent.set(request, state);
      real.listen(request, "readystatechange", endIfDone);
    });
  }

  // Each takes a moment of real time, in which a run at full speed would get through many fixes.
  function watchBrowserWork() {
    const cryptography = Object.keys(SubtleCrypto?.prototype ?? {});
    const promising = [
      ["Blob", Blob.prototype, BODY_READERS],
      ["caches", Cache?.prototype, ["match", "matchAll", "put", "delete", "keys"]],
      ["caches", CacheStorage?.prototype, ["open", "match", "has", "delete", "keys"]],
      ["createImageBitmap", globalThis, ["createImageBitmap"]],
      ["crypto.subtle", SubtleCrypto?.prototype, cryptography],
      ["indexedDB", IDBFactory?.prototype, ["databases"]],
      ["navigator.getBattery", Navigator?.prototype, ["getBattery"]],
      ["navigator.permissions", Permissions?.prototype, ["query"]],
      ["navigator.serviceWorker", ServiceWorkerContainer?.prototype, ["register", "getRegistration"]],
      ["navigator.storage", StorageManager?.prototype, ["estimate", "persisted"]],
      ["navigator.wakeLock", WakeLock?.prototype, ["request"]],
      ["requestPermission", DeviceMotionEvent, ["requestPermission"]],
      ["requestPermission", DeviceOrientationEvent, ["requestPermission"]],
      ["WebAssembly", WebAssembly, ["compile", "compileStreaming", "instantiate", "instantiateStreaming"]],
    ];
    for (const [title, holder, names] of promising) {
      for (const name of names) {
        patchMethod(holder, name, (original, _, args) => during(original(...args), addresses.peerNamed(title)));
      }
    }

    const database = addresses.peerNamed("indexedDB");
    for (const name of ["open", "deleteDatabase"]) {
      patchMethod(IDBFactory?.prototype, name, (original, _, args) =>
        until(original(...args), ["success", "error", "blocked"], database),
      );
    }
    patchMethod(IDBDatabase?.prototype, "transaction", (original, _, args) =>
      until(original(...args), ["complete", "abort"], database),
    );
    for (const name of ["readAsArrayBuffer", "readAsDataURL", "readAsText"]) {
      patchMethod(FileReader.prototype, name, (original, reader, args) => {
        original(...args);
        until(reader, ["loadend"], addresses.peerNamed("FileReader"));
      });
    }
  }

  watchMessages();
  watchFetch();
  watchXmlHttpRequest();
  watchBrowserWork();
}
