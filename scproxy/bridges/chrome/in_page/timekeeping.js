// The clock of a document or of a worker, with all that it waits for.

function createTimekeeping({ onOutOfStep, onNewWorker }) {
  const waiting = createWaiting();
  const addresses = createAddresses(onOutOfStep);
  const clock = createClock(waiting);
  const animationFrames = createAnimationFrames(clock);
  const timekeeping = {
    waiting,
    addresses,
    clock,
    animationFrames,
    tellWorkers() {},

    // Until this is called, the page's time and requests are left as they are.
    takeOver() {
      replaceTime(clock, animationFrames);
      watchRequests(clock, waiting, addresses);
      watchSockets(waiting, addresses, onOutOfStep);
      timekeeping.tellWorkers = leadWorkers(timekeeping, { onOutOfStep, onNewWorker });
    },
  };
  return timekeeping;
}
