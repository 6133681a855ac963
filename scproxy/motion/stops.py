"""Finds where a phone stays in one place, whether its fixes jitter, repeat or are missing."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scproxy.geo import Vectors, leg_vectors
from scproxy.motion.legs import local_jitter, measure_legs
from scproxy.protocol.fields import LOCATION, LOCATION_FIELDS
from scproxy.timeline.samples import (
    ACCURACY,
    LAT,
    LNG,
    SPEED,
    STEP_S,
    WITHIN_STEP_S,
    Bools,
    Indices,
    Series,
    Timeline,
    leg_distances,
    usual_gap,
)
from scproxy.timeline.silences import SILENCE_GAPS
from scproxy.timeline.standstill import without_made_up_fixes
from scproxy.timeline.time_map import Span

# Whatever makes less headway than this stays in one place. The slowest walk makes twice as much.
STILL_MPS = 0.1
# A leg of this length is judged by its own speed, since jitter hardly adds to that.
_TELLING_LEG_S = 30
# Jitter alone parts two mean places by up to this many times their standard error.
_CHANCE_JITTERS = 2.5

# A client that paused has waited and jumped if crossing the gap takes more than this many times its pace.
_GAP_PACE = 3
# A phone has waited if its fixes go on from this near, after this many times as long as its pace needs.
_RESUMED_M = 50
_RESUMED_SLOWER = 4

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

# Some hours at a fix a second. The overlap is longer than anything that the search looks at.
_WINDOW_FIXES = 16_384
_OVERLAP_FIXES = 512

# However short --max-stop is, each loss and each stretch beside one keeps room for its steps.
_SHORTEST_KEPT_S = 0.01


def excess_of_stops(timeline: Timeline, longest: float) -> list[Span]:
    """What to leave out so that no stop is longer than this.

    It is taken from the middle, so the arrival and the departure stay. Each loss in a stop keeps a share of the time.
    """
    track = timeline.track
    if not track:
        return []
    loss_edges = np.ravel(track.losses(timeline.duration))
    excess = []
    for stop in find_stops(timeline):
        if stop.seconds <= longest:
            continue
        first = np.searchsorted(loss_edges, stop.start, side="right")
        last = np.searchsorted(loss_edges, stop.end)
        pieces = [Span(*ends) for ends in pairwise([stop.start, *loss_edges[first:last].tolist(), stop.end])]
        share = max(_even_share([piece.seconds for piece in pieces], longest), _SHORTEST_KEPT_S)
        head = round(share / 2, 3)
        tail = round(share - head, 3)
        excess += [Span(round(a + head, 6), round(b - tail, 6)) for a, b in pieces if b - a > head + tail]
    return excess


def _even_share(lengths: list[float], total: float) -> float:
    """The length to which the longer ones must be cut, so that all add up to the total."""
    remaining = len(lengths)
    for length in sorted(lengths)[:-1]:
        if length * remaining >= total:
            break
        total -= length
        remaining -= 1
    return total / remaining


def find_stops(timeline: Timeline) -> list[Span]:
    """Every stop, in order. Those of a few seconds are found only where the fixes are clean."""
    track = timeline.track
    if not track:
        return []
    finder = StopFinder(recorded=timeline.recorded, keyframed=timeline.keyframed)
    finder.jumps = timeline.jumps
    finder.add(track if LOCATION in timeline.keyframed else without_made_up_fixes(track))
    return finder.finish(timeline.duration)


class StopFinder:
    """Takes a track a part at a time, and looks at windows of it that overlap, so that memory stays flat."""

    def __init__(self, *, recorded: bool, keyframed: frozenset[str] = frozenset()) -> None:
        # The timeline's jumps, as far as the parts that have been added.
        self.jumps: list[float] = []
        self._kind = Timeline(channels={}, duration=0, ticks_ms={}, recorded=recorded, keyframed=keyframed)
        self._open = Series.gliding(LOCATION, np.empty(0), np.empty((0, len(LOCATION_FIELDS))))
        self._stops: list[Span] = []

    def add(self, part: Series) -> None:
        rows = _thinned(part, with_steps=not self._kind.recorded)
        t = np.append(self._open.t, part.t[rows])
        values = np.vstack([self._open.values, part.values[rows]])
        track = Series(LOCATION, t, values, np.append(self._open.held, part.held[rows]))
        while len(track.t) > _WINDOW_FIXES:
            window = _rows_of(track, slice(_WINDOW_FIXES))
            self._search(window, end=float(window.t[-1]))
            track = _rows_of(track, slice(_WINDOW_FIXES - _OVERLAP_FIXES, None))
        self._open = track

    def finish(self, end: float) -> list[Span]:
        self._search(self._open, end)
        return self._stops

    def _search(self, window: Series, end: float) -> None:
        if window.lost.all():
            return
        fixes, is_loss = _fixes_of(replace(self._kind, duration=end, jumps=self.jumps), window)
        if len(fixes.t) < 2:
            return
        path = _Path(fixes, is_loss, keyframes=LOCATION in self._kind.keyframed)
        for run in path.widened(path.joined(path.still_runs())):
            # A stop that ends in a step lasts until that step is made.
            last = fixes.t.searchsorted(fixes.t[run.last] + WITHIN_STEP_S) - 1
            stop = Span(float(fixes.t[run.first]), float(fixes.t[last]))
            if self._stops and stop.end <= self._stops[-1].end:
                continue
            if self._stops and stop.start < self._stops[-1].end:
                stop = Span(self._stops.pop().start, stop.end)
            self._stops.append(stop)


def _rows_of(track: Series, rows: slice | Indices) -> Series:
    return Series(LOCATION, track.t[rows], track.values[rows], track.held[rows])


def _thinned(track: Series, *, with_steps: bool) -> Indices:
    """More fixes would only cost time: the first of each second, and those beside a gap, a loss or a step."""
    begins_second = np.diff(np.floor(track.t), prepend=-np.inf) > 0
    is_break = (np.diff(track.t) > 1) | np.diff(track.lost)
    if with_steps:
        is_break |= track.steps
    return np.flatnonzero(begins_second | np.append(is_break, True) | np.append(True, is_break))


def _fixes_of(timeline: Timeline, track: Series) -> tuple[Series, Bools]:
    """The fixes, with one more at the end of each wait, and for each leg between them whether it is a loss."""
    rows = np.flatnonzero(~track.lost)
    fixes = _rows_of(track, rows)
    losses_before = np.cumsum(track.lost)[rows]

    waits = np.flatnonzero(_waits(timeline, fixes) & (np.diff(losses_before) == 0))
    until = (fixes.t[waits + 1] - STEP_S).round(6)
    # The last fix holds until the end. Nothing is known of a phone whose signal never comes back.
    if not track.lost[-1] and timeline.duration > fixes.t[-1]:
        waits = np.append(waits, len(rows) - 1)
        until = np.append(until, timeline.duration)
    t = np.insert(fixes.t, waits + 1, until)
    values = np.insert(fixes.values, waits + 1, fixes.values[waits], axis=0)
    is_loss = np.diff(np.insert(losses_before, waits + 1, losses_before[waits])) > 0
    return Series(LOCATION, t, values, held=np.append(is_loss, False)), is_loss


def _waits(timeline: Timeline, fixes: Series) -> Bools:
    """The legs on which the phone stays where it is, and is at the next fix only at their end."""
    seconds = np.diff(fixes.t)
    metres = leg_distances(fixes.values)
    stated_mps = np.fmax(fixes.values[:-1, SPEED], fixes.values[1:, SPEED])
    is_near = metres <= _RESUMED_M
    waits = is_near & (stated_mps == 0) & (seconds >= _TELLING_LEG_S)
    if not timeline.recorded:
        waits |= fixes.held[:-1]

    # Where fixes are missing, the phone may have travelled unseen. Its pace beside the gap tells.
    if LOCATION not in timeline.keyframed:
        is_jump = np.diff(np.searchsorted(timeline.jumps, fixes.t, side="right")) > 0
        is_pause = seconds > SILENCE_GAPS * (usual_gap(fixes.t) or 0)
        crossing_mps = metres / np.maximum(seconds, STEP_S)
        beside = np.pad(np.where(is_jump, 0, crossing_mps), 1)
        pace = np.where(np.isnan(stated_mps), np.maximum(beside[:-2], beside[2:]), stated_mps)
        waits |= is_jump | (is_pause & is_near & (crossing_mps * _RESUMED_SLOWER < pace))
        if timeline.recorded:
            waits |= is_pause & (crossing_mps > _GAP_PACE * pace)
    return np.asarray(waits & (metres > 0) & (seconds > 2 * STEP_S))


class _FixRange(NamedTuple):
    """Consecutive fixes, by the indices of the first and the last."""

    first: int
    last: int


def _runs_of(legs: Bools) -> list[_FixRange]:
    edges = np.flatnonzero(np.diff(legs, prepend=False, append=False)).tolist()
    return [_FixRange(first, last) for first, last in zip(edges[::2], edges[1::2], strict=True)]


class _Path:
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

    def still_runs(self) -> list[_FixRange]:
        """Where the phone stands, once the jitter is smoothed away."""
        legs = measure_legs(self._fixes, keyframes=self._keyframes, creep_mps=STILL_MPS)
        stands = legs.travel & (legs.velocity == 0)
        is_telling = self._is_loss | (self._seconds >= _TELLING_LEG_S)
        is_still = (stands & self._makes_no_headway(stands)) | (is_telling & self._is_slow)
        return _runs_of(is_still)

    def joined(self, runs: list[_FixRange]) -> list[_FixRange]:
        """Runs are one stop if only the receiver strayed between them."""
        stops: list[_FixRange] = []
        for run in runs:
            while (earlier := self._continued_by(run, stops)) is not None:
                run = _FixRange(stops[earlier].first, run.last)
                del stops[earlier:]
            stops.append(run)
        return stops

    def _continued_by(self, run: _FixRange, stops: list[_FixRange]) -> int | None:
        """The index of the stop that this run goes on with. A glitch between them may itself stand still."""
        for index in reversed(range(len(stops))):
            if self._is_one_stop(stops[index], run):
                return index
            if self._duration(_FixRange(stops[index].first, run.first)) > _GLITCH_S:
                break
        return None

    def widened(self, stops: list[_FixRange]) -> list[_FixRange]:
        """With the fixes at each end that are at its place already, or still."""
        widened: list[_FixRange] = []
        for index, stop in enumerate(stops):
            earliest = int(self._t.searchsorted(self._t[stop.first] - _HIDDEN_END_S))
            latest = int(self._t.searchsorted(self._t[stop.last] + _HIDDEN_END_S, side="right")) - 1
            if widened:
                earliest = max(earliest, widened[-1].last)
            if index + 1 < len(stops):
                latest = min(latest, stops[index + 1].first)
            first = self._last_at_place(self._head(stop), np.arange(stop.first, earliest - 1, -1))
            last = self._last_at_place(self._tail(stop), np.arange(stop.last, latest + 1))
            widened.append(_FixRange(first, last))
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

    def _is_one_stop(self, earlier: _FixRange, later: _FixRange) -> bool:
        between = _FixRange(earlier.last, later.first)
        if self._tunnels[between.first] != self._tunnels[between.last]:
            return False
        if self._duration(between) > max(_STRAY_S, min(self._duration(earlier), self._duration(later))):
            return False
        stray_m = self._stray_m[between.first : between.last].max()
        place = self._tail(earlier).mean()
        apart = abs(self._head(later).mean() - place)
        if apart > min(stray_m, STILL_MPS * self._duration(_FixRange(earlier.first, later.last)) / 2):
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

    def _duration(self, run: _FixRange) -> float:
        return float(self._t[run.last] - self._t[run.first])

    def _head(self, run: _FixRange) -> Vectors:
        """The places of a run's first minutes."""
        stop = self._t.searchsorted(self._t[run.first] + _PLACE_S, side="right")
        return self._places[run.first : min(stop, run.last + 1)]

    def _tail(self, run: _FixRange) -> Vectors:
        start = self._t.searchsorted(self._t[run.last] - _PLACE_S)
        return self._places[max(start, run.first) : run.last + 1]
