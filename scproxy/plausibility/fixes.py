"""Checks a stream of fixes against its own track, by giving each rule a window of them at a time.

Windows begin at fixed counts, so a verdict does not depend on how the fixes arrived, and memory is bounded.
"""

import numpy as np

from scproxy.plausibility import positions
from scproxy.plausibility.bearings import check_bearings
from scproxy.plausibility.smoothed_track import SmoothedTrack
from scproxy.plausibility.speeds import check_a_few_speeds, check_speeds
from scproxy.plausibility.window import LINE, Suspicion, moves_enough
from scproxy.text import count
from scproxy.timeline.samples import BEARING, LAT, SPEED, Floats, Indices

_WINDOW_FIXES = 2048
# A window is closed only once the next has enough fixes to be judged on its own.
_SHORTEST_LAST_WINDOW = 256
# The slow rules see this many windows, then one in this many, and always the last.
_SAMPLING = 5
# So many fixes in a wrong unit count, however many others are right.
_CONVINCING_FIXES = 18


class TrackCheck:
    """Checks one stream of fixes.

    With `wall_clock`, times tell when the fixes arrived, so they may be those of a replay at any speed.
    Without it they are the track's own, as in a trace.
    """

    def __init__(self, *, wall_clock: bool = True) -> None:
        self._wall_clock = wall_clock
        self._open_window = np.empty((0, LINE + 1))
        self._closed_windows = 0
        self._found: list[Suspicion] = []

    def add(self, t: Floats, values: Floats, lines: Indices) -> None:
        """Take the next location rows, with the time and the line number of each."""
        fixes = np.column_stack([values, t, lines])[~np.isnan(values[:, LAT])]
        rows = np.concatenate([self._open_window, fixes])
        while len(rows) >= _WINDOW_FIXES + _SHORTEST_LAST_WINDOW:
            thorough = self._closed_windows < _SAMPLING or self._closed_windows % _SAMPLING == 0
            self._found = self._found_with(rows[:_WINDOW_FIXES], thorough=thorough)
            self._closed_windows += 1
            rows = rows[_WINDOW_FIXES:]
        self._open_window = rows

    def suspicions(self) -> list[Suspicion]:
        """The verdict on all fixes so far: for each rule, what most fixes show, in the order of their lines."""
        found = self._found_with(self._open_window, thorough=True)
        by_rule = {}
        for each in sorted(found, key=lambda each: each.fixes):
            agreeing = sum(other.fixes for other in found if other.rule == each.rule and not other.evidence)
            if each.evidence and each.fixes > min(agreeing, _CONVINCING_FIXES):
                evidence = f"{each.evidence} over {count(each.fixes, 'fix', 'fixes')}"
                by_rule[each.rule] = each._replace(evidence=evidence, agreeing=agreeing)
        verdicts = sorted(by_rule.values(), key=lambda each: each.line)
        if "swapped-coordinates" in by_rule:
            # Swapping mirrors and stretches a track, which passes for a wrong unit.
            return [each for each in verdicts if not each.unit and each.rule != "bearing-unit"]
        return verdicts

    def _found_with(self, window: Floats, *, thorough: bool) -> list[Suspicion]:
        """What has been found, with this window's evidence added."""
        found = [
            positions.null_island(window),
            positions.zero_accuracy(window),
            positions.swapped_midway(window),
            positions.rounded(window) or positions.frozen(window),  # A rounded position stands still between its steps.
        ]
        if thorough:
            found.append(positions.out_of_order(window))
            found += self._check_motion(window)

        totals = {(each.rule, each.unit): each for each in self._found}
        for each in filter(None, found):
            first = totals.get((each.rule, each.unit), each._replace(fixes=0))
            totals[each.rule, each.unit] = first._replace(fixes=first.fixes + each.fixes)
        return list(totals.values())

    def _check_motion(self, window: Floats) -> list[Suspicion | None]:
        has_speeds = not np.isnan(window[:, SPEED]).all()
        has_bearings = not np.isnan(window[:, BEARING]).all()
        if not (has_speeds or has_bearings):
            return []
        if not moves_enough(window):
            return [] if self._wall_clock else [check_a_few_speeds(window)]
        track = SmoothedTrack(window, wall_clock=self._wall_clock)
        bearings = check_bearings(track)
        is_swapped = bearings is not None and bearings.rule == "swapped-coordinates"
        if is_swapped or not has_speeds:
            return [bearings]
        return [bearings, *check_speeds(track)]
