"""TomTom's Calculate Route."""

from typing import Any

from scproxy.routes.replies.lookup import amount, find, items, listed_routes, text
from scproxy.routes.replies.planned import PlannedRoute, PolylineEncoding, RoutePart, positions_of

_USUAL_DECIMALS = 5


def routes_in(document: Any) -> list[Any]:
    routes = listed_routes(document, "routes")
    return routes if find(routes, "0.summary.lengthInMeters") is not None else []


def read(route: Any, document: Any) -> PlannedRoute:
    whole = _part(route)
    legs = [_part(leg) for leg in items(route, "legs")] or [whole]
    decimals = amount(route, "legs.0.encodedPolylinePrecision") or _USUAL_DECIMALS
    steps = _steps(items(route, "guidance.instructions"), whole)
    return PlannedRoute(whole, legs, steps=steps, encodings=[PolylineEncoding(10**decimals)])


def _part(part: Any) -> RoutePart:
    return RoutePart(
        metres=amount(part, "summary.lengthInMeters"),
        seconds=amount(part, "summary.travelTimeInSeconds"),
        line=positions_of(items(part, "points")) or text(part, "encodedPolyline"),
    )


def _steps(instructions: list[Any], whole: RoutePart) -> list[RoutePart]:
    """Each instruction says how far, and how long, it comes after the start of the route."""
    metres = [*(amount(each, "routeOffsetInMeters") for each in instructions), whole.metres]
    seconds = [*(amount(each, "travelTimeInSeconds") for each in instructions), whole.seconds]
    return [
        RoutePart(
            metres=max(metres[index + 1] - metres[index], 0),
            seconds=max(seconds[index + 1] - seconds[index], 0),
            instruction=text(instruction, "message"),
        )
        for index, instruction in enumerate(instructions)
    ]
