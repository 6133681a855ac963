"""HERE Routing v8. Its legs are called sections, and their lines are flexible polylines."""

import re
from datetime import datetime
from typing import Any

import flexpolyline

from scproxy.errors import InputError
from scproxy.motion.driving import check_place_count
from scproxy.routes.replies.decoding import DAMAGED_LINE
from scproxy.routes.replies.lookup import amount, find, items, text
from scproxy.routes.replies.planned import LineData, PlannedRoute, RoutePart

# A number ends with one of these characters, and 64 bits take at most twelve others before it.
_END_OF_NUMBER = re.compile("[A-Za-f]")
_OVERLONG_NUMBER = re.compile("[^A-Za-f]{13}")


def routes_in(document: Any) -> list[Any]:
    routes = items(document, "routes")
    is_heres = text(routes, "0.sections.0.polyline") or find(routes, "0.sections.0.departure.place")
    return routes if is_heres else []


def read(route: Any, document: Any) -> PlannedRoute:
    return PlannedRoute(whole=RoutePart(), legs=[_leg(section) for section in route["sections"]])


def _leg(section: Any) -> RoutePart:
    steps = [
        RoutePart(
            metres=amount(action, "length"),
            seconds=amount(action, "duration"),
            instruction=text(action, "instruction"),
            first_point=find(action, "offset"),
        )
        for action in items(section, "actions", "turnByTurnActions")
    ]
    return RoutePart(
        metres=amount(section, "travelSummary.length", "summary.length"),
        # Only the first leaves out a stop at the section's end.
        seconds=amount(section, "travelSummary.duration", "summary.duration") or _from_departure_to_arrival(section),
        line=_line(text(section, "polyline")),
        steps=steps,
    )


def _from_departure_to_arrival(section: Any) -> float:
    departure = text(section, "departure.time")
    arrival = text(section, "arrival.time")
    if not departure or not arrival:
        return 0
    return abs((datetime.fromisoformat(arrival) - datetime.fromisoformat(departure)).total_seconds())


def _line(encoded: str) -> LineData:
    if not encoded:
        return ""
    if _OVERLONG_NUMBER.search(encoded):
        raise InputError(DAMAGED_LINE)
    most_numbers_per_point = 3
    check_place_count(len(_END_OF_NUMBER.findall(encoded)) // most_numbers_per_point)
    try:
        has_heights = flexpolyline.get_third_dimension(encoded) in (flexpolyline.ALTITUDE, flexpolyline.ELEVATION)
        points = flexpolyline.decode(encoded)
    except (ValueError, StopIteration):
        raise InputError(DAMAGED_LINE) from None
    if has_heights:
        return [[lng, lat, height] for lat, lng, height in points]
    return [[lng, lat] for lat, lng, *_ in points]
