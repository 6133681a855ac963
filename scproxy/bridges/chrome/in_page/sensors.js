// Feeds the page's sensor objects. The browser's own virtual sensors would merge readings, and stay silent in a
// frame from another site.

const RADIANS_PER_DEGREE = Math.PI / 180;

// Chromium rounds to 0.1 m/s², 0.1 °/s and 0.01 µT.
const STEPS_PER_UNIT = { gyroscope: 10 / RADIANS_PER_DEGREE, magnetometer: 100, absolute: 1e6, relative: 1e6 };
const STEPS_PER_ACCELERATION = 10;

function rounded(channel, values) {
  const steps = STEPS_PER_UNIT[channel] ?? STEPS_PER_ACCELERATION;
  return values.map((value) => Math.round(value * steps) / steps || 0); // Never -0.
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
  const startInBrowser = unbound(Sensor?.prototype.start);
  const stopInBrowser = unbound(Sensor?.prototype.stop);
  // In milliseconds, for each sensor that asked for less than the full rate.
  const periods = new WeakMap();
  // The state of each sensor that the page has started.
  const started = new Map();
  // Each channel's last reading.
  const newest = new Map();

  function channelOf(sensor) {
    const tag = Object.prototype.toString.call(sensor);
    return CHANNELS[tag.slice("[object ".length, -1)];
  }

  function begin(sensor) {
    link.note("asked");
    const state = { channel: channelOf(sensor), period: periods.get(sensor) ?? 0, due: -Infinity };
    started.set(sensor, state);
    sensors.onStart();
    link.whenInformed(() => {
      state.timer = clock.setTimeout(() => activate(sensor, state));
    });
  }

  function activate(sensor, state) {
    if (started.get(sensor) !== state) return;
    if (!permissions.allowsSensors()) {
      end(sensor);
      startInBrowser(sensor); // For the browser's own error.
      return;
    }
    state.activated = true;
    real.dispatch(sensor, new Event("activate"));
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
      state.values = values;
      state.timestamp = now;
      state.due = Math.max(state.due, now) + state.period;
      real.dispatch(sensor, new Event("reading"));
    }
  }

  function patchReadings(type, readers) {
    for (const [name, read] of Object.entries(readers)) {
      patchAccessor(globalThis[type]?.prototype, name, "get", (original, sensor) => {
        if (!link.isAttached || !started.has(sensor)) return original();
        return read(started.get(sensor)) ?? null;
      });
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
    patchClass(type, (original, args) => {
      const sensor = original(...args);
      const frequency = args[0]?.frequency;
      if (frequency > 0 && frequency < FULL_RATE_HZ) periods.set(sensor, 1000 / frequency);
      return sensor;
    });
  }
  patchMethod(Sensor?.prototype, "start", (original, sensor) => {
    if (!link.isAttached || !channelOf(sensor)) original();
    else if (!started.has(sensor)) begin(sensor);
  });
  patchMethod(Sensor?.prototype, "stop", (original, sensor) => {
    end(sensor);
    original();
  });

  const sensors = {
    onStart() {},
    hasAny: () => started.size > 0,

    attach() {
      for (const sensor of started.keys()) stopInBrowser(sensor);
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
      for (const sensor of started.keys()) startInBrowser(sensor);
    },
  };
  return sensors;
}
