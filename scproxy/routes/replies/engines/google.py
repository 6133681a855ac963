"""Google's Directions API, and its Routes API."""

from typing import Any

from scproxy.routes.replies.lookup import amount, find, items, listed_routes, text
from scproxy.routes.replies.planned import LineData, PlannedRoute, RoutePart

_POLYLINES = ("overview_polyline.points", "overview_polyline", "polyline.points", "polyline.encodedPolyline")


def routes_in(document: Any) -> list[Any]:
    routes = listed_routes(document, "routes")
    has_line = any(_line(find(routes, path)) for path in ("0", "0.legs.0", "0.legs.0.steps.0"))
    lacks_only_its_line = find(document, "routes.0.distanceMeters", "routes.0.staticDuration") is not None
    return routes if has_line or lacks_only_its_line else []


def read(route: Any, document: Any) -> PlannedRoute:
    return PlannedRoute(whole=_part(route), legs=[_part(leg) for leg in items(route, "legs") or [route]])


def _part(part: Any) -> RoutePart:
    return RoutePart(
        metres=amount(part, "distance.value", "distanceMeters"),
        seconds=amount(part, "duration_in_traffic.value", "duration.value", "duration", "staticDuration"),
        line=_line(part),
        instruction=text(part, "html_instructions", "instructions", "navigationInstruction.instructions"),
        steps=[_part(step) for step in items(part, "steps")],
    )


def _line(part: Any) -> LineData:
    return items(part, "polyline.geoJsonLinestring.coordinates") or text(part, *_POLYLINES)
