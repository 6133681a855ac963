"""Valhalla: a trip of legs, or the one shape with edges that `trace_attributes` gives."""

from typing import Any

from scproxy.routes.replies.lookup import amount, find, items, listed_routes, text
from scproxy.routes.replies.planned import FIVE_DECIMALS, SIX_DECIMALS, PlannedRoute, RoutePart
from scproxy.units import METRES_PER_FOOT, METRES_PER_MILE

# Where it has no height, it gives a number beyond this.
_LARGEST_HEIGHT = 30_000


def routes_in(document: Any) -> list[Any]:
    if text(document, "shape") and find(document, "edges", "matched_points", "units") is not None:
        return [document, *items(document, "alternate_paths")]
    if text(document, "trip.legs.0.shape"):
        return [find(each, "trip") for each in [document, *items(document, "alternates")]]
    trips = listed_routes(document, "routes", "trips")
    return trips if text(trips, "0.legs.0.shape") else []


def read(trip: Any, document: Any) -> PlannedRoute:
    in_miles = (text(trip, "units") or text(document, "units")) in ("miles", "mi")
    unit = METRES_PER_MILE if in_miles else 1000
    legs = items(trip, "legs")
    start = find(trip, "locations.0")
    return PlannedRoute(
        whole=RoutePart(metres=amount(trip, "summary.length") * unit, seconds=amount(trip, "summary.time")),
        legs=[_leg(leg, unit) for leg in legs] or [_matched_path(trip, unit)],
        encodings=[SIX_DECIMALS, FIVE_DECIMALS],
        start=(float(start["lat"]), float(start["lon"])) if start else None,
        elevations=_elevations(legs or [trip], unit=METRES_PER_FOOT if in_miles else 1),
    )


def _leg(leg: Any, unit: float) -> RoutePart:
    steps = [
        RoutePart(
            metres=amount(maneuver, "length") * unit,
            seconds=amount(maneuver, "time"),
            instruction=text(maneuver, "instruction"),
            first_point=find(maneuver, "begin_shape_index"),
        )
        for maneuver in items(leg, "maneuvers")
    ]
    metres = amount(leg, "summary.length") * unit
    return RoutePart(metres, seconds=amount(leg, "summary.time"), line=text(leg, "shape"), steps=steps)


def _matched_path(path: Any, unit: float) -> RoutePart:
    """An edge has the time since the start, or else a speed in its unit an hour."""
    steps = []
    elapsed = 0.0
    for edge in items(path, "edges"):
        length = amount(edge, "length")
        seconds = 0.0
        if until := amount(edge, "end_node.elapsed_time"):
            seconds = max(until - elapsed, 0)
        elif speed := amount(edge, "speed"):
            seconds = length / speed * 3600
        elapsed += seconds
        steps.append(RoutePart(length * unit, seconds, first_point=find(edge, "begin_shape_index")))
    return RoutePart(seconds=elapsed, line=text(path, "shape"), steps=steps)


def _elevations(legs: list[Any], unit: float) -> list[float]:
    """Empty unless every leg has them."""
    lists = [items(leg, "elevation") for leg in legs]
    if not all(lists):
        return []
    heights = [float(height) for heights in lists for height in heights if height is not None]
    return [height * unit for height in heights if abs(height) < _LARGEST_HEIGHT]
