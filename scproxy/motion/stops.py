"""Finds where a phone stays in one place, whether its fixes jitter, repeat or are missing."""

import numpy as np

from scproxy.motion.stop_search import TELLING_LEG_S, StopSearch
from scproxy.protocol.fields import LOCATION, LOCATION_FIELDS
from scproxy.timeline.samples import (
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

# A client that paused has waited and jumped if crossing the gap takes more than this many times its pace.
_GAP_PACE = 3
# A phone has waited if its fixes go on from this near, after this many times as long as its pace needs.
_RESUMED_M = 50
_RESUMED_SLOWER = 4

# Some hours at a fix a second. The overlap is longer than anything that the search looks at.
_WINDOW_FIXES = 16_384
_OVERLAP_FIXES = 512


def find_stops(timeline: Timeline) -> list[Span]:
    """Every stop, in order. Those of a few seconds are found only where the fixes are clean."""
    track = timeline.track
    if not track:
        return []
    keyframes = LOCATION in timeline.keyframed
    finder = StopFinder(recorded=timeline.recorded, keyframes=keyframes)
    finder.jumps = timeline.jumps
    finder.add(track if keyframes else without_made_up_fixes(track))
    return finder.finish(timeline.duration)


class StopFinder:
    """Takes a track a part at a time, and looks at windows of it that overlap, so that memory stays flat."""

    def __init__(self, *, recorded: bool, keyframes: bool = False) -> None:
        # The timeline's jumps, as far as the parts that have been added.
        self.jumps: list[float] = []
        self._recorded = recorded
        self._keyframes = keyframes
        self._open = Series.gliding(LOCATION, np.empty(0), np.empty((0, len(LOCATION_FIELDS))))
        self._stops: list[Span] = []

    def add(self, part: Series) -> None:
        rows = _thinned(part, with_steps=not self._recorded)
        t = np.append(self._open.t, part.t[rows])
        values = np.vstack([self._open.values, part.values[rows]])
        track = Series(LOCATION, t, values, np.append(self._open.held, part.held[rows]))
        while len(track.t) > _WINDOW_FIXES:
            window = track.rows(slice(_WINDOW_FIXES))
            self._search(window, end=float(window.t[-1]))
            track = track.rows(slice(_WINDOW_FIXES - _OVERLAP_FIXES, None))
        self._open = track

    def finish(self, end: float) -> list[Span]:
        self._search(self._open, end)
        return self._stops

    def _search(self, window: Series, end: float) -> None:
        if window.lost.all():
            return
        fixes, is_loss = self._fixes_of(window, end)
        if len(fixes.t) < 2:
            return
        search = StopSearch(fixes, is_loss, keyframes=self._keyframes)
        for run in search.stops():
            # A stop that ends in a step lasts until that step is made.
            last = fixes.t.searchsorted(fixes.t[run.last] + WITHIN_STEP_S) - 1
            stop = Span(float(fixes.t[run.first]), float(fixes.t[last]))
            if self._stops and stop.end <= self._stops[-1].end:
                continue
            if self._stops and stop.start < self._stops[-1].end:
                stop = Span(self._stops.pop().start, stop.end)
            self._stops.append(stop)

    def _fixes_of(self, track: Series, end: float) -> tuple[Series, Bools]:
        """The fixes, with one more at the end of each wait, and for each leg between them whether it is a loss."""
        rows = np.flatnonzero(~track.lost)
        fixes = track.rows(rows)
        losses_before = np.cumsum(track.lost)[rows]

        waits = np.flatnonzero(self._waits(fixes) & (np.diff(losses_before) == 0))
        until = (fixes.t[waits + 1] - STEP_S).round(6)
        # The last fix holds until the end. Nothing is known of a phone whose signal never comes back.
        if not track.lost[-1] and end > fixes.t[-1]:
            waits = np.append(waits, len(rows) - 1)
            until = np.append(until, end)
        t = np.insert(fixes.t, waits + 1, until)
        values = np.insert(fixes.values, waits + 1, fixes.values[waits], axis=0)
        is_loss = np.diff(np.insert(losses_before, waits + 1, losses_before[waits])) > 0
        return Series(LOCATION, t, values, held=np.append(is_loss, False)), is_loss

    def _waits(self, fixes: Series) -> Bools:
        """The legs on which the phone stays where it is, and is at the next fix only at their end."""
        seconds = np.diff(fixes.t)
        metres = leg_distances(fixes.values)
        stated_mps = np.fmax(fixes.values[:-1, SPEED], fixes.values[1:, SPEED])
        is_near = metres <= _RESUMED_M
        waits = is_near & (stated_mps == 0) & (seconds >= TELLING_LEG_S)
        if not self._recorded:
            waits |= fixes.held[:-1]

        # Where fixes are missing, the phone may have travelled unseen. Its pace beside the gap tells.
        if not self._keyframes:
            is_jump = np.diff(np.searchsorted(self.jumps, fixes.t, side="right")) > 0
            is_pause = seconds > SILENCE_GAPS * (usual_gap(fixes.t) or 0)
            crossing_mps = metres / np.maximum(seconds, STEP_S)
            beside = np.pad(np.where(is_jump, 0, crossing_mps), 1)
            pace = np.where(np.isnan(stated_mps), np.maximum(beside[:-2], beside[2:]), stated_mps)
            waits |= is_jump | (is_pause & is_near & (crossing_mps * _RESUMED_SLOWER < pace))
            if self._recorded:
                waits |= is_pause & (crossing_mps > _GAP_PACE * pace)
        return np.asarray(waits & (metres > 0) & (seconds > 2 * STEP_S))


def _thinned(track: Series, *, with_steps: bool) -> Indices:
    """More fixes would only cost time: the first of each second, and those beside a gap, a loss or a step."""
    begins_second = np.diff(np.floor(track.t), prepend=-np.inf) > 0
    is_break = (np.diff(track.t) > 1) | np.diff(track.lost)
    if with_steps:
        is_break |= track.steps
    return np.flatnonzero(begins_second | np.append(is_break, True) | np.append(True, is_break))
