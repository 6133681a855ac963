// Serves requestAnimationFrame: by the run's clock while it plays, and by the browser's own frames while it does not.
//
// Drawing is most of what a map costs, so a chain, in which each frame asks for the next, gets only the run's frame
// rate. Code that waits for a frame or two is no chain, and is not held up.

function createAnimationFrames(clock) {
  const SCREEN_RATE_HZ = 60;
  const QUICK_FRAME_MS = 16;
  const QUICK_FRAMES = 2;
  // Fixes mostly come on whole seconds. A frame just before shows an animation as far on as a screen would have.
  const LEAD_MS = 1;
  // GSAP takes a gap of over half a second for a hang, and lets its animations move by only 33 ms in it.
  const LOWEST_RATE_FOR_GSAP_HZ = 4;
  // By id: the page's callback, and how many frames of its chain came before it.
  const requests = new Map();
  let lastId = OWN_IDS_FROM;
  let rateHz = SCREEN_RATE_HZ;
  let next; // The next frame's time, and its timer.
  let drawing; // The clock's turn in which a frame was last drawn, and the depth of what is requested in it.
  let awaitsRealFrame = false;

  function periodMs() {
    const lowestHz = "gsapVersions" in globalThis ? LOWEST_RATE_FOR_GSAP_HZ : 0;
    return 1000 / Math.max(rateHz, lowestHz);
  }

  function nextRegularFrame() {
    const period = periodMs();
    const first = clock.sinceOrigin(Math.floor(clock.origin() / 1000) * 1000) - LEAD_MS;
    const ROUNDING = 1e-6;
    const framesSoFar = Math.floor((clock.now() - first) / period + ROUNDING);
    return first + (framesSoFar + 1) * period;
  }

  function drawBy(at) {
    if (next && next.at <= at) return;
    clock.clearTimeout(next?.timer);
    next = { at, timer: clock.setAlarm(draw, at) };
  }

  async function draw() {
    clock.clearTimeout(next?.timer);
    next = undefined;
    drawing = undefined;
    const at = clock.now();
    for (const [id, { callback, depth }] of [...requests]) {
      // The frames of a pause do not count, since their number differs from run to run.
      const nextDepth = clock.isPlaying() ? Math.min(depth + 1, QUICK_FRAMES) : depth;
      // What the last callback's promises go on to request belongs to its chain, and not to this one.
      if (clock.isPlaying() && drawing && drawing.depth !== nextDepth) await nextTask();
      if (!requests.delete(id)) continue;
      drawing = { turn: clock.turn(), depth: nextDepth };
      clock.resetNesting();
      await callPage(callback, at);
    }
  }

  function drawWithBrowser() {
    if (clock.isPlaying() || !requests.size || awaitsRealFrame) return;
    awaitsRealFrame = true;
    real.requestAnimationFrame(() => {
      awaitsRealFrame = false;
      if (!clock.isPlaying()) inBackground(draw);
    });
  }

  clock.whileNotPlaying.push(drawWithBrowser);

  return {
    rate: () => rateHz,

    setRate(hz) {
      rateHz = hz ?? SCREEN_RATE_HZ;
    },

    request(callback) {
      const id = ++lastId;
      const depth = drawing?.turn === clock.turn() ? drawing.depth : 0;
      requests.set(id, { callback, depth });
      if (depth < QUICK_FRAMES) drawBy(clock.now() + Math.min(QUICK_FRAME_MS, periodMs()));
      else drawBy(nextRegularFrame());
      drawWithBrowser();
      return id;
    },

    // Whether it was one of ours.
    cancel: (id) => requests.delete(id),
  };
}
