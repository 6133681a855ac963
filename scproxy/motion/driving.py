"""Works out when a route is where. Route files, routing replies, --smooth and driving by hand all move by this."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scproxy import geo
from scproxy.errors import InputError
from scproxy.protocol.fields import DEFAULT_ACCURACY_M, LOCATION
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import Bools, Floats, Indices, Note, Series, Timeline, latest_at, leg_distances

MAX_ROUTE_DAYS, MAX_ROUTE_PLACES = 14, 1_000_000
# A little under the manual's 2.5, 1.5 and 2 m/s², which then hold when they are measured from fixes too.
_SIDEWAYS_MPS2, _SPEEDING_UP_MPS2, _BRAKING_MPS2 = 2.4, 1.44, 1.92
_QUICKEST_TURN_RAD_S = 0.8
# A smooth drive stands this long at first, so that derived sensors feel the whole of its start.
_FIRST_REST_S = 0.2
_SAME_PLACE_M = 0.001
# A drive is fitted closely to a given time, unless that means racing between bends at this many times its paces.
_FITTING_ROUNDS, _CLOSE_FIT, _RACING, _LOOSE_FIT = 20, 0.002, 1.5, 0.08
# A smooth course ignores wobbles up to one size and cuts corners by up to the other. Together they stay under 5 m.
_WOBBLE_M, _CUT_M = 1.3, 2.5
_LONGEST_REACH_M = 500
# A turn on the spot is an arc this tight, so that it takes its time like any other.
_SMALLEST_RADIUS_M = 0.0005
# Real roads are simplified in far fewer rounds. What is left after these keeps all its places.
_MAX_ROUNDS = 60


class Course:
    """The way through a row of places: great circles, which on a smooth course are joined by arcs at the corners.

    It is a row of pieces: the arc at a corner, which may have no length, and the straight to the next, in turns.
    A leg that `stands` goes nowhere until it ends, and counts as one metre, so that it has a place in the row.
    """

    def __init__(self, places: Floats, stands: Bools, *, smooth: bool) -> None:
        along = np.append(0, np.cumsum(np.where(stands, 1, leg_distances(places))))
        kept = _corners(places, along, stands) if smooth else np.arange(len(places))
        self._corners, stands = places[kept], stands[kept[:-1]]
        legs = np.where(stands, 1, leg_distances(self._corners))
        leaving, turns = _headings(self._corners, stands)
        # How far before and after its corner each arc reaches.
        reach, arcs = np.zeros((2, len(kept)))
        sets_off = np.append(False, stands)
        if smooth:
            reach = _reach(legs, np.abs(turns) * ~sets_off)
            arcs = np.maximum(
                2 * reach * np.cos(turns / 2) / np.sinc(turns / math.tau), _SMALLEST_RADIUS_M * abs(turns)
            )

        self.edges = np.append(0, np.cumsum(_in_turns(arcs, np.maximum(legs - reach[:-1] - reach[1:], 0))))
        self.curvatures = _in_turns(turns / np.where(arcs, arcs, np.inf), np.zeros(len(legs)))
        self.stands = _in_turns(np.zeros(len(kept)), stands) > 0
        self._moves = _in_turns(reach > 0, ~stands)
        self._directions = _in_turns(leaving - turns, leaving[:-1])
        self._starts = _in_turns(-reach, reach[:-1]) * np.exp(1j * self._directions)
        # How far along each place is passed. The turn into a new direction belongs to the standstill before it.
        self.passed_at = np.interp(along, along[kept], self.edges[1::2] - arcs * ~sets_off / 2)

    def at(self, pieces: Indices, metres: Floats) -> tuple[Floats, Floats, Floats]:
        """Latitude, longitude and bearing, so far along the course and within these pieces."""
        metres = metres - self.edges[pieces]
        direction, turned = self._directions[pieces], self.curvatures[pieces] * metres
        chord = self._moves[pieces] * metres * np.sinc(turned / math.tau) * np.exp(1j * (direction + turned / 2))
        corners = self._corners[pieces // 2]
        lat, lng, drift = geo.follow(corners[:, 0], corners[:, 1], self._starts[pieces] + chord)
        return lat, lng, np.degrees(direction + turned) + drift


def _in_turns(at_corners: Floats | Bools, on_legs: Floats | Bools) -> Floats:
    return np.insert(np.asarray(at_corners, float), np.arange(len(on_legs)) + 1, on_legs)


def _headings(corners: Floats, stands: Bools) -> tuple[Floats, Floats]:
    """In radians, the heading that leaves each corner and the turn made there. Standing keeps the last heading."""
    moving = np.flatnonzero(~stands)
    if not len(moving):
        return np.zeros(len(corners)), np.zeros(len(corners))
    start, end = corners[moving].T, corners[moving + 1].T
    first, last = geo.bearing(*start, *end), geo.bearing(*end, *start) + 180
    arriving = np.append(first[0], last)[np.searchsorted(moving, np.arange(len(corners)))]
    leaving = arriving.copy()
    leaving[moving] = first
    return np.radians(leaving), np.radians(geo.short_way(leaving - arriving))


def _reach(legs: Floats, turns: Floats) -> Floats:
    """As far as the cut allows. Two corners that want more than the leg between them share it by their angles."""
    wanted = np.minimum(_CUT_M / np.tan(turns / 4 + 1e-9), _LONGEST_REACH_M) * (turns > 0)
    share = turns[:-1] / (turns[:-1] + turns[1:] + 1e-12)
    after, before = np.maximum(legs * share, legs - wanted[1:]), np.maximum(legs * (1 - share), legs - wanted[:-1])
    return np.asarray(np.minimum(wanted, np.minimum(np.append(after, 0), np.append(0, before))))


def _corners(places: Floats, along: Floats, stands: Bools) -> Indices:
    """The places that give the line its shape, by Douglas and Peucker's method.

    A place is compared with the point that is as far along the shorter line, so that doubling back counts too.
    """
    lat, lng = np.radians(places.T)
    axes = geo.EARTH_RADIUS_M * np.array([np.cos(lat) * np.cos(lng), np.cos(lat) * np.sin(lng), np.sin(lat)])
    kept = np.append(True, stands) | np.append(stands, True)
    doubtful = np.flatnonzero(~kept)
    for _ in range(_MAX_ROUNDS):
        corners = np.flatnonzero(kept)
        off = sum((axis[doubtful] - np.interp(along[doubtful], along[corners], axis[corners])) ** 2 for axis in axes)
        spans = np.cumsum(kept)[doubtful]
        worst = np.full(len(corners) + 1, _WOBBLE_M**2)
        np.maximum.at(worst, spans, off)
        kept[doubtful[off == worst[spans]]] = True
        doubtful = doubtful[(worst[spans] > _WOBBLE_M**2) & ~kept[doubtful]]
        if not len(doubtful):
            break
    kept[doubtful] = True
    return np.flatnonzero(kept)


def check_place_count(places: int) -> None:
    if places > MAX_ROUTE_PLACES:
        raise InputError(f"it has more than the limit of {MAX_ROUTE_PLACES:,} places; split it into several routes")


class Drive:
    """The motion along a route, as a row of phases in each of which the speed changes steadily."""

    def __init__(
        self, places: Any, paces: ArrayLike, waits: ArrayLike = 0, *, smooth: bool = False, seconds: float = 0
    ) -> None:
        """Places are rows of latitude and longitude. Each leg has a pace, or at a pace of 0 a wait that ends in a jump.

        With `seconds`, the paces are scaled so that the whole takes that long, as far as the limits allow.
        """
        self.places, self.smooth = (places := np.asarray(places, float)), smooth
        paces, waits, apart = np.broadcast_arrays(paces, waits, leg_distances(places) > _SAME_PLACE_M)
        real, self.jumps = (paces == 0) | apart, (paces == 0) & apart
        paces, waits = paces[real], waits[real]
        self._course = course = Course(places[np.append(True, real)], paces == 0, smooth=smooth)

        # A section lies within one leg and one piece of the course, so it has one top speed.
        edges = np.union1d(course.edges, course.passed_at)
        pieces, legs = latest_at(course.edges, edges[:-1]), latest_at(course.passed_at[:-1], edges[:-1])
        radii = 1 / np.maximum(np.abs(course.curvatures[pieces]), 1e-12)
        limits = np.minimum(np.sqrt(_SIDEWAYS_MPS2 * radii), _QUICKEST_TURN_RAD_S * radii) * ~course.stands[pieces]
        turning = np.bincount(legs, np.diff(edges) / radii / _QUICKEST_TURN_RAD_S, len(waits))
        standing = np.maximum(waits - turning, 0)[legs]
        rest = max(_FIRST_REST_S - waits[0], 0) if smooth and paces.any() else 0
        paces, scale = np.where(paces, paces, np.inf)[legs], 1.0
        for _ in range(_FITTING_ROUNDS):
            metres, speeds = _phases(edges, np.minimum(scale * paces, limits), smooth)
            mean = (speeds[:, :-1] + speeds[:, 1:]) / 2
            durations = np.where(mean > 0, metres / np.where(mean, mean, 1), metres * standing[:, None])
            self.duration = rest + float(durations.sum())
            if not seconds or abs(self.duration / seconds - 1) < (_CLOSE_FIT if scale < _RACING else _LOOSE_FIT):
                break
            scale *= min(self.duration / seconds, 2)

        # When each phase begins. The last is the standstill after the end.
        self.changes = rest + np.append(0, np.cumsum(durations))
        self._metres = np.append(edges[:-1, None] + np.cumsum(metres, axis=1) - metres, edges[-1])
        self._pieces = np.append(np.repeat(pieces, 3), len(course.edges) - 2)
        self._speeds = np.append(speeds[:, :-1], 0)
        self._accelerations = np.append(np.diff(speeds) / np.where(durations, durations, 1), 0)
        # When each of the route's places is reached.
        reached = np.append(0, np.interp(course.passed_at[1:], edges, self.changes[::3]))
        self.times = reached[np.append(0, np.cumsum(real))]

    def at(self, times: ArrayLike) -> Floats:
        """Rows of latitude, longitude, speed and bearing, rounded as a fix has them."""
        times = np.asarray(times, float)
        phases = latest_at(self.changes - 1e-6, times)
        elapsed = np.maximum(times - self.changes[phases], 0)
        speeds = np.maximum(self._speeds[phases] + self._accelerations[phases] * elapsed, 0)
        metres = self._metres[phases] + (self._speeds[phases] + speeds) / 2 * elapsed
        lat, lng, bearings = self._course.at(self._pieces[phases], metres)
        bearings = (bearings % 360).round(2) % 360
        return np.column_stack([lat.round(8), lng.round(8), speeds.round(3), bearings]) + 0.0


def _phases(edges: Floats, top: Floats, smooth: bool) -> tuple[Floats, Floats]:
    """For each section, the metres of speeding up, of cruising and of braking, and the four speeds around them."""
    lengths, up, down = np.diff(edges), 2 * _SPEEDING_UP_MPS2, 2 * _BRAKING_MPS2
    # These are squares of speeds, which change linearly with the distance.
    first = peak = last = top**2
    if smooth:
        allowed = np.minimum(np.append(0, peak), np.append(peak, 0))
        reachable = up * edges + np.minimum.accumulate(allowed - up * edges)
        stoppable = np.minimum.accumulate((allowed + down * edges)[::-1])[::-1] - down * edges
        at_edges = np.minimum(reachable, stoppable).clip(0, allowed)
        first, last = at_edges[:-1], at_edges[1:]
        peak = np.minimum(peak, (down * first + up * last + up * down * lengths) / (up + down))
    rising = ((peak - first) / up).clip(0, lengths)
    falling = ((peak - last) / down).clip(0, lengths - rising)
    metres = np.column_stack([rising, lengths - rising - falling, falling])
    return metres, np.sqrt(np.column_stack([first, peak, peak, last]))


@dataclass(frozen=True)
class DrivenTimeline(Timeline):
    """It keeps its drive, which knows the motion between the fixes and during a loss."""

    drive: Drive = field(kw_only=True)


def timeline_of(
    drive: Drive,
    notes: list[Note],
    *,
    moments: Floats | None = None,
    accuracies: ArrayLike = DEFAULT_ACCURACY_M,
    altitudes: ArrayLike = np.nan,
    satellites: ArrayLike = np.nan,
) -> DrivenTimeline:
    """A fix each second, and at each of the `moments`. An accuracy of NaN is a loss.

    The other fields are those at each place, or else they hold from each moment on.
    """
    if not (days := drive.duration / 86_400) <= MAX_ROUTE_DAYS:
        raise InputError(f"it takes {days:.4g} days, past the limit of {MAX_ROUTE_DAYS}; check its speeds and places")
    known = drive.times if moments is None else moments
    fields = np.column_stack(np.broadcast_arrays(0 * known, 0, accuracies, satellites, altitudes, 0, 0))
    end = float(_next_ms(max(drive.duration, known[-1])))
    t = np.union1d(np.arange(end), np.append([] if moments is None else _next_ms(moments), end))
    stated = values_at(Series(LOCATION, known, fields, np.full(len(known), moments is not None)), t + 1e-6).round(2)
    lat, lng, speed, bearing = drive.at(t).T
    _, _, accuracy, in_view, altitude, _, _ = stated.T
    values = np.column_stack([lat, lng, accuracy, in_view, altitude, speed, bearing])
    values[lost := np.isnan(accuracy)] = np.nan
    needed, jumps = ~(lost & np.append(False, lost[:-1])), _next_ms(drive.times[1:][drive.jumps])
    t, values = t[needed], values[needed]
    track = _with_steps(Series(LOCATION, t, values, np.isin(np.roll(t, -1), jumps)))
    notes = [Note(float(_next_ms(at)), text) for at, text in notes]
    return DrivenTimeline({LOCATION: track}, end, {LOCATION: 1000}, notes, jumps=jumps.tolist(), drive=drive)


def _with_steps(track: Series) -> Series:
    """Between ticks a replay sends only steps, so each fix there gets a held sample a millisecond before it."""
    unsent = (track.t[1:-1] % 1 > 0) & ~(track.held[:-2] | track.lost[:-2] | track.lost[1:-1])
    before = (track.t[1:-1][unsent] * 1000 - 1).round() / 1000
    t = np.union1d(track.t, before)
    return Series(LOCATION, t, values_at(track, t).round(8), np.isin(t, np.append(before, track.t[track.held])))


def smoothed(timeline: Timeline, pace: float) -> Timeline:
    """A track that was paced by --ground-speed, as a car would drive it."""
    fixes = timeline.channels[LOCATION].values
    check_place_count(len(fixes))
    _, _, accuracies, satellites, altitudes, _, _ = fixes.T
    drive, accuracies = Drive(fixes[:, :2], pace, smooth=True), np.nan_to_num(accuracies, nan=DEFAULT_ACCURACY_M)
    driven = timeline_of(drive, [], accuracies=accuracies, altitudes=altitudes, satellites=satellites)
    return replace(driven, name=timeline.name)


def _next_ms(seconds: Floats | float) -> Floats:
    return np.ceil(np.multiply(seconds, 1000) - 0.0005) / 1000 + 0.0
