"""Geometry on a spherical Earth. Angles are degrees and lengths are metres."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = math.radians(EARTH_RADIUS_M)


def distance(lat1: ArrayLike, lng1: ArrayLike, lat2: ArrayLike, lng2: ArrayLike) -> NDArray[np.float64]:
    """Great-circle distance, element by element."""
    phi1, phi2, turn = np.radians(lat1), np.radians(lat2), np.radians(short_way(np.subtract(lng2, lng1)))
    haversine = np.sin((phi2 - phi1) / 2) ** 2 + np.cos(phi1) * np.cos(phi2) * np.sin(turn / 2) ** 2
    return np.asarray(2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.minimum(haversine, 1))))


def bearing(lat1: ArrayLike, lng1: ArrayLike, lat2: ArrayLike, lng2: ArrayLike) -> NDArray[np.float64]:
    """Initial compass bearing from the first point to the second, from 0 to 360."""
    phi1, phi2, turn = np.radians(lat1), np.radians(lat2), np.radians(np.subtract(lng2, lng1))
    north = np.cos(phi1) * np.sin(phi2) - np.sin(phi1) * np.cos(phi2) * np.cos(turn)
    return np.asarray(np.degrees(np.arctan2(np.sin(turn) * np.cos(phi2), north)) % 360)


def short_way(turn: ArrayLike) -> NDArray[np.float64]:
    """A difference of angles brought within ±180°. Small ones stay exact."""
    return np.asarray(np.subtract(turn, 360 * np.round(np.divide(turn, 360))))


def displace(lat: float, lng: float, north_m: float, east_m: float) -> tuple[float, float]:
    """Move a point along a great circle. Unit vectors keep this right at the poles too."""
    length = math.hypot(north_m, east_m)
    if not length:
        return lat, lng
    angle, phi = length / EARTH_RADIUS_M, math.radians(lat)
    up, along = math.cos(angle), math.sin(angle) / length
    sin_phi, cos_phi = math.sin(phi), math.cos(phi)
    x = up * cos_phi - along * north_m * sin_phi
    y = along * east_m
    z = up * sin_phi + along * north_m * cos_phi
    new_lng = lng + math.degrees(math.atan2(y, x))
    return math.degrees(math.atan2(z, math.hypot(x, y))), (new_lng + 180) % 360 - 180
