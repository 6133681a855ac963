"""Sets the speeds and bearings that a window of fixes states beside its track.

Disagreement alone is no mistake: replays at other speeds, jumps and spoofing are sent on purpose. A mistake is
named only where undoing it makes the two agree.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scproxy.geo import Vectors, leg_vectors, short_way
from scproxy.motion.legs import jitter
from scproxy.timeline.samples import ACCURACY, BEARING, LAT, LNG, SPEED, Bools, Floats
from scproxy.units import MPS_PER_KNOT, MPS_PER_MPH

# A row of a window is a location row, followed by these.
TIME, LINE = 7, 8
# Fewer moving fixes than this prove nothing.
ENOUGH_FIXES = 12
# Below this a receiver's speed and bearing are mostly noise.
MOVING_MPS = 0.8
_WIDTHS = (2, 3, 4, 5, 7, 10, 16, 32, 64)
_GOOD_FIX_M = 3
_NOISE_SHARE = 0.04
# A ratio is steady when most of the window is within this factor of it.
_STEADY_WITHIN = 1.3
_STEADY_SHARE = 0.75

SPEED_UNITS = {"km/h": 3.6, "knots": 1 / MPS_PER_KNOT, "mph": 1 / MPS_PER_MPH}
_RARE_SPEED_UNITS = {"cm/s": 100, "mm/s": 1000}
# How to read a bearing in each mistaken unit, as radians from north.
BEARING_UNITS: dict[str, Callable[[Floats], Floats]] = {
    "radians": short_way,
    "degrees from east": lambda stated: np.radians(90 - stated),
    "radians from east": lambda stated: np.pi / 2 - short_way(stated),
}
FROZEN_MPS = 3
# Ratios that honest sources give at round replay speeds and rates.
_ROUND_RATIOS = (2, 2.5, 3, 10 / 3, 4)
# A slow spoof or a wandering receiver takes up to this much from a track's speed.
_DRIFT_MPS = 1.15
# A disagreement counts when it adds up to this many times the doubt about a position.
_DOUBTS = 3
_MOST_SPLITS, _SHORTEST_HALF = 3, 128


class _Ratio(NamedTuple):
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


class _Misfit(NamedTuple):
    """How far some bearings are from the track's direction."""

    median_deg: float
    # Three quarters of the window are within this.
    most_deg: float
    # How far following them would lead from the track.
    astray_m: float


def _moving_legs(fixes: Floats) -> Bools:
    """By the stated speed, or without one by any change of place."""
    speeds = (fixes[:-1, SPEED] + fixes[1:, SPEED]) / 2
    return np.where(np.isnan(speeds), np.diff(fixes[:, [LAT, LNG]], axis=0).any(axis=1), speeds >= MOVING_MPS)


class _SmoothedTrack:
    """Consecutive fixes, without losses. Legs are averaged into chords, just long enough to outgrow the noise."""

    def __init__(self, fixes: Floats, wall_clock: bool, *, swapped: bool = False) -> None:
        self.gaps, self._wall_clock = np.diff(fixes[:, TIME]), wall_clock
        lat, lng = (LNG, LAT) if swapped else (LAT, LNG)
        self.legs = leg_vectors(fixes[:, lat], fixes[:, lng])
        self._noise_m = float(jitter(self.legs))
        # How far a position may be off without anything being wrong. A poor fix wanders well past its accuracy.
        self._accuracy_m = accuracy = float(np.percentile(np.nan_to_num(fixes[:, ACCURACY]), 85))
        self.doubt_m = max(2 * self._noise_m, accuracy, 2.5 * (accuracy - _GOOD_FIX_M))
        self._speeds, moving = (fixes[:-1, SPEED] + fixes[1:, SPEED]) / 2, _moving_legs(fixes)
        lengths = np.pad(np.abs(self.legs), 1)
        jumps = lengths[1:-1] > 3 * np.maximum(lengths[:-2], lengths[2:]) + 6 * self._noise_m
        for width in (width for width in _WIDTHS if 3 * width <= len(fixes)):
            self._width = width
            self._weights = np.convolve(np.ones(width), np.ones(width)) / width**2
            self._moving = (self._average(moving.astype(float)) > 0.7) & (self._average(jumps * 1.0) == 0)
            self._chords = self._average(self.legs)
            step = np.median(np.abs(self._chords[self._moving])) if self._moving.any() else 0
            if self._noise_m * math.sqrt(2 / width**3) <= _NOISE_SHARE * step:
                break
        # Whether its noise is too small to need averaging out.
        self.clean = self._width == _WIDTHS[0]

    def _average(self, legs: Floats | Vectors) -> Vectors:
        return np.convolve(legs, self._weights, "valid")

    @cached_property
    def ratios(self) -> tuple[_Ratio | None, _Ratio | None]:
        """By the times given, and at one fix a second: the pace of most sources, however fast they are sent."""
        return self._speed_ratio(self.gaps), self._speed_ratio(np.ones(len(self.gaps))) if self._wall_clock else None

    def _speed_ratio(self, gaps: Floats) -> _Ratio | None:
        """With these seconds between the fixes; None unless it is steady."""
        stated = self._average(self._speeds * gaps).real
        usable = self._moving & (stated > 0)
        if not usable.any():
            return None
        stated, track = stated[usable], np.abs(self._chords[usable]) / self._corner_cutting()
        shares = track / stated
        middle = np.median(shares)
        steady = (shares > middle / _STEADY_WITHIN) & (shares < middle * _STEADY_WITHIN)
        count = int(steady.sum()) + 2 * self._width - 1
        if steady.mean() < _STEADY_SHARE or count < ENOUGH_FIXES:
            return None
        step, value = float(np.median(track[steady])), 1 / float(shares[steady].mean())
        scatter = float(shares[steady].std()) * value / math.sqrt(count / self._width / 2)
        error = max(scatter, self._noise_m * math.sqrt(12 / count**3) / step)
        track_mps = float(self._average(self._speeds).real[usable][steady].mean()) / value
        # What was averaged out as noise may be the bends of a route that is seen too rarely.
        winding = self._noise_m > self._accuracy_m and error > 0.06
        telling = error <= 0.15 and not winding and track_mps >= MOVING_MPS
        return _Ratio(value, error, track_mps, step * (count - 1), telling)

    def legs_fit(self, gaps: Floats) -> bool:
        """Whether single legs are as long as their speeds say, more often than noise would make them."""
        stated = self._speeds * gaps
        misses = np.abs(np.abs(self.legs) - stated)
        # A made-up route may have many corners, but between them its legs are exact.
        return bool(np.mean(misses < 0.15 * stated) > 0.4 or np.sum(misses < 0.003 * stated) > 3 + len(gaps) / 20)

    def _corner_cutting(self) -> float:
        """The length of a chord as a share of the bend that it spans."""
        turns = np.abs(np.angle(self._chords[self._width :] * self._chords[: -self._width].conj()))
        turn = min(float(np.median(turns)), math.pi / 2) / (2 * math.pi) if len(turns) else 0
        return float(np.sinc(turn) / np.sinc(turn / self._width)) ** 2

    def misfit(self, bearings_rad: Floats) -> _Misfit | None:
        """None where too few fixes move and have a bearing."""
        pointing = np.exp(1j * bearings_rad)
        stated = self._average(pointing[:-1] + pointing[1:])
        usable = self._moving & ~np.isnan(stated) & (self._chords != 0)
        count = int(usable.sum()) + 2 * self._width - 1
        if not usable.any() or count < ENOUGH_FIXES:
            return None
        chords = self._chords[usable]
        apart = np.sort(np.abs(np.angle(stated[usable] * chords.conj())))
        median, most = float(apart[len(apart) // 2]), float(apart[len(apart) * 3 // 4])
        astray = 2 * math.sin(median / 2) * float(np.median(np.abs(chords))) * (count - 1)
        return _Misfit(math.degrees(median), math.degrees(most), astray)


class Suspicion(NamedTuple):
    """Without evidence, it counts the fixes that speak against its rule."""

    rule: str
    # Where the evidence begins, and how many fixes give it.
    line: int
    fixes: int
    evidence: str
    # The unit that the values seem to be in.
    unit: str | None = None
    # How many fixes speak against it.
    agreeing: int = 0

    @classmethod
    def of(cls, fixes: Floats, rule: str, evidence: str, unit: str | None = None) -> "Suspicion":
        return cls(rule, int(fixes[0, LINE]), len(fixes), evidence, unit)


def cross_check(window: Floats, wall_clock: bool) -> list[Suspicion | None]:
    """With `wall_clock`, the times may be a replay's, at any speed."""
    if np.isnan(window[:, [SPEED, BEARING]]).all() or _moving_legs(window).sum() + 1 < ENOUGH_FIXES:
        return [] if wall_clock else [_speeds_of_a_few(window)]
    check = _CrossCheck(window, wall_clock)
    bearings = check.bearings()
    if np.isnan(window[:, SPEED]).all() or (bearings and bearings.rule == "swapped-coordinates"):
        return [bearings]
    return [bearings, *check.speeds_in_parts(_MOST_SPLITS)]


def _change_of_ratio(window: Floats) -> int | None:
    """The fix from which the speeds stand in a clearly different ratio to the legs, if there is one."""
    legs = np.abs(leg_vectors(window[:, LAT], window[:, LNG]))
    rows = np.flatnonzero((window[:-1, SPEED] >= MOVING_MPS) & (legs > 0))
    if len(rows) < 2 * ENOUGH_FIXES:
        return None
    ratios = np.log(window[rows, SPEED] / legs[rows])
    before = np.arange(ENOUGH_FIXES, len(rows) - ENOUGH_FIXES + 2)
    weight = before * (len(rows) - before) / len(rows)
    change = np.abs(np.cumsum(ratios - ratios.mean())[before - 1]) / weight
    best = int(np.argmax(change**2 * weight))
    clear = change[best] > math.log(1.5) and change[best] * math.sqrt(weight[best]) > 5 * np.diff(ratios).std()
    return int(rows[before[best]]) if clear else None


def _speeds_of_a_few(window: Floats) -> Suspicion | None:
    """On a track's own clock a few long legs are enough, if every one of them shows the same unit."""
    legs, speeds = np.abs(leg_vectors(window[:, LAT], window[:, LNG])), window[:, SPEED]
    long = legs > 2 * np.nan_to_num(window[1:, ACCURACY])
    ratios = ((speeds[:-1] + speeds[1:]) / 2 * np.diff(window[:, TIME]))[long] / legs[long]
    for unit, factor in SPEED_UNITS.items():
        if len(ratios) >= 3 and (np.abs(ratios / factor - 1) < 0.05).all():
            return Suspicion.of(window, "speed-unit", f"speed_mps is {ratios.mean():.3g} times the track's speed", unit)
    return None


class _CrossCheck:
    def __init__(self, window: Floats, wall_clock: bool) -> None:
        self.window, self.wall_clock = window, wall_clock
        self._track = _SmoothedTrack(window, wall_clock)
        moving = np.flatnonzero(_moving_legs(window))
        self._moving = window[np.append(moving, moving[-1] + 1)]

    def speeds_in_parts(self, splits: int) -> list[Suspicion | None]:
        """Each side of a change is judged alone. So are the halves of a long window, which may mix walk and drive."""
        window = self.window
        if not (splits and (cut := _change_of_ratio(window))):
            if (found := self._speeds()) or not splits or any(self._track.ratios) or len(window) < 2 * _SHORTEST_HALF:
                return [found]
            cut = len(window) // 2
        parts = [part for part in (window[:cut], window[cut:]) if _moving_legs(part).sum() + 1 >= ENOUGH_FIXES]
        return [found for part in parts for found in _CrossCheck(part, self.wall_clock).speeds_in_parts(splits - 1)]

    def _speeds(self) -> Suspicion | None:
        track = self._track
        fits = track.legs_fit(track.gaps) or (self.wall_clock and track.legs_fit(np.ones(len(track.gaps))))
        ratios = () if fits else track.ratios
        if not ratios or any(ratio and ratio.off(1) < 0.15 + ratio.error for ratio in ratios):
            return Suspicion.of(self._moving, "speed-unit", "", "m/s")
        (timed, paced), gap = ratios, float(np.median(track.gaps))
        if timed and self.wall_clock and gap > 1.3 and timed.off(gap) < 0.3 + 2 * timed.error:
            return None  # A slowed replay of one fix a second.
        matches: list[tuple[float, str | None, _Ratio, str]] = []
        for name, factor in SPEED_UNITS.items():
            # In real time a unit is the likelier cause, and has the benefit of the doubt. In a hurry it has not.
            if timed and self._is_unit(timed, factor, lead=-0.012 - 1.5 * timed.error):
                matches.append((timed.off(factor), name, timed, ""))
            if paced and self._hurried() and self._is_unit(paced, factor, lead=0.02 + 1.5 * paced.error):
                matches.append((paced.off(factor), name, paced, " at one fix a second"))
        # On a track's own clock no replay explains a steady ratio, so any that is far from 1 is a mistake.
        if timed and not self.wall_clock and timed.telling and timed.off(1) >= math.log(2):
            rare = (name for name, factor in _RARE_SPEED_UNITS.items() if timed.off(factor) < 0.1)
            matches.append((math.inf, next(rare, None), timed, ""))
        if not matches:
            return self._standing()
        _, unit, ratio, pace = min(matches)
        evidence = f"speed_mps is {ratio.value:.3g} times the track's speed{pace}"
        return Suspicion.of(self._moving, "speed-unit", evidence, unit)

    def _is_unit(self, ratio: _Ratio, factor: float, lead: float) -> bool:
        """Whether the ratio is this factor. On the wall clock it must be nearer than any round ratio by `lead`."""
        excess, round_ratio = ratio.value - 1, min(map(ratio.off, _ROUND_RATIOS)) < ratio.off(factor) + lead
        if not ratio.telling or (self.wall_clock and (round_ratio or ratio.track_mps * excess < _DRIFT_MPS)):
            return False
        if ratio.track_m * excess < _DOUBTS * self._track.doubt_m:
            return ratio.off(factor) + ratio.error < 0.03
        return ratio.off(factor) < (0.05 if self.wall_clock else 0.08) + 2 * ratio.error

    def _hurried(self) -> bool:
        """Whether the fixes came faster than one a second, and not at the pace that their speeds imply."""
        stated_m = np.nanmedian(self.window[:, SPEED]) * self._track.gaps.mean()
        in_step = 0.8 < stated_m / max(np.median(np.abs(self._track.legs)), 1e-9) < 1.25
        return bool(np.median(self._track.gaps) < 0.8 and not in_step)

    def _standing(self) -> Suspicion | None:
        """Positions that only jitter about one place, for long enough to have left it far behind."""
        slowest, speed, fastest = np.percentile(self.window[:, SPEED], [10, 50, 90]).tolist()
        if not (slowest >= FROZEN_MPS and fastest < 1.3 * slowest):
            return None
        places, doubt_m = np.cumsum(self._track.legs), self._track.doubt_m
        radius = float(np.abs(places - places.mean()).max())
        earlier, later = np.array_split(places, 2)
        progress = 2 * abs(later.mean() - earlier.mean())
        aimless = 0 < 3 * progress < np.abs(self._track.legs).sum() and radius < 4 * doubt_m
        # Slower fixes may be a slowed replay's.
        stated_m = speed * min(float(np.median(self._track.gaps)), 1) * len(places)
        if aimless and stated_m > max(4 * radius, 6 * doubt_m, 8 * progress):
            evidence = f"the position stays within {math.ceil(radius)} m while speed_mps is {speed:.3g}"
            return Suspicion.of(self._moving, "frozen-position", evidence)
        return None

    def bearings(self) -> Suspicion | None:
        stated = self.window[:, BEARING]
        if not (plain := self._track.misfit(np.radians(stated))):
            return None
        if plain.median_deg < 10:
            return Suspicion.of(self._moving, "bearing-unit", "", "degrees")
        # Many receivers send 0 for "unknown", so zeros need as close a fit as a short track does.
        weak = plain.astray_m < _DOUBTS * self._track.doubt_m or np.nanmedian(stated) == 0
        if weak and not self._track.clean:
            return None
        allowed = 1 if weak else min(plain.median_deg / 3, 20)
        fits = {}
        for unit, read in BEARING_UNITS.items():
            possible = "radians" not in unit or np.nanmax(np.abs(short_way(stated))) < 6.3
            if possible and (misfit := self._track.misfit(read(stated))):
                fits[unit] = misfit.most_deg
        unit, mirrored = min(fits, key=fits.__getitem__), _SmoothedTrack(self.window, self.wall_clock, swapped=True)
        swapped = mirrored.misfit(np.radians(stated)) if np.abs(self.window[:, LNG]).max() <= 90 else None
        if swapped and swapped.most_deg < allowed and self._fits_better(mirrored, swapped.most_deg, fits[unit]):
            evidence = "bearing_deg fits the track only with lat and lng exchanged"
            return Suspicion.of(self._moving, "swapped-coordinates", evidence)
        reading = unit.replace("from east", "counter-clockwise from east")
        if swapped and swapped.most_deg < fits[unit] + 1:
            reading += ", or with lat and lng exchanged,"
        evidence = f"bearing_deg is {plain.median_deg:.0f}° off the track's direction, but fits it as {reading}"
        return Suspicion.of(self._moving, "bearing-unit", evidence, unit) if fits[unit] < allowed else None

    def _fits_better(self, mirrored: _SmoothedTrack, swapped_deg: float, other_deg: float) -> bool:
        """Swapping mirrors a track just as counting from east does, but it also stretches the track."""
        as_sent, swapped = (
            min((ratio.off(1) for ratio in track.ratios if ratio), default=math.inf)
            for track in (self._track, mirrored)
        )
        if min(as_sent, swapped) < 0.1 and abs(as_sent - swapped) > 0.03:
            return swapped < as_sent
        return 2 * swapped_deg + 1 < other_deg
