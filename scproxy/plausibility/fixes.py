"""Finds values that pass the protocol and cannot be right, by comparing a stream of fixes with its own track.

Each rule is a pure function of a window: consecutive location rows without losses, each followed by its time and line.
Windows begin at fixed counts, so a verdict does not depend on how the fixes arrived, and memory is bounded.
"""

import numpy as np

from scproxy import geo
from scproxy.plausibility.cross_check import ENOUGH_FIXES, FROZEN_MPS, LINE, MOVING_MPS, TIME, Suspicion, cross_check
from scproxy.text import count, length
from scproxy.timeline.samples import ACCURACY, LAT, LNG, SPEED, Floats, Indices, leg_distances

# A window is closed only once the next has enough fixes to be judged on its own.
_WINDOW_FIXES, _SHORTEST_LAST_WINDOW = 2048, 256
# The slow rules see this many windows, then one in this many, and always the last.
_SAMPLING = 5
# So many fixes in a wrong unit count, however many others are right.
_CONVINCING_FIXES = 18
_FEW_FIXES = 3
# No land is this close to 0,0.
_OPEN_SEA_M = 500_000
_SWAP_JUMP_DEG, _SWAP_LEG_M = 0.05, 1000
# A fix is looked for this many places from where it belongs.
_REACH = 6
_FROZEN_S, _FROZEN_FIXES, _QUICKLY_FROZEN_FIXES = 2.5, 10, 15


class TrackCheck:
    """Checks one stream of fixes.

    With `wall_clock`, times tell when the fixes arrived, so they may be those of a replay at any speed.
    Without it they are the track's own, as in a trace.
    """

    def __init__(self, *, wall_clock: bool = True) -> None:
        self._wall_clock = wall_clock
        self._open, self._closed = np.empty((0, LINE + 1)), 0
        self._found: list[Suspicion] = []

    def add(self, t: Floats, values: Floats, lines: Indices) -> None:
        """Take the next location rows, with the time and the line number of each."""
        rows = np.concatenate([self._open, np.column_stack([values, t, lines])[~np.isnan(values[:, LAT])]])
        while len(rows) >= _WINDOW_FIXES + _SHORTEST_LAST_WINDOW:
            thorough = self._closed < _SAMPLING or self._closed % _SAMPLING == 0
            self._found = self._with(rows[:_WINDOW_FIXES], thorough=thorough)
            rows, self._closed = rows[_WINDOW_FIXES:], self._closed + 1
        self._open = rows

    def suspicions(self) -> list[Suspicion]:
        """The verdict on all fixes so far: for each rule, what most fixes show, in the order of their lines."""
        found, by_rule = self._with(self._open), {}
        for each in sorted(found, key=lambda each: each.fixes):
            agreeing = sum(other.fixes for other in found if other.rule == each.rule and not other.evidence)
            if each.evidence and each.fixes > min(agreeing, _CONVINCING_FIXES):
                evidence = f"{each.evidence} over {count(each.fixes, 'fix', 'fixes')}"
                by_rule[each.rule] = each._replace(evidence=evidence, agreeing=agreeing)
        # Swapping mirrors and stretches a track, which passes for a wrong unit.
        kept = [each for each in by_rule.values() if not (each.unit and "swapped-coordinates" in by_rule)]
        return sorted(kept, key=lambda each: each.line)

    def _with(self, window: Floats, *, thorough: bool = True) -> list[Suspicion]:
        """What has been found, with this window's evidence added."""
        totals = {(each.rule, each.unit): each for each in self._found}
        found = [rule(window) for rule in (_null_island, _zero_accuracy, _swapped)]
        found.append(_rounded(window) or _frozen(window))  # A rounded position stands still between its steps.
        if thorough:
            found += [_out_of_order(window), *cross_check(window, self._wall_clock)]
        for each in filter(None, found):
            first = totals.get((each.rule, each.unit), each._replace(fixes=0))
            totals[each.rule, each.unit] = first._replace(fixes=first.fixes + each.fixes)
        return list(totals.values())


def _null_island(window: Floats) -> Suspicion | None:
    """Fixes at exactly 0,0, beside one that is far away or with no other fix at all."""
    zero = (window[:, LAT] == 0) & (window[:, LNG] == 0)
    if zero.all() and len(window) >= ENOUGH_FIXES:
        return Suspicion.of(window, "null-island", "the position is exactly 0,0")
    if zero.any() and (jump_m := leg_distances(window)[zero[1:] != zero[:-1]].max(initial=0)) > _OPEN_SEA_M:
        evidence = f"the position is exactly 0,0, which is {jump_m / 1000:,.0f} km from the track,"
        return Suspicion.of(window[zero], "null-island", evidence)
    return None


def _zero_accuracy(window: Floats) -> Suspicion | None:
    zeros = window[window[:, ACCURACY] == 0]
    return Suspicion.of(zeros, "zero-accuracy", "accuracy_m is 0") if len(zeros) >= _FEW_FIXES else None


def _swapped(window: Floats) -> Suspicion | None:
    """Jumps that land on the track's own mirror image."""
    jumps = np.flatnonzero(np.abs(np.diff(window[:, LAT])) > _SWAP_JUMP_DEG)
    if not len(jumps):
        return None
    start, end = window[jumps], window[jumps + 1]
    jumped = leg_distances(window)[jumps]
    unswapped = np.hypot(start[:, LAT] - end[:, LNG], start[:, LNG] - end[:, LAT]) * geo.METRES_PER_DEGREE
    mirrored = unswapped < np.minimum(_SWAP_LEG_M, jumped / 20)
    swapped = window[np.logical_xor.accumulate(np.isin(np.arange(len(window)), jumps[mirrored] + 1))]
    if len(swapped) < _FEW_FIXES:
        return None
    evidence = f"the track jumps {jumped[mirrored][0] / 1000:,.0f} km and goes on with lat and lng exchanged"
    return Suspicion.of(swapped, "swapped-coordinates", evidence)


def _frozen(window: Floats) -> Suspicion | None:
    """A run of fixes at the very same position that state a speed, and so should have left its circle of accuracy."""
    before, after = window[:-1], window[1:]
    fast = np.minimum(before[:, SPEED], after[:, SPEED]) >= FROZEN_MPS
    repeats = fast & (before[:, LAT] == after[:, LAT]) & (before[:, LNG] == after[:, LNG])
    edges = np.flatnonzero(np.concatenate([[True], ~repeats, [True]]))
    for index in np.flatnonzero(np.diff(edges) >= _FROZEN_FIXES).tolist():
        run = window[edges[index] : edges[index + 1]]
        seconds, speed = run[-1, TIME] - run[0, TIME], run[0, SPEED]
        # A quick run may be one fix repeated until the next. The latest counts while it is half of all that was sent.
        dominant = edges[index + 1] == len(window) and len(run) >= max(_QUICKLY_FROZEN_FIXES, len(window) / 2)
        if (seconds > _FROZEN_S or dominant) and speed * max(seconds, _FROZEN_S) > 2 * np.nan_to_num(run[0, ACCURACY]):
            return Suspicion.of(run, "frozen-position", f"the position does not change while speed_mps is {speed:.3g}")
    return None


def _rounded(window: Floats) -> Suspicion | None:
    """Travel that stands on a grid far coarser than its accuracy, and moves on by one cell at a time."""
    for decimals in (1, 2, 3, 4):
        cells, cell_m = window[:, [LAT, LNG]] * 10**decimals, geo.METRES_PER_DEGREE / 10**decimals
        coarse = (np.abs(cells - cells.round()).sum(axis=1) < 1e-6) & (10 * window[:, ACCURACY] < cell_m)
        coarse &= ~(window[:, SPEED] < MOVING_MPS)
        if len(legs := np.flatnonzero(coarse[:-1] & coarse[1:])) < ENOUGH_FIXES:
            continue
        fixes, steps = window[legs], np.abs(cells[legs + 1] - cells[legs]).max(axis=1).round()
        single = np.flatnonzero(steps == 1)
        # People type round numbers too, but they state no speed between them, and step at regular times.
        moving = not np.isnan(fixes[:, SPEED]).all() or (len(single) > 4 and np.ptp(np.diff(single)) > 0)
        if moving and len(single) >= max(_FEW_FIXES, 0.7 * (steps > 0).sum()) and (steps == 0).mean() > 0.25:
            evidence = f"lat and lng have {count(decimals, 'decimal')} and move in steps of up to {length(cell_m)}"
            accuracy = np.median(fixes[:, ACCURACY])
            return Suspicion.of(fixes, "rounded-coordinates", f"{evidence}, while accuracy_m is {accuracy:.3g}")
    return None


def _out_of_order(window: Floats) -> Suspicion | None:
    """Legs that go back along the track, to a fix that it had passed."""
    legs = geo.leg_vectors(window[:, LAT], window[:, LNG])
    if len(legs) <= 2 * _REACH:
        return None
    around = np.ones(2 * _REACH + 1)
    onward, lengths = np.convolve(legs, around, "same"), np.convolve(np.abs(legs), around, "same")
    backward = np.flatnonzero(((legs * onward.conj()).real < 0) & (np.abs(onward) > 0.3 * lengths))
    # Unlike in a turn, a longer leg beside it goes straight the other way.
    before, after = np.pad(legs, 1)[np.stack([backward, backward + 2])]
    undoing = np.where(np.abs(before) > np.abs(after), before, after) / -legs[backward]
    backward = backward[(np.abs(undoing) > 1.15) & (np.abs(np.angle(undoing)) < np.radians(40))]
    tried, places = backward[:: len(backward) // 24 + 1].tolist(), np.append(0, np.cumsum(legs))
    late = [leg + 1 for leg in tried if _belongs_earlier(places, leg, onward[leg])]
    if len(late) < max(_FEW_FIXES, len(tried) / 3):
        return None
    found = Suspicion.of(window[late], "out-of-order", "the position goes back along the track and then on again")
    return found._replace(fixes=round(len(late) * len(backward) / len(tried)))


def _belongs_earlier(places: geo.Vectors, leg: int, onward: complex) -> bool:
    """Whether a leg ends on an earlier fix, or the fixes about it make a smooth, even track once they are sorted."""
    first = max(leg - _REACH, 0)
    near = places[first : leg + _REACH + 2]
    order = np.argsort((near * onward.conjugate()).real)
    legs, (ahead, behind) = np.diff(near[order]), np.argsort(order)[leg - first : leg - first + 2]
    steps, usual = np.abs(legs[max(behind - 1, 0) : ahead + 1]), np.median(np.abs(legs))
    even = len(steps) > 2 and (np.abs(steps - usual) < 0.5 * usual).all()
    repeated = (np.abs(places[first:leg] - places[leg + 1]) < 0.002 * usual).any()
    return bool((even or repeated) and np.median(np.abs(np.angle(legs[1:] * legs[:-1].conj()))) < np.radians(25))
