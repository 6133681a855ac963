"""Made-up inputs of any size."""

import math
import random

import orjson


def write_recording(path, commands):
    """`(t, message)` pairs as the proxy would record them, each with its reply."""
    with path.open("wb") as file:
        file.write(b'{"scproxy":1,"started":"2027-01-02T10:00:00Z"}\n{"t":0,"conn":1,"kind":"open"}\n')
        for t, message in commands:
            file.write(b'{"t":%.6f,"conn":1,"kind":"command","msg":%b}\n' % (t, orjson.dumps(message)))
            file.write(b'{"t":%.6f,"conn":1,"kind":"response","msg":{"ok":true}}\n' % (t + 0.0001))
        file.write(b'{"t":%.6f,"kind":"end"}\n' % (t + 0.001))
    return path


def fix(north, east, **fields):
    return {
        "cmd": "location",
        "lat": round(48 + north / 111_195, 7),
        "lng": round(11 + east / 74_404, 7),
        "accuracy_m": 5,
        **fields,
    }


def drive(commands, sensor_noise=0.1):
    """A smooth drive: fixes at 1 Hz and three sensors at 50 Hz, with noise as a share of each tolerance."""
    generator, north, east = random.Random(1), 0, 0
    yield 0, {"cmd": "ping"}
    for tick in range(round(commands / 3.02)):
        t = tick / 50 + generator.uniform(0, 0.0003)
        heading, speed = 2 * math.sin(t / 40) + t / 300, 14 + 6 * math.sin(t / 23)
        north, east = north + speed * math.cos(heading) / 50, east + speed * math.sin(heading) / 50
        if tick % 50 == 0:
            motion = {"speed_mps": round(speed, 2), "bearing_deg": round(math.degrees(heading) % 360, 1)}
            yield t, fix(north, east, satellites=11, altitude_m=round(500 + 30 * math.sin(t / 90), 1), **motion)
        turning = math.cos(t / 40) / 20
        readings = {
            "accelerometer": (0.1, [speed * turning, 0.26 * math.cos(t / 23), 9.81 + 0.3 * math.sin(t)]),
            "gyroscope": (0.02, [0.03 * math.sin(t / 2), 0, -turning]),
            "magnetometer": (1, [-20 * math.sin(heading), 20 * math.cos(heading), -44]),
        }
        for order, (sensor, (tolerance, values)) in enumerate(readings.items(), 1):
            noisy = [round(generator.gauss(value, sensor_noise * tolerance), 5) for value in values]
            yield t + order * 0.0002, {"cmd": "sensor", "type": sensor, "values": noisy}


SHAPES = {
    "standing still": lambda n, noise: (noise(0.3), noise(0.3)),
    "straight line": lambda n, noise: (n * 0.5, n * 0.2),
    "zigzag": lambda n, noise: (n * 0.5, 30 * (n % 2)),
    "pure noise": lambda n, noise: (noise(10), noise(10)),
}


def shape(name, fixes):
    generator = random.Random(2)
    return ((n, fix(*SHAPES[name](n, lambda sigma: generator.gauss(0, sigma)))) for n in range(fixes))
