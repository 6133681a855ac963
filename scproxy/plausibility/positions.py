"""The rules that need little more than a window's positions."""

import numpy as np

from scproxy import geo
from scproxy.plausibility.window import ENOUGH_FIXES, FROZEN_MPS, MOVING_MPS, TIME, Suspicion, legs_of
from scproxy.text import count, length
from scproxy.timeline.samples import ACCURACY, LAT, LNG, SPEED, Bools, Floats, Indices, leg_distances

# Fewer fixes than this may be a glitch, or sent on purpose.
_FEW_FIXES = 3
# No land is this close to 0,0.
_OPEN_SEA_M = 500_000

# A swap is a jump of at least this much latitude.
_SWAP_JUMP_DEG = 0.05
# Undoing it leaves a leg that is shorter than this, and so many times shorter than the jump.
_SWAP_LEG_M = 1000
_SWAP_SHRINKS = 20

# A client may repeat a fix until the next is due, so a frozen run must have so many fixes and last this long.
_FROZEN_FIXES = 10
_FROZEN_S = 2.5
# The latest run needs no time while it has so many fixes, and is half of all that was sent.
_QUICKLY_FROZEN_FIXES = 15

# A fifth decimal is about a metre, which no accuracy contradicts.
_COARSE_DECIMALS = (1, 2, 3, 4)
# A grid is coarse where a cell is so many times the accuracy.
_COARSE_CELL = 10
# Rounded travel stands still on this share of its legs, and this share of its steps are of one cell.
_STANDING_SHARE = 0.25
_SINGLE_STEP_SHARE = 0.7
# It takes more steps than this to see that they come at irregular times.
_FEW_STEPS = 4

# A late fix is looked for this many places from where it belongs.
_REACH = 6
# A track has a direction where its headway is this share of its way.
_HEADWAY_SHARE = 0.3
# The leg that undoes a backward one is longer by this factor, and opposite to within this angle.
_UNDOING_LENGTH = 1.15
_UNDOING_RAD = np.radians(40)
# At most about so many backward legs of a window are tried, and one in three of them must be a late fix.
_MOST_TRIED = 24
_TRIED_FOR_ONE_LATE = 3
# Once sorted, the legs are within this share of the usual one, and mostly bend by less than this.
_EVEN_SHARE = 0.5
_SMOOTH_RAD = np.radians(25)
# A fix within this share of a leg from an earlier one is that fix again.
_REPEATED_SHARE = 0.002


def null_island(window: Floats) -> Suspicion | None:
    """Fixes at exactly 0,0, beside one that is far away or with no other fix at all."""
    zero = (window[:, LAT] == 0) & (window[:, LNG] == 0)
    if not zero.any():
        return None
    if zero.all() and len(window) >= ENOUGH_FIXES:
        return Suspicion.of(window, "null-island", "the position is exactly 0,0")
    jump_m = leg_distances(window)[zero[1:] != zero[:-1]].max(initial=0)
    if jump_m <= _OPEN_SEA_M:
        return None
    evidence = f"the position is exactly 0,0, which is {jump_m / 1000:,.0f} km from the track,"
    return Suspicion.of(window[zero], "null-island", evidence)


def zero_accuracy(window: Floats) -> Suspicion | None:
    zeros = window[window[:, ACCURACY] == 0]
    return Suspicion.of(zeros, "zero-accuracy", "accuracy_m is 0") if len(zeros) >= _FEW_FIXES else None


def swapped_midway(window: Floats) -> Suspicion | None:
    """Jumps that land on the track's own mirror image."""
    jumps = np.flatnonzero(np.abs(np.diff(window[:, LAT])) > _SWAP_JUMP_DEG)
    if not len(jumps):
        return None
    start = window[jumps]
    end = window[jumps + 1]
    jumped_m = leg_distances(window)[jumps]
    unswapped_m = np.hypot(start[:, LAT] - end[:, LNG], start[:, LNG] - end[:, LAT]) * geo.METRES_PER_DEGREE
    is_swap = unswapped_m < np.minimum(_SWAP_LEG_M, jumped_m / _SWAP_SHRINKS)

    # Each swap undoes the one before it.
    follows_swap = np.isin(np.arange(len(window)), jumps[is_swap] + 1)
    swapped = window[np.logical_xor.accumulate(follows_swap)]
    if len(swapped) < _FEW_FIXES:
        return None
    evidence = f"the track jumps {jumped_m[is_swap][0] / 1000:,.0f} km and goes on with lat and lng exchanged"
    return Suspicion.of(swapped, "swapped-coordinates", evidence)


def frozen(window: Floats) -> Suspicion | None:
    """A run of fixes at the very same position that state a speed, and so should have left its circle of accuracy."""
    before = window[:-1]
    after = window[1:]
    fast = np.minimum(before[:, SPEED], after[:, SPEED]) >= FROZEN_MPS
    repeats = fast & (before[:, LAT] == after[:, LAT]) & (before[:, LNG] == after[:, LNG])
    edges = np.flatnonzero(np.concatenate([[True], ~repeats, [True]]))
    for index in np.flatnonzero(np.diff(edges) >= _FROZEN_FIXES).tolist():
        run = window[edges[index] : edges[index + 1]]
        seconds = run[-1, TIME] - run[0, TIME]
        speed = run[0, SPEED]
        is_latest = edges[index + 1] == len(window)
        is_dominant = is_latest and len(run) >= max(_QUICKLY_FROZEN_FIXES, len(window) / 2)
        would_have_left = speed * max(seconds, _FROZEN_S) > 2 * np.nan_to_num(run[0, ACCURACY])
        if would_have_left and (seconds > _FROZEN_S or is_dominant):
            return Suspicion.of(run, "frozen-position", f"the position does not change while speed_mps is {speed:.3g}")
    return None


def rounded(window: Floats) -> Suspicion | None:
    """Travel that stands on a grid far coarser than its accuracy, and moves on by one cell at a time."""
    for decimals in _COARSE_DECIMALS:
        if found := _rounded_to(decimals, window):
            return found
    return None


def _rounded_to(decimals: int, window: Floats) -> Suspicion | None:
    cells = window[:, [LAT, LNG]] * 10**decimals
    cell_m = geo.METRES_PER_DEGREE / 10**decimals
    on_grid = np.abs(cells - cells.round()).sum(axis=1) < 1e-6
    says_it_stands = window[:, SPEED] < MOVING_MPS
    coarse = on_grid & (_COARSE_CELL * window[:, ACCURACY] < cell_m) & ~says_it_stands
    legs = np.flatnonzero(coarse[:-1] & coarse[1:])
    if len(legs) < ENOUGH_FIXES:
        return None

    fixes = window[legs]
    steps = np.abs(cells[legs + 1] - cells[legs]).max(axis=1).round()
    single = np.flatnonzero(steps == 1)
    goes_by_cells = len(single) >= max(_FEW_FIXES, _SINGLE_STEP_SHARE * (steps > 0).sum())
    stands_between = (steps == 0).mean() > _STANDING_SHARE
    # People type round numbers too, but they state no speed between them, and step at regular times.
    states_speed = not np.isnan(fixes[:, SPEED]).all()
    is_irregular = len(single) > _FEW_STEPS and np.ptp(np.diff(single)) > 0
    if not (goes_by_cells and stands_between and (states_speed or is_irregular)):
        return None
    evidence = (
        f"lat and lng have {count(decimals, 'decimal')} and move in steps of up to {length(cell_m)}, "
        f"while accuracy_m is {np.median(fixes[:, ACCURACY]):.3g}"
    )
    return Suspicion.of(fixes, "rounded-coordinates", evidence)


def out_of_order(window: Floats) -> Suspicion | None:
    """Legs that go back along the track, to a fix that it had passed."""
    legs = legs_of(window)
    if len(legs) <= 2 * _REACH:
        return None
    onward = _sums_around(legs)
    backward = _backward_legs(legs, onward)
    tried = backward[:: len(backward) // _MOST_TRIED + 1].tolist()
    places = np.append(0, np.cumsum(legs))
    late = [leg + 1 for leg in tried if _belongs_earlier(places, leg, onward[leg])]
    if len(late) < max(_FEW_FIXES, len(tried) / _TRIED_FOR_ONE_LATE):
        return None
    found = Suspicion.of(window[late], "out-of-order", "the position goes back along the track and then on again")
    return found._replace(fixes=round(len(late) * len(backward) / len(tried)))


def _sums_around(legs: geo.Vectors | Floats) -> geo.Vectors:
    return np.convolve(legs, np.ones(2 * _REACH + 1), "same")


def _backward_legs(legs: geo.Vectors, onward: geo.Vectors) -> Indices:
    """Those that go against the track's direction. Unlike in a turn, a longer leg beside each undoes it."""
    has_direction = np.abs(onward) > _HEADWAY_SHARE * _sums_around(np.abs(legs))
    backward = np.flatnonzero(has_direction & ((legs * onward.conj()).real < 0))
    padded = np.pad(legs, 1)
    before = padded[backward]
    after = padded[backward + 2]
    undoing = np.where(np.abs(before) > np.abs(after), before, after) / -legs[backward]
    is_undone: Bools = (np.abs(undoing) > _UNDOING_LENGTH) & (np.abs(np.angle(undoing)) < _UNDOING_RAD)
    return backward[is_undone]


def _belongs_earlier(places: geo.Vectors, leg: int, onward: complex) -> bool:
    """Whether a leg ends on an earlier fix, or the fixes about it make a smooth, even track once they are sorted."""
    first = max(leg - _REACH, 0)
    near = places[first : leg + _REACH + 2]
    order = np.argsort((near * onward.conjugate()).real)
    sorted_legs = np.diff(near[order])
    usual_m = np.median(np.abs(sorted_legs))
    # Where the leg's two ends are among the sorted fixes.
    ahead, behind = np.argsort(order)[leg - first : leg - first + 2]
    steps = np.abs(sorted_legs[max(behind - 1, 0) : ahead + 1])

    is_even = len(steps) > 2 and (np.abs(steps - usual_m) < _EVEN_SHARE * usual_m).all()
    is_repeated = (np.abs(places[first:leg] - places[leg + 1]) < _REPEATED_SHARE * usual_m).any()
    bends = np.abs(np.angle(sorted_legs[1:] * sorted_legs[:-1].conj()))
    return bool((is_even or is_repeated) and np.median(bends) < _SMOOTH_RAD)
