// Has a page's animations go by the clock: those of `element.animate`, and those of CSS.
//
// While the run plays, the browser holds them still, and only the clock moves them. In a pause the browser plays them
// in real time, so that they also end there. The page sees their start times, and the document's timeline, by the clock.

function followAnimations(link, clock, waiting) {
  // One that is over as soon as it begins says so with the next frame.
  const NEXT_FRAME_MS = 16;
  // A look makes the browser work out its styles, so one serves for a fix and the frames that follow it.
  const LOOK_AFTER_MS = 50;
  const ROUNDING_MS = 0.01;
  const timelineTime = accessorOf(AnimationTimeline, "currentTime");
  const currentTime = accessorOf(Animation, "currentTime");
  const startTime = accessorOf(Animation, "startTime");
  const playbackRate = accessorOf(Animation, "playbackRate");
  const finish = unbound(Animation.prototype.finish);
  const animationsOf = unbound(Document.prototype.getAnimations);
  const endEvents = createEndEvents(link, clock);
  // For each whose end the page has yet to hear of: where it was, when that was by the clock, and a timer for its end.
  const followed = new Map();
  // Any other is one that CSS has begun since we last looked.
  const known = new WeakSet(animationsOf(document));
  // The browser has a rate of 0 for one that is held, which leaves it "running". The page sees the rate that is here.
  const heldRates = new WeakMap();
  // When the page's code first ran, and when it last did, since we have looked.
  let busy;
  // Our request for the browser's next frame, while the run plays.
  let realFrame;

  const isByTime = (animation) => animation.timeline === document.timeline;
  const isRunning = (animation) => animation.playState === "running" && isByTime(animation);
  const endTimeOf = (animation) => animation.effect?.getComputedTiming().endTime ?? 0;
  const aheadOfBrowserMs = () => clock.now() - timelineTime.get(document.timeline);

  function hold(animation) {
    if (heldRates.has(animation) || !isRunning(animation)) return;
    heldRates.set(animation, playbackRate.get(animation));
    playbackRate.set(animation, 0);
  }

  function release(animation) {
    if (heldRates.has(animation)) playbackRate.set(animation, heldRates.get(animation));
    heldRates.delete(animation);
  }

  function forget(animation) {
    clock.clearTimeout(followed.get(animation)?.timer);
    followed.delete(animation);
    release(animation);
  }

  function onBrowsersFinish(event) {
    if (!event.isTrusted || event.target.playState !== "finished") return;
    const state = followed.get(event.target);
    if (state?.isOver && clock.isPlaying()) endEvents.postpone(event, state.endsAt);
    forget(event.target);
  }

  // The browser would put off a start, a pause or a new rate until its next frame.
  function takeEffect(animation, position) {
    if (animation.playState === "running") startTime.set(animation, timelineTime.get(document.timeline));
    currentTime.set(animation, position);
  }

  // After the page has started or changed it.
  function follow(animation, { wasOver = false, at = clock.now(), position = currentTime.get(animation) } = {}) {
    forget(animation);
    known.add(animation);
    if (animation.pending && isByTime(animation)) takeEffect(animation, position);
    const isOver = animation.playState === "finished";
    const hasEndToCome = isOver ? !wasOver : animation.playState === "running";
    if (!hasEndToCome || !isByTime(animation)) return;
    const rate = isOver ? 0 : playbackRate.get(animation);
    const endTime = endTimeOf(animation);
    const state = { position, at, rate, endTime, isOver, endsAt: isOver ? at + NEXT_FRAME_MS : Infinity };
    if (rate) state.endsAt = at + ((rate > 0 ? endTime : 0) - position) / rate;
    if (state.endsAt < Infinity) state.timer = clock.setAlarm(() => end(animation), state.endsAt);
    followed.set(animation, state);
    endEvents.watch(animation);
    real.listen(animation, "finish", onBrowsersFinish, true);
    if (clock.isPlaying()) hold(animation);
  }

  // It stops just short of its end, and never goes back from where a pause left it. Either would fire events of CSS.
  function catchUp({ position, at, rate, endsAt }, animation) {
    const due = position + (Math.min(clock.now(), endsAt - ROUNDING_MS) - at) * rate;
    const present = currentTime.get(animation);
    if (present !== null && (due - present) * rate > 0) currentTime.set(animation, due);
  }

  function hasChanged(animation) {
    const isStopped = animation.playState === "paused" || animation.playState === "idle";
    return isStopped || endTimeOf(animation) !== followed.get(animation).endTime;
  }

  function end(animation) {
    if (hasChanged(animation)) {
      follow(animation);
      return;
    }
    forget(animation);
    finish(animation);
    endEvents.fire(animation, currentTime.get(animation));
  }

  // CSS starts, stops and changes animations with no call that we could stand in for.
  function lookForChanges(at) {
    for (const animation of [...followed.keys()]) {
      if (hasChanged(animation)) follow(animation);
    }
    for (const animation of animationsOf(document)) {
      if (followed.has(animation) || !isRunning(animation)) continue;
      follow(animation, { at, position: known.has(animation) ? currentTime.get(animation) : 0 });
    }
  }

  function noteBusy() {
    busy = { from: busy?.from ?? clock.now(), to: clock.now() };
  }

  // The next look may be far off in real time, as when time waits for a reply.
  function holdNewOnesAtEachFrame() {
    for (const animation of animationsOf(document)) {
      if (heldRates.has(animation) || !isRunning(animation)) continue;
      hold(animation);
      if (!busy) noteBusy();
    }
    realFrame = real.requestAnimationFrame(() => inBackground(holdNewOnesAtEachFrame));
  }

  function changing(original, animation, args) {
    release(animation);
    const wasOver = animation.playState === "finished" && !followed.has(animation);
    try {
      return original(...args);
    } finally {
      follow(animation, { wasOver });
    }
  }

  patchMethod(Element.prototype, "animate", (original, _, args) => {
    const animation = original(...args);
    follow(animation);
    return animation;
  });
  for (const name of ["play", "pause", "reverse", "cancel", "finish", "updatePlaybackRate"]) {
    patchMethod(Animation.prototype, name, changing);
  }
  patchAccessor(Animation.prototype, "currentTime", "set", changing);
  patchAccessor(Animation.prototype, "playbackRate", "set", changing);
  patchAccessor(
    Animation.prototype,
    "playbackRate",
    "get",
    (original, animation) => heldRates.get(animation) ?? original(),
  );

  patchAccessor(Animation.prototype, "startTime", "set", (original, animation, [given]) => {
    const isOnClock = isByTime(animation) && typeof given === "number";
    changing(original, animation, [isOnClock ? given - aheadOfBrowserMs() : given]);
  });
  patchAccessor(Animation.prototype, "startTime", "get", (original, animation) => {
    const state = followed.get(animation);
    if (state?.rate) return state.at - state.position / state.rate;
    const start = original();
    return isByTime(animation) && start !== null ? start + aheadOfBrowserMs() : start;
  });
  patchAccessor(AnimationTimeline.prototype, "currentTime", "get", (original, timeline) =>
    timeline === document.timeline ? clock.now() : original(),
  );

  waiting.onSettled = noteBusy;
  clock.beforeMovingTo = (at) => {
    if (!busy || at < busy.from + LOOK_AFTER_MS) return;
    lookForChanges(busy.to);
    busy = undefined;
  };
  clock.onMoved = () => followed.forEach(catchUp);
  clock.onPlay = () => {
    for (const animation of followed.keys()) hold(animation);
    holdNewOnesAtEachFrame();
  };
  clock.whileNotPlaying.push(() => {
    if (realFrame === undefined) return;
    real.cancelAnimationFrame(realFrame);
    realFrame = undefined;
    for (const animation of [...followed.keys(), ...animationsOf(document)]) release(animation);
  });
}
