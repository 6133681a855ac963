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

  // An accelerometer this close to FLAT at its first reading is taken to lie flat.
  const NEARLY_FLAT = AT_REST / 2;
  // A phone whose top edge points up by more than this share stands upright.
  const UPRIGHT = 0.9;
  // A shorter vector has no direction.
  const TINY = 1e-6;
  // A longer gap between readings counts as this, since the gyroscope says nothing of it.
  const LONGEST_STEP_S = 1;

  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
  const scaled = (a, factor) => a.map((value) => value * factor);
  const sum = (a, b) => a.map((value, axis) => value + b[axis]);

  function unit(a) {
    const length = Math.hypot(...a);
    return length > TINY ? scaled(a, 1 / length) : undefined;
  }

  let up;
  let updatedAt;

  function followGravity({ accelerometer, gyroscope = [0, 0, 0] }, seconds) {
    const felt = unit(accelerometer);
    const isAtRest = Math.abs(Math.hypot(...accelerometer) - G) < AT_REST;
    if (!up) return Math.abs(accelerometer[2] - G) < NEARLY_FLAT ? FLAT : felt;
    if (!felt) return up;
    if (isAtRest && !gyroscope.some(Boolean) && dot(felt, up) < SUDDEN_TILT) return felt;
    const turned = sum(up, scaled(cross(up, gyroscope), seconds));
    const followS = isAtRest ? FOLLOW_AT_REST_S : FOLLOW_IN_MOTION_S;
    const share = 1 - Math.exp(-seconds / followS);
    return unit(sum(scaled(turned, 1 - share), scaled(felt, share))) ?? felt;
  }

  // The top edge points along the bearing, or the back does if the phone stands upright.
  function eastFromBearing(bearing, above) {
    const ahead = Math.abs(above[1]) < UPRIGHT ? [0, 1, 0] : [0, 0, -1];
    const right = unit(cross(ahead, above));
    const angle = bearing * RADIANS_PER_DEGREE;
    return sum(scaled(right, Math.cos(angle)), scaled(cross(above, right), Math.sin(angle)));
  }

  // As the DeviceOrientation specification has them: about z, then x, then y.
  function angles(east, north, above) {
    const side = above[2] < 0 ? -1 : 1;
    const level = Math.hypot(above[0], above[2]);
    const beta = Math.atan2(above[1], side * level);
    if (level < TINY) return [Math.atan2(north[0], east[0]), beta, 0];
    const alpha = Math.atan2(-side * east[1], side * north[1]);
    const gamma = Math.atan2(-side * above[0], side * above[2]);
    return [alpha, beta, gamma];
  }

  // In degrees, to a tenth as Chromium gives them, and never -0.
  function orientation(turns, isAbsolute) {
    const FULL_TURN = 3600;
    const [alpha, beta, gamma] = turns.map((angle) => Math.round((angle / RADIANS_PER_DEGREE) * 10));
    return {
      alpha: ((alpha + FULL_TURN) % FULL_TURN) / 10,
      beta: beta / 10 || 0,
      gamma: gamma / 10 || 0,
      absolute: isAbsolute,
    };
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
    if (accelerometer) up = followGravity(newest, Math.min((now - updatedAt) / 1000, LONGEST_STEP_S));
    updatedAt = now;
    const above = up ?? FLAT;
    const magneticEast = magnetometer && unit(cross(magnetometer, above));
    const isAbsolute = Boolean(magneticEast) || bearing !== undefined;
    if (!isAbsolute && !up) return {};
    const east = magneticEast ?? eastFromBearing(bearing ?? 0, above);
    const turns = angles(east, cross(above, east), above);
    return {
      orientation: orientation(turns, isAbsolute),
      relative: quaternion(turns),
      absolute: isAbsolute ? quaternion(turns) : undefined,
      gravity: up && scaled(up, G),
      linear: up && sum(accelerometer, scaled(up, -G)),
    };
  };
}
