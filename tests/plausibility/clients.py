"""The fixes of made-up clients, with and without bugs, and what the check makes of them."""

import numpy as np

from scproxy.plausibility.fixes import TrackCheck
from scproxy.timeline.samples import ACCURACY, BEARING, SPEED
from tests.motion.made_tracks import rows, scatter, travel

# The columns of latitude and longitude.
POSITION = slice(0, 2)
FIRST_LINE = 10


def client(fixes=30, speed=13.9, heading=120, turn=0, gap=1, noise=0, **where):
    places, headings = travel(fixes, speed, heading, turn, gap)
    return rows(places + scatter(fixes, noise), speed=speed, bearing=headings, **where)


def watch(values, gap=1, batch=None, t=None, **options):
    """The verdict after each batch."""
    if t is None:
        t = gap * np.arange(len(values))
    batch = batch or len(values)
    lines = FIRST_LINE + np.arange(len(values))
    check = TrackCheck(**options)
    verdicts = []
    for first in range(0, len(values), batch):
        part = slice(first, first + batch)
        check.add(t[part], values[part], lines[part])
        verdicts.append(check.suspicions())
    return verdicts


def verdict(values, **options):
    return watch(values, **options)[-1]


def found(values, **options):
    return [(each.rule, each.unit) for each in verdict(values, **options)]


def never_suspected(values, batch=15, **options):
    return not any(watch(values, batch=batch, **options))


def changed(values, column, change, part=slice(None)):
    values = values.copy()
    values[part, column] = change(values[part, column])
    return values


def swapped(values, part=slice(None)):
    return changed(values, POSITION, lambda both: both[:, ::-1].copy(), part)


BUGS = {
    ("speed-unit", "km/h"): lambda values: changed(values, SPEED, lambda speed: speed * 3.6),
    ("speed-unit", "knots"): lambda values: changed(values, SPEED, lambda speed: speed * 1.944),
    ("speed-unit", "mph"): lambda values: changed(values, SPEED, lambda speed: speed * 2.237),
    ("bearing-unit", "radians"): lambda values: changed(values, BEARING, np.radians),
    ("bearing-unit", "degrees from east"): lambda values: changed(values, BEARING, lambda b: (90 - b) % 360),
    ("bearing-unit", "radians from east"): lambda values: changed(
        values, BEARING, lambda b: np.radians((90 - b) % 360)
    ),
    ("swapped-coordinates", None): swapped,
    ("null-island", None): lambda values: changed(values, POSITION, lambda _: 0, part=[4, 9]),
    ("zero-accuracy", None): lambda values: changed(values, ACCURACY, lambda _: 0),
}
