// Fires the events of an animation that the run has brought to its end. The browser's own would come only with its
// next real frame, much later in the run, and are held back.

function createEndEvents(link, clock) {
  // Until the browser has had its frame: each animation that we have announced, with the event of CSS for it.
  const announced = new Map();
  // By the id of its timer: a function that fires a `finish` for which the browser's frame came too early.
  const postponed = new Map();

  function fireFinish(animation, currentTime) {
    real.dispatch(animation, new AnimationPlaybackEvent("finish", { currentTime, timelineTime: clock.now() }));
  }

  function cssEventFor({ effect, transitionProperty, animationName }) {
    const details = {
      bubbles: true,
      elapsedTime: (effect?.getComputedTiming().activeDuration ?? 0) / 1000,
      pseudoElement: effect?.pseudoElement ?? "",
    };
    if (transitionProperty)
      return new TransitionEvent("transitionend", { ...details, propertyName: transitionProperty });
    if (animationName) return new AnimationEvent("animationend", { ...details, animationName });
    return undefined;
  }

  function holdBackFinish(event) {
    if (event.isTrusted && announced.has(event.target)) event.stopImmediatePropagation();
  }

  function holdBackCssEvent(event) {
    const keys = ["target", "pseudoElement", "propertyName", "animationName"];
    const isSame = (ours) => keys.every((key) => ours?.[key] === event[key]);
    if (event.isTrusted && [...announced.values()].some(isSame)) event.stopImmediatePropagation();
  }

  // The browser fires its events just before a frame's callbacks.
  function forgetAll() {
    announced.clear();
  }

  link.forEachDocument(() => {
    // The browser takes one for cancelled if the page replaces it between our event and that frame.
    for (const name of ["transitionend", "transitioncancel", "animationend", "animationcancel"])
      real.listen(globalThis, name, holdBackCssEvent, true);
  });

  clock.whileNotPlaying.push(() => {
    for (const [timer, fireNow] of postponed) {
      clock.clearTimeout(timer);
      real.requestAnimationFrame(fireNow);
    }
    postponed.clear();
  });

  return {
    watch: (animation) => real.listen(animation, "finish", holdBackFinish, true),

    fire(animation, currentTime) {
      const element = animation.effect?.target;
      const cssEvent = cssEventFor(animation);
      if (!announced.size) real.requestAnimationFrame(forgetAll);
      announced.set(animation, cssEvent);
      fireFinish(animation, currentTime);
      if (cssEvent && element) real.dispatch(element, cssEvent);
    },

    // Until that time, or until a pause.
    postpone(event, at) {
      event.stopImmediatePropagation();
      const { target, currentTime } = event;
      const timer = clock.setAlarm(fireNow, at);
      postponed.set(timer, fireNow);

      function fireNow() {
        postponed.delete(timer);
        fireFinish(target, currentTime);
      }
    },
  };
}
