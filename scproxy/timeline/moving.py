"""Moves a timeline to another place, for --move-to."""

from dataclasses import replace

import numpy as np

from scproxy import geo
from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.text import length
from scproxy.timeline.samples import LAT, LNG, Bools, Floats, Note, Timeline, leg_distances
from scproxy.timeline.told_places import whole_degrees, without_coordinates

# Rounding may change a leg by this share of its length at each end, and so may closing a loop.
_LEG_SLACK = 0.0003
# The fewest and the most decimals of a moved coordinate.
_DECIMALS = (6, 12)
# Near a pole the line that a glide follows is an arc. It may grow by this share, and no more.
_LARGEST_ARC = 0.02


def moved(timeline: Timeline, lat: float, lng: float) -> Timeline:
    """The timeline with its first fix at this place. Every leg keeps its length and its bearing."""
    track = timeline.track
    first = timeline.first_fix
    if not track or not first:
        raise InputError("--move-to needs a source with a fix, and this one has none")
    if (lat, lng) == first:
        return timeline
    fixes = np.flatnonzero(~track.lost)
    glides = ~track.held[fixes[:-1]] & (np.diff(fixes) == 1)
    values = track.values.copy()
    values[fixes, LAT : LNG + 1] = _moved_route(track.values[fixes, LAT : LNG + 1], glides, lat, lng)
    baseline = timeline.baseline and moved_beside(timeline.baseline, first, to=(lat, lng))
    degrees = whole_degrees(track)
    return replace(
        timeline,
        channels=timeline.channels | {LOCATION: replace(track, values=values)},
        baseline=baseline,
        notes=[Note(note.t, without_coordinates(note.text, degrees)) for note in timeline.notes],
        name=without_coordinates(timeline.name, degrees),
        description=without_coordinates(timeline.description, degrees),
    )


def moved_beside(
    place: tuple[float, float], first: tuple[float, float], to: tuple[float, float]
) -> tuple[float, float]:
    """Where a place goes when a track's first fix moves, so that the two stay as far apart."""
    lat, lng = _moved_route(np.array([first, place]), np.array([False]), *to)[1].tolist()
    return lat, lng


def _moved_route(route: Floats, glides: Bools, lat: float, lng: float) -> Floats:
    """Rows of latitude and longitude from a new start. Rows that repeat a place still do."""
    leaves = (route[1:] != route[:-1]).any(axis=1)
    places = route[np.append(True, leaves)]
    legs = leg_distances(places)
    new_places = _rounded(_laid_out(places, glides[leaves], lat, lng), legs)
    new_places[0] = lat, lng
    new_places = _with_loops_closed(new_places, places, legs)
    return new_places.take(np.append(0, np.cumsum(leaves)), axis=0)


def _laid_out(places: Floats, glides: Bools, lat: float, lng: float) -> Floats:
    """The places, laid out again leg by leg from a new start."""
    old_lat, old_lng = places.T
    new_lat = lat + (old_lat - old_lat[0])
    turns = geo.short_way(np.diff(old_lng))
    new_turns = _turns_of_same_length(turns, old_lat, new_lat)
    arcs = _arc_excess(new_turns, new_lat) - _arc_excess(turns, old_lat)
    if (np.abs(new_lat) > 90).any() or np.isnan(new_turns).any() or (arcs[glides] > _LARGEST_ARC).any():
        reach = length(float(geo.distance(old_lat[0], old_lng[0], old_lat, old_lng).max()))
        raise InputError(
            f"--move-to {lat:g},{lng:g} is too near a pole for a track that goes {reach} from its start: "
            "its lengths and bearings could not stay; choose a place nearer the equator"
        )
    new_lng = geo.short_way(lng + np.append(0, np.cumsum(new_turns)))
    return np.column_stack([new_lat, new_lng])


def _with_loops_closed(new_places: Floats, old_places: Floats, legs: Floats) -> Floats:
    """A loop cannot keep both its legs and its closure on a globe, but a small one comes close enough to have both."""
    old_lat, old_lng = old_places.T
    _, first_visit, visit = np.unique(old_lat + 1j * old_lng, return_index=True, return_inverse=True)
    closed = new_places[first_visit[visit]]
    keeps_legs = (np.abs(leg_distances(closed) - legs) <= 3 * _LEG_SLACK * legs).all()
    return closed if keeps_legs else new_places


def _turns_of_same_length(turns: Floats, old_lat: Floats, new_lat: Floats) -> Floats:
    """The changes of longitude that give each leg its old length, by the haversine formula. NaN where none does."""
    old = np.cos(np.radians(old_lat))
    new = np.cos(np.radians(new_lat))
    with np.errstate(invalid="ignore"):
        widening = np.sqrt(old[:-1] * old[1:] / (new[:-1] * new[1:]))
        return np.asarray(np.degrees(2 * np.arcsin(np.sin(np.radians(turns) / 2) * widening)))


def _arc_excess(turns: Floats, lat: Floats) -> Floats:
    """By about what share a leg along a parallel is longer than the shortest way."""
    return np.asarray((np.radians(turns) * np.sin(np.radians(lat[:-1] + lat[1:]) / 2)) ** 2 / 24)


def _rounded(places: Floats, legs: Floats) -> Floats:
    """Each place with the decimals that the shorter of its two legs needs."""
    shortest = np.minimum(np.append(legs, np.inf), np.append(np.inf, legs))
    with np.errstate(divide="ignore"):
        needed = -np.log10(shortest * _LEG_SLACK / (geo.METRES_PER_DEGREE * 0.5**0.5))
    scale = 10 ** np.ceil(needed).clip(*_DECIMALS)[:, None]
    return np.asarray(np.round(places * scale) / scale + 0.0)
