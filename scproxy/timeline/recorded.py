"""Turns injected commands into series, the way the agent experienced them."""

import math
from array import array
from collections import defaultdict

import numpy as np

from scproxy.protocol.fields import CHANNELS, LOCATION, LOCATION_FIELDS, Message, channel_fields
from scproxy.timeline.samples import LAT, LNG, Floats, Series, leg_distances, median_gap

HOLD_AFTER_S = 2.5
HOLD_AFTER_GAPS = 5
JUMP_M = 100
JUMP_MPS = 350


class SampleCollector:
    """Packs valid injections as they stream by, at 8 bytes a number."""

    def __init__(self) -> None:
        self._rows: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, t: float, channel: str, message: Message) -> None:
        rows = self._rows[channel]
        rows.append(t)
        if channel != LOCATION:
            rows.fromlist(message["values"])
        else:
            rows.fromlist([math.nan if value is None else value for value in map(message.get, LOCATION_FIELDS)])

    def take(self) -> dict[str, tuple[Floats, Floats]]:
        """Times and values for each channel, of all that was added since the last call."""
        tables = {}
        for channel in CHANNELS:
            if channel in self._rows:
                table = np.frombuffer(self._rows.pop(channel)).reshape(-1, 1 + len(channel_fields(channel)))
                values = table[:, 1:]
                if channel == LOCATION:
                    values[np.isnan(values[:, LAT] + values[:, LNG])] = np.nan
                tables[channel] = table[:, 0], values
        return tables


def recorded_series(channel: str, t: Floats, values: Floats, origin: float, hold_after: float | None) -> Series:
    """Keep the last command of each millisecond, and mark where the agent held a value."""
    order = np.argsort(t, kind="stable")
    millisecond = np.round(t[order] * 1e6) // 1000
    kept = order[np.append(millisecond[1:] != millisecond[:-1], True)]
    t, values = np.round(t[kept] - origin, 6), values[kept]

    gaps = np.diff(t)
    if hold_after is None:
        hold_after = min(HOLD_AFTER_S, HOLD_AFTER_GAPS * (median_gap(t) or math.inf))
    held = gaps > hold_after + 1e-9
    if channel == LOCATION:
        moved = leg_distances(values)
        held |= (moved > JUMP_M) & (moved > JUMP_MPS * gaps)
    return Series(channel, t, values, np.append(held, False))
