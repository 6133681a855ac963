// Keeps the animations that a page's scripts start, as with `element.animate`, from falling behind the clock.
//
// The browser goes on playing them in real time, so that they also end during a pause. When the run is quicker, it
// pushes them on. The page sees their start times, and the document's timeline, by the clock.

function followWebAnimations(clock) {
  const timeline = document.timeline;
  const timelineTime = accessorOf(AnimationTimeline, "currentTime");
  const currentTime = accessorOf(Animation, "currentTime");
  const finish = unbound(Animation.prototype.finish);
  // For each that is running: where it was, when that was by the clock, and the timer for its end.
  const running = new Map();
  // Those whose `finish` event we have fired. The browser's own comes only with its next real frame.
  const announced = new WeakSet();

  const isByTime = (animation) => animation.timeline === timeline;
  const isRunning = (animation) => isByTime(animation) && animation.playState === "running";
  const aheadOfBrowserMs = () => clock.now() - timelineTime.get(timeline);

  function forget(animation) {
    clock.clearTimeout(running.get(animation)?.timer);
    running.delete(animation);
  }

  function holdBackSecondFinish(event) {
    if (event.isTrusted && announced.delete(event.target)) event.stopImmediatePropagation();
  }

  function timeLeftMs(animation) {
    const rate = animation.playbackRate;
    const end = rate > 0 ? (animation.effect?.getComputedTiming().endTime ?? 0) : 0;
    return rate ? (end - currentTime.get(animation)) / rate : Infinity;
  }

  // After the page has started or changed it.
  function follow(animation) {
    forget(animation);
    if (!isRunning(animation)) return;
    const state = { position: currentTime.get(animation), at: clock.now() };
    const leftMs = timeLeftMs(animation);
    if (leftMs < Infinity) state.timer = clock.setAlarm(() => end(animation), clock.now() + leftMs);
    running.set(animation, state);
    real.listen(animation, "finish", holdBackSecondFinish, true);
  }

  function catchUp(animation) {
    const state = running.get(animation);
    if (!state) return;
    if (!isRunning(animation)) {
      forget(animation);
      return;
    }
    const rate = animation.playbackRate;
    const position = state.position + (clock.now() - state.at) * rate;
    const isBehind = (position - currentTime.get(animation)) * rate > 0;
    if (isBehind) currentTime.set(animation, position);
  }

  function end(animation) {
    const ROUNDING_MS = 0.01;
    const wasRunning = isRunning(animation);
    catchUp(animation);
    forget(animation);
    if (!wasRunning) return;
    if (timeLeftMs(animation) > ROUNDING_MS) {
      follow(animation); // Its effect has been made longer.
      return;
    }
    finish(animation);
    announced.add(animation);
    const times = { currentTime: currentTime.get(animation), timelineTime: clock.now() };
    real.dispatch(animation, new AnimationPlaybackEvent("finish", times));
  }

  function changing(original, animation, args) {
    catchUp(animation);
    const result = original(...args);
    follow(animation);
    return result;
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
  patchAccessor(Animation.prototype, "currentTime", "get", (original, animation) => {
    catchUp(animation);
    return original();
  });

  patchAccessor(Animation.prototype, "startTime", "set", (original, animation, [given]) => {
    const isOnClock = isByTime(animation) && typeof given === "number";
    original(isOnClock ? given - aheadOfBrowserMs() : given);
    follow(animation);
  });
  patchAccessor(Animation.prototype, "startTime", "get", (original, animation) => {
    catchUp(animation);
    const start = original();
    return isByTime(animation) && start !== null ? start + aheadOfBrowserMs() : start;
  });
  patchAccessor(AnimationTimeline.prototype, "currentTime", "get", (original, self) =>
    self === timeline ? clock.now() : original(),
  );

  // So that a test that looks at a paused page finds each animation where it should be.
  let caughtUpAt;
  clock.whileNotPlaying.push(() => {
    if (!clock.isSet() || caughtUpAt === clock.now()) return;
    caughtUpAt = clock.now();
    for (const animation of [...running.keys()]) catchUp(animation);
  });
}
