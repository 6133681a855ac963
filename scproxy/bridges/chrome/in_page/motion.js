// Fires devicemotion and deviceorientation, holds back the browser's own, and feeds the sensors that are worked out.

function createMotion(link, clock, permissions, sensors) {
  // How often Chromium fires devicemotion.
  const INTERVAL_MS = 16;
  const EVENTS = ["devicemotion", "deviceorientation", "deviceorientationabsolute"];
  const isAllowedHere = policyAllows("accelerometer") && policyAllows("gyroscope");
  const wanted = new Set();
  // Each orientation event is fired only when it has changed.
  const lastFired = new Map();
  let attitudeOf = createAttitude();
  let attitude = {};
  let newest = {};
  let hasNewMotion = false;
  let motionAt;
  let updateTimer;
  let repeatTimer;

  const isHeard = (name) => wanted.has(name) && isAllowedHere && permissions.allowsSensors();

  function want(name) {
    link.note("asked");
    wanted.add(name);
    lastFired.delete(name);
    hasNewMotion ||= name === "devicemotion";
    link.whenInformed(updateSoon);
  }

  // After all the values of this moment.
  function updateSoon() {
    if (wanted.size || sensors.hasAny()) updateTimer ??= clock.setTimeout(update);
  }

  function update() {
    updateTimer = undefined;
    attitude = attitudeOf(newest, clock.now());
    for (const channel of ["gravity", "linear", "absolute", "relative"]) {
      if (attitude[channel]) sensors.set(channel, attitude[channel]);
    }
    fireOrientation("deviceorientation");
    if (attitude.absolute) fireOrientation("deviceorientationabsolute");
    if (hasNewMotion && (clock.isSet() || !repeatTimer)) fireMotion();
    hasNewMotion = false;
  }

  function fireOrientation(name) {
    if (!attitude.orientation || !isHeard(name)) return;
    const text = JSON.stringify(attitude.orientation);
    if (text === lastFired.get(name)) return;
    lastFired.set(name, text);
    real.dispatch(globalThis, new DeviceOrientationEvent(name, attitude.orientation));
  }

  function accelerationOf(values = []) {
    const [x, y, z] = rounded("accelerometer", values);
    return { x, y, z };
  }

  function rotationRateOf(values = []) {
    const [alpha, beta, gamma] = rounded("gyroscope", values).map((rate) => rate / RADIANS_PER_DEGREE);
    return { alpha, beta, gamma };
  }

  // A browser repeats it all the time. In lockstep there is one for each moment that has a reading.
  function fireMotion() {
    clock.clearTimeout(repeatTimer);
    repeatTimer = undefined;
    if (!isHeard("devicemotion") || !(newest.accelerometer || newest.gyroscope)) return;
    if (!clock.isSet()) repeatTimer = clock.setTimeout(fireMotion, INTERVAL_MS);
    const sinceLastMs = clock.now() - motionAt;
    motionAt = clock.now();
    const event = new DeviceMotionEvent("devicemotion", {
      acceleration: accelerationOf(attitude.linear),
      accelerationIncludingGravity: accelerationOf(newest.accelerometer),
      rotationRate: rotationRateOf(newest.gyroscope),
      interval: clock.isSet() && sinceLastMs > 0 ? sinceLastMs : INTERVAL_MS,
    });
    real.dispatch(globalThis, event);
  }

  function holdBack(event) {
    if (event.isTrusted && link.isAttached) event.stopImmediatePropagation();
  }

  for (const name of EVENTS) {
    if (isAllowedHere) link.forEachDocument(() => real.listen(globalThis, name, holdBack, true));
    patchAccessor(globalThis, `on${name}`, "set", (original, _, [listener]) => {
      if (listener) want(name);
      original(listener);
    });
  }
  patchMethod(EventTarget.prototype, "addEventListener", (original, _, args) => {
    if (EVENTS.includes(args[0])) want(args[0]);
    return original(...args);
  });
  sensors.onStart = () => link.whenInformed(updateSoon);

  return {
    attach(listeners) {
      for (const name of EVENTS) {
        if (listeners[name]?.some(({ listener }) => listener !== holdBack)) want(name);
      }
    },

    // A sensor's channel, or "bearing".
    set(channel, value) {
      newest[channel] = value;
      hasNewMotion ||= channel === "accelerometer" || channel === "gyroscope";
      updateSoon();
    },

    detach() {
      newest = {};
      attitudeOf = createAttitude();
      lastFired.clear();
    },
  };
}
