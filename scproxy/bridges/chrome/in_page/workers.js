// A worker's clock is moved by whoever made the worker. The messages that do it travel among the app's own, so
// that each of those arrives at the moment at which it was sent.

const CLOCK_KEY = "scproxyClock";

// Returns the function that tells every worker the time.
function leadWorkers({ clock, waiting, addresses, animationFrames }, { onOutOfStep, onNewWorker }) {
  // Longer than a worker waits for a request of its own, so that a slow request is not held against the worker.
  const PATIENCE_MS = 1.5 * FULL_PATIENCE_MS;
  const post = unbound(Worker?.prototype.postMessage);
  // For each worker: the answers that it owes, whether it has a clock yet, and our timer for its next one.
  const workers = new Map();

  function tell(worker, { wantsAnswer }) {
    const { answers, peer } = workers.get(worker);
    if (wantsAnswer) answers.push(waiting.begin(peer));
    const unixMs = clock.isSet() ? clock.unixMs() : null;
    post(worker, { [CLOCK_KEY]: { unixMs, frameRate: animationFrames.rate(), wantsAnswer } });
  }

  function forget(worker) {
    const state = workers.get(worker);
    if (!state) return;
    clock.clearTimeout(state.timer);
    for (const answer of state.answers) answer.dropped();
    workers.delete(worker);
  }

  function hear(worker, { isHello, isAnswer, isClosing, outOfStep, failure, nextUnixMs }) {
    if (failure) reportOwnError(failure);
    if (outOfStep) onOutOfStep(...outOfStep);
    if (isClosing) forget(worker);
    const state = workers.get(worker);
    if (!state) return;
    state.hasClock = true;
    if (isHello) tell(worker, { wantsAnswer: true });
    if (isHello || isAnswer) state.answers.shift()?.arrived();
    clock.clearTimeout(state.timer);
    if (nextUnixMs < Infinity && clock.isSet()) {
      state.timer = clock.setAlarm(() => tell(worker, { wantsAnswer: true }), clock.sinceOrigin(nextUnixMs));
    }
  }

  patchClass("Worker", (original, args) => {
    if (!clock.isSet()) return original(...args);
    onNewWorker();
    const worker = original(...args);
    const { name } = addresses.addressOf(args[0]);
    const peer = addresses.createPeer(name, PATIENCE_MS);
    workers.set(worker, { peer, answers: [waiting.begin(peer)], hasClock: false });
    onOwnMessage(worker, CLOCK_KEY, (message) => hear(worker, message));
    real.listen(worker, "error", (event) => {
      const hasLoaded = event instanceof ErrorEvent;
      if (!hasLoaded) forget(worker);
    });
    return worker;
  });
  patchMethod(Worker?.prototype, "postMessage", (original, worker, args) => {
    const follows = workers.get(worker)?.hasClock && clock.isSet();
    if (follows) tell(worker, { wantsAnswer: false });
    original(...args);
    if (follows) tell(worker, { wantsAnswer: true });
  });
  patchMethod(Worker?.prototype, "terminate", (original, worker) => {
    forget(worker);
    original();
  });

  return () => {
    for (const [worker, { hasClock }] of workers) {
      if (hasClock) tell(worker, { wantsAnswer: false });
    }
  };
}

// Runs in a worker, before its own script.
function followParent(startUnixMs) {
  const timekeeping = createTimekeeping({ onOutOfStep: (...outOfStep) => say({ outOfStep }), onNewWorker() {} });
  const { clock, waiting, animationFrames } = timekeeping;
  // When our next timer is due, as far as the parent knows.
  let toldUnixMs = Infinity;
  let answering;

  function say(news) {
    toldUnixMs = clock.nextUnixMs();
    real.postMessage(globalThis, { [CLOCK_KEY]: { ...news, nextUnixMs: toldUnixMs } });
  }

  async function answerAfter(earlier) {
    await earlier;
    await waiting.settle();
    await clock.moveTo(clock.unixMs(), { isRunning: false });
    say({ isAnswer: true });
  }

  function hear({ unixMs, frameRate, wantsAnswer }) {
    animationFrames.setRate(frameRate);
    if (unixMs === null) clock.letGo();
    else clock.start(unixMs);
    timekeeping.tellWorkers();
    if (wantsAnswer) answering = inBackground(() => answerAfter(answering));
  }

  reportOwnError = (failure) => say({ failure });
  clock.onStart = timekeeping.takeOver;
  clock.whileNotPlaying.push(() => {
    if (clock.isSet() && clock.nextUnixMs() < toldUnixMs) say({});
  });
  clock.start(startUnixMs, { isNew: true });
  onOwnMessage(globalThis, CLOCK_KEY, hear);
  patchMethod(globalThis, "close", (original) => {
    say({ isClosing: true });
    original();
  });
  say({ isHello: true });
}
