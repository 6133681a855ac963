"""Made-up inputs of any size."""

import json
import math
import random

import orjson

SENSORS = ("accelerometer", "gyroscope", "magnetometer")
SENSOR_HZ = 50
# Three readings for each tick of the sensors, and a fix for every fiftieth.
COMMANDS_PER_TICK = len(SENSORS) + 1 / SENSOR_HZ
COMMANDS_AN_HOUR = round(3600 * SENSOR_HZ * COMMANDS_PER_TICK)
# The default tolerance of each sensor.
TOLERANCES = {"accelerometer": 0.1, "gyroscope": 0.02, "magnetometer": 1}
# At 48° north.
METRES_PER_DEGREE_NORTH = 111_195
METRES_PER_DEGREE_EAST = 74_404


def write_recording(path, commands):
    """`(t, message)` pairs as the proxy would record them, each with its reply."""
    with path.open("wb") as file:
        file.write(b'{"scproxy":1,"started":"2027-01-02T10:00:00Z"}\n{"t":0,"conn":1,"kind":"open"}\n')
        for t, message in commands:
            file.write(b'{"t":%.6f,"conn":1,"kind":"command","msg":%b}\n' % (t, orjson.dumps(message)))
            file.write(b'{"t":%.6f,"conn":1,"kind":"response","msg":{"ok":true}}\n' % (t + 0.0001))
        file.write(b'{"t":%.6f,"kind":"end"}\n' % (t + 0.001))
    return path


def write_scenario(path, duration, baseline, last):
    """One that glides from its baseline to the `last` values."""
    timeline = [{"at_s": 0}, {"at_s": duration, **last}]
    path.write_text(json.dumps({"duration_s": duration, "baseline": baseline, "timeline": timeline}))
    return path


def write_sensor_scenario(path, duration, *, tick_ms, last_reading):
    baseline = {name: [0, 0, 9] for name in SENSORS} | {"update_intervals_ms": {"sensors": tick_ms}}
    return write_scenario(path, duration, baseline, last=dict.fromkeys(SENSORS, last_reading))


def fix(north, east, **fields):
    """So many metres from 48,11."""
    return {
        "cmd": "location",
        "lat": round(48 + north / METRES_PER_DEGREE_NORTH, 7),
        "lng": round(11 + east / METRES_PER_DEGREE_EAST, 7),
        "accuracy_m": 5,
        **fields,
    }


def drive(commands, sensor_noise=0.1):
    """A smooth drive: fixes at 1 Hz and three sensors at 50 Hz, with noise as a share of each tolerance."""
    generator = random.Random(1)
    north = 0
    east = 0
    yield 0, {"cmd": "ping"}
    for tick in range(round(commands / COMMANDS_PER_TICK)):
        t = tick / SENSOR_HZ + generator.uniform(0, 0.0003)
        heading = 2 * math.sin(t / 40) + t / 300
        speed = 14 + 6 * math.sin(t / 23)
        north += speed * math.cos(heading) / SENSOR_HZ
        east += speed * math.sin(heading) / SENSOR_HZ
        if tick % SENSOR_HZ == 0:
            yield t, fix(north, east, **_fields_of_fix(t, speed, heading))
        for order, (sensor, values) in enumerate(_true_readings(t, speed, heading).items(), start=1):
            noisy = [round(generator.gauss(value, sensor_noise * TOLERANCES[sensor]), 5) for value in values]
            yield t + order * 0.0002, {"cmd": "sensor", "type": sensor, "values": noisy}


def _fields_of_fix(t, speed, heading):
    return {
        "satellites": 11,
        "altitude_m": round(500 + 30 * math.sin(t / 90), 1),
        "speed_mps": round(speed, 2),
        "bearing_deg": round(math.degrees(heading) % 360, 1),
    }


def _true_readings(t, speed, heading):
    turning = math.cos(t / 40) / 20
    return {
        "accelerometer": [speed * turning, 0.26 * math.cos(t / 23), 9.81 + 0.3 * math.sin(t)],
        "gyroscope": [0.03 * math.sin(t / 2), 0, -turning],
        "magnetometer": [-20 * math.sin(heading), 20 * math.cos(heading), -44],
    }


# Metres north and east, from the second and a source of noise.
SHAPES = {
    "standing still": lambda second, noise: (noise(0.3), noise(0.3)),
    "straight line": lambda second, noise: (second * 0.5, second * 0.2),
    "zigzag": lambda second, noise: (second * 0.5, 30 * (second % 2)),
    "pure noise": lambda second, noise: (noise(10), noise(10)),
}


def shape(name, fixes):
    """A fix each second."""
    generator = random.Random(2)

    def noise(sigma):
        return generator.gauss(0, sigma)

    for second in range(fixes):
        yield second, fix(*SHAPES[name](second, noise))
