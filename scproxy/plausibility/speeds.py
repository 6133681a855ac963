"""Sets the speeds that a window of fixes states beside its track.

Disagreement alone is no mistake: replays at other speeds, jumps and spoofing are sent on purpose. A mistake is
named only where undoing it makes the two agree.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scproxy.plausibility.smoothed_track import SmoothedTrack, SpeedRatio
from scproxy.plausibility.window import (
    ENOUGH_FIXES,
    FROZEN_MPS,
    MOVING_MPS,
    TIME,
    Suspicion,
    legs_of,
    moves_enough,
    moving_fixes,
    stated_speeds,
)
from scproxy.timeline.samples import ACCURACY, SPEED, Floats
from scproxy.units import KMH_PER_MPS, MPS_PER_KNOT, MPS_PER_MPH

# How many of each unit make a metre a second.
SPEED_UNITS = {"km/h": KMH_PER_MPS, "knots": 1 / MPS_PER_KNOT, "mph": 1 / MPS_PER_MPH}
_RARE_SPEED_UNITS = {"cm/s": 100, "mm/s": 1000}

# By what share a ratio may miss a factor, beyond its own error. A real receiver's speeds miss its track by this much:
_NEAR_ONE = 0.15
# A unit must be met more closely: on the wall clock, on a track's own, on a short track, and if it is a rare one.
_NEAR_UNIT = 0.05
_NEAR_UNIT_ON_OWN_CLOCK = 0.08
_NEAR_UNIT_ON_SHORT_TRACK = 0.03
_NEAR_RARE_UNIT = 0.1
# Ratios that honest sources give at round replay speeds and rates.
_ROUND_RATIOS = (2, 2.5, 3, 10 / 3, 4)
# By how much a unit must fit better than those, and by how many errors more. In real time a unit is the likelier
# cause, and has the benefit of the doubt. In a hurry it has not.
_LEAD_IN_REAL_TIME = -0.012
_LEAD_IN_A_HURRY = 0.02
_LEAD_IN_ERRORS = 1.5
# A slow spoof or a wandering receiver takes up to this much from a track's speed.
_DRIFT_MPS = 1.15
# On a track's own clock no replay explains a steady ratio, so one that is off by this factor is a mistake.
_FAR_FROM_ONE = 2

# Fixes further apart than this may be a slowed replay of one a second, whose ratio is then about their gap.
_SLOWED_GAP_S = 1.3
_NEAR_GAP = 0.3
# Fixes closer than this are hurried, unless their legs are within this factor of what their speeds imply.
_HURRIED_GAP_S = 0.8
_IN_STEP = 1.25

# A window is split so many times at most. One without a change of ratio is halved while the halves are this long.
_MOST_SPLITS = 3
_SHORTEST_HALF = 128
# A change of ratio is clear at this factor, which every unit exceeds, and at so many times the scatter.
_CLEAR_CHANGE = 1.5
_CLEAR_SCATTERS = 5
# So many legs are enough where each is long beside its accuracy.
_FEW_LEGS = 3

# The speed that a frozen position states varies by less than this factor.
_STEADY_SPEED = 1.3
# Its jitter makes less headway than a third of its way, and stays within so many doubts.
_AIMLESS_WAY = 3
_JITTER_DOUBTS = 4
# Its speed would have taken it so many times as far as it strays, as it is in doubt, and as it gets.
_BEYOND_RADIUS = 4
_BEYOND_DOUBT = 6
_BEYOND_HEADWAY = 8


class _UnitMatch(NamedTuple):
    """A way to explain a ratio. The best sorts first."""

    off: float
    unit: str | None
    ratio: SpeedRatio
    at_one_fix_a_second: bool = False


def check_speeds(track: SmoothedTrack, splits: int = _MOST_SPLITS) -> list[Suspicion | None]:
    """Each side of a change is judged alone. So are the halves of a long window, which may mix walk and drive."""
    window = track.window
    split_at = _change_of_ratio(window) if splits else None
    if split_at is None:
        found = _judge(track)
        may_be_mixed = not track.ratios and len(window) >= 2 * _SHORTEST_HALF
        if found or not splits or not may_be_mixed:
            return [found]
        split_at = len(window) // 2

    verdicts = []
    for part in (window[:split_at], window[split_at:]):
        if moves_enough(part):
            verdicts += check_speeds(SmoothedTrack(part, wall_clock=track.wall_clock), splits - 1)
    return verdicts


def check_a_few_speeds(window: Floats) -> Suspicion | None:
    """On a track's own clock a few long legs are enough, if every one of them shows the same unit."""
    legs = np.abs(legs_of(window))
    long = legs > 2 * np.nan_to_num(window[1:, ACCURACY])
    stated_m = stated_speeds(window) * np.diff(window[:, TIME])
    ratios = stated_m[long] / legs[long]
    if len(ratios) < _FEW_LEGS:
        return None
    for unit, factor in SPEED_UNITS.items():
        if (np.abs(ratios / factor - 1) < _NEAR_UNIT).all():
            return Suspicion.of(window, "speed-unit", f"speed_mps is {ratios.mean():.3g} times the track's speed", unit)
    return None


def _change_of_ratio(window: Floats) -> int | None:
    """The fix from which the speeds stand in a clearly different ratio to the legs, if there is one."""
    legs = np.abs(legs_of(window))
    rows = np.flatnonzero((window[:-1, SPEED] >= MOVING_MPS) & (legs > 0))
    if len(rows) < 2 * ENOUGH_FIXES:
        return None
    ratios = np.log(window[rows, SPEED] / legs[rows])
    # For each place where it could be split: the rows before it, and how the means of the two sides differ.
    before = np.arange(ENOUGH_FIXES, len(rows) - ENOUGH_FIXES + 2)
    weight = before * (len(rows) - before) / len(rows)
    change = np.abs(np.cumsum(ratios - ratios.mean())[before - 1]) / weight
    best = int(np.argmax(change**2 * weight))
    is_large = change[best] > math.log(_CLEAR_CHANGE)
    is_sure = change[best] * math.sqrt(weight[best]) > _CLEAR_SCATTERS * np.diff(ratios).std()
    return int(rows[before[best]]) if is_large and is_sure else None


def _judge(track: SmoothedTrack) -> Suspicion | None:
    moving = moving_fixes(track.window)
    if track.legs_fit() or any(ratio.off(1) < _NEAR_ONE + ratio.error for ratio in track.ratios):
        return Suspicion.of(moving, "speed-unit", evidence="", unit="m/s")
    if _is_slowed_replay(track):
        return None
    match = min(_unit_matches(track), default=None)
    if not match:
        return _frozen_in_jitter(track)
    evidence = f"speed_mps is {match.ratio.value:.3g} times the track's speed"
    if match.at_one_fix_a_second:
        evidence += " at one fix a second"
    return Suspicion.of(moving, "speed-unit", evidence, match.unit)


def _is_slowed_replay(track: SmoothedTrack) -> bool:
    ratio = track.timed_ratio
    gap = float(np.median(track.gaps))
    if not ratio or not track.wall_clock or gap <= _SLOWED_GAP_S:
        return False
    return ratio.off(gap) < _NEAR_GAP + 2 * ratio.error


def _unit_matches(track: SmoothedTrack) -> Iterator[_UnitMatch]:
    timed = track.timed_ratio
    paced = track.paced_ratio
    for unit, factor in SPEED_UNITS.items():
        if timed and _is_unit(track, timed, factor, lead=_LEAD_IN_REAL_TIME - _LEAD_IN_ERRORS * timed.error):
            yield _UnitMatch(timed.off(factor), unit, timed)
        if not paced or not _is_hurried(track):
            continue
        if _is_unit(track, paced, factor, lead=_LEAD_IN_A_HURRY + _LEAD_IN_ERRORS * paced.error):
            yield _UnitMatch(paced.off(factor), unit, paced, at_one_fix_a_second=True)
    if timed and timed.telling and not track.wall_clock and timed.off(1) >= math.log(_FAR_FROM_ONE):
        rare = (unit for unit, factor in _RARE_SPEED_UNITS.items() if timed.off(factor) < _NEAR_RARE_UNIT)
        yield _UnitMatch(math.inf, next(rare, None), timed)


def _is_unit(track: SmoothedTrack, ratio: SpeedRatio, factor: float, lead: float) -> bool:
    """Whether the ratio is this factor. On the wall clock it must be nearer than any round ratio by `lead`."""
    if not ratio.telling:
        return False
    off = ratio.off(factor)
    excess = ratio.value - 1
    may_be_replay = min(map(ratio.off, _ROUND_RATIOS)) < off + lead
    may_be_drift = ratio.track_mps * excess < _DRIFT_MPS
    if track.wall_clock and (may_be_replay or may_be_drift):
        return False
    if track.is_within_doubt(ratio.track_m * excess):
        return off + ratio.error < _NEAR_UNIT_ON_SHORT_TRACK
    allowed = _NEAR_UNIT if track.wall_clock else _NEAR_UNIT_ON_OWN_CLOCK
    return off < allowed + 2 * ratio.error


def _is_hurried(track: SmoothedTrack) -> bool:
    """Whether the fixes came faster than one a second, and not at the pace that their speeds imply."""
    stated_m = np.nanmedian(track.window[:, SPEED]) * track.gaps.mean()
    leg_m = max(np.median(np.abs(track.legs)), 1e-9)
    in_step = 1 / _IN_STEP < stated_m / leg_m < _IN_STEP
    return bool(np.median(track.gaps) < _HURRIED_GAP_S and not in_step)


def _frozen_in_jitter(track: SmoothedTrack) -> Suspicion | None:
    """Positions that only jitter about one place, for long enough to have left it far behind."""
    slowest, speed, fastest = np.percentile(track.window[:, SPEED], [10, 50, 90]).tolist()
    if not (slowest >= FROZEN_MPS and fastest < _STEADY_SPEED * slowest):
        return None
    places = np.cumsum(track.legs)
    radius = float(np.abs(places - places.mean()).max())
    earlier, later = np.array_split(places, 2)
    headway = 2 * abs(later.mean() - earlier.mean())
    is_aimless = 0 < _AIMLESS_WAY * headway < np.abs(track.legs).sum()
    if not is_aimless or radius >= _JITTER_DOUBTS * track.doubt_m:
        return None
    gap = min(float(np.median(track.gaps)), 1)  # Slower fixes may be a slowed replay's.
    stated_m = speed * gap * len(places)
    if stated_m <= max(_BEYOND_RADIUS * radius, _BEYOND_DOUBT * track.doubt_m, _BEYOND_HEADWAY * headway):
        return None
    evidence = f"the position stays within {math.ceil(radius)} m while speed_mps is {speed:.3g}"
    return Suspicion.of(moving_fixes(track.window), "frozen-position", evidence)
