"""Takes a part of a timeline: some of its time, or some of its fields."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from scproxy.protocol.fields import DEFAULT_ACCURACY_M, LOCATION, QUANTITIES
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.options import chosen_quantities
from scproxy.timeline.samples import ACCURACY, Note, Series, Timeline, latest_at


def crop(timeline: Timeline, start: float, end: float) -> Timeline:
    """The part from `start` to `end`, moved to begin at 0 with the state of that moment."""
    if start == 0 and end >= timeline.duration:
        return timeline
    part = replace(
        timeline,
        channels={name: _part(series, start, end) for name, series in timeline.channels.items() if series.t[0] <= end},
        duration=round(end - start, 6),
        notes=[Note(round(t - start, 6), text) for t, text in timeline.notes if start <= t <= end],
        jumps=[round(t - start, 6) for t in timeline.jumps if start < t <= end],
        started=None if timeline.started is None else timeline.started + start,
    )
    if start and part.baseline:
        return replace(part, baseline=part.first_fix)
    return part


def _part(series: Series, start: float, end: float) -> Series:
    """Only its two ends are interpolated, so that two samples at one time stay a step."""
    first = max(start, series.t[0])
    last = max(first, min(end, series.t[-1]))
    inner = np.flatnonzero((series.t > first) & (series.t <= last))
    latest = series.t[inner[-1]] if len(inner) else first
    ends = np.array([first] if latest == last else [first, last], float)
    t = np.insert(ends, 1, series.t[inner])
    values = np.insert(values_at(series, ends), 1, series.values[inner], axis=0)
    held = np.insert(series.held[latest_at(series.t, ends)], 1, series.held[inner])
    return Series(series.channel, np.round(t - start, 6), values, held)


def keep_only(timeline: Timeline, only: Iterable[str] | str) -> Timeline:
    """The channels and location fields that `only` names."""
    kept = [QUANTITIES[name] for name in chosen_quantities(only)]
    kept_channels = {quantity.channel for quantity in kept}
    channels = {name: series for name, series in timeline.channels.items() if name in kept_channels}
    if LOCATION in channels:
        columns = [column for quantity in kept if quantity.channel == LOCATION for column in quantity.columns]
        channels[LOCATION] = _with_columns(channels[LOCATION], columns)
    ticks_ms = {name: timeline.ticks_ms[name] for name in channels}
    return replace(timeline, channels=channels, ticks_ms=ticks_ms, keyframed=timeline.keyframed.intersection(channels))


def _with_columns(track: Series, columns: list[int]) -> Series:
    """A fix cannot go without its position, nor without some accuracy."""
    stated = track.values[~np.isnan(track.values[:, ACCURACY]), ACCURACY]
    usual_accuracy = round(float(np.median(stated)), 1) if len(stated) else DEFAULT_ACCURACY_M
    values = np.full_like(track.values, np.nan)
    values[~track.lost, ACCURACY] = usual_accuracy
    kept = [*QUANTITIES["position"].columns, *columns]
    values[:, kept] = track.values[:, kept]
    return replace(track, values=values)
