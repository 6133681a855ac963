// Answers the Geolocation API. Chromium's own override reports a false error before each fix, merges fixes
// that come quickly, and leaves getCurrentPosition waiting while a watch is active.

function createGeolocation(link, clock, permissions) {
  const PERMISSION_DENIED = 1;
  const POSITION_UNAVAILABLE = 2;
  const TIMEOUT = 3;
  const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;
  const MESSAGES = { 1: "User denied Geolocation", 2: "Position unavailable", 3: "Timeout expired" };
  const WITNESS_TIMEOUT_MS = 100;
  const { watchPosition, getCurrentPosition, clearWatch } = Geolocation.prototype;
  const requests = new Map();
  let lastId = 1e6; // Far from the browser's own, so that clearWatch can tell them apart.
  let coords; // Undefined before the first value, and null during a loss.
  let lastPosition;

  // A script cannot make a real position. A proxy is like one in that it has no keys and cannot be cloned.
  const fieldsOf = new WeakMap();
  for (const { prototype } of [GeolocationPosition, GeolocationCoordinates, GeolocationPositionError]) {
    for (const name of Object.keys(prototype)) {
      patchAccessor(prototype, name, "get", (browsers, self) =>
        fieldsOf.has(self) ? fieldsOf.get(self)[name] : browsers(),
      );
    }
    patchMethod(prototype, "toJSON", (browsers, self) => {
      if (!fieldsOf.has(self)) return browsers();
      return Object.fromEntries(
        Object.entries(fieldsOf.get(self)).map(([key, value]) => [key, value?.toJSON?.() ?? value]),
      );
    });
  }

  function instance(type, fields) {
    const made = new Proxy(Object.create(type.prototype), {});
    fieldsOf.set(made, fields);
    return made;
  }

  function positionAt(timestamp, { accuracy, latitude, longitude, altitude = null, heading = null, speed = null }) {
    const fields = { accuracy, latitude, longitude, altitude, altitudeAccuracy: null, heading, speed };
    if (speed === 0) fields.heading = null;
    return instance(GeolocationPosition, { timestamp, coords: instance(GeolocationCoordinates, fields) });
  }

  // With the last position, or with the error of that code.
  function answer(id, code) {
    const request = requests.get(id);
    if (!request) return;
    clock.clearTimeout(request.timer);
    if (request.once || code === PERMISSION_DENIED) requests.delete(id);
    if (code) callBack(request.failure, instance(GeolocationPositionError, { code, message: MESSAGES[code] }));
    else callBack(request.success, lastPosition);
  }

  function answerAll(code) {
    for (const id of [...requests.keys()]) answer(id, code);
  }

  function answerFirst(id) {
    const request = requests.get(id);
    if (!request) return;
    const { maximumAge, timeout } = request;
    if (!permissions.allowsLocation()) return answer(id, PERMISSION_DENIED);
    const isCached = maximumAge > 0 && Date.now() - lastPosition?.timestamp <= maximumAge;
    if (isCached) answer(id);
    if (!isCached && timeout === 0) answer(id, TIMEOUT);
    else if (coords === null) answer(id, POSITION_UNAVAILABLE);
    else if (coords && !isCached) answer(id);
    else if (!coords && timeout <= LONGEST_TIMEOUT_MS)
      request.timer = clock.setTimeout(() => answer(id, TIMEOUT), timeout);
  }

  function request(once, browsers, args) {
    link.note("asked");
    const [success, failure, options] = args;
    const isValid =
      [success, failure ?? success].every((one) => typeof one === "function") && typeof (options ?? {}) === "object";
    if (!link.isAttached || !policyAllows("geolocation") || !isValid) return browsers(...args);
    const id = ++lastId;
    const { maximumAge, timeout = Infinity } = options ?? {};
    const request = { success, failure, options, once, maximumAge, timeout: Math.max(Math.round(timeout) || 0, 0) };
    requests.set(id, request);
    link.whenInformed(() => {
      request.timer = clock.setTimeout(() => answerFirst(id));
    });
    return once ? undefined : id;
  }

  permissions.onLocationDenied = () => answerAll(PERMISSION_DENIED);
  patchMethod(Geolocation.prototype, "watchPosition", (browsers, _, args) => request(false, browsers, args));
  patchMethod(Geolocation.prototype, "getCurrentPosition", (browsers, _, args) => request(true, browsers, args));
  patchMethod(Geolocation.prototype, "clearWatch", (browsers, _, [id]) => {
    browsers(requests.get(id)?.browserId ?? id);
    requests.delete(id);
  });

  // A watch from before we came is out of our reach, and hears the browser's override instead.
  // A witness beside it tells when that has arrived.
  let browserWatches = 0;
  let witness;
  let witnessed;
  let onWitness;

  function watchInBrowser(...args) {
    browserWatches++;
    return watchPosition.call(navigator.geolocation, ...args);
  }

  function findEarlierWatch() {
    const probe = watchInBrowser(() => {});
    clearWatch.call(navigator.geolocation, probe);
    if (probe <= browserWatches) return; // The browser numbers its watches from 1.
    link.note("asked");
    link.note("earlierWatch");
    const hear = (what) => {
      witnessed = what;
      onWitness?.();
    };
    witness ??= watchInBrowser(
      (position) => hear(position.coords),
      () => hear(null),
    );
  }

  function whenWitnessed() {
    return new Promise((resolve) => {
      const same = (key) => witnessed?.[key] === coords?.[key];
      onWitness = () => witnessed !== undefined && ["latitude", "longitude", "accuracy"].every(same) && resolve();
      onWitness();
      real.setTimeout(resolve, WITNESS_TIMEOUT_MS);
    });
  }

  return {
    findEarlierWatch,

    attach() {
      for (const { browserId } of requests.values()) clearWatch.call(navigator.geolocation, browserId);
      if (requests.size) link.note("asked");
    },

    set(given, timestamp) {
      if (!given && coords === null) return; // One error for one loss, however often it is sent.
      coords = given;
      if (coords) lastPosition = positionAt(timestamp, coords);
      if (!link.isInformed) return;
      if (!permissions.allowsLocation()) answerAll(PERMISSION_DENIED);
      else answerAll(coords ? undefined : POSITION_UNAVAILABLE);
      if (witness) return whenWitnessed();
    },

    // Watches that the browser would serve go over to it, less their error callbacks: the end of a run is not a signal loss.
    detach() {
      coords = lastPosition = undefined;
      witness = clearWatch.call(navigator.geolocation, witness);
      for (const [id, request] of requests) {
        clock.clearTimeout(request.timer);
        if (request.once) {
          requests.delete(id);
          getCurrentPosition.call(navigator.geolocation, request.success, request.failure, request.options);
        } else if (permissions.isLocationGrantedByOthers()) {
          request.browserId = watchInBrowser(request.success, null, request.options);
        }
      }
    },
  };
}
