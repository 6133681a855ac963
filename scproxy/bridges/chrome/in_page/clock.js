// The clock of one frame or worker, with its timers. It is the browser's own until `start`, and then the run's.
//
// While the run plays, timers fire only inside `moveTo`, so that their order never depends on real time.
// While it is paused, timers that are due run, with time standing still. After `letGo`, time runs on at 1×.

function createClock(waiting) {
  // As in HTML, a chain of timers is slowed down. Without that it would keep time from moving.
  const FREE_NESTING = 5;
  const NESTED_DELAY_MS = 4;
  const timers = new Map();
  const schedule = []; // The last is due first.
  let lastId = OWN_IDS_FROM;
  let origin; // The Unix time at which `now` was 0.
  let time = 0;
  let leftAt; // The real time at which scproxy let go of the clock.
  let isPlaying = false;
  let nesting = 0;
  let turn = 0;
  let wakeUp;

  const isStarted = () => origin !== undefined;
  const isSet = () => isStarted() && leftAt === undefined;
  const nextAt = () => schedule.at(-1)?.at ?? Infinity;
  // A Unix time has too few digits left to give finer ones the same on every date.
  const sinceOrigin = (unixMs) => Math.round((unixMs - origin) * 100) / 100;

  function now() {
    if (!isStarted()) return real.now();
    if (isSet()) return time;
    return time + real.now() - leftAt;
  }

  // Behind the timers of the same moment, which fire first.
  function placeInSchedule(at) {
    let low = 0;
    let high = schedule.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (schedule[middle].at > at) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  function enqueue(timer, at) {
    timer.at = at;
    timer.nesting = nesting + 1;
    timers.set(timer.id, timer);
    schedule.splice(placeInSchedule(at), 0, timer);
    if (schedule.at(-1) === timer) keepAlive();
    return timer.id;
  }

  function dueAfter(delay) {
    const shortest = nesting > FREE_NESTING ? NESTED_DELAY_MS : 0;
    return now() + Math.max(delay, shortest);
  }

  function addTimer(callback, delay, { repeats }) {
    if (!isStarted()) return real.setTimeout(() => inBackground(callback), delay);
    return enqueue({ id: ++lastId, callback, delay, repeats }, dueAfter(delay));
  }

  function clearTimer(id) {
    const timer = timers.get(id);
    if (!timer) {
      real.clearTimeout(id);
      return;
    }
    timers.delete(id);
    const index = schedule.lastIndexOf(timer);
    if (index >= 0) schedule.splice(index, 1);
  }

  function beginTurn(timerNesting = 0) {
    turn++;
    nesting = timerNesting;
  }

  function advanceTo(at) {
    if (at <= time) return;
    time = at;
    clock.onMoved();
  }

  // Returns what the callback does, which for a frame is a promise.
  function fireNext() {
    const timer = schedule.pop();
    if (isSet()) advanceTo(timer.at);
    beginTurn(timer.nesting);
    const result = timer.callback();
    if (!timer.repeats) timers.delete(timer.id);
    else if (timers.has(timer.id)) enqueue(timer, dueAfter(timer.delay));
    return result;
  }

  function hasTimerBy(end) {
    clock.beforeMovingTo(Math.min(nextAt(), end));
    return nextAt() <= end;
  }

  async function fireDueTimers() {
    while (!isPlaying && nextAt() <= now()) {
      await fireNext();
      await nextTask();
      beginTurn();
    }
    keepAlive();
  }

  // Has the browser fire our timers while the run is paused, and after scproxy has left.
  function keepAlive() {
    if (isPlaying) return;
    for (const listener of clock.whileNotPlaying) listener();
    real.clearTimeout(wakeUp);
    const delay = nextAt() - now();
    const willComeDue = isSet() ? delay <= 0 : delay < Infinity;
    if (willComeDue) wakeUp = real.setTimeout(() => inBackground(fireDueTimers), Math.ceil(delay));
  }

  const clock = {
    // Called once, when it first takes over from the browser's.
    onStart() {},
    // Called whenever the run begins to play.
    onPlay() {},
    // Called as the run is about to move it. It may still add earlier timers.
    beforeMovingTo(_at) {},
    // Called when the run has moved it, before any timer of the new moment.
    onMoved() {},
    // Each is called when the run stops playing, and then whenever the next timer changes.
    whileNotPlaying: [],

    now,
    origin: () => origin,
    unixMs: () => (isStarted() ? origin + now() : real.unixMs()),
    nextUnixMs: () => origin + nextAt(),
    isStarted,
    // Whether the run sets it at present.
    isSet,
    isPlaying: () => isPlaying,
    // A number that stays the same for one callback and all that follows from it.
    turn: () => turn,
    resetNesting() {
      nesting = 0;
    },

    // An error in these callbacks is ours, so the page's must go through `callPage`.
    setTimeout: (callback, delay = 0) => addTimer(callback, delay, { repeats: false }),
    setInterval: (callback, delay) => addTimer(callback, delay, { repeats: true }),
    setAlarm: (callback, at) => enqueue({ id: ++lastId, callback }, at),
    clearTimeout: clearTimer,
    sinceOrigin,

    // Sets the time with no timer fired on the way. A new document or worker begins its life then.
    start(unixMs, { isNew = false } = {}) {
      if (isSet()) {
        clock.skipTo(sinceOrigin(unixMs));
        return;
      }
      const isFirst = !isStarted();
      time = isFirst && isNew ? 0 : Math.ceil(now());
      origin = unixMs - time;
      leftAt = undefined;
      if (isFirst) clock.onStart();
    },

    skipTo(at) {
      advanceTo(at);
      keepAlive();
    },

    // Lives up to that time. Unless `isRunning`, the run is paused there.
    async moveTo(unixMs, { isRunning }) {
      const end = sinceOrigin(unixMs);
      const isLeavingThisMoment = isRunning || end > time;
      const wasPlaying = isPlaying;
      isPlaying = true;
      if (!wasPlaying) clock.onPlay();
      if (isLeavingThisMoment && !waiting.isQuiet()) await waiting.settle();
      while (isSet() && hasTimerBy(Math.max(end, time))) {
        await fireNext();
        await waiting.settle();
      }
      if (isSet()) advanceTo(end);
      beginTurn();
      isPlaying = isRunning && isSet();
      keepAlive();
    },

    letGo() {
      if (!isSet()) return;
      leftAt = real.now();
      isPlaying = false;
      keepAlive();
    },
  };
  return clock;
}
