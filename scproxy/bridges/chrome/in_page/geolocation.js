// Answers the Geolocation API. Chromium's own override reports a false error before each fix, merges fixes
// that come quickly, and leaves getCurrentPosition waiting while a watch is active.

function createGeolocation(link, clock, permissions) {
  const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
  const browser = createBrowserWatches();
  const make = createPositions();
  const requests = new Map();
  let lastId = OWN_IDS_FROM;
  let coords; // Undefined before the first value, and null during a loss.
  let lastPosition;

  // With the error of that code, or else with the last position.
  function answer(id, errorCode) {
    const request = requests.get(id);
    if (!request) return;
    clock.clearTimeout(request.timer);
    if (!request.isWatch || errorCode === PERMISSION_DENIED) requests.delete(id);
    if (errorCode) callPage(request.onError, make.error(errorCode));
    else callPage(request.onPosition, lastPosition);
  }

  function answerAll(errorCode) {
    for (const id of [...requests.keys()]) answer(id, errorCode);
  }

  function answerFirst(id) {
    const request = requests.get(id);
    if (!request) return;
    if (!permissions.allowsLocation()) {
      answer(id, PERMISSION_DENIED);
      return;
    }
    const { maximumAge, timeout } = request;
    const ageMs = lastPosition ? Math.floor(clock.unixMs()) - lastPosition.timestamp : Number.NaN;
    const isCached = maximumAge > 0 && ageMs <= maximumAge;
    if (isCached) answer(id);

    if (!isCached && timeout === 0) {
      answer(id, TIMEOUT);
    } else if (coords === null) {
      answer(id, POSITION_UNAVAILABLE);
    } else if (coords) {
      if (!isCached) answer(id);
    } else if (timeout <= LONGEST_TIMEOUT_MS) {
      request.timer = clock.setTimeout(() => answer(id, TIMEOUT), timeout);
    }
  }

  function areValid([onPosition, onError, options]) {
    if (typeof onPosition !== "function") return false;
    return typeof (onError ?? onPosition) === "function" && typeof (options ?? {}) === "object";
  }

  // What we do not answer goes to the browser, for its own error.
  function begin(original, args, { isWatch }) {
    link.note("asked");
    if (!link.isAttached || !policyAllows("geolocation") || !areValid(args)) return original(...args);
    const [onPosition, onError, options] = args;
    const { maximumAge, timeout: givenTimeout = Infinity } = options ?? {};
    const timeout = Math.max(Math.round(givenTimeout) || 0, 0);
    const request = { onPosition, onError, options, isWatch, maximumAge, timeout };
    const id = ++lastId;
    requests.set(id, request);
    link.whenInformed(() => {
      request.timer = clock.setTimeout(() => answerFirst(id));
    });
    return isWatch ? id : undefined;
  }

  permissions.onLocationDenied = () => answerAll(PERMISSION_DENIED);
  const { prototype } = Geolocation;
  patchMethod(prototype, "watchPosition", (original, _, args) => begin(original, args, { isWatch: true }));
  patchMethod(prototype, "getCurrentPosition", (original, _, args) => begin(original, args, { isWatch: false }));
  patchMethod(prototype, "clearWatch", (original, _, [id]) => {
    original(requests.get(id)?.browserId ?? id);
    requests.delete(id);
  });

  return {
    findEarlierWatch() {
      if (permissions.isRefused()) link.note("refused");
      // Without the permission no watch is alive, and to look for one might bring up the browser's prompt.
      if (!permissions.isGrantedByBrowser() || !browser.hasPageWatched()) return;
      link.note("asked");
      link.note("earlierWatch");
      browser.startWitness();
    },

    attach() {
      for (const { browserId } of requests.values()) browser.clearWatch(browserId);
      if (requests.size) link.note("asked");
    },

    // Null is a signal loss.
    set(given, timestamp) {
      if (!given && coords === null) return; // One error for one loss, however often it is sent.
      coords = given;
      if (coords) lastPosition = make.position(timestamp, coords);
      if (!link.isInformed) return;
      if (!permissions.allowsLocation()) answerAll(PERMISSION_DENIED);
      else if (coords) answerAll();
      else answerAll(POSITION_UNAVAILABLE);
      if (browser.hasWitness()) return browser.untilWitnessed(coords);
    },

    // Watches that the browser would serve go over to it, without their error callbacks: a run's end is no signal loss.
    detach() {
      coords = undefined;
      lastPosition = undefined;
      browser.stopWitness();
      for (const [id, request] of requests) {
        clock.clearTimeout(request.timer);
        if (!request.isWatch) {
          requests.delete(id);
          browser.getCurrentPosition(request.onPosition, request.onError, request.options);
        } else if (permissions.isGrantedByBrowser()) {
          request.browserId = browser.watch(request.onPosition, null, request.options);
        }
      }
    },
  };
}
