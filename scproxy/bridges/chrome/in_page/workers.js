// A worker's clock is moved by whoever made the worker. The messages that do it travel among the app's own, so
// that each of those arrives at the moment at which it was sent. The app never sees them.

function onClockMessage(target, act) {
  const listener = (event) => {
    if (!event.data?.scproxyClock) return;
    event.stopImmediatePropagation();
    act(event.data.scproxyClock);
  };
  target.addEventListener("message", listener, true);
}

// Returns the function that tells every worker the time.
function leadWorkers(clock, requests, onNewWorker) {
  const post = globalThis.Worker?.prototype.postMessage;
  const workers = new Map();

  function tell(worker, wantsAnswer) {
    const { answers, url } = workers.get(worker);
    if (wantsAnswer) answers.push(requests.begin(url));
    post.call(worker, { scproxyClock: { unixMs: clock.isSet() ? clock.unixMs() : null, wantsAnswer } });
  }

  function forget(worker) {
    clock.clearTimeout(workers.get(worker)?.timer);
    for (const end of workers.get(worker)?.answers ?? []) end();
    workers.delete(worker);
  }

  function hear(worker, { isHello, isAnswer, isClosing, nextUnixMs }) {
    const state = workers.get(worker);
    if (isClosing) forget(worker);
    if (isClosing || !state) return;
    state.hasClock = true;
    if (isHello) tell(worker, true);
    if (isHello || isAnswer) state.answers.shift()?.();
    clock.clearTimeout(state.timer);
    if (nextUnixMs < Infinity && clock.isSet()) {
      state.timer = clock.setAlarm(() => tell(worker, true), nextUnixMs);
    }
  }

  patchClass("Worker", (browsers, args) => {
    if (!clock.isSet()) return browsers(...args);
    onNewWorker();
    const worker = browsers(...args);
    const url = String(args[0]).replace(/^(blob|data):.*/s, "$1");
    workers.set(worker, { url, answers: [requests.begin(url)] });
    onClockMessage(worker, (message) => hear(worker, message));
    worker.addEventListener("error", (event) => event instanceof ErrorEvent || forget(worker)); // It did not load.
    return worker;
  });
  patchMethod(globalThis.Worker?.prototype, "postMessage", (browsers, worker, args) => {
    const follows = workers.get(worker)?.hasClock && clock.isSet();
    if (follows) tell(worker, false);
    browsers(...args);
    if (follows) tell(worker, true);
  });
  patchMethod(globalThis.Worker?.prototype, "terminate", (browsers, worker) => {
    forget(worker);
    browsers();
  });

  return () => {
    for (const [worker, { hasClock }] of workers) if (hasClock) tell(worker, false);
  };
}

// Runs in a worker, before its own script.
function followParent(unixMs) {
  const post = postMessage.bind(globalThis);
  const requests = createRequests(() => {});
  const clock = createClock(requests);
  let tellWorkers;
  let toldUnixMs = Infinity;
  let answering;

  function say(news) {
    toldUnixMs = clock.nextUnixMs();
    post({ scproxyClock: { ...news, nextUnixMs: toldUnixMs } });
  }

  async function answer(earlier) {
    await earlier;
    await requests.settle();
    await clock.moveTo(clock.unixMs(), false);
    say({ isAnswer: true });
  }

  clock.onStart = () => {
    replaceTime(clock);
    requests.watch();
    tellWorkers = leadWorkers(clock, requests, () => {});
  };
  clock.onNextTimer = () => clock.isSet() && clock.nextUnixMs() < toldUnixMs && say({});
  clock.start(unixMs, true);
  onClockMessage(globalThis, ({ unixMs, wantsAnswer }) => {
    if (unixMs === null) clock.letGo();
    else clock.start(unixMs);
    tellWorkers();
    if (wantsAnswer) answering = answer(answering);
  });
  patchMethod(globalThis, "close", (browsers) => {
    say({ isClosing: true });
    browsers();
  });
  say({ isHello: true });
}
