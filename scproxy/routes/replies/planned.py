"""A route as any engine describes it: a whole, which has legs, which have steps. Each level may have a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from scproxy.places import Place

# An encoded polyline, or positions as GeoJSON has them: longitude, latitude and perhaps altitude.
LineData = str | list[list[float]]


class PolylineEncoding(NamedTuple):
    units_per_degree: float
    # A third number is the altitude in centimetres.
    numbers_per_point: int = 2


FIVE_DECIMALS = PolylineEncoding(1e5)
SIX_DECIMALS = PolylineEncoding(1e6)


class RoutePart(NamedTuple):
    """A whole route, a leg or a step. A length or a time of 0 may mean that none is given."""

    metres: float = 0
    seconds: float = 0
    line: LineData = ""
    instruction: str = ""
    # Where a step has no line of its own: its place in its leg's line, or else in the whole one.
    first_point: int | None = None
    # Those of a leg.
    steps: Sequence["RoutePart"] = ()


class PaceAnnotations(NamedTuple):
    """Values for short stretches all along the line. A list is empty where the reply lacks it."""

    metres: Sequence[float] = ()
    seconds: Sequence[float] = ()
    speeds: Sequence[float] = ()


@dataclass(frozen=True)
class PlannedRoute:
    whole: RoutePart
    # There is at least one.
    legs: Sequence[RoutePart]
    # Where the steps belong to the whole, and not to its legs.
    steps: Sequence[RoutePart] = ()
    # How its polylines may be written. The usual comes first.
    encodings: Sequence[PolylineEncoding] = (FIVE_DECIMALS,)
    # Where the reply says that it begins.
    start: Place | None = None
    annotations: PaceAnnotations | None = None
    # In metres, at even distances along the line.
    elevations: Sequence[float] = ()

    @property
    def metres(self) -> float:
        return self.whole.metres or sum(leg.metres or sum(step.metres for step in leg.steps) for leg in self.legs)

    @property
    def seconds(self) -> float:
        return self.whole.seconds or sum(leg.seconds for leg in self.legs)


def positions_of(points: list[Any]) -> list[list[float]]:
    """From points that name their `latitude` and `longitude`."""
    return [[point["longitude"], point["latitude"]] for point in points]
