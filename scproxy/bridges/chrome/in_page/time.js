// Makes everything that tells the time, or waits for it, go by the clock.

function replaceTime(clock) {
  const IDLE_MS = 50;
  const date = () => Math.floor(clock.unixMs());
  const delayOf = (given) => Math.max(given | 0, 0);

  for (const name of ["setTimeout", "setInterval"]) {
    patchMethod(globalThis, name, (browsers, _, [callback, delay, ...args]) => {
      const run =
        typeof callback === "function" ? () => void callback.apply(globalThis, args) : () => browsers(callback);
      return clock[name](run, delayOf(delay));
    });
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    patchMethod(globalThis, name, (_browsers, _, [id]) => clock.clearTimeout(Number(id)));
  }
  patchMethod(globalThis, "requestAnimationFrame", (browsers, _, [callback]) =>
    typeof callback === "function" ? clock.requestFrame((at) => void callback(at)) : browsers(callback),
  );
  patchMethod(globalThis, "cancelAnimationFrame", (browsers, _, [id]) => {
    if (!clock.cancelFrame(id)) browsers(id);
  });
  patchMethod(globalThis, "requestIdleCallback", (_browsers, _, [callback]) =>
    clock.setTimeout(() => {
      const end = real.now() + IDLE_MS;
      callback({ didTimeout: false, timeRemaining: () => Math.max(end - real.now(), 0) });
    }),
  );
  patchMethod(globalThis, "cancelIdleCallback", (browsers, _, [id]) => {
    clock.clearTimeout(id);
    browsers(id);
  });
  patchMethod(globalThis.Scheduler?.prototype, "postTask", (browsers, _, [task, options]) => {
    if (!options?.delay) return browsers(task, options);
    const waited = new Promise((resolve) => {
      clock.setTimeout(resolve, delayOf(options.delay));
      options.signal?.addEventListener("abort", resolve);
    });
    return waited.then(() => browsers(task, { ...options, delay: 0 }));
  });
  patchMethod(globalThis.AbortSignal, "timeout", (_browsers, _, [delay]) => {
    const controller = new AbortController();
    clock.setTimeout(() => controller.abort(new DOMException("signal timed out", "TimeoutError")), Number(delay));
    return controller.signal;
  });

  patchMethod(Date, "now", date);
  patchClass("Date", (browsers, args) => (args.length ? browsers(...args) : browsers(date())), {
    apply: (original) => String(new original(date())),
  });
  patchMethod(Performance.prototype, "now", clock.now);
  patchAccessor(Performance.prototype, "timeOrigin", "get", clock.origin);

  // An event's time is when it is first asked for, which is in its listener.
  const eventTimes = new WeakMap();
  patchAccessor(Event.prototype, "timeStamp", "get", (_, event) => {
    if (!eventTimes.has(event)) eventTimes.set(event, clock.now());
    return eventTimes.get(event);
  });

  const atPresent = (browsers, _, [moment = date()]) => browsers(moment);
  patchMethod(Intl.DateTimeFormat.prototype, "formatToParts", atPresent);
  patchAccessor(Intl.DateTimeFormat.prototype, "format", "get", (browsers) => standingIn(browsers(), atPresent));

  const temporal = globalThis.Temporal;
  const instant = () => temporal.Instant.fromEpochMilliseconds(date());
  const zoned = (zone = temporal.Now.timeZoneId()) => instant().toZonedDateTimeISO(zone);
  patchMethod(temporal?.Now, "instant", instant);
  patchMethod(temporal?.Now, "zonedDateTimeISO", (_browsers, _, [zone]) => zoned(zone));
  for (const kind of ["DateTime", "Date", "Time"]) {
    patchMethod(temporal?.Now, `plain${kind}ISO`, (_browsers, _, [zone]) => zoned(zone)[`toPlain${kind}`]());
  }
}
