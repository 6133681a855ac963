// What scproxy calls. There is one in every frame, made before the frame's own scripts run.

// The function through which we report. The browser adds it, and we take it out of the page's sight.
function takeBinding() {
  const binding = globalThis[BINDING_NAME];
  delete globalThis[BINDING_NAME];
  return binding;
}

// The page of `--ui` is no app under test, and keeps real time.
function isOwnPage() {
  return ["127.0.0.1", "localhost"].includes(location.hostname) && location.search.startsWith("?token=scproxy-");
}

// The browser puts this script into new frames only while scproxy is connected.
function isScproxyThere() {
  const frame = document.createElement("iframe");
  try {
    document.documentElement.append(frame);
    return RECEIVER_NAME in frame.contentWindow;
  } catch {
    return false;
  } finally {
    frame.remove();
  }
}

// For a frame without an app. Until scproxy has heard that, it may call anything.
function createIdleReceiver() {
  return {
    greet: () => takeBinding()?.("noApp"),
    prepare() {},
    adopt() {},
    play() {},
    markLog() {},
    script() {},
    time() {},
    detach() {},
  };
}

function createReceiver() {
  // A frame whose sandbox allows no scripts has no app to serve, and would never call ours back.
  const hasNoScripts = globalThis.matchMedia("(scripting: none)")?.matches;
  if (isOwnPage() || hasNoScripts) return createIdleReceiver();

  const PROGRESS_MS = 100;
  const HEARTBEAT_MS = 500;
  // scproxy calls at least once a second.
  const SILENCE_MS = 2000;
  let wasOpen = false;
  let heardAt = real.now();
  let stepsGiven = 0;
  let stepsPlayed = 0;
  let playing;
  let isLogMarked = false;

  const link = createLink({ describeProgress: () => `${stepsPlayed} ${clock.isSet() ? clock.unixMs() : 0}` });
  reportOwnError = link.reportFailure;
  const lockstep = createLockstep(link);
  const { clock, meetings } = lockstep;
  const permissions = createPermissions(link);
  const geolocation = createGeolocation(link, clock, permissions);
  const sensors = createSensors(link, clock, permissions);
  const motion = createMotion(link, clock, permissions, sensors);
  const parts = [geolocation, sensors, motion, permissions, lockstep];

  function timestampOf(unixMs) {
    if (clock.isSet()) return unixMs;
    // A fix from before this document is as old as it really is.
    const ageMs = link.isInformed ? 0 : Math.max(real.unixMs() - unixMs, 0);
    return clock.unixMs() - ageMs;
  }

  // A step is the name of one of these, and its arguments.
  const actions = {
    clock: lockstep.moveTo,

    fix(coords, unixMs) {
      if (coords?.heading !== undefined) motion.set("bearing", coords.heading);
      return geolocation.set(coords, Math.floor(timestampOf(unixMs)));
    },

    reading(channel, values) {
      if (wasOpen) link.note("earlierSensors");
      motion.set(channel, values);
      sensors.set(channel, values);
    },

    // The first step of all, with each channel's present value.
    async state(steps) {
      await permissions.check();
      for (const [action, ...args] of steps) await actions[action](...args);
      link.inform();
    },
  };

  async function playStep([action, ...args]) {
    // A value counts as played before its callbacks run, since they may leave the page.
    const isValue = action === "fix" || action === "reading";
    if (isValue) stepsPlayed++;
    await actions[action](...args);
    if (isValue) await lockstep.settle();
    else stepsPlayed++;
  }

  async function playAfter(earlier, steps, firstNumber) {
    await earlier;
    let reportedAt = real.now();
    for (const [index, step] of steps.entries()) {
      const isBeforeMove = clock.isSet() && step[0] === "clock";
      // Before the first step, scproxy itself has waited for all the frames, though not for their messages.
      const isAfterMove = clock.isSet() && index > 0 && steps[index - 1][0] === "clock";
      await meetings.reach(firstNumber + index, { isBeforeMove, isAfterMove });
      await permissions.known();
      if (!link.isAttached) break;
      await playStep(step);
      heardAt = real.now();
      if (heardAt - reportedAt > PROGRESS_MS) {
        reportedAt = heardAt;
        link.reportProgress();
      }
    }
  }

  function attach(listeners) {
    link.isAttached = true;
    for (const part of parts) part.attach(listeners);
  }

  function detach() {
    if (!link.isAttached) return;
    link.detach();
    for (const part of parts) part.detach();
  }

  function beat() {
    link.noticeNewDocument();
    if (!link.isAttached) return;
    if (clock.isSet()) meetings.sayAlive();
    const isWaitingForPage = stepsPlayed < stepsGiven && !link.isOnRoundTrip();
    if (isWaitingForPage) {
      link.reportProgress(); // So that we are not taken for blocked.
    } else if (real.now() - heardAt > SILENCE_MS) {
      heardAt = real.now();
      if (!isScproxyThere()) detach(); // Silence may also mean that its process has been suspended.
    }
  }

  real.setInterval(() => inBackground(beat), HEARTBEAT_MS);
  if (link.isSite && window === top) real.listen(globalThis, "load", () => link.note("loaded"));

  return {
    // For a new document, before its own scripts.
    prepare({ isMarked, unixMs }) {
      link.isMarked = isMarked;
      if (unixMs !== null) lockstep.startNewDocument(unixMs);
    },

    // `listeners` are the window's, by the name of their event.
    greet(isMarked, listeners) {
      if (link.isInformed) {
        detach(); // From a run that has died, or from before the back-forward cache.
        meetings.startOver();
      }
      link.connect(takeBinding());
      link.isMarked = isMarked;
      link.isInformed = false;
      attach(listeners);
      stepsGiven = 0;
      stepsPlayed = 0;
      if (link.isSite && !isSecureContext && window === top) link.note("insecure");
      if (link.isSite && isSecureContext && !Magnetometer) link.note("noMagnetometer");
    },

    // For a document that was open before scproxy came.
    async adopt() {
      if (!link.isSite) return;
      wasOpen = true;
      link.note("wasOpen");
      await permissions.known();
      if (policyAllows("geolocation")) geolocation.findEarlierWatch();
    },

    // `firstNumber` counts the steps of the whole run, and so is the same in all frames.
    play({ steps, firstNumber }) {
      if (!link.isAttached) attach({}); // A sandbox hides its frames, so we may have taken silence for death.
      link.noticeNewDocument();
      heardAt = real.now();
      stepsGiven += steps.length;
      playing = inBackground(() => playAfter(playing, steps, firstNumber));
      return playing;
    },

    echo() {
      heardAt = real.now();
      link.hearEcho();
    },

    markLog() {
      if (!isLogMarked) markLogWithProgress(link);
      isLogMarked = true;
      lockstep.awaitRejections();
    },

    script: lockstep.hearOfScript,
    time: lockstep.offerTime,
    detach,
  };
}
