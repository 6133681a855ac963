"""OpenTripPlanner: its REST API, and its GraphQL APIs in the words of GTFS and of Transmodel."""

from typing import Any

from scproxy.routes.replies.lookup import amount, find, items, text
from scproxy.routes.replies.planned import PlannedRoute, RoutePart


def routes_in(document: Any) -> list[Any]:
    data = find(document, "data") or document
    nodes = [find(edge, "node") for edge in items(data, "planConnection.edges")]
    itineraries = nodes or items(data, "plan.itineraries", "trip.tripPatterns")
    return itineraries if items(itineraries, "0.legs") else []


def read(itinerary: Any, document: Any) -> PlannedRoute:
    legs = [
        RoutePart(
            metres=amount(leg, "distance"),
            seconds=_seconds(leg),
            line=text(leg, "legGeometry.points", "pointsOnLink.points"),
        )
        for leg in items(itinerary, "legs")
    ]
    # The itinerary's own time has the waits between its legs in it, and the phone does not stop.
    seconds = sum(leg.seconds for leg in legs) or amount(itinerary, "duration")
    return PlannedRoute(RoutePart(amount(itinerary, "distance"), seconds), legs)


def _seconds(leg: Any) -> float:
    """By its start and its end where it has them, since early versions gave its duration in milliseconds."""
    start_ms = find(leg, "startTime")
    end_ms = find(leg, "endTime")
    if isinstance(start_ms, int) and isinstance(end_ms, int) and end_ms > start_ms:
        return (end_ms - start_ms) / 1000
    return amount(leg, "duration")
