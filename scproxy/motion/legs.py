"""The velocity on each leg of a track, without the receiver's jitter and without jumps."""

from dataclasses import dataclass

import numpy as np

from scproxy.geo import Vectors, leg_vectors
from scproxy.timeline.samples import ACCURACY, LAT, LNG, WITHIN_STEP_S, Bools, Floats, Series, latest_at

# A leg longer than this is played as a straight line at one speed, and is taken as such.
LONG_LEG_S = 3.5
_LONG_KEYFRAME_LEG_S = 1.5
# Slower legs stand still: measured ones, and those between keyframes.
_CREEP_MPS, _KEYFRAME_CREEP_MPS = 0.25, 0.05
# A leg between keyframes that covers this much ground is meant, however aimless it looks.
_MEANT_M = 5
# A leg of t seconds is a jump if it outruns its neighbours by more than this, plus t² metres.
_JUMP_M = 5
_NEIGHBOURHOOD_S = 3
_WANDER_S = 30
_JITTER_LEGS = 32
# The median length of a third difference of positions with a white noise of 1 m on each axis.
_THIRD_DIFFERENCE = 5.27
_MAX_JITTER_M, _MAX_LONG_JITTER_M = 30, 4
# Only close fixes tell noise from the bends of a route.
_SMOOTHED_LEG_S = 2.5
# Velocities are smoothed until their noise is down to this, plus this share of the speed, up to a limit.
_SMOOTH_TO_MPS, _SMOOTH_TO_SHARE, _SMOOTH_TO_LIMIT_MPS = 0.04, 0.05, 0.3
_MAX_DOUBT_M = 30


@dataclass(frozen=True)
class Legs:
    """Leg i runs from t[i] to t[i + 1]."""

    t: Floats
    # Metres a second; 0 while standing, and where there is no travel.
    velocity: Vectors
    # False for a hold, a step or a jump, and beside a loss.
    travel: Bools
    long: Bools

    @property
    def seconds(self) -> Floats:
        return np.diff(self.t)

    def headings(self, otherwise: float) -> Floats:
        """Radians from north, unwrapped. While standing, that of the last movement, or the first, or `otherwise`."""
        moving = np.flatnonzero(self.velocity)
        if not len(moving):
            return np.full(len(self.velocity), otherwise)
        return np.unwrap(np.angle(self.velocity[moving]))[latest_at(moving, np.arange(len(self.velocity)))]


def measure_legs(track: Series, *, keyframes: bool) -> Legs:
    """The legs of a track of two samples or more. With `keyframes`, somebody chose the positions."""
    t, seconds = track.t, np.diff(track.t)
    metres = leg_vectors(track.values[:, LAT], track.values[:, LNG])
    travel = ~track.held[:-1] & ~np.isnan(metres) & (seconds > WITHIN_STEP_S)
    metres[~travel] = 0
    long = seconds > (_LONG_KEYFRAME_LEG_S if keyframes else LONG_LEG_S)
    close = ~long & (seconds < _SMOOTHED_LEG_S)
    seconds = np.maximum(seconds, WITHIN_STEP_S)
    noise = np.minimum(_local_jitter(metres, seconds), np.where(close, _MAX_JITTER_M, _MAX_LONG_JITTER_M))
    chosen = long & keyframes
    travel &= chosen | ~_jumps(_Runs(t, travel), np.abs(metres) / seconds, noise)
    raw = np.where(travel, metres / seconds, 0)

    velocity = _smoothed(_Runs(t, travel & close), raw, noise)

    doubt = np.fmax(np.minimum(track.values[:-1, ACCURACY], _MAX_DOUBT_M), 2.5 * noise)
    standing = np.abs(velocity) < np.where(chosen, _KEYFRAME_CREEP_MPS, _CREEP_MPS)
    meant = chosen & (np.abs(metres) > _MEANT_M)
    standing |= ~meant & _wandering(_Runs(t, travel), velocity, noise, doubt)
    standing |= ~chosen & _twitches(velocity * seconds, seconds, standing, travel, doubt)
    return Legs(t, np.where(standing, 0, velocity), travel, long)


class _Runs:
    """Averages over time that never reach beyond a run of consecutive member legs."""

    def __init__(self, t: Floats, members: Bools) -> None:
        self.t, self.seconds, self.members = t, np.diff(t), members
        legs = np.arange(len(members))
        first = members & ~np.append(False, members[:-1]) | ~members
        last = members & ~np.append(members[1:], False) | ~members
        self._start = t[np.maximum.accumulate(np.where(first, legs, 0))]
        self._end = t[np.minimum.accumulate(np.where(last, legs, len(legs))[::-1])[::-1] + 1]

    def between(self, values: Floats | Vectors, start: Floats, end: Floats) -> Vectors:
        """For each leg, the mean of the legs' values between two times; 0 if the run has no such time."""
        start, end = np.maximum(start, self._start), np.minimum(end, self._end)
        total = np.append(0, np.cumsum(np.where(self.members, values, 0) * self.seconds))
        return np.asarray(
            (np.interp(end, self.t, total) - np.interp(start, self.t, total)) / np.maximum(end - start, 1e-9)
        )

    def average(self, values: Floats | Vectors, width: Floats | float) -> Vectors:
        """The mean over a window about each leg, moved inwards at the ends of a run."""
        start = np.maximum(np.minimum(self.t[:-1] + (self.seconds - width) / 2, self._end - width), self._start)
        return self.between(values, start, start + width)


def jitter(legs: Vectors) -> Floats:
    """For each row of evenly timed legs, the positions' noise on each axis. Steady travel and turning add little."""
    return np.asarray(np.median(np.abs(np.diff(legs, 2)), axis=-1) / _THIRD_DIFFERENCE)


def _local_jitter(metres: Vectors, seconds: Floats) -> Floats:
    """The noise of the positions around each leg."""
    size = min(_JITTER_LEGS, len(metres))
    if size < 8:
        return np.zeros(len(metres))
    firsts = np.append(np.arange(0, len(metres) - size, size), len(metres) - size)
    blocks = firsts[:, None] + np.arange(size)
    evenly_timed = (metres / seconds)[blocks] * np.median(seconds[blocks], axis=1, keepdims=True)
    return np.interp(np.arange(len(metres)), firsts + size / 2, jitter(evenly_timed))


def _smoothed(runs: _Runs, velocity: Vectors, noise: Floats) -> Vectors:
    """Averaged over as short a time as the noise allows, so that a clean track stays as it is."""
    allowed = np.minimum(_SMOOTH_TO_MPS + _SMOOTH_TO_SHARE * np.abs(runs.average(velocity, 10)), _SMOOTH_TO_LIMIT_MPS)
    # Averaging twice over w seconds leaves a noise of σ·√(2·gap / w³).
    width = np.maximum(np.cbrt(2 * runs.seconds * (noise / allowed) ** 2), 1)
    return np.where(runs.members, runs.average(runs.average(velocity, width), width), velocity)


def _jumps(runs: _Runs, speeds: Floats, noise: Floats) -> Bools:
    """Legs far longer than the pace on either side explains."""
    start, end = runs.t[:-1], runs.t[1:]
    before = runs.between(speeds, start - _NEIGHBOURHOOD_S, start).real
    after = runs.between(speeds, end, end + _NEIGHBOURHOOD_S).real
    explained = 1.5 * np.maximum(before, after) * np.maximum(runs.seconds, 1) + runs.seconds**2
    alone = ~np.append(False, runs.members[:-1]) & ~np.append(runs.members[1:], False)
    return np.asarray((speeds * runs.seconds > explained + _JUMP_M + 4 * noise) & ~alone)


def _wandering(runs: _Runs, velocity: Vectors, noise: Floats, doubt: Floats) -> Bools:
    """Legs in a half minute of movement that stays within the noise, or is aimless and stays within the doubt."""
    width = np.maximum(_WANDER_S, 6 * runs.seconds)
    metres = velocity * runs.seconds
    places = np.cumsum(metres) - metres / 2
    variance = runs.average(np.abs(places) ** 2, width).real - np.abs(runs.average(places, width)) ** 2
    aimless = np.abs(runs.average(velocity, width)) < 0.7 * runs.average(np.abs(velocity), width).real
    return np.asarray(variance < np.where(aimless, doubt, noise) ** 2)


def _twitches(metres: Vectors, seconds: Floats, standing: Bools, travel: Bools, doubt: Floats) -> Bools:
    """Legs in a slow movement that interrupts a standstill and never gets clear of where it began."""
    firsts = np.flatnonzero(np.append(True, standing[1:] != standing[:-1]))
    counts = np.diff(firsts, append=len(standing))
    places = np.cumsum(metres)
    reach = np.maximum.reduceat(np.abs(places - np.repeat((places - metres)[firsts], counts)), firsts)
    resting = np.concatenate([[False], standing & travel, [False]])
    beside_rest = resting[firsts] | resting[firsts + counts + 1]
    slow = reach < 1.2 * np.add.reduceat(seconds, firsts)
    return np.repeat(beside_rest & slow & (reach < 2 * np.maximum.reduceat(doubt, firsts)), counts)
