"""Turns injected commands into series, the way the agent experienced them."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from msgspec.structs import astuple

from scproxy.protocol.fields import CHANNELS, LOCATION, channel_fields
from scproxy.timeline.samples import LAT, LNG, SPEED, Bools, Floats, Series, leg_distances, measure_ticks, usual_gap

# Over a gap longer than this, or than so many usual gaps, the client had paused and the agent held its value.
HOLD_AFTER_S = 2.5
HOLD_AFTER_GAPS = 5
# A leg longer than this is a jump, unless the speed of its fixes explains it.
JUMP_M = 100
# A leg may be this many times what the speed of its fixes would cover, and still be travel.
_SPEED_ALLOWANCE = 2
# An airliner with a tailwind. Across a loss, anything faster was a jump.
FASTEST_MPS = 350
# Commands arrive early or late by up to this share of their tick, also from a sender that keeps to whole seconds.
_TICK_SLACK = 1 / 200


def table_of(channel: str, values: Sequence[Any]) -> Floats:
    """Typed commands of one channel as rows. A signal loss is all NaN."""
    width = len(channel_fields(channel))
    rows = map(astuple, values) if channel == LOCATION else [value.values for value in values]
    table = np.fromiter(chain.from_iterable(rows), np.float64, len(values) * width).reshape(-1, width)
    if channel == LOCATION:
        table[np.isnan(table[:, LAT] + table[:, LNG])] = np.nan
    return table


class Collector:
    """Packs typed injections as they stream by, at 8 bytes a number."""

    def __init__(self) -> None:
        self.counts: defaultdict[str, int] = defaultdict(int)
        self._times: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self._rows: defaultdict[str, bytearray] = defaultdict(bytearray)

    def add(self, channel: str, times: list[float], values: list[Any]) -> None:
        self._times[channel].fromlist(times)
        self._rows[channel] += table_of(channel, values).data
        self.counts[channel] += len(times)

    def tables(self) -> dict[str, tuple[Floats, Floats]]:
        """Times and values for each channel. They share its memory, so let go of them before the next `add`."""
        tables = {}
        for channel in CHANNELS:
            if channel in self._times:
                t = np.frombuffer(self._times[channel])
                tables[channel] = t, np.frombuffer(self._rows[channel]).reshape(len(t), -1)
        return tables

    def take(self) -> dict[str, tuple[Floats, Floats]]:
        """The tables to keep, after which it starts anew."""
        tables = self.tables()
        self._times.clear()
        self._rows.clear()
        self.counts.clear()
        return tables


def last_of_each_millisecond(t: Floats, values: Floats, origin: float) -> tuple[Floats, Floats]:
    """The commands that count as samples, in order, with their times from `origin`."""
    order = np.argsort(t, kind="stable")
    millisecond = np.round(t[order] * 1e6) // 1000
    is_last = np.append(millisecond[1:] != millisecond[:-1], True)
    kept = order[is_last]
    return np.round(t[kept] - origin, 6), values[kept]


def recorded_series(channel: str, t: Floats, values: Floats, origin: float, hold_after: float | None) -> Series:
    """The samples among these commands, marked where the agent held a value."""
    t, values = last_of_each_millisecond(t, values, origin)
    held = _is_long(t, hold_after)
    if channel == LOCATION:
        moved = leg_distances(values)
        explained = moved <= _SPEED_ALLOWANCE * _metres_by_speed(t, values)
        held |= (moved > JUMP_M) & ~explained
    return Series(channel, t, values, np.append(held, False))


def as_travel(track: Series, hold_after: float | None, *, slow_too: bool) -> Series:
    """For deriving motion: a long leg that no speed explains is travel after all, if it is the speed that is missing.

    With `slow_too`, so is a long gap across which the phone moved as its speed says.
    """
    moved = leg_distances(track.values)
    expected = _metres_by_speed(track.t, track.values)
    possible = moved < FASTEST_MPS * np.diff(track.t)
    travel = ~_is_long(track.t, hold_after) & np.isnan(expected) & possible
    if slow_too:
        travel |= (moved > expected / _SPEED_ALLOWANCE) & (moved <= expected * _SPEED_ALLOWANCE)
    return replace(track, held=track.held & ~np.append(travel, False))


def _metres_by_speed(t: Floats, fixes: Floats) -> Floats:
    """How far the faster of its two fixes would go on each leg. NaN where neither states a speed."""
    return np.asarray(np.fmax(fixes[:-1, SPEED], fixes[1:, SPEED]) * np.diff(t))


def _is_long(t: Floats, hold_after: float | None) -> Bools:
    """For each gap, whether the client had paused."""
    if hold_after is None:
        hold_after = min(HOLD_AFTER_S, HOLD_AFTER_GAPS * (usual_gap(t) or math.inf))
    return np.diff(t) > hold_after + 1e-9


def recorded_ticks(channels: dict[str, Series], hold_after: float | None) -> dict[str, float]:
    """A client that sends every two seconds is played every two seconds, not with made-up values between."""
    longest_s = max(HOLD_AFTER_S if hold_after is None else hold_after, 1)
    spaced = {name: series for name, series in channels.items() if len(series.t) > 1}
    ticks_ms = measure_ticks(channels) | measure_ticks(spaced, longest_s)
    return {name: _whole_seconds_if_near(tick_ms) for name, tick_ms in ticks_ms.items()}


def _whole_seconds_if_near(tick_ms: float) -> float:
    whole = round(tick_ms, -3)
    return whole if abs(tick_ms - whole) <= tick_ms * _TICK_SLACK else tick_ms
