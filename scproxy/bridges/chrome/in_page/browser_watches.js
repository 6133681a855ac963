// The watches that we have in the browser itself.
//
// A watch that the page began before we came is out of our reach, and hears the browser's override instead. A watch
// of ours beside it, the witness, tells when the override has arrived.

function createBrowserWatches() {
  const WITNESS_TIMEOUT_MS = 100;
  const { geolocation } = navigator;
  const watchPosition = Geolocation.prototype.watchPosition.bind(geolocation);
  const clearWatch = Geolocation.prototype.clearWatch.bind(geolocation);
  const bell = createBell();
  let ownCount = 0;
  let witness;
  let witnessed; // Coordinates, or null for an error.

  function watch(...args) {
    ownCount++;
    return watchPosition(...args);
  }

  function hear(coords) {
    witnessed = coords;
    bell.ring();
  }

  function hasWitnessed(coords) {
    if (witnessed === undefined) return false;
    return ["latitude", "longitude", "accuracy"].every((key) => witnessed?.[key] === coords?.[key]);
  }

  return {
    watch,
    clearWatch,
    getCurrentPosition: Geolocation.prototype.getCurrentPosition.bind(geolocation),
    hasWitness: () => witness !== undefined,

    // The browser numbers its watches from 1.
    hasPageWatched() {
      const probe = watch(() => {});
      clearWatch(probe);
      return probe > ownCount;
    },

    startWitness() {
      witness ??= watch(
        (position) => hear(position.coords),
        () => hear(null),
      );
    },

    stopWitness() {
      clearWatch(witness);
      witness = undefined;
    },

    async untilWitnessed(coords) {
      const end = real.now() + WITNESS_TIMEOUT_MS;
      while (!hasWitnessed(coords) && real.now() < end) await bell.wait(end - real.now());
    },
  };
}
