"""The one shape that every source is read into.

A channel is a table with a row for each sample, in the column order of `protocol.fields`. NaN means
absent, and a location row that is all NaN is a signal loss. Times are seconds, to the microsecond.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scproxy import geo
from scproxy.protocol.fields import LOCATION

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.intp]

LAT, LNG, ACCURACY, SATELLITES, ALTITUDE, SPEED, BEARING = range(7)
DEFAULT_TICKS_MS = {LOCATION: 1000, "sensors": 50}
MAX_DURATION_S = 366 * 24 * 3600
# Times are rounded to this.
MICROSECOND = 1e-6
# A change within this time is a step. The excess absorbs floating-point error.
STEP_S = 0.001
WITHIN_STEP_S = STEP_S + 5e-7
# A burst is samples that were sent together, as by a client with two providers. It is over this soon.
_BURST_S = 0.05
# Or a little later, if it has few samples.
_SMALL_BURST_S = 0.25
_SMALL_BURST_SAMPLES = 5
# The pause beside a burst is this many times as long as the burst.
_BURST_PAUSE = 4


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
    def steps(self) -> Bools:
        """For each sample but the last, whether it holds and then jumps to another value."""
        return np.asarray(self.held[:-1] & ~same(self.values[:-1], self.values[1:]).all(axis=1))

    def losses(self, end: float) -> list[tuple[float, float]]:
        """From when to when the signal is lost. A loss that never recovers lasts until `end`."""
        changes = np.diff(self.lost, prepend=False, append=False)
        edges = np.append(self.t, end)[changes].tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def stepping_at(self, times: Sequence[float] | Floats) -> "Series":
        """With a step to the first sample at or after each of these times."""
        arrivals = np.searchsorted(self.t, times)
        arrivals = arrivals[(arrivals > 0) & (arrivals < len(self.t))]
        held = self.held.copy()
        held[arrivals - 1] = True
        return replace(self, held=held)

    def rows(self, chosen: slice | Indices | Bools) -> "Series":
        """Only these samples."""
        return Series(self.channel, self.t[chosen], self.values[chosen], self.held[chosen])

    def has(self, column: int) -> bool:
        return not np.isnan(self.values[:, column]).all()


class Note(NamedTuple):
    t: float
    text: str


def in_time_order(notes: Iterable[Note]) -> list[Note]:
    """Notes of one moment stay in the order in which they were written."""
    return sorted(notes, key=lambda note: note.t)


@dataclass(frozen=True)
class Timeline:
    """What a source says over time: a series for each channel, and its notes."""

    channels: dict[str, Series]
    duration: float
    # How often each channel is sent.
    ticks_ms: dict[str, float]
    notes: list[Note] = field(default_factory=list)
    name: str = ""
    description: str = ""
    tags: list[str] = field(default_factory=list)
    # Unix time of t = 0, where the source tells it.
    started: float | None = None
    # A scenario's own baseline coordinates, which a keyframe at 0 s may override.
    baseline: tuple[float, float] | None = None
    # A scenario's assertions for the SensorChaos CLI, as plain JSON values. We keep them and never evaluate them.
    expect: Any = None
    # Whether each sample is a command that was really sent.
    recorded: bool = False
    # The channels whose samples only mark the moments between which values glide: a scenario's, and derived sensors.
    keyframed: frozenset[str] = frozenset()
    # When a fix is reached by a step that its commands alone would not show.
    jumps: list[float] = field(default_factory=list)

    @property
    def track(self) -> Series | None:
        return self.channels.get(LOCATION)

    @property
    def first_fix(self) -> tuple[float, float] | None:
        """None without a track, or if that is all a loss."""
        track = self.track
        if not track or track.lost.all():
            return None
        lat, lng = track.values[track.lost.argmin(), [LAT, LNG]].tolist()
        return lat, lng


def to_microsecond(seconds: float) -> float:
    """The same as `round(seconds, 6)`, in a quarter of the time."""
    return round(seconds * 1e6) / 1e6


def tick_key(channel: str) -> str:
    return LOCATION if channel == LOCATION else "sensors"


def median_gap(t: Floats) -> float | None:
    return float(np.median(np.diff(t))) if len(t) > 1 else None


def usual_gap(t: Floats) -> float | None:
    """The median gap, with samples that come in pairs or short bursts counted as one."""
    gaps = np.diff(t)
    if len(gaps) < 2:
        return median_gap(t)

    # The samples in groups, which the longer gaps part.
    quarter = len(gaps) // 4
    short_gap = np.partition(gaps, quarter)[quarter]
    pauses = np.flatnonzero(gaps > _BURST_PAUSE * short_gap)
    first = np.append(0, pauses + 1)
    last = np.append(pauses, len(gaps))
    size = last - first + 1
    span = t[last] - t[first]

    pause_beside = np.maximum(np.append(0, gaps[pauses]), np.append(gaps[pauses], 0))
    longest_burst = np.where(size <= _SMALL_BURST_SAMPLES, _SMALL_BURST_S, _BURST_S)
    is_burst = (span * _BURST_PAUSE <= pause_beside) & (span <= longest_burst)
    counted = ~np.repeat(is_burst, size)
    counted[first] = True
    return median_gap(t[counted])


def latest_at(known: Floats | Indices, wanted: Floats | Indices) -> Indices:
    """For each of `wanted`, the index of the last of `known` that is not after it, or else 0."""
    return np.maximum(np.searchsorted(known, wanted, side="right") - 1, 0)


def leg_distances(fixes: Floats) -> Floats:
    """Metres from each location row to the next; NaN beside a loss."""
    return geo.distance(fixes[:-1, LAT], fixes[:-1, LNG], fixes[1:, LAT], fixes[1:, LNG])


def measure_ticks(channels: dict[str, Series], longest_s: float = 1) -> dict[str, float]:
    """For each channel, a tick that matches the spacing of its samples. A lone sample gets the longest."""
    ticks_ms: dict[str, float] = {}
    for channel, series in channels.items():
        gap = min(usual_gap(series.t) or longest_s, longest_s)
        ticks_ms[channel] = max(round(gap * 1000), 1)
    return ticks_ms


def update_intervals(timeline: Timeline) -> dict[str, float]:
    """The ticks as a scenario has them: one for location, and the quickest sensor's for all sensors."""
    intervals: dict[str, float] = {}
    for channel, tick in timeline.ticks_ms.items():
        key = tick_key(channel)
        intervals[key] = min(tick, intervals.get(key, tick))
    return intervals


def same(a: Floats, b: Floats) -> Bools:
    """Equality under which absent equals absent."""
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))
