// Joins a document's clock to its requests, its workers, and the documents before and after it.

function createLockstep(link) {
  // A navigation overtakes scproxy's word of the time, so the time is handed on at the end of the window's name.
  const HANDED_ON = "\nscproxy:";
  const NAVIGATION_MS = 3000;
  const requests = createRequests(() => link.note("slowRequest"));
  const clock = createClock(requests);
  const [ownName, handedOn] = window.name.split(HANDED_ON);
  if (handedOn) window.name = ownName;
  let tellWorkers = () => {};

  function handOn() {
    if (!clock.isSet()) return;
    link.reportProgress();
    requests.begin("the next page");
    const takeBack = () => {
      window.name = window.name.split(HANDED_ON)[0];
    };
    takeBack();
    window.name += HANDED_ON + clock.unixMs();
    real.setTimeout(takeBack, NAVIGATION_MS); // It may have been a download.
  }

  clock.onStart = () => {
    replaceTime(clock);
    requests.watch();
    tellWorkers = leadWorkers(clock, requests, link.reportProgress);
    link.forEachDocument(() => addEventListener("beforeunload", handOn));
  };

  function letGo() {
    clock.letGo();
    tellWorkers();
  }

  return {
    clock,
    settle: requests.settle,

    startNewDocument(unixMs) {
      clock.start(Math.max(unixMs, Number(handedOn ?? -Infinity)), true);
      if (link.isSite) addEventListener("load", requests.begin("this page"));
    },

    async moveTo(unixMs, goesOn) {
      if (unixMs === null) return letGo();
      if (!clock.isSet()) {
        if (link.isSite && clock.origin() === undefined) link.note("earlierTimers");
        clock.start(unixMs);
      }
      await clock.moveTo(unixMs, goesOn);
      tellWorkers();
    },

    attach() {},
    detach: letGo,
  };
}
