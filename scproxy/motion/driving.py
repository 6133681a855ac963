"""Works out when a route is where. Route files, routing replies, --smooth and driving by hand all move by this."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scproxy.errors import InputError
from scproxy.motion.course import Course
from scproxy.timeline.samples import MICROSECOND, Floats, latest_at, leg_distances

MAX_ROUTE_PLACES = 1_000_000
# A little under the manual's 2.5, 1.5 and 2 m/s², which then hold when they are measured from fixes too.
_SIDEWAYS_MPS2 = 2.4
_SPEEDING_UP_MPS2 = 1.44
_BRAKING_MPS2 = 1.92
# A car in its tightest circle.
_QUICKEST_TURN_RAD_S = 0.8
# A smooth drive stands this long at first, so that derived sensors feel the whole of its start.
_FIRST_REST_S = 0.2
_SAME_PLACE_M = 0.001
# A drive is fitted to a given time to within this share, in so many rounds.
_CLOSE_FIT = 0.002
_FITTING_ROUNDS = 20
# Once it races between bends at this many times its paces, a looser fit will do.
_RACING = 1.5
_LOOSE_FIT = 0.08
# Speeding up, cruising and braking.
_PHASES_A_SECTION = 3


def check_place_count(places: int) -> None:
    if places > MAX_ROUTE_PLACES:
        raise InputError(f"it has more than the limit of {MAX_ROUTE_PLACES:,} places; split it into several routes")


class _Phases(NamedTuple):
    """A row for each section, and a column for each of its phases."""

    metres: Floats
    seconds: Floats
    # At the start of each phase, and at the end of the last.
    speeds: Floats


class _Sections:
    """A course in sections that each lie within one leg and one piece, and so have one top speed."""

    def __init__(self, course: Course, paces: Floats, waits: Floats) -> None:
        self.edges = np.union1d(course.edges, course.passed_at)
        self.pieces = latest_at(course.edges, self.edges[:-1])
        legs = latest_at(course.passed_at[:-1], self.edges[:-1])
        self._paces = np.where(paces, paces, np.inf)[legs]

        radii = 1 / np.maximum(np.abs(course.curvatures[self.pieces]), 1e-12)
        in_bends = np.minimum(np.sqrt(_SIDEWAYS_MPS2 * radii), _QUICKEST_TURN_RAD_S * radii)
        self._limits = np.where(course.stands[self.pieces], 0, in_bends)

        # A turn on the spot is made during the wait.
        turning_s = np.bincount(legs, np.diff(self.edges) / radii / _QUICKEST_TURN_RAD_S, len(waits))
        self._standing_s = np.maximum(waits - turning_s, 0)[legs]

    def phases(self, scale: float, *, smooth: bool) -> _Phases:
        """How they are driven at `scale` times their paces."""
        top_speeds = np.minimum(scale * self._paces, self._limits)
        metres, speeds = _metres_and_speeds(self.edges, top_speeds, smooth=smooth)
        mean = (speeds[:, :-1] + speeds[:, 1:]) / 2
        moving_s = metres / np.where(mean, mean, 1)
        standing_s = metres * self._standing_s[:, None]
        return _Phases(metres, np.where(mean > 0, moving_s, standing_s), speeds)


class Drive:
    """The motion along a route, as a row of phases in each of which the speed changes steadily."""

    def __init__(
        self, places: Any, paces: ArrayLike, waits: ArrayLike = 0, *, smooth: bool = False, seconds: float = 0
    ) -> None:
        """Places are rows of latitude and longitude. Each leg has a pace, or at a pace of 0 a wait that ends in a jump.

        With `seconds`, the paces are scaled so that the whole takes that long, as far as the limits allow.
        """
        self.places = np.asarray(places, float)
        self.smooth = smooth
        paces, waits, apart = np.broadcast_arrays(paces, waits, leg_distances(self.places) > _SAME_PLACE_M)
        self.jumps = (paces == 0) & apart

        # Travel to the same place is no leg.
        is_leg = (paces == 0) | apart
        paces = paces[is_leg]
        waits = waits[is_leg]
        self._course = Course(self.places[np.append(True, is_leg)], stands=paces == 0, smooth=smooth)
        sections = _Sections(self._course, paces, waits)
        rest = max(_FIRST_REST_S - waits[0], 0) if smooth and paces.any() else 0
        phases = _fitted(sections, seconds, rest=rest, smooth=smooth)
        self.duration = rest + float(phases.seconds.sum())

        # When each phase begins, and how. The last is the standstill after the end.
        self.changes = rest + np.append(0, np.cumsum(phases.seconds))
        begins_at = sections.edges[:-1, None] + np.cumsum(phases.metres, axis=1) - phases.metres
        self._metres = np.append(begins_at, sections.edges[-1])
        last_piece = len(self._course.edges) - 2
        self._pieces = np.append(np.repeat(sections.pieces, _PHASES_A_SECTION), last_piece)
        self._speeds = np.append(phases.speeds[:, :-1], 0)
        self._accelerations = np.append(np.diff(phases.speeds) / np.where(phases.seconds, phases.seconds, 1), 0)

        # When each of the route's places is reached.
        reached = np.interp(self._course.passed_at[1:], sections.edges, self.changes[::_PHASES_A_SECTION])
        self.times = np.append(0, reached)[np.append(0, np.cumsum(is_leg))]

    def at(self, times: ArrayLike) -> Floats:
        """Rows of latitude, longitude, speed and bearing, rounded as a fix has them."""
        times = np.asarray(times, float)
        phases = latest_at(self.changes - MICROSECOND, times)
        elapsed = np.maximum(times - self.changes[phases], 0)
        speeds = np.maximum(self._speeds[phases] + self._accelerations[phases] * elapsed, 0)
        metres = self._metres[phases] + (self._speeds[phases] + speeds) / 2 * elapsed
        lat, lng, bearings = self._course.at(self._pieces[phases], metres)
        bearings = (bearings % 360).round(2) % 360
        # Adding 0 turns -0.0 into 0.0.
        return np.column_stack([lat.round(8), lng.round(8), speeds.round(3), bearings]) + 0.0


def _fitted(sections: _Sections, seconds: float, *, rest: float, smooth: bool) -> _Phases:
    """The phases that take so many seconds with the first rest, or at 0 seconds those of the paces as they are."""
    scale = 1.0
    for _ in range(_FITTING_ROUNDS):
        phases = sections.phases(scale, smooth=smooth)
        if not seconds:
            break
        too_long_by = (rest + float(phases.seconds.sum())) / seconds
        allowed = _CLOSE_FIT if scale < _RACING else _LOOSE_FIT
        if abs(too_long_by - 1) < allowed:
            break
        scale *= min(too_long_by, 2)
    return phases


def _metres_and_speeds(edges: Floats, top_speeds: Floats, *, smooth: bool) -> tuple[Floats, Floats]:
    """For each section, the metres of speeding up, of cruising and of braking, and the four speeds around them."""
    lengths = np.diff(edges)
    # All of these are squares of speeds, which change linearly with the distance.
    up = 2 * _SPEEDING_UP_MPS2
    down = 2 * _BRAKING_MPS2
    peak = top_speeds**2
    first = peak
    last = peak
    if smooth:
        allowed = np.minimum(np.append(0, peak), np.append(peak, 0))
        reachable = up * edges + np.minimum.accumulate(allowed - up * edges)
        stoppable = np.minimum.accumulate((allowed + down * edges)[::-1])[::-1] - down * edges
        at_edges = np.minimum(reachable, stoppable).clip(0, allowed)
        first = at_edges[:-1]
        last = at_edges[1:]
        peak = np.minimum(peak, (down * first + up * last + up * down * lengths) / (up + down))
    rising = ((peak - first) / up).clip(0, lengths)
    falling = ((peak - last) / down).clip(0, lengths - rising)
    metres = np.column_stack([rising, lengths - rising - falling, falling])
    return metres, np.sqrt(np.column_stack([first, peak, peak, last]))
