"""The one shape that every source is read into.

A channel is a table with a row for each sample, in the column order of `protocol.fields`. NaN means
absent, and a location row that is all NaN is a signal loss. Times are seconds, to the microsecond.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scproxy import geo
from scproxy.protocol.fields import LOCATION

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]

LAT, LNG, ACCURACY, SATELLITES, ALTITUDE, SPEED, BEARING = range(7)
DEFAULT_TICKS_MS = {LOCATION: 1000, "sensors": 50}
DEFAULT_ACCURACY_M = 5.0
MAX_DURATION_S = 366 * 24 * 3600
# A change within this time is a step. The excess absorbs floating-point error.
STEP_S = 0.001
WITHIN_STEP_S = STEP_S + 5e-7


@dataclass(frozen=True)
class Series:
    """The samples of one channel, in time order. There is at least one."""

    channel: str
    t: Floats
    values: Floats
    # True where a sample holds until the next one instead of gliding towards it.
    held: Bools

    @classmethod
    def gliding(cls, channel: str, t: Floats, values: Floats) -> "Series":
        return cls(channel, t, values, np.zeros(len(t), bool))

    @property
    def lost(self) -> Bools:
        return np.isnan(self.values[:, 0])

    @property
    def changes(self) -> Bools:
        """For each sample but the last, whether the next one differs."""
        return np.asarray(~same(self.values[:-1], self.values[1:]).all(axis=1))

    @property
    def steps(self) -> Bools:
        """For each sample but the last, whether it holds and then jumps to another value."""
        return self.held[:-1] & self.changes

    @property
    def null_changes(self) -> Bools:
        """For each sample but the last, whether some field appears or disappears at the next one."""
        absent = np.isnan(self.values)
        return np.asarray((absent[:-1] != absent[1:]).any(axis=1))

    def has(self, column: int) -> bool:
        return not np.isnan(self.values[:, column]).all()


class Note(NamedTuple):
    t: float
    text: str


@dataclass(frozen=True)
class Timeline:
    channels: dict[str, Series]
    duration: float
    # Keyed as a scenario's `update_intervals_ms`.
    ticks_ms: dict[str, float]
    notes: list[Note] = field(default_factory=list)
    name: str = ""
    description: str = ""
    tags: list[str] = field(default_factory=list)
    # Unix time of t = 0, where the source tells it.
    started: float | None = None
    # A scenario's own baseline coordinates, which a keyframe at 0 s may override.
    baseline: tuple[float, float] | None = None


def to_microsecond(seconds: float) -> float:
    """The same as `round(seconds, 6)`, in a quarter of the time."""
    return round(seconds * 1e6) / 1e6


def tick_key(channel: str) -> str:
    return LOCATION if channel == LOCATION else "sensors"


def median_gap(t: Floats) -> float | None:
    return float(np.median(np.diff(t))) if len(t) > 1 else None


def latest_at(known: Floats | Indices, wanted: Floats | Indices) -> Indices:
    """For each of `wanted`, the index of the last of `known` that is not after it, or else 0."""
    return np.maximum(np.searchsorted(known, wanted, side="right") - 1, 0)


def leg_distances(fixes: Floats) -> Floats:
    """Metres from each location row to the next; NaN beside a loss."""
    return geo.distance(fixes[:-1, LAT], fixes[:-1, LNG], fixes[1:, LAT], fixes[1:, LNG])


def measure_ticks(channels: dict[str, Series]) -> dict[str, float]:
    """Update intervals that match the spacing of the samples. The quickest sensor sets theirs."""
    measured: dict[str, float] = {}
    for channel, series in channels.items():
        if (gap := median_gap(series.t)) is not None:
            key = tick_key(channel)
            measured[key] = min(max(round(gap * 1000), 1), measured.get(key, 1000))
    return {key: measured.get(key, DEFAULT_TICKS_MS[key]) for key in map(tick_key, channels)}


def same(a: Floats, b: Floats) -> Bools:
    """Equality under which absent equals absent."""
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))
