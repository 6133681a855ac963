"""Awkward runs made from a seed: near the poles and the antimeridian, with jumps, losses, pauses and bursts."""

import math
import random

from tests import oracle
from tests.support import LOSS, fix, reading

PLACES = [(48, 11), (0, 179.9995), (-33, -179.9999), (89.99995, 20), (-89.9999, -170), (0, 0)]
OPTIONAL_FIELDS = oracle.LOCATION[3:]
METRES_PER_DEGREE = 111_000


def random_run(seed):
    """`(t, message)` pairs in time order."""
    generator = random.Random(seed)
    duration = generator.choice([3, 20, 60])
    samples = list(wandering_fixes(generator, duration))
    for sensor in generator.sample(list(oracle.SENSORS), generator.choice([0, 0, 1, 3])):
        samples += wandering_readings(generator, sensor, duration)
    samples = [(round(t, 6), message) for t, message in samples]
    return sorted(samples, key=lambda sample: sample[0])


def wandering_fixes(generator, duration):
    lat, lng = generator.choice(PLACES)
    gap = generator.choice([0.1, 1])
    jitter = generator.choice([0, 0.5, 3])
    heading = generator.choice([0, 90, 359])
    speed = generator.choice([0, 1.5, 30])
    satellites = 8
    optional = generator.sample(OPTIONAL_FIELDS, generator.randrange(5))
    t = 0
    while t < duration:
        chance = generator.random()
        if chance < 0.02:
            lat, lng = generator.choice(PLACES)
        elif chance < 0.04:
            optional = generator.sample(OPTIONAL_FIELDS, generator.randrange(5))
        u_turn = 180 if chance > 0.97 else 0
        heading = (heading + generator.choice([0, 0, generator.gauss(0, 8), u_turn])) % 360
        north = speed * gap * math.cos(math.radians(heading)) + generator.gauss(0, jitter)
        east = speed * gap * math.sin(math.radians(heading)) + generator.gauss(0, jitter)
        lat, lng = stepped(lat, lng, north, east)
        satellites = max(0, satellites + generator.choice([0, 0, -1, 1]))
        extras = {
            "satellites": satellites,
            "altitude_m": 40 * math.sin(t / 9),
            "speed_mps": max(0, speed + generator.gauss(0, 0.3)),
            "bearing_deg": heading,
        }
        if 0.04 < chance < 0.08:
            yield t, LOSS
        else:
            yield t, fix(lat, lng, accuracy_m=max(0, 4 * math.sin(t / 5)), **{key: extras[key] for key in optional})
        t += generator.choices([gap, gap * 1.01, 0.002, 7.3], weights=[20, 5, 1, 1])[0]


def stepped(lat, lng, north, east):
    lat += north / METRES_PER_DEGREE
    if abs(lat) > 90:  # Over the pole.
        lat = math.copysign(180, lat) - lat
        lng += 180
    lng += east / METRES_PER_DEGREE / max(math.cos(math.radians(lat)), 1e-7)
    return lat, oracle.turn(0, lng)


def wandering_readings(generator, sensor, duration):
    t = generator.choice([0.0002, 0.0004, 3])
    gap = generator.choice([0.05, 0.2, 1])
    noise = generator.choice([0, 0.3, 2])
    tolerance = oracle.SENSORS[sensor]
    axes = range(1 if sensor == "barometer" else 3)
    while t < duration:
        values = [tolerance * (9 * math.sin(t / (1 + axis)) + generator.gauss(0, noise)) for axis in axes]
        yield t, reading(sensor, *values)
        t += generator.choices([gap, 4], weights=[60, 1])[0]
