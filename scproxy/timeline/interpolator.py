"""The one answer to "what is the value at this time?", for replay, the bound, diff and report."""

from dataclasses import replace

import numpy as np

from scproxy import geo
from scproxy.protocol.fields import QUANTITIES, Field, channel_fields
from scproxy.timeline.samples import LAT, LNG, Floats, Note, Series, Timeline


def values_at(series: Series, times: Floats) -> Floats:
    """A row for each time. Rows are NaN before the first sample, and hold after the last."""
    before = np.searchsorted(series.t, times, side="right") - 1
    silent = before < 0
    before[silent] = 0
    after = np.minimum(before + 1, len(series.t) - 1)
    start_t = series.t[before]
    span = series.t[after] - start_t
    gliding = (span > 0) & ~series.held[before] & ~silent
    share = np.divide(times - start_t, span, out=np.zeros(len(times)), where=gliding)

    values = series.values.take(before, axis=0)
    change = series.values.take(after, axis=0)
    change -= values
    np.copyto(change, 0, where=np.isnan(change))  # Nothing is interpolated to or from null.
    fields = channel_fields(series.channel)
    for column, field in enumerate(fields):
        if field.circular:
            change[:, column] = geo.short_way(change[:, column])
    change *= share[:, None]
    values += change
    for column, field in enumerate(fields):
        if field.circular:
            values[:, column] -= 360 * turns_outside(values[:, column], field)
        elif field.integer:
            values[:, column] = np.floor(values[:, column] + 0.5)
    values[silent] = np.nan
    return values


def turns_outside(angles: Floats, field: Field) -> Floats:
    """By how many whole turns each angle lies outside its field's range."""
    outside = (angles < field.low) | (angles > field.high)
    return np.where(outside, np.floor((angles - field.low) / 360), 0)


def errors(quantity: str, a: Floats, b: Floats) -> Floats:
    """How far apart two tables of one channel are in each row, in the quantity's unit.

    It is 0 where both lack the quantity, and infinite where only one does.
    """
    channel, columns, _, _ = QUANTITIES[quantity]
    if quantity == "position":
        apart = geo.distance(a[:, LAT], a[:, LNG], b[:, LAT], b[:, LNG])
    else:
        apart = np.zeros(len(a))
        for column in columns:
            change = a[:, column] - b[:, column]
            circular = channel_fields(channel)[column].circular
            apart = np.maximum(apart, np.abs(geo.short_way(change) if circular else change))
    a_absent, b_absent = np.isnan(a[:, columns[0]]), np.isnan(b[:, columns[0]])
    return np.where(a_absent != b_absent, np.inf, np.where(a_absent, 0, apart))


def crop(timeline: Timeline, start: float, end: float) -> Timeline:
    """The part from `start` to `end`, moved to begin at 0 with the state of that moment."""
    if start == 0 and end >= timeline.duration:
        return timeline
    channels = {}
    for channel, series in timeline.channels.items():
        if series.t[0] <= end:
            inner = series.t[(series.t > start) & (series.t < end)]
            first = max(start, series.t[0])
            t = np.unique(np.concatenate([[first], inner, [max(first, min(end, series.t[-1]))]]))
            latest = np.searchsorted(series.t, t, side="right") - 1
            cropped = Series(channel, np.round(t - start, 6), values_at(series, t), series.held[latest])
            channels[channel] = cropped
    return replace(
        timeline,
        channels=channels,
        duration=round(end - start, 6),
        notes=[Note(round(t - start, 6), text) for t, text in timeline.notes if start <= t <= end],
        started=None if timeline.started is None else timeline.started + start,
    )
