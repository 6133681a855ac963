// Makes the objects that the Geolocation API hands out.
//
// A script cannot make a real one. A proxy is like one in that it has no keys and cannot be cloned.

const PERMISSION_DENIED = 1;
const POSITION_UNAVAILABLE = 2;
const TIMEOUT = 3;

function createPositions() {
  const MESSAGES = {
    [PERMISSION_DENIED]: "User denied Geolocation",
    [POSITION_UNAVAILABLE]: "Position unavailable",
    [TIMEOUT]: "Timeout expired",
  };
  const fieldsOf = new WeakMap();

  function asJson(fields) {
    const entries = Object.entries(fields).map(([key, value]) => [key, value?.toJSON?.() ?? value]);
    return Object.fromEntries(entries);
  }

  for (const { prototype } of [GeolocationPosition, GeolocationCoordinates, GeolocationPositionError]) {
    for (const name of Object.keys(prototype)) {
      patchAccessor(prototype, name, "get", (original, self) =>
        fieldsOf.has(self) ? fieldsOf.get(self)[name] : original(),
      );
    }
    patchMethod(prototype, "toJSON", (original, self) =>
      fieldsOf.has(self) ? asJson(fieldsOf.get(self)) : original(),
    );
  }

  function instance(type, fields) {
    const made = new Proxy(Object.create(type.prototype), {});
    fieldsOf.set(made, fields);
    return made;
  }

  return {
    position(timestamp, { accuracy, latitude, longitude, altitude = null, heading = null, speed = null }) {
      const fields = { accuracy, latitude, longitude, altitude, altitudeAccuracy: null, heading, speed };
      if (speed === 0) fields.heading = null;
      return instance(GeolocationPosition, { timestamp, coords: instance(GeolocationCoordinates, fields) });
    },

    error: (code) => instance(GeolocationPositionError, { code, message: MESSAGES[code] }),
  };
}
