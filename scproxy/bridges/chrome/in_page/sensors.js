// Feeds the page's sensor objects. The browser's own virtual sensors would merge readings, and stay silent in a
// frame from another site.

const RADIANS_PER_DEGREE = Math.PI / 180;

// As Chromium rounds them.
function rounded(channel, values) {
  const steps = { gyroscope: 10 / RADIANS_PER_DEGREE, magnetometer: 100, absolute: 1e6, relative: 1e6 }[channel] ?? 10;
  return values.map((value) => Math.round(value * steps) / steps || 0);
}

function createSensors(link, clock, permissions) {
  const CHANNELS = {
    Accelerometer: "accelerometer",
    Gyroscope: "gyroscope",
    Magnetometer: "magnetometer",
    GravitySensor: "gravity",
    LinearAccelerationSensor: "linear",
    AbsoluteOrientationSensor: "absolute",
    RelativeOrientationSensor: "relative",
  };
  // A sensor that asks for this rate, which is the most that a page can have, hears every reading.
  const FULL_RATE_HZ = 60;
  const { start, stop } = globalThis.Sensor?.prototype ?? {};
  const periods = new WeakMap();
  const started = new Map();
  const newest = new Map();

  function channelOf(sensor) {
    return CHANNELS[Object.prototype.toString.call(sensor).slice("[object ".length, -1)];
  }

  function begin(sensor) {
    link.note("asked");
    const state = { channel: channelOf(sensor), period: periods.get(sensor) ?? 0, due: -Infinity };
    started.set(sensor, state);
    sensors.onStart();
    link.whenInformed(() => {
      state.timer = clock.setTimeout(() => started.get(sensor) === state && activate(sensor, state));
    });
  }

  function activate(sensor, state) {
    if (!permissions.allowsSensors()) {
      end(sensor);
      start.call(sensor); // For the browser's own error.
      return;
    }
    state.activated = true;
    sensor.dispatchEvent(new Event("activate"));
    hear(sensor, state);
  }

  function end(sensor) {
    clock.clearTimeout(started.get(sensor)?.timer);
    started.delete(sensor);
  }

  // A reading that comes much too soon for the sensor's frequency waits, and may be replaced meanwhile.
  function hear(sensor, state) {
    const values = newest.get(state.channel);
    if (!values || !state.activated || started.get(sensor) !== state) return;
    clock.clearTimeout(state.timer);
    const now = clock.now();
    if (now < state.due - state.period / 2) {
      state.timer = clock.setTimeout(() => hear(sensor, state), state.due - now);
    } else {
      Object.assign(state, { values, timestamp: now, due: Math.max(state.due, now) + state.period });
      sensor.dispatchEvent(new Event("reading"));
    }
  }

  function patchReadings(type, readers) {
    for (const [name, read] of Object.entries(readers)) {
      patchAccessor(globalThis[type]?.prototype, name, "get", (browsers, sensor) =>
        link.isAttached && started.has(sensor) ? (read(started.get(sensor)) ?? null) : browsers(),
      );
    }
  }

  patchReadings("Sensor", {
    activated: (state) => Boolean(state.activated),
    hasReading: (state) => Boolean(state.values),
    timestamp: (state) => state.timestamp,
  });
  patchReadings("OrientationSensor", { quaternion: ({ values }) => values && Object.freeze(values) });
  for (const type of Object.keys(CHANNELS)) {
    patchReadings(type, {
      x: ({ values }) => values?.[0],
      y: ({ values }) => values?.[1],
      z: ({ values }) => values?.[2],
    });
    patchClass(type, (browsers, args) => {
      const sensor = browsers(...args);
      const frequency = args[0]?.frequency;
      if (frequency > 0 && frequency < FULL_RATE_HZ) periods.set(sensor, 1000 / frequency);
      return sensor;
    });
  }
  patchMethod(globalThis.Sensor?.prototype, "start", (browsers, sensor) => {
    if (!link.isAttached || !channelOf(sensor)) browsers();
    else if (!started.has(sensor)) begin(sensor);
  });
  patchMethod(globalThis.Sensor?.prototype, "stop", (browsers, sensor) => {
    end(sensor);
    browsers();
  });

  const sensors = {
    hasAny: () => started.size > 0,

    // The search finds prototypes too, and they are the ones with a constructor of their own.
    adopt(found) {
      for (const sensor of found.filter((one) => !Object.hasOwn(one, "constructor") && channelOf(one))) {
        stop.call(sensor);
        if (!started.has(sensor)) begin(sensor);
      }
    },

    attach() {
      for (const sensor of started.keys()) stop.call(sensor);
      if (started.size) link.note("asked");
    },

    set(channel, values) {
      newest.set(channel, rounded(channel, values));
      for (const [sensor, state] of [...started]) {
        if (state.channel === channel) hear(sensor, state);
      }
    },

    // They stay on the list, for a next run.
    detach() {
      newest.clear();
      for (const sensor of started.keys()) start.call(sensor);
    },
  };
  return sensors;
}
