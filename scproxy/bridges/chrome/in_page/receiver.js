// What scproxy calls. There is one in every frame, made before the frame's own scripts run.

function createReceiver() {
  // The page of `--ui` is no app under test, and keeps real time.
  if (["127.0.0.1", "localhost"].includes(location.hostname) && location.search.startsWith("?token=scproxy-")) {
    return { prepare() {}, greet: () => globalThis.scproxyReport("ownPage"), play() {} };
  }
  const PROGRESS_MS = 100;
  const SILENCE_MS = 2000;
  const findings = new Set();
  const uninformed = [];
  let report = () => {};
  let wasOpen = false;
  let heardAt = real.now();
  let stepsGiven = 0;
  let stepsPlayed = 0;
  let playing;
  let onNextCall;

  // A new window or frame begins with an empty document. The next may take over its globals, but not its listeners.
  const documentSetUps = [];
  let knownDocument = document;
  function noticeNewDocument() {
    if (document === knownDocument) return;
    knownDocument = document;
    for (const setUp of documentSetUps) setUp();
  }

  const link = {
    forEachDocument(setUp) {
      documentSetUps.push(setUp);
      setUp();
    },
    isAttached: true,
    get isSite() {
      return /^(https?|file):$/.test(location.protocol);
    },
    // The permissions and the present values are known, so that the page's requests can be answered.
    isInformed: false,
    whenInformed: (act) => (link.isInformed || !link.isAttached ? act() : uninformed.push(act)),
    // Tells scproxy of something, once.
    note(finding) {
      noticeNewDocument();
      if (!link.isAttached || findings.has(finding)) return;
      findings.add(finding);
      report(finding);
    },
    ifScproxyLives(act) {
      onNextCall = act;
      if (link.isAttached) report("call");
    },
    reportProgress: () => report(`${stepsPlayed} ${clock.isSet() ? clock.unixMs() : 0}`),
  };
  const lockstep = createLockstep(link);
  const { clock } = lockstep;
  const permissions = createPermissions(link);
  const geolocation = createGeolocation(link, clock, permissions);
  const sensors = createSensors(link, clock, permissions);
  const motion = createMotion(link, clock, permissions, sensors);
  const parts = [geolocation, sensors, motion, permissions, lockstep];

  function inform() {
    link.isInformed = true;
    for (const act of uninformed.splice(0)) act();
  }

  const actions = {
    clock: lockstep.moveTo,

    fix(coords, unixMs) {
      // A fix from before this document is as old as it really is.
      const ageMs = link.isInformed ? 0 : Math.max(real.date() - unixMs, 0);
      if (coords?.heading !== undefined) motion.set("bearing", coords.heading);
      return geolocation.set(coords, clock.isSet() ? Math.floor(unixMs) : Date.now() - ageMs);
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
      inform();
    },
  };

  async function playInOrder(steps, earlier) {
    await earlier;
    let reportedAt = real.now();
    for (const [action, ...args] of steps) {
      await permissions.known();
      if (!link.isAttached) break;
      // A value counts as played before its callbacks run, since they may leave the page.
      const isValue = action === "fix" || action === "reading";
      if (isValue) stepsPlayed++;
      await actions[action](...args);
      if (isValue) await lockstep.settle();
      else stepsPlayed++;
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
    link.isAttached = false;
    inform();
    findings.clear();
    for (const part of parts) part.detach();
  }

  // The browser puts this script into new frames only while scproxy is connected.
  function isScproxyThere() {
    const frame = document.createElement("iframe");
    try {
      document.documentElement.append(frame);
      return Symbol.for("scproxy") in frame.contentWindow;
    } catch {
      return false;
    } finally {
      frame.remove();
    }
  }

  real.setInterval(() => {
    noticeNewDocument();
    if (!link.isAttached) return;
    if (stepsPlayed < stepsGiven) {
      link.reportProgress(); // We are waiting, and not blocked.
    } else if (real.now() - heardAt > SILENCE_MS) {
      heardAt = real.now();
      if (!isScproxyThere()) detach(); // Silence may also mean that its process has been suspended.
    }
  }, SILENCE_MS / 4);
  if (link.isSite && window === top) addEventListener("load", () => link.note("loaded"));

  return {
    // For a new document, before its own scripts.
    prepare({ isMarked, unixMs }) {
      link.isMarked = isMarked;
      if (unixMs !== null) lockstep.startNewDocument(unixMs);
    },

    greet(isMarked, listeners) {
      if (link.isInformed) detach(); // From a run that has died, or from before the back-forward cache.
      report = globalThis.scproxyReport ?? report;
      delete globalThis.scproxyReport;
      Object.assign(link, { isMarked, isInformed: false });
      attach(listeners);
      stepsGiven = stepsPlayed = 0;
      for (const finding of findings) report(finding);
      if (link.isSite && !isSecureContext && window === top) link.note("insecure");
      if (link.isSite && isSecureContext && !globalThis.Magnetometer) link.note("noMagnetometer");
    },

    // For a document that was open before scproxy came, with the sensor objects that it has.
    async adopt(found) {
      wasOpen = link.isSite;
      sensors.adopt(found);
      if (!link.isSite || !policyAllows("geolocation")) return;
      await permissions.obtainForEarlierWatch();
      if (!permissions.wouldPrompt()) geolocation.findEarlierWatch();
    },

    play(steps) {
      if (!link.isAttached) attach({}); // A sandbox hides its frames, so we may have taken silence for death.
      noticeNewDocument();
      if (link.isInformed) onNextCall?.();
      onNextCall = undefined;
      heardAt = real.now();
      stepsGiven += steps.length;
      playing = playInOrder(steps, playing);
      return playing;
    },

    detach,
  };
}
