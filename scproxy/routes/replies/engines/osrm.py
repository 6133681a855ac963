"""OSRM and Mapbox, with their `match` and `trip` services."""

from typing import Any

from scproxy.routes.replies.lookup import amount, find, items, listed_routes, text
from scproxy.routes.replies.planned import (
    FIVE_DECIMALS,
    SIX_DECIMALS,
    LineData,
    PaceAnnotations,
    PlannedRoute,
    RoutePart,
)

_START = ("waypoints.0.location", "tracepoints.0.location", "legs.0.steps.0.maneuver.location")


def routes_in(document: Any) -> list[Any]:
    routes = listed_routes(document, "routes", "matchings", "trips")
    has_line = any(_line(find(routes, path)) for path in ("0", "0.legs.0", "0.legs.0.steps.0"))
    return routes if has_line or find(routes, "0.weight") is not None else []


def is_split_match(document: Any) -> bool:
    """Where a trace has a gap, each part of it is matched by itself. These routes are no alternatives."""
    return len(items(document, "matchings")) > 1


def read(route: Any, document: Any) -> PlannedRoute:
    legs = items(route, "legs") or [route]
    location = find(route, *_START)
    if not location and not is_split_match(document):
        location = find(document, *_START)
    return PlannedRoute(
        whole=_part(route),
        legs=[_part(leg) for leg in legs],
        encodings=[FIVE_DECIMALS, SIX_DECIMALS],
        start=(float(location[1]), float(location[0])) if location else None,
        annotations=PaceAnnotations(
            metres=_annotation(legs, "distance"),
            seconds=_annotation(legs, "duration"),
            speeds=_annotation(legs, "speed"),
        ),
    )


def _part(part: Any) -> RoutePart:
    return RoutePart(
        metres=amount(part, "distance.value", "distance", "length"),
        seconds=amount(part, "duration.value", "duration", "time"),
        line=_line(part),
        instruction=text(part, "maneuver.instruction", "instruction"),
        steps=[_part(step) for step in items(part, "steps")],
    )


def _line(part: Any) -> LineData:
    return items(part, "geometry.coordinates") or text(part, "geometry")


def _annotation(legs: list[Any], key: str) -> list[float]:
    """Empty unless every leg has it."""
    lists = [find(leg, f"annotation.{key}") for leg in legs]
    return [] if None in lists else [value for values in lists for value in values]
