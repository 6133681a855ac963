"""The line that a route follows, apart from when it is where."""

import math

import numpy as np

from scproxy import geo
from scproxy.timeline.samples import Bools, Floats, Indices, leg_distances

# A smooth course ignores wobbles up to one size, and cuts corners by up to the other. Together they stay under 5 m.
_WOBBLE_M = 1.3
_CUT_M = 2.5
# The slightest bend begins this far before its corner.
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
        along = np.append(0, np.cumsum(_leg_lengths(places, stands)))
        kept = _corners(places, along, stands) if smooth else np.arange(len(places))
        self._corners = places[kept]
        stands = stands[kept[:-1]]
        legs = _leg_lengths(self._corners, stands)
        leaving, turns = _headings(self._corners, stands)
        sets_off = np.append(False, stands)

        # How far before and after its corner each arc reaches, and how long it is.
        reach = np.zeros(len(kept))
        arcs = np.zeros(len(kept))
        if smooth:
            reach = _reach(legs, np.where(sets_off, 0, np.abs(turns)))
            arcs = _arc_lengths(reach, turns)
        straights = np.maximum(legs - reach[:-1] - reach[1:], 0)

        # How far along each piece begins. The last is the end of the course.
        self.edges = np.append(0, np.cumsum(_in_turns(arcs, straights)))
        self.curvatures = _in_turns(turns / np.where(arcs, arcs, np.inf), np.zeros(len(legs)))
        self.stands = _in_turns(np.zeros(len(kept)), stands) > 0
        self._moves = _in_turns(reach > 0, ~stands)
        self._directions = _in_turns(leaving - turns, leaving[:-1])
        # Where each piece begins, seen from its corner.
        self._starts = _in_turns(-reach, reach[:-1]) * np.exp(1j * self._directions)
        # How far along each place is passed. The turn into a new direction belongs to the standstill before it.
        corners_passed_at = self.edges[1::2] - np.where(sets_off, 0, arcs / 2)
        self.passed_at = np.interp(along, along[kept], corners_passed_at)

    def at(self, pieces: Indices, metres: Floats) -> tuple[Floats, Floats, Floats]:
        """Latitude, longitude and bearing, so far along the course and within these pieces."""
        into_piece = metres - self.edges[pieces]
        direction = self._directions[pieces]
        turned = self.curvatures[pieces] * into_piece
        chord_length = self._moves[pieces] * into_piece * np.sinc(turned / math.tau)
        chord = chord_length * np.exp(1j * (direction + turned / 2))
        corner_lat, corner_lng = self._corners[pieces // 2].T
        lat, lng, drift = geo.follow(corner_lat, corner_lng, self._starts[pieces] + chord)
        return lat, lng, np.degrees(direction + turned) + drift


def _leg_lengths(places: Floats, stands: Bools) -> Floats:
    return np.where(stands, 1, leg_distances(places))


def _in_turns(at_corners: Floats | Bools, on_legs: Floats | Bools) -> Floats:
    """A value for each piece."""
    return np.insert(np.asarray(at_corners, float), np.arange(len(on_legs)) + 1, on_legs)


def _headings(corners: Floats, stands: Bools) -> tuple[Floats, Floats]:
    """In radians, the heading that leaves each corner and the turn made there. Standing keeps the last heading."""
    moving = np.flatnonzero(~stands)
    if not len(moving):
        return np.zeros(len(corners)), np.zeros(len(corners))
    start = corners[moving].T
    end = corners[moving + 1].T
    at_start = geo.bearing(*start, *end)
    at_end = geo.bearing(*end, *start) + 180
    legs_before = np.searchsorted(moving, np.arange(len(corners)))
    arriving = np.append(at_start[0], at_end)[legs_before]
    leaving = arriving.copy()
    leaving[moving] = at_start
    return np.radians(leaving), np.radians(geo.short_way(leaving - arriving))


def _reach(legs: Floats, turns: Floats) -> Floats:
    """As far as the cut allows. Two corners that want more than the leg between them share it by their angles."""
    allowed_by_cut = np.minimum(_CUT_M / np.tan(turns / 4 + 1e-9), _LONGEST_REACH_M)
    wanted = np.where(turns > 0, allowed_by_cut, 0)
    share = turns[:-1] / (turns[:-1] + turns[1:] + 1e-12)
    room_after = np.maximum(legs * share, legs - wanted[1:])
    room_before = np.maximum(legs * (1 - share), legs - wanted[:-1])
    room = np.minimum(np.append(room_after, 0), np.append(0, room_before))
    return np.asarray(np.minimum(wanted, room))


def _arc_lengths(reach: Floats, turns: Floats) -> Floats:
    chords = 2 * reach * np.cos(turns / 2)
    return np.asarray(np.maximum(chords / np.sinc(turns / math.tau), _SMALLEST_RADIUS_M * abs(turns)))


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
        squared_miss = np.zeros(len(doubtful))
        for axis in axes:
            on_line = np.interp(along[doubtful], along[corners], axis[corners])
            squared_miss += (axis[doubtful] - on_line) ** 2

        # Each span between two corners gains its worst place, or is settled.
        spans = np.cumsum(kept)[doubtful]
        worst = np.full(len(corners) + 1, _WOBBLE_M**2)
        np.maximum.at(worst, spans, squared_miss)
        kept[doubtful[squared_miss == worst[spans]]] = True
        doubtful = doubtful[(worst[spans] > _WOBBLE_M**2) & ~kept[doubtful]]
        if not len(doubtful):
            break
    kept[doubtful] = True
    return np.flatnonzero(kept)
