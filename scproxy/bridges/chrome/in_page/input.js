// Makes input later than all that came before it, although time stands still in a pause.
//
// Vue drops an event that is no later than its handler. So time moves on by a millisecond, and the run catches up.

function moveOnAtInput(clock) {
  const EVENTS = [
    ...["pointerdown", "pointermove", "pointerup", "mousedown", "mousemove", "mouseup", "wheel"],
    ...["click", "dblclick", "auxclick", "contextmenu", "touchstart", "touchmove", "touchend"],
    ...["keydown", "keyup", "beforeinput", "input", "change", "submit", "cut", "copy", "paste"],
    ...["dragstart", "dragenter", "dragover", "dragleave", "drop", "dragend"],
  ];
  // These come before a move of the pointer. The browser also sends them when the page changes under it, at a time
  // that differs from run to run, so they count only in a pause.
  const HOVER_EVENTS = ["pointerout", "pointerover"];

  function moveOn(event) {
    // A test's tools make events of their own, as the app does. Only in a pause can they be the test's.
    const isInput = event.isTrusted || !clock.isPlaying();
    if (isInput && clock.isSet()) clock.skipTo(clock.now() + 1);
  }

  function moveOnInPause(event) {
    if (!clock.isPlaying()) moveOn(event);
  }

  const options = { capture: true, passive: true };
  for (const name of EVENTS) real.listen(globalThis, name, moveOn, options);
  for (const name of HOVER_EVENTS) real.listen(globalThis, name, moveOnInPause, options);
}
