// Keeps a page's animations from falling behind the clock: those of `element.animate`, and those of CSS.
//
// The browser goes on playing them in real time, so that they also end during a pause. When the run is quicker, it
// pushes them on. The page sees their start times, and the document's timeline, by the clock.

function followAnimations(link, clock, waiting) {
  // One that is over as soon as it begins says so with the next frame.
  const NEXT_FRAME_MS = 16;
  // A look makes the browser work out its styles, so one serves for a fix and the frames that follow it.
  const LOOK_AFTER_MS = 50;
  const ROUNDING_MS = 0.01;
  const timelineTime = accessorOf(AnimationTimeline, "currentTime");
  const currentTime = accessorOf(Animation, "currentTime");
  const finish = unbound(Animation.prototype.finish);
  const animationsOf = unbound(Document.prototype.getAnimations);
  const endEvents = createEndEvents(link, clock);
  // For each whose end the page has yet to hear of: where it was, when that was by the clock, and a timer for its end.
  const followed = new Map();

  const isByTime = (animation) => animation.timeline === document.timeline;
  const aheadOfBrowserMs = () => clock.now() - timelineTime.get(document.timeline);

  function forget(animation) {
    clock.clearTimeout(followed.get(animation)?.timer);
    followed.delete(animation);
  }

  function timeLeftMs(animation) {
    const rate = animation.playbackRate;
    const endTime = rate > 0 ? (animation.effect?.getComputedTiming().endTime ?? 0) : 0;
    return rate ? (endTime - currentTime.get(animation)) / rate : Infinity;
  }

  function onBrowsersFinish(event) {
    if (event.isTrusted && event.target.playState === "finished") forget(event.target);
  }

  // After the page has started or changed it.
  function follow(animation, { wasOver = false, at = clock.now() } = {}) {
    forget(animation);
    const isOver = animation.playState === "finished";
    const hasEndToCome = isOver ? !wasOver : animation.playState === "running";
    if (!hasEndToCome || !isByTime(animation)) return;
    const state = { position: currentTime.get(animation), at };
    const leftMs = isOver ? NEXT_FRAME_MS : timeLeftMs(animation);
    if (leftMs < Infinity) state.timer = clock.setAlarm(() => end(animation), at + leftMs);
    followed.set(animation, state);
    endEvents.watch(animation);
    real.listen(animation, "finish", onBrowsersFinish, true);
  }

  function catchUp(animation) {
    const state = followed.get(animation);
    if (!state || animation.playState === "idle") return;
    const rate = animation.playbackRate;
    const position = state.position + (clock.now() - state.at) * rate;
    const isBehind = (position - currentTime.get(animation)) * rate > 0;
    if (isBehind && animation.playState !== "finished") currentTime.set(animation, position);
  }

  function end(animation) {
    catchUp(animation);
    forget(animation);
    if (timeLeftMs(animation) > ROUNDING_MS || animation.playState === "paused") {
      follow(animation); // It has been made longer, or stopped.
    } else if (animation.playState !== "idle") {
      finish(animation);
      endEvents.fire(animation, currentTime.get(animation));
    }
  }

  // CSS starts and stops animations with no call that we could stand in for.
  function lookForChanges(at) {
    for (const animation of animationsOf(document)) {
      if (!followed.has(animation) && animation.playState === "running") follow(animation, { at });
    }
    for (const animation of followed.keys()) {
      if (animation.playState === "paused") catchUp(animation);
      if (animation.playState === "paused" || animation.playState === "idle") forget(animation);
    }
  }

  function changing(original, animation, args) {
    catchUp(animation);
    const wasOver = animation.playState === "finished" && !followed.has(animation);
    const result = original(...args);
    follow(animation, { wasOver });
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
    changing(original, animation, [isOnClock ? given - aheadOfBrowserMs() : given]);
  });
  patchAccessor(Animation.prototype, "startTime", "get", (original, animation) => {
    catchUp(animation);
    const start = original();
    return isByTime(animation) && start !== null ? start + aheadOfBrowserMs() : start;
  });
  patchAccessor(AnimationTimeline.prototype, "currentTime", "get", (original, timeline) =>
    timeline === document.timeline ? clock.now() : original(),
  );

  // When the page's code first ran, and when it last did, since we have looked.
  let busy;
  waiting.onSettled = () => {
    busy = { from: busy?.from ?? clock.now(), to: clock.now() };
  };
  clock.beforeMovingTo = (at) => {
    if (!busy || at < busy.from + LOOK_AFTER_MS) return;
    lookForChanges(busy.to);
    busy = undefined;
  };

  // So that a test that looks at a paused page finds each animation where it should be.
  let caughtUpAt;
  clock.whileNotPlaying.push(() => {
    if (!clock.isSet() || caughtUpAt === clock.now()) return;
    caughtUpAt = clock.now();
    for (const animation of followed.keys()) catchUp(animation);
  });
}
