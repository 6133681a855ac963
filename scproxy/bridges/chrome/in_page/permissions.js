// Decides what the page may have. Where the browser would ask its user, we say yes in the user's place, so that
// nothing is granted in the browser and no other tab gains anything. What has been denied stays denied.

// Whether this frame may use a feature at all.
function policyAllows(feature) {
  return isSecureContext && (document.featurePolicy?.allowsFeature(feature) ?? true);
}

function createPermissions(link) {
  // scproxy denies this, as a mark. If the mark has gone, a test has cleared the permissions.
  const MARK = "local-fonts";
  // Nobody denies this, except by granting a list that leaves it out. Such a list is not aimed at the sensors.
  const UNLISTED = "screen-wake-lock";
  const NAMES = ["geolocation", "accelerometer", MARK, UNLISTED];
  // A query that is under way while the window changes its document never ends.
  const RETRY_MS = 200;
  const query = navigator.permissions?.query.bind(navigator.permissions);
  const stateOf = PermissionStatus && accessorOf(PermissionStatus, "state").get;
  // Those for the location that the page has asked for.
  const pagesStatuses = [];
  // Ours, by name. They are kept for their change events.
  let statuses;
  let states = {};
  let wasGranted = false;
  let checking;
  let lastRead = 0;

  function isLocationAllowed() {
    if (states.geolocation === "granted") return true;
    if (states.geolocation === "denied") return false;
    const isCleared = wasGranted || (link.isMarked && states[MARK] === "prompt");
    return !isCleared;
  }

  const permissions = {
    onLocationDenied() {},

    allowsLocation() {
      if (isLocationAllowed()) return true;
      if (link.isSite && policyAllows("geolocation")) link.note(permissions.isRefused() ? "refused" : "denied");
      return false;
    },
    allowsSensors: () => states.accelerometer !== "denied" || states[UNLISTED] === "denied",
    isGrantedByBrowser: () => states.geolocation === "granted",
    // The location alone is denied. A browser without a window does that by itself, where it would ask its user.
    isRefused: () => states.geolocation === "denied" && states[UNLISTED] !== "denied",
    known: () => checking?.promise,

    // The browser's states flicker while a test sets them, so they are always read anew.
    check() {
      checking ??= deferred();
      const number = ++lastRead;
      inBackground(() => read(number));
      return checking.promise;
    },

    attach() {},

    detach() {
      wasGranted = false;
    },
  };

  // Undefined where the browser does not know the name.
  async function readState(name) {
    let status;
    try {
      status = await query({ name });
    } catch {
      return undefined;
    }
    if (!statuses[name]) {
      statuses[name] = status;
      real.listen(status, "change", permissions.check);
    }
    return stateOf(status);
  }

  // Only the last read counts.
  async function read(number) {
    const isWanted = () => number === lastRead && checking;
    const retry = real.setTimeout(() => isWanted() && inBackground(() => read(number)), RETRY_MS);
    const asking = NAMES.map((name) => [name, readState(name)]);
    const found = {};
    for (const [name, state] of asking) found[name] = await state;
    real.clearTimeout(retry);
    if (!isWanted()) return;
    checking.resolve();
    checking = undefined;
    await takeStates(found);
  }

  async function takeStates(found) {
    if (link.isInformed && states.geolocation === "granted") wasGranted = true;
    const wasAllowed = isLocationAllowed();
    states = found;
    if (!link.isInformed || !wasAllowed || isLocationAllowed()) return;
    // The permissions are also cleared when scproxy dies, which is no denial.
    if (await link.roundTrip()) announceDenial();
  }

  function announceDenial() {
    if (permissions.allowsLocation()) return;
    permissions.onLocationDenied();
    const browserHasAnnouncedIt = states.geolocation !== "prompt" || wasGranted;
    if (browserHasAnnouncedIt) return;
    for (const status of pagesStatuses) real.dispatch(status, new Event("change"));
  }

  patchMethod(Permissions?.prototype, "query", async (original, _, args) => {
    const status = await original(...args);
    if (status.name === "geolocation") pagesStatuses.push(status);
    await permissions.check();
    return status;
  });
  patchAccessor(PermissionStatus?.prototype, "state", "get", (original, status) => {
    const state = original();
    if (!link.isAttached) return state;
    if (status.name === "geolocation" && state === "prompt") return isLocationAllowed() ? "granted" : "denied";
    if (status.name === "sensors" && policyAllows("accelerometer") && permissions.allowsSensors()) return "granted";
    return state;
  });
  for (const type of [DeviceMotionEvent, DeviceOrientationEvent]) {
    patchMethod(type, "requestPermission", async (original, _, args) => {
      await permissions.known();
      return link.isAttached && permissions.allowsSensors() ? "granted" : original(...args);
    });
  }
  link.forEachDocument(() => {
    statuses = {};
    permissions.check();
  });
  return permissions;
}
