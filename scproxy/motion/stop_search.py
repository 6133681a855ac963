"""Tells a parked receiver's jitter from slow travel, among the fixes of one window."""

from typing import NamedTuple

import numpy as np

from scproxy.geo import Vectors, leg_vectors
from scproxy.motion.legs import local_jitter, measure_legs
from scproxy.motion.wandering import wandering_legs
from scproxy.timeline.samples import (
    ACCURACY,
    LAT,
    LNG,
    STEP_S,
    WITHIN_STEP_S,
    Bools,
    Indices,
    Series,
)

# Whatever makes less headway than this stays in one place. The slowest walk makes twice as much.
STILL_MPS = 0.1
# A leg of this length is judged by its own speed, since jitter hardly adds to that.
TELLING_LEG_S = 30
# Jitter alone parts two mean places by up to this many times their standard error.
_CHANCE_JITTERS = 2.5

# A parked receiver strays by this many times its accuracy or its jitter, within these limits.
_STRAY_ACCURACIES = 3
_STRAY_JITTERS = 5
_STRAY_M = (10, 50)
# It strays for up to this long, or for as long as it rests before and after.
_STRAY_S = 90
# A reflected signal throws a few fixes much further off.
_GLITCH_S = 5
# A stop's place is the mean of this much of it, at the end in question.
_PLACE_S = 120
# Smoothing hides a stop's ends for up to this long. Their fixes lie within so many times its usual scatter.
_HIDDEN_END_S = 20
_END_SCATTERS = 2


class FixRange(NamedTuple):
    """Consecutive fixes, by the indices of the first and the last."""

    first: int
    last: int


def _runs_of(legs: Bools) -> list[FixRange]:
    edges = np.flatnonzero(np.diff(legs, prepend=False, append=False)).tolist()
    return [FixRange(first, last) for first, last in zip(edges[::2], edges[1::2], strict=True)]


class StopSearch:
    """Fixes as places in metres, among which stops are found in three steps."""

    def __init__(self, fixes: Series, is_loss: Bools, *, keyframes: bool) -> None:
        self._fixes = fixes
        self._is_loss = is_loss
        self._keyframes = keyframes
        self._t = fixes.t
        self._seconds = np.maximum(np.diff(fixes.t), WITHIN_STEP_S)
        self._legs = leg_vectors(fixes.values[:, LAT], fixes.values[:, LNG])
        self._places = np.append(0, np.cumsum(self._legs))
        self._is_slow = np.abs(self._legs) < STILL_MPS * self._seconds
        # For each fix, how many losses before it were travel. No stop reaches across one.
        self._tunnels = np.append(0, np.cumsum(is_loss & ~self._is_slow))
        self._jitter_m = local_jitter(self._legs, self._seconds)
        by_accuracy = _STRAY_ACCURACIES * fixes.values[1:, ACCURACY]
        self._stray_m = np.fmax(by_accuracy, _STRAY_JITTERS * self._jitter_m).clip(*_STRAY_M)

    def stops(self) -> list[FixRange]:
        return self._widened(self._joined(self._still_runs()))

    def _still_runs(self) -> list[FixRange]:
        """Where the phone stands, once the jitter is smoothed away."""
        legs = measure_legs(self._fixes, keyframes=self._keyframes, creep_mps=STILL_MPS)
        stands = legs.travel & (legs.velocity == 0)
        is_telling = self._is_loss | (self._seconds >= TELLING_LEG_S)
        is_still = (stands & self._makes_no_headway(stands)) | (is_telling & self._is_slow)
        return _runs_of(is_still | wandering_legs(self._t, self._places, self._is_loss))

    def _joined(self, runs: list[FixRange]) -> list[FixRange]:
        """Runs are one stop if only the receiver strayed between them."""
        stops: list[FixRange] = []
        for run in runs:
            while (earlier := self._continued_by(run, stops)) is not None:
                run = FixRange(stops[earlier].first, run.last)
                del stops[earlier:]
            stops.append(run)
        return stops

    def _continued_by(self, run: FixRange, stops: list[FixRange]) -> int | None:
        """The index of the stop that this run goes on with. A glitch between them may itself stand still."""
        for index in reversed(range(len(stops))):
            if self._is_one_stop(stops[index], run):
                return index
            if self._duration(FixRange(stops[index].first, run.first)) > _GLITCH_S:
                break
        return None

    def _widened(self, stops: list[FixRange]) -> list[FixRange]:
        """With the fixes at each end that are at its place already, or still."""
        widened: list[FixRange] = []
        for index, stop in enumerate(stops):
            earliest = int(self._t.searchsorted(self._t[stop.first] - _HIDDEN_END_S))
            latest = int(self._t.searchsorted(self._t[stop.last] + _HIDDEN_END_S, side="right")) - 1
            if widened:
                earliest = max(earliest, widened[-1].last)
            if index + 1 < len(stops):
                latest = min(latest, stops[index + 1].first)
            first = self._last_at_place(self._head(stop), np.arange(stop.first, earliest - 1, -1))
            last = self._last_at_place(self._tail(stop), np.arange(stop.last, latest + 1))
            widened.append(FixRange(first, last))
        return widened

    def _makes_no_headway(self, stands: Bools) -> Bools:
        """A slow walk is lost in the jitter from one fix to the next, but not over two minutes.

        Each leg begins a window, which stays within the leg's run. A leg passes if any window that holds it does.
        """
        t = self._t
        run_start = np.maximum.accumulate(np.where(stands & np.append(False, stands[:-1]), -np.inf, t[:-1]))
        run_end = np.minimum.accumulate(np.where(stands & np.append(stands[1:], False), np.inf, t[1:])[::-1])[::-1]
        half = np.maximum(np.minimum(_PLACE_S, run_end - run_start) / 2, STEP_S)
        start = np.minimum(t[:-1], run_end - 2 * half)

        # The mean place of a time is the change of this integral over it.
        integral = np.append(0, np.cumsum((self._places[:-1] + self._legs / 2) * np.diff(t)))
        at_start, in_middle, at_end = (np.interp(start + halves * half, t, integral) for halves in range(3))
        headway_m = np.abs((at_end - in_middle) - (in_middle - at_start)) / half
        by_chance_m = _CHANCE_JITTERS * self._jitter_m * np.sqrt(2 * np.minimum(self._seconds / half, 1))
        passes = headway_m <= np.maximum(STILL_MPS * _PLACE_S / 2, by_chance_m)
        passed_until = np.maximum.accumulate(np.where(passes, start + 2 * half, -np.inf))
        return np.asarray(passed_until >= t[1:] - STEP_S)

    def _is_one_stop(self, earlier: FixRange, later: FixRange) -> bool:
        between = FixRange(earlier.last, later.first)
        if self._tunnels[between.first] != self._tunnels[between.last]:
            return False
        if self._duration(between) > max(_STRAY_S, min(self._duration(earlier), self._duration(later))):
            return False
        stray_m = self._stray_m[between.first : between.last].max()
        place = self._tail(earlier).mean()
        apart = abs(self._head(later).mean() - place)
        if apart > min(stray_m, STILL_MPS * self._duration(FixRange(earlier.first, later.last)) / 2):
            return False
        is_away = np.abs(self._places[between.first + 1 : between.last + 1] - place) > stray_m
        return bool(self._seconds[between.first : between.last][is_away].sum() <= _GLITCH_S)

    def _last_at_place(self, inside: Vectors, outwards: Indices) -> int:
        """Going outwards from a stop's end, the last fix that is scattered no more widely than those inside it."""
        place = inside.mean()
        jitter_m = self._jitter_m[min(outwards[0], len(self._legs) - 1)]
        scatter_m = max(float(np.median(np.abs(inside - place))), min(jitter_m, _STRAY_M[0]))
        is_near = np.abs(self._places[outwards[1:]] - place) <= min(_END_SCATTERS * scatter_m, _STRAY_M[1] / 2)
        is_near[:-1] |= is_near[1:]  # One fix may stray.
        is_near &= self._tunnels[outwards[1:]] == self._tunnels[outwards[0]]
        return int(outwards[np.argmin(np.append(is_near, False))])

    def _duration(self, run: FixRange) -> float:
        return float(self._t[run.last] - self._t[run.first])

    def _head(self, run: FixRange) -> Vectors:
        """The places of a run's first minutes."""
        stop = self._t.searchsorted(self._t[run.first] + _PLACE_S, side="right")
        return self._places[run.first : min(stop, run.last + 1)]

    def _tail(self, run: FixRange) -> Vectors:
        start = self._t.searchsorted(self._t[run.last] - _PLACE_S)
        return self._places[max(start, run.first) : run.last + 1]
