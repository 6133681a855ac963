"""Measures a window's track through its noise, so that the speeds and bearings that it states can be set beside it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scproxy.geo import Vectors, leg_vectors, short_way
from scproxy.motion.legs import jitter
from scproxy.plausibility.window import ENOUGH_FIXES, MOVING_MPS, TIME, moving_legs, stated_speeds
from scproxy.timeline.samples import ACCURACY, BEARING, LAT, LNG, Bools, Floats

# Over how many legs a chord may be averaged. The first that brings the noise down to this share of a chord is taken.
_WIDTHS = (2, 3, 4, 5, 7, 10, 16, 32, 64)
_NOISE_SHARE = 0.04
# A window's accuracy is that of its poorer fixes.
_ACCURACY_PERCENTILE = 85
# A fix that is poorer than this wanders by several times the excess.
_GOOD_FIX_M = 3
_WANDER_FACTOR = 2.5
# A disagreement counts when it adds up to this many times the doubt about a position.
_DOUBTS = 3
# A jump is so many times as long as the legs beside it, plus so many times the noise.
_JUMP_FACTOR = 3
_JUMP_NOISES = 6
# A chord is moving when this share of its legs are.
_MOVING_SHARE = 0.7

# A ratio is steady when most of the window is within this factor of it.
_STEADY_WITHIN = 1.3
_STEADY_SHARE = 0.75
# A ratio that is less sure than this is no evidence. Where noise may be bends, it must be surer still.
_TELLING_ERROR = 0.15
_WINDING_ERROR = 0.06
# No vehicle turns this sharply on this share of its legs. A made-up route may, and turn back between two fixes.
_SHARP_TURN_DEG = 40
_ZIGZAG_SHARE = 1 / 3

# Legs fit their speeds when this share of them are near, which noise alone would not bring about.
_NEAR = 0.15
_NEAR_SHARE = 0.4
# Or when more than a few, and one in twenty, are exact, as between the corners of a made-up route.
_EXACT = 0.003
_FEW_EXACT_LEGS = 3
_LEGS_FOR_ONE_EXACT = 20


class SpeedRatio(NamedTuple):
    """Stated speed over the track's speed."""

    value: float
    # Its uncertainty, as a share of it.
    error: float
    track_mps: float
    track_m: float
    # Whether it is sure enough to count as evidence.
    telling: bool

    def off(self, factor: float) -> float:
        """By what share it misses a factor."""
        return abs(math.log(self.value / factor))


class Misfit(NamedTuple):
    """How far some bearings are from the track's direction."""

    median_deg: float
    # Three quarters of the window are within this.
    most_deg: float
    # How far following them would lead from the track.
    astray_m: float


class SmoothedTrack:
    """A window whose legs are averaged into chords, just long enough to outgrow the noise.

    With `wall_clock`, its times may be a replay's, at any speed. With `swapped`, lat and lng are exchanged.
    """

    def __init__(self, window: Floats, *, wall_clock: bool, swapped: bool = False) -> None:
        self.window = window
        self.wall_clock = wall_clock
        self.gaps = np.diff(window[:, TIME])
        lat, lng = window[:, [LNG, LAT] if swapped else [LAT, LNG]].T
        self.legs = leg_vectors(lat, lng)
        self._speeds = stated_speeds(window)
        self._noise_m = float(jitter(self.legs))
        self._accuracy_m = float(np.percentile(np.nan_to_num(window[:, ACCURACY]), _ACCURACY_PERCENTILE))
        # How far a position may be off without anything being wrong.
        self.doubt_m = max(2 * self._noise_m, self._accuracy_m, _WANDER_FACTOR * (self._accuracy_m - _GOOD_FIX_M))

        moving = moving_legs(window).astype(float)
        jumps = self._jumps().astype(float)
        widths = [width for width in _WIDTHS if 3 * width <= len(window)]
        for width in widths:
            self._width = width
            self._weights = np.convolve(np.ones(width), np.ones(width)) / width**2
            self._moving = (self._average(moving) > _MOVING_SHARE) & (self._average(jumps) == 0)
            self._chords = self._average(self.legs)
            if self._outgrows_noise():
                break

    @property
    def is_clean(self) -> bool:
        """Whether its noise is too small to need averaging out."""
        return self._width == _WIDTHS[0]

    def is_within_doubt(self, metres: float) -> bool:
        """Whether a disagreement of this size may come of the positions' own errors."""
        return metres < _DOUBTS * self.doubt_m

    @cached_property
    def timed_ratio(self) -> SpeedRatio | None:
        """By the times given."""
        return self._speed_ratio(self.gaps)

    @cached_property
    def paced_ratio(self) -> SpeedRatio | None:
        """At one fix a second, which is the pace of most sources, however fast they are sent."""
        return self._speed_ratio(np.ones(len(self.gaps))) if self.wall_clock else None

    @property
    def ratios(self) -> list[SpeedRatio]:
        """Those of the two that are steady."""
        return [ratio for ratio in (self.timed_ratio, self.paced_ratio) if ratio]

    def legs_fit(self) -> bool:
        """Whether single legs are as long as their speeds say, by the times given or at one fix a second."""
        return self._legs_fit(self.gaps) or (self.wall_clock and self._legs_fit(np.ones(len(self.gaps))))

    def misfit(self, bearings_rad: Floats) -> Misfit | None:
        """None where too few fixes move and have a bearing."""
        pointing = np.exp(1j * bearings_rad)
        stated = self._average(pointing[:-1] + pointing[1:])
        usable = self._moving & ~np.isnan(stated) & (self._chords != 0)
        count = self._fixes_in(usable)
        if not usable.any() or count < ENOUGH_FIXES:
            return None
        chords = self._chords[usable]
        apart = np.sort(np.abs(np.angle(stated[usable] * chords.conj())))
        median = float(apart[len(apart) // 2])
        most = float(apart[len(apart) * 3 // 4])
        astray_m = 2 * math.sin(median / 2) * float(np.median(np.abs(chords))) * (count - 1)
        return Misfit(median_deg=math.degrees(median), most_deg=math.degrees(most), astray_m=astray_m)

    def _jumps(self) -> Bools:
        lengths = np.pad(np.abs(self.legs), 1)
        beside = np.maximum(lengths[:-2], lengths[2:])
        return np.asarray(lengths[1:-1] > _JUMP_FACTOR * beside + _JUMP_NOISES * self._noise_m)

    def _average(self, legs: Floats | Vectors) -> Vectors:
        return np.convolve(legs, self._weights, "valid")

    def _outgrows_noise(self) -> bool:
        chord_m = np.median(np.abs(self._chords[self._moving])) if self._moving.any() else 0
        noise_left_m = self._noise_m * math.sqrt(2 / self._width**3)
        return bool(noise_left_m <= _NOISE_SHARE * chord_m)

    def _fixes_in(self, chords: Bools) -> int:
        """How many fixes these chords span, if they are consecutive."""
        return int(chords.sum()) + 2 * self._width - 1

    def _speed_ratio(self, gaps: Floats) -> SpeedRatio | None:
        """With these seconds between the fixes; None unless it is steady."""
        stated_m = self._average(self._speeds * gaps).real
        usable = self._moving & (stated_m > 0)
        if not usable.any():
            return None
        track_m = np.abs(self._chords[usable]) / self._corner_cutting()
        shares = track_m / stated_m[usable]
        middle = np.median(shares)
        steady = (shares > middle / _STEADY_WITHIN) & (shares < middle * _STEADY_WITHIN)
        count = self._fixes_in(steady)
        if steady.mean() < _STEADY_SHARE or count < ENOUGH_FIXES:
            return None

        value = 1 / float(shares[steady].mean())
        chord_m = float(np.median(track_m[steady]))
        error_by_scatter = float(shares[steady].std()) * value / math.sqrt(count / self._width / 2)
        # That of the slope of a line through so many noisy points.
        error_by_noise = self._noise_m * math.sqrt(12 / count**3) / chord_m
        error = max(error_by_scatter, error_by_noise)
        track_mps = float(self._average(self._speeds).real[usable][steady].mean()) / value
        # What was averaged out as noise may be the bends of a route that is seen too rarely.
        winding = self._noise_m > self._accuracy_m and error > _WINDING_ERROR
        telling = error <= _TELLING_ERROR and not winding and not self._zigzags() and track_mps >= MOVING_MPS
        return SpeedRatio(value, error, track_mps=track_mps, track_m=chord_m * (count - 1), telling=telling)

    def _zigzags(self) -> bool:
        """Whether its own bearings turn so much from fix to fix that its legs miss much of the way."""
        turns = np.abs(short_way(np.diff(self.window[:, BEARING])))[moving_legs(self.window)]
        return bool(np.mean(turns > _SHARP_TURN_DEG) > _ZIGZAG_SHARE)

    def _legs_fit(self, gaps: Floats) -> bool:
        stated_m = self._speeds * gaps
        misses = np.abs(np.abs(self.legs) - stated_m)
        many_are_near = np.mean(misses < _NEAR * stated_m) > _NEAR_SHARE
        some_are_exact = np.sum(misses < _EXACT * stated_m) > _FEW_EXACT_LEGS + len(gaps) / _LEGS_FOR_ONE_EXACT
        return bool(many_are_near or some_are_exact)

    def _corner_cutting(self) -> float:
        """The length of a chord as a share of the bend that it spans."""
        turns = np.abs(np.angle(self._chords[self._width :] * self._chords[: -self._width].conj()))
        if not len(turns):
            return 1
        share_of_circle = min(float(np.median(turns)), math.pi / 2) / math.tau
        return float(np.sinc(share_of_circle) / np.sinc(share_of_circle / self._width)) ** 2
