// Decides what the page may have. Where the browser would ask its user, we say yes in the user's place, so that
// nothing is granted in the browser and no other tab gains anything. What the user or a test has denied stays denied.

function createPermissions(link) {
  // scproxy denies this, as a mark. If the mark has gone, a test has cleared the permissions, ours included.
  const MARK = "local-fonts";
  // Nobody denies this, except by granting a list that leaves it out. Such a list is not aimed at the sensors.
  const UNLISTED = "screen-wake-lock";
  const RETRY_MS = 200;
  const GRANT_MS = 300;
  const query = navigator.permissions?.query.bind(navigator.permissions);
  const stateOf = Object.getOwnPropertyDescriptor(globalThis.PermissionStatus?.prototype ?? {}, "state")?.get;
  const pagesStatuses = [];
  let statuses;
  let states = {};
  let wasGranted = false;
  let isOurGrant = false;
  let checking;
  let lastRead = 0;

  function isLocationAllowed() {
    const isCleared = wasGranted || (link.isMarked && states[MARK] === "prompt");
    return states.geolocation === "granted" || (states.geolocation !== "denied" && !isCleared);
  }

  const permissions = {
    allowsLocation() {
      if (isLocationAllowed()) return true;
      if (link.isSite && policyAllows("geolocation")) link.note("denied");
      return false;
    },
    allowsSensors: () => states.accelerometer !== "denied" || states[UNLISTED] === "denied",
    isLocationGrantedByOthers: () => states.geolocation === "granted" && !isOurGrant,
    wouldPrompt: () => states.geolocation === "prompt",
    // Such a watch is the browser's, and needs its permission. Where nobody watches, it has refused by itself,
    // which looks just like a test's denial of this one permission.
    async obtainForEarlierWatch() {
      await permissions.known();
      const wasRefused = states.geolocation === "denied" && states[UNLISTED] !== "denied";
      if (window !== top || !(wasRefused || (link.isMarked && permissions.wouldPrompt()))) return;
      isOurGrant = true;
      link.note("needsGrant");
      if (wasRefused) link.note("overruled");
      const end = real.now() + GRANT_MS;
      while (states.geolocation !== "granted" && real.now() < end) await permissions.check();
    },
    known: () => checking?.promise,
    // The browser's states flicker while a test sets them, so they are always read anew.
    check() {
      checking ??= Promise.withResolvers();
      read(++lastRead);
      return checking.promise;
    },
    attach() {},
    detach() {
      wasGranted = isOurGrant = false;
    },
  };

  // Only the last counts. One that is under way while the window changes its document never ends.
  async function read(number) {
    const found = {};
    const retry = real.setTimeout(() => number === lastRead && checking && read(number), RETRY_MS);
    const asking = ["geolocation", "accelerometer", MARK, UNLISTED].map(async (name) => {
      const status = await query({ name });
      found[name] = stateOf.call(status);
      statuses[name] ??= Object.assign(status, { onchange: permissions.check });
    });
    await Promise.allSettled(asking);
    real.clearTimeout(retry);
    if (number !== lastRead || !checking) return;
    checking = checking.resolve();
    if (link.isInformed && states.geolocation === "granted") wasGranted = true;
    const wasAllowed = isLocationAllowed();
    states = found;
    // The permissions are also cleared when scproxy dies, which is no denial.
    if (link.isInformed && wasAllowed && !isLocationAllowed()) link.ifScproxyLives(announceDenial);
  }

  function announceDenial() {
    if (permissions.allowsLocation()) return;
    permissions.onLocationDenied();
    // For the browser, nothing has changed if it had granted nothing.
    if (states.geolocation !== "prompt" || wasGranted) return;
    for (const status of pagesStatuses) status.dispatchEvent(new Event("change"));
  }

  patchMethod(globalThis.Permissions?.prototype, "query", async (browsers, _, args) => {
    const status = await browsers(...args);
    if (status.name === "geolocation") pagesStatuses.push(status);
    await permissions.check();
    return status;
  });
  patchAccessor(globalThis.PermissionStatus?.prototype, "state", "get", (browsers, status) => {
    const state = browsers();
    if (!link.isAttached) return state;
    if (status.name === "geolocation" && state === "prompt") return isLocationAllowed() ? "granted" : "denied";
    if (status.name === "sensors" && policyAllows("accelerometer") && permissions.allowsSensors()) return "granted";
    return state;
  });
  for (const type of [globalThis.DeviceMotionEvent, globalThis.DeviceOrientationEvent]) {
    patchMethod(type, "requestPermission", async (browsers, _, args) => {
      await permissions.known();
      return link.isAttached && permissions.allowsSensors() ? "granted" : browsers(...args);
    });
  }
  link.forEachDocument(() => {
    statuses = {};
    permissions.check();
  });
  return permissions;
}
