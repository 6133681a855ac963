// A document's side of the connection to scproxy: what the other parts know of it, and how they report to it.

// Adds a listener to the window, and returns a function that says whether it is still called.
function probeListeners() {
  const NAME = "scproxy-probe";
  real.listen(globalThis, NAME, (event) => event.preventDefault());
  return () => !real.dispatch(globalThis, new Event(NAME, { cancelable: true }));
}

function createLink({ describeProgress }) {
  const findings = new Set();
  const uninformed = [];
  const roundTrips = [];
  const documentSetUps = [];
  // Reports wait here until scproxy has greeted us.
  const unsent = [];
  let send = (report) => unsent.push(report);
  let knownDocument = document;
  let areListenersAlive = probeListeners();
  let reportedProgress;

  const link = {
    isAttached: true,
    // scproxy has put its mark among the permissions: see permissions.js.
    isMarked: false,
    // The permissions and the present values are known, so that the page's requests can be answered.
    isInformed: false,

    get isSite() {
      return /^(https?|file):$/.test(location.protocol);
    },

    // A new window or frame begins with an empty document. The next may take over its globals, but not its listeners.
    // `document.open` also removes them.
    forEachDocument(setUp) {
      documentSetUps.push(setUp);
      setUp();
    },

    noticeNewDocument() {
      if (document === knownDocument && areListenersAlive()) return;
      knownDocument = document;
      areListenersAlive = probeListeners();
      for (const setUp of documentSetUps) setUp();
    },

    whenInformed(act) {
      if (link.isInformed || !link.isAttached) act();
      else uninformed.push(act);
    },

    inform() {
      link.isInformed = true;
      for (const act of uninformed.splice(0)) act();
    },

    // Tells scproxy of something, once.
    note(finding) {
      link.noticeNewDocument();
      if (!link.isAttached || findings.has(finding)) return;
      findings.add(finding);
      send(`finding ${finding}`);
    },

    reportProgress() {
      reportedProgress = describeProgress();
      send(`progress ${reportedProgress}`);
    },

    // Goes just before an entry of the app's log.
    markEntry() {
      if (!link.isAttached || describeProgress() === reportedProgress) return;
      reportedProgress = describeProgress();
      send(`entryAt ${reportedProgress}`);
    },

    reportOutOfStep: (kind, url, count) => send(`outOfStep ${kind} ${count} ${url}`),
    reportFailure: (text) => send(`failure ${text}`),

    // Resolves once scproxy has answered, after all that it had to tell us before; to false if it has gone.
    roundTrip() {
      if (!link.isAttached) return false;
      const { promise, resolve } = deferred();
      roundTrips.push(resolve);
      send("echo");
      return promise;
    },

    isOnRoundTrip: () => roundTrips.length > 0,
    hearEcho: () => roundTrips.shift()?.(true),

    connect(binding) {
      send = binding ?? send;
      for (const report of unsent.splice(0)) send(report);
    },

    detach() {
      link.isAttached = false;
      link.inform();
      findings.clear();
      for (const resolve of roundTrips.splice(0)) resolve(false);
    },
  };
  for (const name of ["open", "write", "writeln"]) {
    patchMethod(Document.prototype, name, (original, _, args) => {
      const result = original(...args);
      link.noticeNewDocument();
      return result;
    });
  }
  return link;
}
