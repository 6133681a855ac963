// Works out how the phone lies, as a phone's sensor fusion does. Vectors are in the phone's axes.

function createAttitude() {
  const G = 9.80665;
  // An accelerometer that is this close to G may be at rest.
  const AT_REST = 0.1;
  // How slowly gravity follows the accelerometer. A car's braking and cornering must not pass for a tilt.
  const FOLLOW_AT_REST_S = 5;
  const FOLLOW_IN_MOTION_S = 20;
  // A turn of more than 15° that leaves the phone at rest, and that no gyroscope tells of, is taken at once.
  const SUDDEN_TILT = Math.cos(15 * RADIANS_PER_DEGREE);
  const FLAT = [0, 0, 1];

  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
  const mix = (a, ofA, b, ofB) => a.map((value, axis) => value * ofA + b[axis] * ofB);
  const unit = (a) => (Math.hypot(...a) > 1e-6 ? mix(a, 1 / Math.hypot(...a), a, 0) : undefined);

  let up;
  let updatedAt;

  function followGravity({ accelerometer, gyroscope = [0, 0, 0] }, seconds) {
    const felt = unit(accelerometer);
    const isAtRest = Math.abs(Math.hypot(...accelerometer) - G) < AT_REST;
    if (!up) return Math.abs(accelerometer[2] - G) < AT_REST / 2 ? FLAT : felt;
    if (!felt) return up;
    if (isAtRest && !gyroscope.some(Boolean) && dot(felt, up) < SUDDEN_TILT) return felt;
    const turned = mix(up, 1, cross(up, gyroscope), seconds);
    const share = 1 - Math.exp(-seconds / (isAtRest ? FOLLOW_AT_REST_S : FOLLOW_IN_MOTION_S));
    return unit(mix(turned, 1 - share, felt, share)) ?? felt;
  }

  // The top edge points along the bearing, or the back does if the phone stands upright.
  function eastFromBearing(bearing, above) {
    const right = unit(cross(Math.abs(above[1]) < 0.9 ? [0, 1, 0] : [0, 0, -1], above));
    const angle = bearing * RADIANS_PER_DEGREE;
    return mix(right, Math.cos(angle), cross(above, right), Math.sin(angle));
  }

  // As the DeviceOrientation specification has them: about z, then x, then y.
  function angles(east, north, above) {
    const side = above[2] < 0 ? -1 : 1;
    const level = Math.hypot(above[0], above[2]);
    const isUpright = level < 1e-6;
    return [
      isUpright ? Math.atan2(north[0], east[0]) : Math.atan2(-side * east[1], side * north[1]),
      Math.atan2(above[1], side * level),
      isUpright ? 0 : Math.atan2(-side * above[0], side * above[2]),
    ];
  }

  function quaternion(turns) {
    const [sz, sx, sy] = turns.map((angle) => Math.sin(angle / 2));
    const [cz, cx, cy] = turns.map((angle) => Math.cos(angle / 2));
    return [
      sx * cy * cz - cx * sy * sz,
      cx * sy * cz + sx * cy * sz,
      cx * cy * sz + sx * sy * cz,
      cx * cy * cz - sx * sy * sz,
    ];
  }

  // `newest` has each sensor's last reading, and the last bearing. What cannot be known is left out.
  return (newest, now) => {
    const { accelerometer, magnetometer, bearing } = newest;
    if (accelerometer) up = followGravity(newest, Math.min((now - updatedAt) / 1000, 1));
    updatedAt = now;
    const above = up ?? FLAT;
    const magneticEast = magnetometer && unit(cross(magnetometer, above));
    const isAbsolute = Boolean(magneticEast) || bearing !== undefined;
    if (!isAbsolute && !up) return {};
    const east = magneticEast ?? eastFromBearing(bearing ?? 0, above);
    const turns = angles(east, cross(above, east), above);
    const [alpha, beta, gamma] = turns.map((angle) => Math.round((angle / RADIANS_PER_DEGREE) * 10));
    return {
      orientation: {
        alpha: ((alpha + 3600) % 3600) / 10,
        beta: beta / 10 || 0,
        gamma: gamma / 10 || 0,
        absolute: isAbsolute,
      },
      relative: quaternion(turns),
      absolute: isAbsolute ? quaternion(turns) : undefined,
      gravity: up && mix(up, G, up, 0),
      linear: up && mix(accelerometer, 1, up, -G),
    };
  };
}
