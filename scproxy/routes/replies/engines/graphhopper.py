"""GraphHopper. Its times are milliseconds."""

from typing import Any

from scproxy.routes.replies.lookup import amount, find, items, text
from scproxy.routes.replies.planned import LineData, PlannedRoute, PolylineEncoding, RoutePart


def routes_in(document: Any) -> list[Any]:
    paths = items(document, "paths", "routes")
    return paths if _line(find(paths, "0")) or find(document, "paths.0.transfers") is not None else []


def read(path: Any, document: Any) -> PlannedRoute:
    steps = [
        RoutePart(
            metres=amount(instruction, "distance"),
            seconds=amount(instruction, "time") / 1000,
            instruction=text(instruction, "text"),
            first_point=find(instruction, "interval.0"),
        )
        for instruction in items(path, "instructions")
    ]
    whole = RoutePart(amount(path, "distance"), seconds=amount(path, "time") / 1000, line=_line(path), steps=steps)
    stated = amount(path, "points_encoded_multiplier")
    multipliers = [stated] if stated else [1e5, 1e6]
    encodings = [PolylineEncoding(multiplier, numbers) for multiplier in multipliers for numbers in (2, 3)]
    return PlannedRoute(whole, legs=[whole], encodings=encodings)


def _line(path: Any) -> LineData:
    """A list of points that are not GeoJSON's is a field trace, with times of its own."""
    return items(path, "points.coordinates") or text(path, "points")
