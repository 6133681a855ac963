// Makes everything that tells the time, or waits for it, go by the clock.

function replaceTime(clock, animationFrames) {
  replaceTimers(clock);
  replaceOtherWaits(clock);
  replaceDates(clock);
  replaceStopwatches(clock);

  patchMethod(globalThis, "requestAnimationFrame", (original, _, [callback]) =>
    typeof callback === "function" ? animationFrames.request(callback) : original(callback),
  );
  patchMethod(globalThis, "cancelAnimationFrame", (original, _, [id]) => {
    if (!animationFrames.cancel(id)) original(id);
  });
}

// As a browser reads it: a 32-bit integer, and not negative.
function delayOf(given) {
  return Math.max(given | 0, 0);
}

function replaceTimers(clock) {
  for (const name of ["setTimeout", "setInterval"]) {
    patchMethod(globalThis, name, (_original, _, [handler, delay, ...args]) => {
      const run =
        typeof handler === "function"
          ? () => Reflect.apply(handler, globalThis, args)
          : () => real.evaluate(String(handler));
      return clock[name](() => callPage(run), delayOf(delay));
    });
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    patchMethod(globalThis, name, (_original, _, [id]) => clock.clearTimeout(Number(id)));
  }
}

function replaceOtherWaits(clock) {
  // The longest idle period that a browser grants.
  const IDLE_MS = 50;

  patchMethod(globalThis, "requestIdleCallback", (_original, _, [callback]) =>
    clock.setTimeout(() => {
      const end = real.now() + IDLE_MS;
      callPage(callback, { didTimeout: false, timeRemaining: () => Math.max(end - real.now(), 0) });
    }),
  );
  patchMethod(globalThis, "cancelIdleCallback", (original, _, [id]) => {
    clock.clearTimeout(id);
    original(id);
  });

  async function afterDelay({ delay, signal }, post) {
    const { promise, resolve } = deferred();
    clock.setTimeout(resolve, delayOf(delay));
    if (signal) real.listen(signal, "abort", resolve);
    await promise;
    return await post();
  }
  patchMethod(Scheduler?.prototype, "postTask", (original, _, [task, options]) => {
    if (!options?.delay) return original(task, options);
    return afterDelay(options, () => original(task, { ...options, delay: 0 }));
  });

  patchMethod(AbortSignal, "timeout", (_original, _, [delay]) => {
    const controller = new AbortController();
    clock.setTimeout(() => controller.abort(new DOMException("signal timed out", "TimeoutError")), Number(delay));
    return controller.signal;
  });
}

function replaceDates(clock) {
  const unixMs = () => Math.floor(clock.unixMs());

  patchMethod(Date, "now", unixMs);
  const construct = (original, args) => (args.length ? original(...args) : original(unixMs()));
  patchClass("Date", construct, { apply: () => String(new Date(unixMs())) });
  patchClass("File", (original, args) => {
    if (args.length < 2) return original(...args);
    // The options may be another file, whose properties a spread would miss.
    const { type, endings, lastModified = unixMs() } = args[2] ?? {};
    return original(args[0], args[1], { type, endings, lastModified });
  });

  const atPresent = (original, _, [moment = unixMs()]) => original(moment);
  patchMethod(Intl.DateTimeFormat.prototype, "formatToParts", atPresent);
  patchAccessor(Intl.DateTimeFormat.prototype, "format", "get", (original) => standingIn(original(), atPresent));

  const instant = () => Temporal.Instant.fromEpochMilliseconds(unixMs());
  const zoned = (zone = Temporal.Now.timeZoneId()) => instant().toZonedDateTimeISO(zone);
  patchMethod(Temporal?.Now, "instant", instant);
  patchMethod(Temporal?.Now, "zonedDateTimeISO", (_original, _, [zone]) => zoned(zone));
  for (const kind of ["DateTime", "Date", "Time"]) {
    patchMethod(Temporal?.Now, `plain${kind}ISO`, (_original, _, [zone]) => zoned(zone)[`toPlain${kind}`]());
  }
}

// What counts from the start of the document.
function replaceStopwatches(clock) {
  patchMethod(Performance.prototype, "now", clock.now);
  patchAccessor(Performance.prototype, "timeOrigin", "get", clock.origin);

  // An event's time is when it is first asked for, which is in its listener.
  const eventTimes = new WeakMap();
  patchAccessor(Event.prototype, "timeStamp", "get", (_original, event) => {
    if (!eventTimes.has(event)) eventTimes.set(event, clock.now());
    return eventTimes.get(event);
  });
}
