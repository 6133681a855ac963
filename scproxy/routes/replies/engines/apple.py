"""The Apple Maps Server API. A route names its steps by their places in one list, and a step its line in another."""

from typing import Any

from scproxy.motion.driving import check_place_count
from scproxy.routes.replies.lookup import amount, find, items, text
from scproxy.routes.replies.planned import PlannedRoute, RoutePart, positions_of


def routes_in(document: Any) -> list[Any]:
    return items(document, "routes") if find(document, "routes.0.stepIndexes") is not None else []


def read(route: Any, document: Any) -> PlannedRoute:
    steps = []
    # A step's instruction is for its end, which is where the next begins.
    instruction = ""
    points = 0
    for index in route["stepIndexes"]:
        step = document["steps"][index]
        path_index = find(step, "stepPathIndex")
        path = [] if path_index is None else document["stepPaths"][path_index]
        points += len(path)
        check_place_count(points)  # Any number of steps may name one path.
        steps.append(_part(step)._replace(line=positions_of(path), instruction=instruction))
        instruction = text(step, "instructions")
    steps.append(RoutePart(instruction=instruction))
    whole = _part(route)
    return PlannedRoute(whole, legs=[whole], steps=steps)


def _part(part: Any) -> RoutePart:
    return RoutePart(metres=amount(part, "distanceMeters"), seconds=amount(part, "durationSeconds"))
