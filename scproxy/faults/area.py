"""The circle or polygon that an entry of a plan is tied to by `within`."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from scproxy.faults.model import Amount, Number, PlanModel
from scproxy.geo import METRES_PER_DEGREE, distance

MAX_CORNERS = 10_000

_Latitude = Annotated[Number, Field(ge=-90, le=90)]
_Longitude = Annotated[Number, Field(ge=-180, le=180)]
# A latitude and a longitude.
_Corner = tuple[float, float]


class Area(PlanModel):
    lat: _Latitude | None = None
    lng: _Longitude | None = None
    radius_m: Annotated[Amount, Field(gt=0)] | None = None
    polygon: list[tuple[_Latitude, _Longitude]] | None = None

    @model_validator(mode="after")
    def _is_one_shape(self) -> Self:
        circle_keys = [value is not None for value in (self.lat, self.lng, self.radius_m)]
        is_circle = all(circle_keys) and self.polygon is None
        is_polygon = not any(circle_keys) and self.polygon is not None
        if not (is_circle or is_polygon):
            raise ValueError("is either a circle, with lat, lng and radius_m, or a polygon of [lat, lng] points")
        if self.polygon is not None:
            Polygon(self.polygon)  # Refuses one that has no inside.
        return self

    def contains(self, lat: float, lng: float) -> bool:
        if self.lat is None or self.lng is None or self.radius_m is None:
            return self._outline.contains(lat, lng)
        if abs(lat - self.lat) * METRES_PER_DEGREE > self.radius_m:
            return False  # Much quicker than the distance.
        return float(distance(lat, lng, self.lat, self.lng)) <= self.radius_m

    @cached_property
    def _outline(self) -> "Polygon":
        return Polygon(self.polygon or [])


class Polygon:
    """An outline on the globe. Each side goes the short way round, so it may cross the antimeridian."""

    def __init__(self, corners: list[_Corner]) -> None:
        different = len(set(corners))
        if not 3 <= different <= MAX_CORNERS:
            raise ValueError(f"a polygon needs from 3 to {MAX_CORNERS:,} different points, not {different}")
        ring = _closed_ring(corners)
        lats, lngs = zip(*ring, strict=True)
        if abs(lngs[-1] - lngs[0]) > 180:
            raise ValueError("a polygon cannot go round a pole; use a circle there")
        if all(_are_in_line(ring[0], ring[1], corner) for corner in ring):
            raise ValueError("the points of the polygon lie on one line, so it has no inside")
        self._ring = ring
        self._south: float = min(lats)
        self._north: float = max(lats)
        self._west: float = min(lngs)

    def contains(self, lat: float, lng: float) -> bool:
        """A point is inside if a line from it to the east crosses an odd number of sides."""
        if not self._south <= lat <= self._north:
            return False
        if not self._west <= lng < self._west + 360:
            lng = self._west + (lng - self._west) % 360
        is_inside = False
        for (lat_a, lng_a), (lat_b, lng_b) in pairwise(self._ring):
            if (lat_a > lat) == (lat_b > lat):
                continue
            crossing_lng = lng_a + (lat - lat_a) / (lat_b - lat_a) * (lng_b - lng_a)
            if lng < crossing_lng:
                is_inside = not is_inside
        return is_inside


def _closed_ring(corners: list[_Corner]) -> list[_Corner]:
    """Back to the first corner, without repeats. Longitudes run on past ±180° where a side crosses there."""
    ring = [corners[0]]
    for lat, lng in [*corners[1:], corners[0]]:
        _, previous_lng = ring[-1]
        whole_turns = round((lng - previous_lng) / 360)
        corner = (lat, lng - 360 * whole_turns)
        if corner != ring[-1]:
            ring.append(corner)
    return ring


def _are_in_line(a: _Corner, b: _Corner, c: _Corner) -> bool:
    return math.isclose((b[0] - a[0]) * (c[1] - a[1]), (b[1] - a[1]) * (c[0] - a[0]), rel_tol=1e-6)
