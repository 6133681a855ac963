"""When a timeline sends, and what: ticks, plus the moments that no speed or rate may skip."""

import heapq
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from operator import attrgetter

import numpy as np
import orjson

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION, LOCATION_FIELDS, SIGNAL_LOSS, Message
from scproxy.protocol.stream import Command
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import Floats, Series, Timeline

MAX_TICKS = 50_000_000
# Small enough that working out the next batch never makes a replay late.
_TICKS_PER_BATCH = 512


def check_tick_count(timeline: Timeline, start: float, end: float) -> None:
    ticks = sum((end - start) * 1000 / timeline.ticks_ms[name] for name in timeline.channels)
    if ticks > MAX_TICKS:
        raise InputError(
            f"{end - start:,.0f} s at these rates is {ticks:,.0f} ticks, past the limit of {MAX_TICKS:,}; "
            "shorten the run or lower the rate"
        )


def tick_commands(timeline: Timeline, start: float, end: float, channels: Collection[str | None]) -> Iterator[Command]:
    """The state of each of these channels at `start`, then their commands up to and including `end`."""
    check_tick_count(timeline, start, end)
    chosen = (series for channel, series in timeline.channels.items() if channel in channels)
    return merge(_channel_commands(series, timeline.ticks_ms[series.channel], start, end) for series in chosen)


def sample_commands(track: Series, start: float, end: float) -> Iterator[Command]:
    """A command for each sample of a track up to `end`, from the one that is in effect at `start`."""
    first = max(int(track.t.searchsorted(start)) - 1, 0)
    stop = int(track.t.searchsorted(end, side="right"))
    lost = track.lost
    for row in range(first, stop):
        is_still_lost = row > first and lost[row] and lost[row - 1]
        if not is_still_lost:
            yield Command(float(track.t[row]), LOCATION, orjson.dumps(_fix(track.values[row].tolist())))


def merge(streams: Iterable[Iterable[Command]]) -> Iterator[Command]:
    return iter(heapq.merge(*streams, key=attrgetter("t")))


def resample(timeline: Timeline, chosen: Collection[str]) -> Timeline:
    """With a sample wherever a replay sends one on these channels, for formats that know no keyframes."""
    channels = dict(timeline.channels)
    for channel in channels.keys() & chosen:
        series = channels[channel]
        batches = list(_batches(series, timeline.ticks_ms[channel], 0, timeline.duration))
        t = np.concatenate([times for times, _ in batches])
        values = np.concatenate([rows for _, rows in batches])
        ends_of_holds = series.t[1:][series.held[:-1]]
        held = np.append(np.isin(t[1:], ends_of_holds), False)
        channels[channel] = Series(channel, t, values, held)
    return replace(timeline, channels=channels)


def _batches(series: Series, tick_ms: float, start: float, end: float) -> Iterator[tuple[Floats, Floats]]:
    """The times and the values of what one channel sends."""
    start = max(start, float(series.t[0]))
    if start > end:
        return
    was_lost = False
    for times in _ticks_with(_exact_moments(series, start, end), tick_ms / 1000):
        values = values_at(series, times)
        lost = np.isnan(values[:, 0])
        still_lost = lost & np.append(was_lost, lost[:-1])  # A loss is sent once.
        was_lost = lost[-1]
        yield times[~still_lost], values[~still_lost]


def _exact_moments(series: Series, start: float, end: float) -> Floats:
    """The moments that no tick may skip: the start, the end, and each loss, recovery or step between them."""
    edges = series.t[1:][np.diff(series.lost) | series.steps]
    inner = edges[(edges > start) & (edges < end)]
    return np.round(np.concatenate([[start], inner, [end]]), 6)


def _ticks_with(exact: Floats, tick: float) -> Iterator[Floats]:
    """These moments and the ticks between them, in batches."""
    start, end = exact[[0, -1]]
    for first in range(math.floor(start / tick) - 1, math.ceil(end / tick) + 2, _TICKS_PER_BATCH):
        grid = np.round(np.arange(first, first + _TICKS_PER_BATCH + 1) * tick, 6)
        ticks = grid[(grid > start) & (grid < min(end, grid[-1]))]
        low, high = np.searchsorted(exact, grid[[0, -1]])
        times = np.sort(np.concatenate([ticks, exact[low:high]]))
        if len(times):
            yield times[np.append(True, np.diff(times) > 0)]


def _channel_commands(series: Series, tick_ms: float, start: float, end: float) -> Iterator[Command]:
    channel = series.channel
    restated = _only_restates(series, tick_ms, start, end)
    for times, values in _batches(series, tick_ms, start, end):
        for t, row in zip(times.tolist(), values.tolist(), strict=True):
            message = _fix(row) if channel == LOCATION else {"cmd": "sensor", "type": channel, "values": row}
            yield Command(t, channel, orjson.dumps(message), restated)
            restated = False


def _only_restates(series: Series, tick_ms: float, start: float, end: float) -> bool:
    """Whether the command at `start` is one that a run which began a tick earlier would not send."""
    if not series.t[0] < start < end:
        return False
    times, _ = next(_batches(series, tick_ms, start - tick_ms / 1000, end))
    return start not in times


def _fix(row: list[float]) -> Message:
    message = dict(SIGNAL_LOSS)
    for (key, field), value in zip(LOCATION_FIELDS.items(), row, strict=True):
        if not math.isnan(value):
            message[key] = int(value) if field.integer else value
    return message
