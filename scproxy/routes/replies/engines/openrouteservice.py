"""openrouteservice, as JSON or as GeoJSON. Its legs are called segments."""

from typing import Any

from scproxy.routes.replies.lookup import amount, find, items, text
from scproxy.routes.replies.planned import FIVE_DECIMALS, PlannedRoute, RoutePart
from scproxy.units import METRES_PER_MILE

_METRES_PER_UNIT = {"km": 1000, "mi": METRES_PER_MILE}
_WITH_ELEVATION = FIVE_DECIMALS._replace(numbers_per_point=3)


def routes_in(document: Any) -> list[Any]:
    if find(document, "routes.0.way_points", "routes.0.summary.distance") is not None:
        return items(document, "routes")
    if find(document, "features.0.properties.way_points") and find(document, "features.0.properties.summary"):
        return items(document, "features")
    return []


def read(route: Any, document: Any) -> PlannedRoute:
    unit = _METRES_PER_UNIT.get(text(document, "metadata.query.units"), 1)
    properties = find(route, "properties") or route
    whole = RoutePart(
        metres=amount(properties, "summary.distance") * unit,
        seconds=amount(properties, "summary.duration"),
        line=items(route, "geometry.coordinates") or text(route, "geometry"),
    )
    legs = [_part(segment, unit) for segment in items(properties, "segments")]
    return PlannedRoute(whole, legs=legs or [whole], encodings=[FIVE_DECIMALS, _WITH_ELEVATION])


def _part(part: Any, unit: float) -> RoutePart:
    return RoutePart(
        metres=amount(part, "distance") * unit,
        seconds=amount(part, "duration"),
        instruction=text(part, "instruction"),
        first_point=find(part, "way_points.0"),
        steps=[_part(step, unit) for step in items(part, "steps")],
    )
