"""Places the steps of a planned route on its line, and works out the pace along it."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from scproxy.errors import InputError
from scproxy.routes.replies.decoding import decode, point_count
from scproxy.routes.replies.planned import PaceAnnotations, PlannedRoute, RoutePart
from scproxy.timeline.samples import Floats, leg_distances

# In place of a length, a time or a pace of 0, where that would be divided by.
_NEXT_TO_NOTHING = 1e-9


class RouteLine:
    """The most detailed line of a planned route, with its steps."""

    def __init__(self, route: PlannedRoute) -> None:
        self.route = route
        self._steps_of_legs = [_steps_of(leg) for leg in route.legs]
        self.steps = route.steps or [step for steps in self._steps_of_legs for step in steps]
        level = _most_detailed(self.steps, route.legs, [route.whole])
        self.pieces = decode([part.line for part in level if part.line], route)
        # Rows of latitude, longitude and altitude. A piece repeats the end of the one before.
        self.points = np.concatenate(self.pieces)
        # How far along the line each point lies, and each step begins.
        self.along = np.append(0, np.cumsum(leg_distances(self.points)))
        self.metres = float(self.along[-1])
        self.step_starts = self._step_starts(level)
        if len(route.elevations):
            distances = np.linspace(0, self.metres, len(route.elevations))
            self.points[:, 2] = np.interp(self.along, distances, route.elevations)

    def paces(self) -> Floats:
        """For each leg of the line, from the finest stretches that the reply gives a time."""
        seconds = self.route.seconds
        starts, slowness = self._annotated_slowness() or self._slowness_of_steps()
        known = np.flatnonzero(np.isfinite(slowness) & (slowness > 0))
        if len(known):
            slowness = np.interp(np.arange(len(starts)), known, slowness[known])
        elif seconds or not self.metres:
            slowness = np.ones(len(starts))
        else:
            raise InputError("its route has no time; give a pace with --ground-speed, such as 50km/h")

        edges = np.append(starts, self.metres)
        times_at_edges = np.append(0, np.cumsum(np.diff(edges) * slowness))
        times = np.interp(self.along, edges, times_at_edges)
        scale = seconds / times[-1] if seconds and times[-1] else 1
        durations = np.maximum(np.diff(times) * scale, _NEXT_TO_NOTHING)
        return np.asarray(np.maximum(np.diff(self.along) / durations, _NEXT_TO_NOTHING))

    def _step_starts(self, level: Sequence[RoutePart]) -> Floats:
        if level is self.steps:
            return self.along.take(self._first_points(level), mode="clip")
        if any(step.first_point is None for step in self.steps):
            return self._shared_out(np.array([step.metres or _NEXT_TO_NOTHING for step in self.steps]))
        offsets = self._first_points(level) if level is self.route.legs else [0] * len(self.route.legs)
        first_points = []
        for offset, steps in zip(offsets, self._steps_of_legs, strict=True):
            first_points += [offset + int(step.first_point or 0) for step in steps]
        return np.maximum.accumulate(self.along.take(first_points, mode="clip"))

    def _first_points(self, level: Sequence[RoutePart]) -> list[int]:
        """Where each part begins among the points, for the level whose lines they are."""
        pieces = iter(self.pieces)
        sizes = [len(next(pieces)) if part.line else 0 for part in level]
        return list(accumulate(sizes[:-1], initial=0))

    def _slowness_of_steps(self) -> tuple[Floats, Floats]:
        """Where each stretch begins, and its seconds for each metre, which unlike speeds add up along the way."""
        seconds = np.array([step.seconds for step in self.steps])
        return self.step_starts, seconds / np.diff(self.step_starts, append=self.metres)

    def _annotated_slowness(self) -> tuple[Floats, Floats] | None:
        metres, seconds, speeds = (np.array(values, float) for values in self.route.annotations or PaceAnnotations())
        counts = (len(seconds), len(speeds))
        if not len(metres):  # Then they are for the legs of the line, with or without those between its pieces.
            legs = np.diff(self.along)
            metres = legs if len(legs) in counts else legs[legs > 0]
        if not metres.sum() > 0 or len(metres) not in counts:
            return None
        slowness = 1 / speeds if len(speeds) == len(metres) else seconds / metres
        return self._shared_out(metres), slowness

    def _shared_out(self, lengths: Floats) -> Floats:
        """Where stretches of these lengths begin, if together they are as long as the line."""
        return np.asarray((np.cumsum(lengths) - lengths) * self.metres / lengths.sum())


def _steps_of(leg: RoutePart) -> Sequence[RoutePart]:
    """A leg without steps that can be placed is its own only step."""
    can_be_placed = any(step.metres or step.line or step.first_point for step in leg.steps)
    return leg.steps if can_be_placed else [leg]


def _most_detailed(*levels: Sequence[RoutePart]) -> Sequence[RoutePart]:
    """Among the levels that have a line all the way."""
    with_lines = [parts for parts in levels if any(part.line for part in parts)]
    complete = [parts for parts in with_lines if all(part.line or not part.metres for part in parts)]
    if not complete:
        options = "OSRM's overview=full, HERE's return=polyline or TomTom's routeRepresentation=polyline"
        raise InputError(f"its route has no line; ask the engine for the geometry too, as with {options}")
    return max(complete, key=lambda parts: sum(point_count(part.line) - 1 for part in parts if part.line))
