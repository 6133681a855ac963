"""Geometry on a spherical Earth. Angles are degrees and lengths are metres."""

import math
from math import atan2, cos, hypot, sin

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Metres on the ground as complex numbers, north + east·j, so that the angle of one is a bearing.
Vectors = NDArray[np.complex128]

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = math.radians(EARTH_RADIUS_M)
_RADIANS_PER_DEGREE = math.radians(1)
_DEGREES_PER_RADIAN = math.degrees(1)


def distance(lat1: ArrayLike, lng1: ArrayLike, lat2: ArrayLike, lng2: ArrayLike) -> NDArray[np.float64]:
    """Great-circle distance, element by element."""
    phi1 = np.radians(lat1)
    phi2 = np.radians(lat2)
    turn = np.radians(short_way(np.subtract(lng2, lng1)))
    haversine = np.sin((phi2 - phi1) / 2) ** 2 + np.cos(phi1) * np.cos(phi2) * np.sin(turn / 2) ** 2
    return np.asarray(2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.minimum(haversine, 1))))


def in_space(lat: NDArray[np.float64], lng: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rows of x, y and z, in metres from the Earth's centre. Near places are as far apart there as on the ground."""
    phi = np.radians(lat)
    turn = np.radians(lng)
    from_axis = np.cos(phi)
    return np.asarray(
        EARTH_RADIUS_M * np.column_stack([from_axis * np.cos(turn), from_axis * np.sin(turn), np.sin(phi)])
    )


def bearing(lat1: ArrayLike, lng1: ArrayLike, lat2: ArrayLike, lng2: ArrayLike) -> NDArray[np.float64]:
    """Initial compass bearing from the first point to the second, from 0 to 360."""
    phi1 = np.radians(lat1)
    phi2 = np.radians(lat2)
    turn = np.radians(np.subtract(lng2, lng1))
    north = np.cos(phi1) * np.sin(phi2) - np.sin(phi1) * np.cos(phi2) * np.cos(turn)
    east = np.sin(turn) * np.cos(phi2)
    return np.asarray(np.degrees(np.arctan2(east, north)) % 360)


def short_way(turn: ArrayLike) -> NDArray[np.float64]:
    """A difference of angles brought within ±180°. Small ones stay exact."""
    return np.asarray(np.subtract(turn, 360 * np.round(np.divide(turn, 360))))


def leg_vectors(lat: NDArray[np.float64], lng: NDArray[np.float64]) -> Vectors:
    """From each position to the next."""
    east = short_way(np.diff(lng)) * np.cos(np.radians((lat[:-1] + lat[1:]) / 2))
    return np.asarray((np.diff(lat) + 1j * east) * METRES_PER_DEGREE)


def displace(lat: float, lng: float, north_m: float, east_m: float) -> tuple[float, float]:
    """Move a point along a great circle. Unit vectors keep this right at the poles too.

    Faults move one fix at a time, for which `follow` would be many times slower.
    """
    length = hypot(north_m, east_m)
    if not length:
        return lat, lng
    # The new point, seen from the Earth's centre along the old point's own axes.
    angle = length / EARTH_RADIUS_M
    up = cos(angle)
    per_metre = sin(angle) / length
    north = per_metre * north_m
    east = per_metre * east_m
    # The same, outwards at the equator under the old point, and towards the pole.
    phi = lat * _RADIANS_PER_DEGREE
    sin_phi = sin(phi)
    cos_phi = cos(phi)
    outwards = up * cos_phi - north * sin_phi
    polewards = up * sin_phi + north * cos_phi
    new_lat = atan2(polewards, hypot(outwards, east)) * _DEGREES_PER_RADIAN
    new_lng = lng + atan2(east, outwards) * _DEGREES_PER_RADIAN
    return new_lat, (new_lng + 180.0) % 360.0 - 180.0


def follow(lat: ArrayLike, lng: ArrayLike, ways: Vectors) -> tuple[NDArray[np.float64], ...]:
    """`displace` for arrays: the latitudes, the longitudes, and by how much each bearing has changed on the way."""
    angle = np.abs(ways) / EARTH_RADIUS_M
    up = np.cos(angle)
    along = np.sin(angle)
    heading = np.angle(ways)
    north = np.cos(heading)
    east = np.sin(heading)

    phi = np.radians(lat)
    sin_phi = np.sin(phi)
    cos_phi = np.cos(phi)
    outwards = up * cos_phi - along * north * sin_phi
    eastwards = along * east
    polewards = up * sin_phi + along * north * cos_phi

    new_lat = np.degrees(np.arctan2(polewards, np.hypot(outwards, eastwards)))
    new_lng = short_way(np.degrees(np.arctan2(eastwards, outwards)) + lng)
    new_heading = np.arctan2(east * cos_phi, up * cos_phi * north - along * sin_phi)
    return new_lat, new_lng, np.degrees(new_heading - heading)
