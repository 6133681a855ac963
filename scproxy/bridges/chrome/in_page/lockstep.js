// Joins a document's clock to its requests, its workers, the other frames, and the documents before and after it.

function createLockstep(link) {
  // A navigation overtakes scproxy's word of the time, so the time is handed on at the end of the window's name.
  const HANDED_ON = "\nscproxy:";
  // If the document is still there after this long, the navigation was a download.
  const NAVIGATION_MS = 3000;
  const timekeeping = createTimekeeping({ onOutOfStep: link.reportOutOfStep, onNewWorker: link.reportProgress });
  const { clock, waiting, addresses, animationFrames } = timekeeping;
  const scriptLoads = createScriptLoads(link, waiting, addresses);
  const meetings = createMeetings(link, waiting);
  const handedOnUnixMs = takeHandedOnTime();
  // The time that we gave scproxy as our present, for it to begin a run at.
  let offeredUnixMs = Infinity;

  function takeHandedOnTime() {
    const [ownName, handedOn] = String(window.name).split(HANDED_ON);
    if (!handedOn) return -Infinity;
    window.name = ownName;
    return Number(handedOn);
  }

  function handOnTime() {
    if (!clock.isSet()) return;
    link.reportProgress();
    waiting.begin(addresses.peerNamed("the next page"));
    takeHandedOnTime();
    window.name += HANDED_ON + clock.unixMs();
    real.setTimeout(takeHandedOnTime, NAVIGATION_MS);
  }

  clock.onStart = () => {
    timekeeping.takeOver();
    followAnimations(link, clock, waiting);
    scriptLoads.watch();
    link.forEachDocument(() => {
      real.listen(globalThis, "beforeunload", handOnTime);
      moveOnAtInput(clock);
    });
  };

  // The clock has run on a little since we offered its time, and must not go back by that.
  function startInOpenDocument(unixMs) {
    if (link.isSite && !clock.isStarted()) link.note("earlierTimers");
    const present = clock.unixMs();
    clock.start(unixMs);
    if (unixMs >= offeredUnixMs) clock.start(present);
    offeredUnixMs = Infinity;
    meetings.join();
  }

  function letGo() {
    clock.letGo();
    timekeeping.tellWorkers();
  }

  return {
    clock,
    meetings,
    settle: waiting.settle,
    hearOfScript: scriptLoads.hear,

    awaitRejections() {
      waiting.awaitsRejections = true;
    },

    offerTime() {
      offeredUnixMs = clock.unixMs();
      return offeredUnixMs;
    },

    startNewDocument(unixMs) {
      clock.start(Math.max(unixMs, handedOnUnixMs), { isNew: true });
      meetings.join();
      if (!link.isSite) return;
      const loading = waiting.begin(addresses.peerOf(location.href));
      real.listen(globalThis, "load", loading.arrived);
    },

    // A time of null ends the lockstep.
    async moveTo(unixMs, isRunning, frameRate) {
      if (unixMs === null) {
        letGo();
        return;
      }
      if (!clock.isSet()) startInOpenDocument(unixMs);
      if (!clock.isPlaying()) scriptLoads.expectAny(); // A test may have done anything in the pause.
      animationFrames.setRate(frameRate);
      await clock.moveTo(unixMs, { isRunning });
      timekeeping.tellWorkers();
    },

    attach() {},

    detach() {
      scriptLoads.detach();
      meetings.leave();
      letGo();
    },
  };
}
