"""Sets the bearings that a window of fixes states beside its track. A mistake is named where undoing it fits."""

import math
from collections.abc import Callable

import numpy as np

from scproxy.geo import short_way
from scproxy.plausibility.smoothed_track import Misfit, SmoothedTrack
from scproxy.plausibility.window import Suspicion, moving_fixes
from scproxy.timeline.samples import BEARING, LNG, SPEED, Floats

# How to read a bearing in each mistaken unit, as radians from north.
BEARING_UNITS: dict[str, Callable[[Floats], Floats]] = {
    "radians": short_way,
    "degrees from east": lambda stated: np.radians(90 - stated),
    "radians from east": lambda stated: np.pi / 2 - short_way(stated),
}
# The same for a slip in the arithmetic, such as a difference or a sine with the wrong sign.
_SLIPS: dict[str, Callable[[Floats], Floats]] = {
    "turned by 180°": lambda stated: np.radians(stated + 180),
    "mirrored east to west": lambda stated: np.radians(-stated),
    "mirrored north to south": lambda stated: np.radians(180 - stated),
}
# A full turn, with room for rounding.
_MOST_RADIANS = 6.3
# A real receiver's bearings miss its track by less than this.
_AGREEING_DEG = 10
# Another reading must fit so many times better than the plain one, and at least this well.
_BETTER_FIT = 3
_LOOSEST_FIT_DEG = 20
# Fits that are this close cannot be told apart. Weak evidence needs a fit as close.
_EXACT_FIT_DEG = 1
# Speeds decide between two readings if they are this near one track's, and nearer by this share than the other's.
_SPEEDS_FIT = 0.1
_SPEEDS_DIFFER = 0.03
# A slow spoof turns a walk, but not a run or a drive.
_TOO_FAST_TO_DRAG_MPS = 3


def check_bearings(track: SmoothedTrack) -> Suspicion | None:
    stated = track.window[:, BEARING]
    plain = track.misfit(np.radians(stated))
    if not plain:
        return None
    moving = moving_fixes(track.window)
    if plain.median_deg < _AGREEING_DEG:
        return Suspicion.of(moving, "bearing-unit", evidence="", unit="degrees")
    allowed_deg = _allowed_misfit(track, plain)
    if not allowed_deg:
        return None

    fits = _other_readings(track)
    best_deg = min(fits.values())
    swapped = SmoothedTrack(track.window, wall_clock=track.wall_clock, swapped=True)
    swapped_deg = _misfit_if_swapped(swapped)
    if swapped_deg < allowed_deg and _swapping_fits_better(track, swapped, swapped_deg, best_deg):
        evidence = "bearing_deg fits the track only with lat and lng exchanged"
        return Suspicion.of(moving, "swapped-coordinates", evidence)
    if best_deg >= allowed_deg:
        return None

    # On a straight track, several readings may fit alike.
    readings = [reading for reading, misfit_deg in fits.items() if misfit_deg < best_deg + _EXACT_FIT_DEG]
    units = [reading for reading in readings if reading in BEARING_UNITS]
    unit = min(units, key=fits.__getitem__, default=None)
    ways = [f"when {reading}" for reading in readings if reading in _SLIPS]
    if unit:
        ways.insert(0, "as " + unit.replace("from east", "counter-clockwise from east"))
    if swapped_deg < best_deg + _EXACT_FIT_DEG:
        ways.append("with lat and lng exchanged")
    evidence = f"bearing_deg is {plain.median_deg:.0f}° off the track's direction, but fits it {', or '.join(ways)}"
    return Suspicion.of(moving, "bearing-unit", evidence + ("," if len(ways) > 1 else ""), unit)


def _allowed_misfit(track: SmoothedTrack, plain: Misfit) -> float:
    """Within how many degrees another reading must fit to be named. It is 0 where no fit would prove anything."""
    # Many receivers send 0 for "unknown", so zeros need as close a fit as a short track does.
    is_weak = track.is_within_doubt(plain.astray_m) or np.nanmedian(track.window[:, BEARING]) == 0
    if is_weak:
        return _EXACT_FIT_DEG if track.is_clean else 0
    return min(plain.median_deg / _BETTER_FIT, _LOOSEST_FIT_DEG)


def _other_readings(track: SmoothedTrack) -> dict[str, float]:
    """Within how many degrees each mistaken unit and each slip fits."""
    stated = track.window[:, BEARING]
    readings = dict(BEARING_UNITS)
    if np.nanmax(np.abs(short_way(stated))) >= _MOST_RADIANS:
        readings = {unit: read for unit, read in readings.items() if "radians" not in unit}
    if _goes_at_its_own_speed(track):
        readings |= _SLIPS
    fits = {}
    for reading, read in readings.items():
        if misfit := track.misfit(read(stated)):
            fits[reading] = misfit.most_deg
    return fits


def _goes_at_its_own_speed(track: SmoothedTrack) -> bool:
    """A spoof may drag a slow track in any direction, and so into a slip's by chance. But it changes the speed too."""
    speeds = track.window[:, SPEED]
    if np.isnan(speeds).all() or np.nanmedian(speeds) > _TOO_FAST_TO_DRAG_MPS:
        return True
    return _speeds_off(track) < _SPEEDS_FIT


def _misfit_if_swapped(swapped: SmoothedTrack) -> float:
    """Infinite if the longitudes cannot be latitudes."""
    if np.abs(swapped.window[:, LNG]).max() > 90:
        return math.inf
    misfit = swapped.misfit(np.radians(swapped.window[:, BEARING]))
    return misfit.most_deg if misfit else math.inf


def _swapping_fits_better(track: SmoothedTrack, swapped: SmoothedTrack, swapped_deg: float, other_deg: float) -> bool:
    """Swapping mirrors a track just as counting from east does, but it also stretches the track."""
    off_as_sent = _speeds_off(track)
    off_swapped = _speeds_off(swapped)
    if min(off_as_sent, off_swapped) < _SPEEDS_FIT and abs(off_as_sent - off_swapped) > _SPEEDS_DIFFER:
        return off_swapped < off_as_sent
    return 2 * swapped_deg + _EXACT_FIT_DEG < other_deg


def _speeds_off(track: SmoothedTrack) -> float:
    """By what share the stated speeds miss the track's."""
    return min((ratio.off(1) for ratio in track.ratios), default=math.inf)
