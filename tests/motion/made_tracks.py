"""Tracks made from metres, with arithmetic of their own. A place or a leg is north + east·j."""

import math

import numpy as np
from hypothesis import strategies as st

from scproxy.timeline.samples import Series, Timeline

METRES_A_DEGREE = 111_195.08
HOME = (47.3, 11.2)


def travel(fixes, speed, heading=0, turn=0, gap=1):
    """Places and headings of a journey that turns by `turn` degrees a second."""
    headings = heading + turn * gap * np.arange(fixes)
    legs = speed * gap * np.exp(1j * np.radians(headings[:-1] + turn * gap / 2))
    return np.append(0, np.cumsum(legs)), headings % 360


def scatter(fixes, sigma, seed=0):
    random = np.random.default_rng(seed)
    return sigma * (random.normal(size=fixes) + 1j * random.normal(size=fixes))


def rows(places, home=HOME, speed=math.nan, bearing=math.nan, altitude=math.nan):
    """Location rows. A NaN place is a loss."""
    places = np.asarray(places, complex)
    lat = home[0] + places.real / METRES_A_DEGREE
    lng = home[1] + places.imag / METRES_A_DEGREE / math.cos(math.radians(home[0]))
    lng = (lng + 180) % 360 - 180
    accuracy = 5
    satellites = math.nan
    table = np.column_stack(np.broadcast_arrays(lat, lng, accuracy, satellites, altitude, speed, bearing))
    table[np.isnan(places)] = math.nan
    return table


def timeline(places, t=None, held=(), duration=None, keyframes=False, **fields):
    """A fix a second, unless `t` says otherwise. `held` has the indices of the fixes that hold."""
    t = np.arange(len(places), dtype=float) if t is None else np.asarray(t, float)
    track = Series("location", t, rows(places, **fields), np.isin(np.arange(len(t)), held))
    keyframed = frozenset(["location"] if keyframes else [])
    return Timeline({"location": track}, duration or t[-1], {"location": 1000}, keyframed=keyframed)


@st.composite
def odd_timelines(draw):
    """Short tracks full of steps, holds, jumps and losses."""
    gaps = st.sampled_from([0, 0.001, 0.002, 0.1, 1, 3, 20])
    legs = st.sampled_from([0, 0.3, 10, -10, 10j, 900j, 1e5])
    kinds = st.sampled_from(["glides"] * 4 + ["holds", "lost"])
    samples = draw(st.lists(st.tuples(gaps, legs, kinds), min_size=1, max_size=20))
    gap, leg, kind = map(np.array, zip(*samples, strict=True))

    t = np.cumsum(gap).round(6)
    places = np.where(kind == "lost", math.nan, np.cumsum(leg))
    duration = round(t[-1] + draw(st.sampled_from([0, 10])), 6)
    return timeline(places, t, held=np.flatnonzero(kind == "holds"), duration=duration, keyframes=draw(st.booleans()))
