// What every app has: a story of what happened in it, which must be the same in lockstep as at 1×.

window.story = [];
export const root = document.getElementById("app");

export function tell(...what) {
  window.story.push(what.join(" "));
}

// The route has a fix each second, and its latitude says which.
export function secondOf(latitude) {
  return Math.round((latitude - 48) * 10_000);
}

export function ready() {
  window.isReady = true;
}

export function watch(onFix) {
  navigator.geolocation.watchPosition(
    ({ coords }) => onFix(secondOf(coords.latitude), coords),
    (error) => tell("error", error.code),
  );
  ready();
}
