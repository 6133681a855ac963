"""The room that a tolerance gives a field: where a keyframe may stand, and how far a line may stray."""

import math
from typing import NamedTuple

import numpy as np

from scproxy.geo import METRES_PER_DEGREE
from scproxy.protocol.fields import channel_fields
from scproxy.timeline.samples import LAT, LNG, Floats, Series

# Of a coordinate that has a tolerance: about a millimetre.
MOST_DECIMALS = 8
# A position's disc is approximated from inside by a polygon with twice this many sides.
POLYGON_DIRECTIONS = 8
# The sphere and the WGS 84 ellipsoid differ by up to 0.6%; the bound holds on either.
EARTH_MARGIN = 0.993
# The search computes in single precision.
_FLOAT_MARGIN = 0.9999
# Rounding may use up this share of a tolerance.
_ROUNDING_SHARE = 0.0501
# With more candidates than this, a third of them stand on an inner ring.
_MOST_ON_ONE_RING = 9


class Band(NamedTuple):
    """The room around one field of a series: a position, or any single number."""

    series: Series
    columns: tuple[int, ...]
    # An error is within tolerance where this maps it to within ±1 in every direction.
    projection: Floats  # [directions, columns]
    # How far from a sample a keyframe may stand. The first candidate is the sample itself.
    offsets: Floats  # [columns, candidates]
    # The field's range, projected.
    low: Floats  # [directions]
    high: Floats
    # How many a keyframe's value needs.
    decimals: int


def scalar_band(series: Series, column: int, tolerance: float, candidates: int) -> Band:
    field = channel_fields(series.channel)[column]
    shares = np.array(sorted(np.linspace(-1, 1, candidates), key=abs))
    if field.integer:
        decimals = 0
        reach = math.floor(tolerance) + 1e-6
        offsets = np.trunc(shares * reach)
    else:
        decimals = _decimals(tolerance, unit_size=1)
        rounding = 10.0**-decimals / 2
        reach = (tolerance - rounding) * _FLOAT_MARGIN
        offsets = shares * reach * _FLOAT_MARGIN
    low = -math.inf if field.circular else field.low / reach
    high = math.inf if field.circular else field.high / reach
    return Band(
        series,
        columns=(column,),
        projection=np.array([[1 / reach]]),
        offsets=offsets[None],
        low=np.array([low - 1e-9]),
        high=np.array([high + 1e-9]),
        decimals=decimals,
    )


def position_band(series: Series, tolerance: float, candidates: int) -> Band:
    # A degree of longitude is longest nearest the equator; using that length everywhere is safe.
    lowest_latitude = float(np.nanmin(np.abs(series.values[:, LAT])))
    nearest_equator = max(0.0, lowest_latitude - tolerance / METRES_PER_DEGREE)
    metres_per_degree = METRES_PER_DEGREE * np.array([1, math.cos(math.radians(nearest_equator))])
    diagonal = math.hypot(*metres_per_degree)
    decimals = min(_decimals(tolerance, unit_size=diagonal), MOST_DECIMALS)
    radius = tolerance * EARTH_MARGIN - diagonal * 10.0**-decimals / 2
    to_polygon_side = radius * math.cos(math.pi / 2 / POLYGON_DIRECTIONS)
    scale = metres_per_degree / to_polygon_side

    on_inner_ring = (candidates - 1) // 3 if candidates > _MOST_ON_ONE_RING else 0
    centre = np.zeros((2, 1))
    inner_ring = _circle(on_inner_ring, math.tau) / 2
    outer_ring = _circle(candidates - 1 - on_inner_ring, math.tau)
    high = np.full(POLYGON_DIRECTIONS, np.inf)
    high[0] = 90 * scale[0] + 1e-6  # Direction 0 is due north, where the pole is the limit.
    return Band(
        series,
        columns=(LAT, LNG),
        projection=_circle(POLYGON_DIRECTIONS, math.pi).T * scale,
        offsets=np.hstack([centre, inner_ring, outer_ring]) * _FLOAT_MARGIN / scale[:, None],
        low=-high,
        high=high,
        decimals=decimals,
    )


def _circle(points: int, arc: float) -> Floats:
    angles = np.linspace(0, arc, points, endpoint=False)
    return np.array([np.cos(angles), np.sin(angles)])


def _decimals(tolerance: float, *, unit_size: float) -> int:
    """`unit_size` is what a change of 1 in the value comes to, in the tolerance's unit."""
    return max(0, math.ceil(-math.log10(2 * _ROUNDING_SHARE * tolerance / unit_size)))
