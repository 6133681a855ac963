// The clock of one frame or worker. It is the browser's own until `start`, and from then on the run's.
//
// While the run plays, timers and frames fire only inside `moveTo`, so that their order never depends on real time.
// While it is paused, timers that are due and the browser's frames run, with time standing still.

function createClock(requests) {
  const FRAME_MS = 16;
  // As in HTML, a chain of timers is slowed down. Without that it would keep time from moving.
  const FREE_NESTING = 5;
  const NESTED_DELAY_MS = 4;
  const realFrame = globalThis.requestAnimationFrame?.bind(globalThis);
  const timers = new Map();
  const schedule = []; // The last is due first.
  const frames = new Map();
  let lastId = 1e6; // Far from the browser's own, so that clearTimeout can tell them apart.
  let origin; // The Unix time at which `now` was 0.
  let time = 0;
  let leftAt; // The real time at which scproxy let go of the clock.
  let isPlaying = false;
  let nesting = 0;
  let frameTimer;
  let wakeUp;
  let awaitsRealFrame = false;

  const isStarted = () => origin !== undefined;
  // A Unix time has too few digits left to give finer ones the same on every date.
  const sinceOrigin = (unixMs) => Math.round((unixMs - origin) * 100) / 100;

  function now() {
    if (!isStarted()) return real.now();
    return leftAt === undefined ? time : time + real.now() - leftAt;
  }

  function enqueue(timer, at) {
    timers.set(timer.id, Object.assign(timer, { at, nesting: nesting + 1 }));
    let [low, high] = [0, schedule.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (schedule[middle].at > timer.at) low = middle + 1;
      else high = middle;
    }
    schedule.splice(low, 0, timer);
    if (low === schedule.length - 1) runUnplayed();
    return timer.id;
  }

  const after = (delay) => now() + (nesting > FREE_NESTING ? Math.max(delay, NESTED_DELAY_MS) : delay);

  function addTimer(callback, delay = 0, repeats = false) {
    if (!isStarted()) return real.setTimeout(callback, delay);
    return enqueue({ id: ++lastId, callback, delay, repeats }, after(delay));
  }

  function clearTimer(id) {
    const index = schedule.lastIndexOf(timers.get(id));
    if (index >= 0) schedule.splice(index, 1);
    if (!timers.delete(id)) real.clearTimeout(id);
  }

  const nextAt = () => schedule.at(-1)?.at ?? Infinity;

  function fireNext() {
    const timer = schedule.pop();
    if (leftAt === undefined) time = Math.max(time, timer.at);
    nesting = timer.nesting;
    const result = callBack(timer.callback);
    if (!timer.repeats) timers.delete(timer.id);
    else if (timers.has(timer.id)) enqueue(timer, after(timer.delay));
    return result;
  }

  // Each callback has its promises settled before the next, as in a browser's frame.
  async function drawFrame() {
    frameTimer = clearTimer(frameTimer);
    const at = now();
    for (const id of [...frames.keys()]) {
      const callback = frames.get(id);
      nesting = 0;
      if (frames.delete(id)) await callBack(callback, at);
    }
  }

  function requestFrame(callback) {
    frames.set(++lastId, callback);
    const id = lastId;
    frameTimer ??= enqueue({ id: ++lastId, callback: drawFrame }, (Math.floor(now() / FRAME_MS) + 1) * FRAME_MS);
    runUnplayed();
    return id;
  }

  // Keeps the page alive while the run is paused, and after scproxy has left.
  function runUnplayed() {
    if (isPlaying) return;
    clock.onNextTimer?.();
    real.clearTimeout(wakeUp);
    if (nextAt() <= now() || (leftAt !== undefined && schedule.length)) {
      wakeUp = real.setTimeout(
        async () => {
          while (!isPlaying && nextAt() <= now()) {
            fireNext();
            await nextTask();
            nesting = 0;
          }
          runUnplayed();
        },
        Math.ceil(nextAt() - now()),
      );
    }
    if (frames.size && !awaitsRealFrame) {
      awaitsRealFrame = true;
      realFrame(() => {
        awaitsRealFrame = false;
        if (!isPlaying) drawFrame();
      });
    }
  }

  const clock = {
    now,
    setTimeout: (callback, delay) => addTimer(callback, delay),
    setInterval: (callback, delay) => addTimer(callback, delay, true),
    setAlarm: (callback, unixMs) => enqueue({ id: ++lastId, callback }, sinceOrigin(unixMs)),
    clearTimeout: clearTimer,
    requestFrame,
    cancelFrame: (id) => frames.delete(id),
    origin: () => origin,
    unixMs: () => origin + now(),
    nextUnixMs: () => origin + nextAt(),
    // Whether the run sets it at present.
    isSet: () => isStarted() && leftAt === undefined,

    // Sets the time with no timer fired on the way. A new document or worker begins its life then.
    start(unixMs, isNew) {
      if (clock.isSet()) {
        time = Math.max(time, sinceOrigin(unixMs));
        runUnplayed();
        return;
      }
      const isFirst = !isStarted();
      time = isFirst && isNew ? 0 : Math.ceil(now());
      origin = unixMs - time;
      leftAt = undefined;
      if (isFirst) clock.onStart();
    },

    async moveTo(unixMs, goesOn) {
      const end = sinceOrigin(unixMs);
      isPlaying = true;
      if ((goesOn || end > time) && !requests.isQuiet()) await requests.settle();
      while (clock.isSet() && nextAt() <= Math.max(end, time)) {
        await fireNext();
        await requests.settle();
      }
      if (clock.isSet()) time = Math.max(time, end);
      nesting = 0;
      isPlaying = goesOn && clock.isSet();
      runUnplayed();
    },

    letGo() {
      if (!clock.isSet()) return;
      leftAt = real.now();
      isPlaying = false;
      runUnplayed();
    },
  };
  return clock;
}
