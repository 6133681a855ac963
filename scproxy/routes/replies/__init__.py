"""Drives the route in a routing engine's reply.

The module of each engine turns its JSON into a `PlannedRoute`. `decoding` makes points of its line, `pacing` gives
each leg between them a pace, and `to_timeline` drives it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from scproxy.errors import InputError
from scproxy.routes.replies.engines import (
    apple,
    google,
    graphhopper,
    here,
    openrouteservice,
    osrm,
    otp,
    tomtom,
    valhalla,
)
from scproxy.routes.replies.lookup import find
from scproxy.routes.replies.planned import PlannedRoute
from scproxy.routes.replies.to_timeline import drive_routes
from scproxy.text import count, shorten
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Timeline
from scproxy.traces.line_choice import LINE, chosen_lines


class RoutingEngine(NamedTuple):
    # The routes in a reply. There are none unless the reply is this engine's.
    routes_in: Callable[[Any], list[Any]]
    # From one of those routes, and the whole reply.
    read: Callable[[Any, Any], PlannedRoute]


# The first that finds a route reads the reply. Many engines copy OSRM's keys, so it comes last.
ENGINES = {
    "valhalla": RoutingEngine(valhalla.routes_in, valhalla.read),
    "graphhopper": RoutingEngine(graphhopper.routes_in, graphhopper.read),
    "openrouteservice": RoutingEngine(openrouteservice.routes_in, openrouteservice.read),
    "opentripplanner": RoutingEngine(otp.routes_in, otp.read),
    "tomtom": RoutingEngine(tomtom.routes_in, tomtom.read),
    "here": RoutingEngine(here.routes_in, here.read),
    "apple": RoutingEngine(apple.routes_in, apple.read),
    "google": RoutingEngine(google.routes_in, google.read),
    "osrm": RoutingEngine(osrm.routes_in, osrm.read),
}

_LISTS_OF_ROUTES = ("routes", "matchings", "trips", "paths", "plan.itineraries")
# Where the engines say why they have no route.
_REASONS = (
    *("error_message", "error.message", "error.msg", "detailedError.message", "error.description", "error"),
    *("notices.0.title", "message", "title", "status", "code"),
)
# All that a reply without a route may hold.
_KEYS_OF_REFUSALS = {
    *(path.partition(".")[0] for path in (*_LISTS_OF_ROUTES, *_REASONS)),
    *("error_code", "status_code", "status_message", "hints", "info", "uuid", "data_version"),
    *("geocoded_waypoints", "available_travel_modes", "geocodingResults"),
    *("formatVersion", "cause", "action", "correlationId", "requestParameters", "debugOutput"),
}
# Beside an empty list of routes it may also hold these, and anything that is empty.
_ENDS_OF_THE_REQUEST = {"origin", "destination"}


def is_reply(document: Any) -> bool:
    return any(engine.routes_in(document) for engine in ENGINES.values()) or _is_refusal(document)


def load_reply(document: Any, options: ReadOptions) -> tuple[Timeline, str, list[str]]:
    """The timeline, the name of the engine, and notices of what was left out or changed."""
    for name, engine in ENGINES.items():
        if routes := engine.routes_in(document):
            notices: list[str] = []
            chosen = _chosen_routes(document, len(routes), options, notices)
            planned = [engine.read(routes[index], document) for index in chosen]
            return drive_routes(planned, options.ground_speed, notices), name, notices
    if not _is_refusal(document):
        raise InputError("this is no reply of a routing engine that scproxy knows; read it without --format")
    reason = find(document, *_REASONS)
    said = f" The engine said: {shorten(str(reason), 200)}" if reason else ""
    raise InputError(f"this reply of a routing engine holds no route.{said}")


def _is_refusal(document: Any) -> bool:
    routes = find(document, *_LISTS_OF_ROUTES)
    if not isinstance(document, dict) or routes:
        return False
    keys = set(document)
    if routes == []:
        keys = {key for key in keys if document[key]} - _ENDS_OF_THE_REQUEST
    return keys <= _KEYS_OF_REFUSALS or document.get("code") == "NoRoute"


def _chosen_routes(document: Any, routes: int, options: ReadOptions, notices: list[str]) -> list[int]:
    if options.columns or options.where.keys() - {LINE}:
        raise InputError(f"a routing engine's reply is no table, and takes only --where {LINE}=NUMBER")
    if LINE in options.where:
        return chosen_lines(options.where[LINE], routes)
    if osrm.is_split_match(document):
        return list(range(routes))
    if routes > 1:
        others = count(routes - 1, "other")
        notices.append(f"the first route is followed, and not the {others}; choose another as in --where {LINE}=2")
    return [0]
