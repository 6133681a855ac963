"""The one answer to "what is the value at this time?", for replay, the bound, diff and report."""

import numpy as np

from scproxy import geo
from scproxy.protocol.fields import QUANTITIES, Field, channel_fields
from scproxy.timeline.samples import LAT, LNG, Floats, Series, latest_at


def values_at(series: Series, times: Floats) -> Floats:
    """A row for each time. Rows are NaN before the first sample, and hold after the last."""
    before = latest_at(series.t, times)
    after = np.minimum(before + 1, len(series.t) - 1)
    too_early = times < series.t[0]

    # How much of the way from the sample before to the sample after has been made.
    start_t = series.t[before]
    span = series.t[after] - start_t
    gliding = (span > 0) & ~series.held[before] & ~too_early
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
    values[too_early] = np.nan
    return values


def turns_outside(angles: Floats, field: Field) -> Floats:
    """By how many whole turns each angle lies outside its field's range."""
    outside = (angles < field.low) | (angles > field.high)
    return np.where(outside, np.floor((angles - field.low) / 360), 0)


def errors(quantity: str, a: Floats, b: Floats) -> Floats:
    """How far apart two tables of one channel are in each row, in the quantity's unit.

    It is 0 where both lack the quantity, and infinite where only one does.
    """
    channel = QUANTITIES[quantity].channel
    columns = QUANTITIES[quantity].columns
    if quantity == "position":
        apart = geo.distance(a[:, LAT], a[:, LNG], b[:, LAT], b[:, LNG])
    else:
        apart = np.zeros(len(a))
        for column in columns:
            change = a[:, column] - b[:, column]
            if channel_fields(channel)[column].circular:
                change = geo.short_way(change)
            apart = np.maximum(apart, np.abs(change))
    a_lacks = np.isnan(a[:, columns[0]])
    b_lacks = np.isnan(b[:, columns[0]])
    apart[a_lacks & b_lacks] = 0
    apart[a_lacks != b_lacks] = np.inf
    return apart
