"""The velocity on each leg of a track, without the receiver's jitter and without jumps."""

from dataclasses import dataclass

import numpy as np

from scproxy.geo import Vectors, leg_vectors
from scproxy.timeline.samples import ACCURACY, LAT, LNG, WITHIN_STEP_S, Bools, Floats, Series, latest_at

# A leg longer than this is played as a straight line at one speed, and is taken as such.
LONG_LEG_S = 3.5
_LONG_KEYFRAME_LEG_S = 1.5
# Only fixes closer than this tell noise from the bends of a route.
_CLOSE_LEG_S = 2.5
# Slower legs stand still: measured ones, and those between keyframes.
_CREEP_MPS = 0.25
_KEYFRAME_CREEP_MPS = 0.05
# A leg between keyframes that covers this much ground is meant, however aimless it looks.
_MEANT_M = 5

# Jitter is measured over blocks of so many legs, and not at all on a track with fewer than the second figure.
_JITTER_LEGS = 32
_FEWEST_JITTER_LEGS = 8
# The median length of a third difference of positions with a white noise of 1 m on each axis.
_THIRD_DIFFERENCE = 5.27
# More than this is no receiver's jitter, but the track's shape: between close fixes, and between others.
_MAX_JITTER_M = 30
_MAX_LONG_JITTER_M = 4
# A position is in doubt by its accuracy up to a limit, or by so many times the jitter, which covers 19 fixes in 20.
_MAX_DOUBT_M = 30
_DOUBT_IN_JITTERS = 2.5

# Velocities are smoothed until their noise is down to this, plus this share of the speed, up to a limit.
_SMOOTH_TO_MPS = 0.04
_SMOOTH_TO_SHARE = 0.05
_SMOOTH_TO_LIMIT_MPS = 0.3
# That speed is the mean over this time.
_USUAL_SPEED_S = 10

# A leg is a jump if it outruns the pace of the seconds beside it by this factor, and then by some metres and jitters.
_NEIGHBOURHOOD_S = 3
_JUMP_PACE = 1.5
_JUMP_M = 5
_JUMP_JITTERS = 4

# Wandering is judged over this time, and at least so many legs.
_WANDER_S = 30
_WANDER_LEGS = 6
# Movement is aimless where it makes less headway than this share of its way.
_AIMLESS_SHARE = 0.7
# A twitch is slower than a walk.
_TWITCH_MPS = 1.2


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
        last_movement = latest_at(moving, np.arange(len(self.velocity)))
        return np.unwrap(np.angle(self.velocity[moving]))[last_movement]


def measure_legs(track: Series, *, keyframes: bool, creep_mps: float = _CREEP_MPS) -> Legs:
    """The legs of a track of two samples or more. With `keyframes`, somebody chose the positions."""
    t = track.t
    seconds = np.diff(t)
    metres = leg_vectors(track.values[:, LAT], track.values[:, LNG])
    travel = ~track.held[:-1] & ~np.isnan(metres) & (seconds > WITHIN_STEP_S)
    metres[~travel] = 0
    long = seconds > (_LONG_KEYFRAME_LEG_S if keyframes else LONG_LEG_S)
    close = ~long & (seconds < _CLOSE_LEG_S)
    chosen = long & keyframes
    seconds = np.maximum(seconds, WITHIN_STEP_S)

    noise = np.minimum(local_jitter(metres, seconds), np.where(close, _MAX_JITTER_M, _MAX_LONG_JITTER_M))
    travel &= chosen | ~_jumps(_LegAverages(t, travel), np.abs(metres) / seconds, noise)
    velocity = _smoothed(_LegAverages(t, travel & close), np.where(travel, metres / seconds, 0), noise)

    doubt = np.fmax(np.minimum(track.values[:-1, ACCURACY], _MAX_DOUBT_M), _DOUBT_IN_JITTERS * noise)
    standing = np.abs(velocity) < np.where(chosen, _KEYFRAME_CREEP_MPS, creep_mps)
    meant = chosen & (np.abs(metres) > _MEANT_M)
    standing |= ~meant & _wandering(_LegAverages(t, travel), velocity, noise, doubt)
    standing |= ~chosen & _twitches(velocity * seconds, seconds, standing, travel, doubt)
    return Legs(t, np.where(standing, 0, velocity), travel, long)


class _LegAverages:
    """Averages over time that never reach beyond a run of consecutive member legs."""

    def __init__(self, t: Floats, members: Bools) -> None:
        self.t = t
        self.seconds = np.diff(t)
        self.members = members
        # When each leg's run begins and ends. A leg that is no member is a run of its own.
        legs = np.arange(len(members))
        begins_run = ~members | ~np.append(False, members[:-1])
        ends_run = ~members | ~np.append(members[1:], False)
        first_leg = np.maximum.accumulate(np.where(begins_run, legs, 0))
        last_leg = np.minimum.accumulate(np.where(ends_run, legs, len(legs))[::-1])[::-1]
        self._start = t[first_leg]
        self._end = t[last_leg + 1]

    def between(self, values: Floats | Vectors, start: Floats, end: Floats) -> Vectors:
        """For each leg, the mean of the legs' values between two times; 0 if the run has no such time."""
        start = np.maximum(start, self._start)
        end = np.minimum(end, self._end)
        total = np.append(0, np.cumsum(np.where(self.members, values, 0) * self.seconds))
        gained = np.interp(end, self.t, total) - np.interp(start, self.t, total)
        return np.asarray(gained / np.maximum(end - start, 1e-9))

    def around(self, values: Floats | Vectors, width: Floats | float) -> Vectors:
        """The mean over a window about each leg, moved inwards at the ends of a run."""
        centred = self.t[:-1] + (self.seconds - width) / 2
        start = np.maximum(np.minimum(centred, self._end - width), self._start)
        return self.between(values, start, start + width)


def jitter(legs: Vectors) -> Floats:
    """For each row of evenly timed legs, the positions' noise on each axis. Steady travel and turning add little."""
    return np.asarray(np.median(np.abs(np.diff(legs, 2)), axis=-1) / _THIRD_DIFFERENCE)


def local_jitter(metres: Vectors, seconds: Floats) -> Floats:
    """The noise of the positions around each leg."""
    size = min(_JITTER_LEGS, len(metres))
    if size < _FEWEST_JITTER_LEGS:
        return np.zeros(len(metres))
    firsts = np.append(np.arange(0, len(metres) - size, size), len(metres) - size)
    blocks = firsts[:, None] + np.arange(size)
    evenly_timed = (metres / seconds)[blocks] * np.median(seconds[blocks], axis=1, keepdims=True)
    return np.interp(np.arange(len(metres)), firsts + size / 2, jitter(evenly_timed))


def _smoothed(averages: _LegAverages, velocity: Vectors, noise: Floats) -> Vectors:
    """Averaged over as short a time as the noise allows, so that a clean track stays as it is."""
    usual_speed = np.abs(averages.around(velocity, _USUAL_SPEED_S))
    allowed = np.minimum(_SMOOTH_TO_MPS + _SMOOTH_TO_SHARE * usual_speed, _SMOOTH_TO_LIMIT_MPS)
    # Averaging twice over w seconds leaves a noise of σ·√(2·gap / w³).
    width = np.maximum(np.cbrt(2 * averages.seconds * (noise / allowed) ** 2), 1)
    once = averages.around(velocity, width)
    return np.where(averages.members, averages.around(once, width), velocity)


def _jumps(averages: _LegAverages, speeds: Floats, noise: Floats) -> Bools:
    """Legs far longer than the pace on either side explains."""
    start = averages.t[:-1]
    end = averages.t[1:]
    seconds = averages.seconds
    before = averages.between(speeds, start - _NEIGHBOURHOOD_S, start).real
    after = averages.between(speeds, end, end + _NEIGHBOURHOOD_S).real
    by_speeding_up = seconds**2  # At 2 m/s².
    explained = _JUMP_PACE * np.maximum(before, after) * np.maximum(seconds, 1) + by_speeding_up
    too_long = speeds * seconds > explained + _JUMP_M + _JUMP_JITTERS * noise
    has_neighbour = np.append(False, averages.members[:-1]) | np.append(averages.members[1:], False)
    return np.asarray(too_long & has_neighbour)


def _wandering(averages: _LegAverages, velocity: Vectors, noise: Floats, doubt: Floats) -> Bools:
    """Legs in a half minute of movement that stays within the noise, or is aimless and stays within the doubt."""
    width = np.maximum(_WANDER_S, _WANDER_LEGS * averages.seconds)
    metres = velocity * averages.seconds
    places = np.cumsum(metres) - metres / 2
    variance = averages.around(np.abs(places) ** 2, width).real - np.abs(averages.around(places, width)) ** 2
    headway = np.abs(averages.around(velocity, width))
    aimless = headway < _AIMLESS_SHARE * averages.around(np.abs(velocity), width).real
    return np.asarray(variance < np.where(aimless, doubt, noise) ** 2)


def _twitches(metres: Vectors, seconds: Floats, standing: Bools, travel: Bools, doubt: Floats) -> Bools:
    """Legs in a slow movement that interrupts a standstill and never gets clear of where it began."""
    # The legs in runs that all stand or all move, and how far each run gets from its start.
    firsts = np.flatnonzero(np.append(True, standing[1:] != standing[:-1]))
    counts = np.diff(firsts, append=len(standing))
    places = np.cumsum(metres)
    origins = np.repeat((places - metres)[firsts], counts)
    reach = np.maximum.reduceat(np.abs(places - origins), firsts)

    resting = np.concatenate([[False], standing & travel, [False]])
    beside_rest = resting[firsts] | resting[firsts + counts + 1]
    slow = reach < _TWITCH_MPS * np.add.reduceat(seconds, firsts)
    near = reach < 2 * np.maximum.reduceat(doubt, firsts)
    return np.repeat(beside_rest & slow & near, counts)
