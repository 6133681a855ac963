// Makes input later than all that came before it, although time stands still in a pause.
//
// Vue drops an event that is no later than its handler. So time moves on by a millisecond, and the run catches up.

function moveOnAtInput(clock) {
  const EVENTS = [
    ...["pointerdown", "pointermove", "pointerup", "mousedown", "mousemove", "mouseup", "wheel"],
    ...["click", "dblclick", "auxclick", "contextmenu", "touchstart", "touchmove", "touchend"],
    ...["keydown", "keyup", "input", "change", "submit", "paste", "dragstart", "drop"],
  ];

  function moveOn(event) {
    // A test's tools make events of their own, as the app does. Only in a pause can they be the test's.
    const isInput = event.isTrusted || !clock.isPlaying();
    if (isInput && clock.isSet()) clock.skipTo(clock.now() + 1);
  }

  for (const name of EVENTS) real.listen(globalThis, name, moveOn, { capture: true, passive: true });
}
