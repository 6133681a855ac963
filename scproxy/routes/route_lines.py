"""Puts waypoints into the words of a route. It keeps the reader's clock, so that each line falls on its millisecond."""

import math

from scproxy import geo
from scproxy.places import Place
from scproxy.routes.route_file import AFTER_ARRIVAL_S
from scproxy.routes.waypoints import Waypoint, Waypoints
from scproxy.scenario.bands import MOST_DECIMALS
from scproxy.text import without_trailing_zeros
from scproxy.timeline.collector import FASTEST_MPS
from scproxy.units import KMH_PER_MPS

# The reader puts a jump or a loss this long after an arrival by itself.
_AFTER_ARRIVAL_MS = round(AFTER_ARRIVAL_S * 1000)
# It rounds times up to the millisecond, so a leg may end this much too early.
_EARLIEST_MS = 0.9
# Being early may use up this share of the tolerance.
_EARLY_SHARE = 0.02
# The reader takes two places this near for one, and a leg between them for none.
_SHORTEST_LEG_M = 0.002
_MOST_PACE_DECIMALS = 15


def route_lines(waypoints: Waypoints, tolerance: float) -> list[str]:
    times = sorted(waypoints.by_ms)
    first_fix_ms = next(ms for ms in times if waypoints.by_ms[ms].place)
    start = waypoints.by_ms[first_fix_ms].place
    assert start
    route = _RouteSoFar(start, begins_lost=first_fix_ms > 0, tolerance=tolerance)
    for ms in times:
        waypoint = waypoints.by_ms[ms]
        is_stated = ms in waypoints.accuracies or ms in waypoints.notes or ms == times[-1]
        route.reach(ms, waypoint)
        if is_stated:
            route.catch_up(ms)
        if ms in waypoints.accuracies:
            route.lines.append(f"accuracy {_number(waypoints.accuracies[ms], MOST_DECIMALS)}")
        for text in waypoints.notes.get(ms, ()):
            if words := text.split():
                route.lines.append(" ".join(["note", *words]))
    return route.lines


class _RouteSoFar:
    """A route as far as it is written. A wait is written only once something follows it, so waits add up."""

    def __init__(self, start: Place, *, begins_lost: bool, tolerance: float) -> None:
        self.lines = ["lose"] if begins_lost else []
        self._tolerance = tolerance
        self._is_lost = begins_lost
        # When the lines so far end, and when the latest waypoint is.
        self._clock_ms = 0.0
        self._latest_ms = 0
        # When the lines that take no time happen. Only after a loss is that later than the clock.
        self._moment_ms = 0
        self._go("goto", start)

    def reach(self, ms: int, waypoint: Waypoint) -> None:
        if waypoint.place is None:
            self._lose(ms)
        elif self._is_lost:
            self._recover(ms, waypoint.place)
        elif waypoint.is_jump:
            self._jump(ms, waypoint.place)
        elif geo.distance(*self._place, *waypoint.place) >= _SHORTEST_LEG_M:
            self._wait_until(self._latest_ms)
            self._travel(ms, waypoint.place)
        elif waypoint.needs_fix:
            # A `goto` to the same place looks needless, but only it gives the end of a wait a fix of its own.
            self._jump(ms, waypoint.place)
        self._latest_ms = ms

    def catch_up(self, ms: int) -> None:
        """Makes the next line happen at this time."""
        if ms != self._moment_ms:
            self._wait_until(ms)

    def _lose(self, ms: int) -> None:
        if self._is_lost:
            return
        has_just_arrived = self._last_action != "wait" and ms == self._moment_ms + _AFTER_ARRIVAL_MS
        if not has_just_arrived:
            self._wait_until(ms)
        self.lines.append("lose")
        self._is_lost = True
        self._moment_ms = ms

    def _recover(self, ms: int, place: Place) -> None:
        metres = float(geo.distance(*self._place, *place))
        if metres < _SHORTEST_LEG_M:
            self._wait_until(ms)
        elif metres <= FASTEST_MPS * (ms - self._clock_ms) / 1000:
            self._travel(ms, place)
        else:
            self._jump(ms, place)
        self.lines.append("recover")
        self._is_lost = False

    def _jump(self, ms: int, place: Place) -> None:
        if ms == self._moment_ms and not self._is_lost:
            return  # The route's first place.
        if self._last_action == "travel" and ms == math.ceil(self._clock_ms) + _AFTER_ARRIVAL_MS:
            self._clock_ms += _AFTER_ARRIVAL_MS
        else:
            self._wait_until(ms)
        self._moment_ms = ms
        self._go("goto", place)

    def _wait_until(self, ms: int) -> None:
        wait_ms = ms - math.ceil(self._clock_ms)
        if wait_ms > 0:
            self.lines.append(f"wait {_number(wait_ms / 1000, 3)}")
            self._last_action = "wait"
            self._clock_ms += wait_ms
            self._moment_ms = ms

    def _travel(self, ms: int, place: Place) -> None:
        """At the pace with the fewest digits that arrives in the right millisecond."""
        metres = float(geo.distance(*self._place, *place))
        available_ms = ms - self._clock_ms
        earliest_ms = min(_EARLIEST_MS, _EARLY_SHARE * self._tolerance * available_ms / metres)
        exact_kmh = KMH_PER_MPS * 1000 * metres / available_ms
        for decimals in range(_MOST_PACE_DECIMALS + 1):
            kmh = math.ceil(exact_kmh * 10**decimals) / 10**decimals
            taken_ms = available_ms * exact_kmh / kmh
            if available_ms - taken_ms <= earliest_ms:
                break
        self._clock_ms = min(self._clock_ms + taken_ms, ms)
        self._moment_ms = ms
        self._go("travel", place, f"{_number(kmh, decimals)}km/h")

    def _go(self, action: str, place: Place, *pace: str) -> None:
        lat, lng = place
        self.lines.append(" ".join([action, f"{_number(lat, MOST_DECIMALS)},{_number(lng, MOST_DECIMALS)}", *pace]))
        self._place = place
        self._last_action = action


def _number(value: float, decimals: int) -> str:
    """Without an exponent, and without zeros at the end."""
    return without_trailing_zeros(f"{value + 0.0:.{decimals}f}")
