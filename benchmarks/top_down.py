"""The top-down time-ratio method over every field at once, which MovingPandas cannot do, at the default tolerances."""

import numpy as np

from scproxy.protocol.fields import QUANTITIES
from scproxy.timeline.interpolator import errors, values_at
from scproxy.timeline.samples import Series


def top_down_keyframes(timeline, channels):
    """How many it keeps. It splits each span at its worst sample, until none is beyond its tolerance."""
    chosen = [series for name, series in timeline.channels.items() if name in channels]
    times = np.concatenate([series.t for series in chosen])
    spans = [(times.min(), times.max())]
    kept = 1
    while spans:
        start, end = spans.pop()
        worst = _worst_moment(chosen, start, end)
        if worst is None:
            kept += 1
        else:
            spans += [(start, worst), (worst, end)]
    return kept


def _worst_moment(channels, start, end):
    """Where a straight line between these times is off by the most tolerances. None if it is within them all."""
    ends = np.array([start, end])
    worst_excess = 1
    worst_at = None
    for series in channels:
        inside = slice(np.searchsorted(series.t, start, side="right"), np.searchsorted(series.t, end))
        t = series.t[inside]
        if not len(t):
            continue
        line = values_at(Series.gliding(series.channel, ends, values_at(series, ends)), t)
        for name, quantity in QUANTITIES.items():
            if quantity.channel != series.channel:
                continue
            excess = errors(name, series.values[inside], line) / quantity.tolerance
            if excess.max() > worst_excess:
                worst_excess = excess.max()
                worst_at = t[excess.argmax()]
    return worst_at
