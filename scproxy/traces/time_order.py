"""Which rows of a trace have times that can be used. Whatever is left out is counted."""

from bisect import bisect_left

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.text import count
from scproxy.timeline.samples import (
    MAX_DURATION_S,
    Bools,
    Floats,
    Indices,
)
from scproxy.traces.raw import Trace

_CACHED_AFTER_S = 3600
_SHORTEST_TRACK = 4
_LARGEST_TIME_S = 1e10
_NEEDS_PACE = "give it a pace with --ground-speed, such as --ground-speed 50km/h"


def usable_rows(trace: Trace, channel: str) -> Bools:
    """The rows that have values and a time, and that run forward."""
    rows, noun = trace.channels[channel], "point" if channel == LOCATION else f"{channel} reading"
    usable: Bools = ~np.isnan(rows.values[:, 0])

    def leave_out(bad: Bools, reason: str) -> None:
        trace.left_out[reason] += int((usable & bad).sum())
        usable[bad] = False

    rows.t[np.abs(rows.t) > _LARGEST_TIME_S] = np.nan
    if usable.sum() == 1 and len(trace.channels) == 1:
        rows.t[np.isnan(rows.t)] = 0
    timed = rows.t[usable & ~np.isnan(rows.t)]
    if channel == LOCATION and usable.sum() > 1 and (not len(timed) or np.ptp(timed) < 0.001):
        raise InputError(f"its {count(int(usable.sum()), noun)} have no usable times; {trace.time_advice}{_NEEDS_PACE}")
    if (order := _in_time_order(rows.t, usable)) is not None:
        trace.notices.append("the rows were not in time order, and were put in order")
        rows, usable = rows[order], usable[order]
        trace.channels[channel] = rows
    if len(timed):
        # A receiver's first stamps may be decades off.
        untimed = ~(np.abs(rows.t - np.sort(timed)[len(timed) // 2]) <= MAX_DURATION_S)
        if channel == LOCATION and (usable & untimed).sum() > len(timed) / 10:
            trace.notices.append(f"to play the untimed points too, {_NEEDS_PACE}")
        leave_out(untimed, f"untimed {noun}")
    else:
        leave_out(usable.copy(), f"untimed {noun}")
    if trace.begins is not None:
        leave_out(rows.t < trace.begins, f"stale {noun} from before the start")
    if channel == LOCATION and not (rows.holds | rows.glides).any() and _opens_with_cached_fix(rows.t[usable]):
        leave_out(np.cumsum(usable) == 1, f"stale {noun} from before the start")
    out_of_order = usable.copy()
    out_of_order[usable] = ~_longest_forward_run(rows.t[usable])
    if channel == LOCATION and out_of_order.sum() > usable.sum() / 2:
        trace.notices.append(f"most points share a time with another; to play them all, {_NEEDS_PACE}")
    leave_out(out_of_order, f"{noun} with a repeated or backward time")
    return usable


def _opens_with_cached_fix(t: Floats) -> bool:
    """A phone's first fix may be its last known one, from hours or weeks before."""
    return len(t) > 4 and t[1] - t[0] > max(_CACHED_AFTER_S, 10 * np.ptp(t[1:]))


def _in_time_order(t: Floats, usable: Bools) -> Indices | None:
    """The rows in order, if they are newest first, or are whole tracks that do not overlap."""
    rows = np.flatnonzero(usable & ~np.isnan(t))
    backward = np.diff(t[rows]) < 0
    if len(rows) > 2 and backward.mean() > 0.9:
        return np.arange(len(t))[::-1]
    cuts = np.flatnonzero(backward) + 1
    if not len(cuts) or np.diff([0, *cuts, len(rows)]).min() < _SHORTEST_TRACK:
        return None
    parts = np.split(np.arange(len(t)), rows[cuts])
    starts, ends = t[rows[np.append(0, cuts)]], t[rows[np.append(cuts, len(rows)) - 1]]
    order = np.argsort(starts)
    return np.concatenate([parts[index] for index in order]) if (ends[order][:-1] < starts[order][1:]).all() else None


def _longest_forward_run(t: Floats) -> Bools:
    """As many times as can be kept in rising order, so that one wild stamp costs one row."""
    micros = np.round((t - t[:1]) * 1e6 / 2)  # Halved, so that no two kept times round to the same microsecond.
    steps = np.diff(micros)
    if (steps >= 0).all():
        return np.append(True, steps > 0)[: len(t)]
    tails: list[float] = []
    lengths = []
    for value in (-micros[::-1]).tolist():
        length = bisect_left(tails, value)
        tails[length : length + 1] = [value]
        lengths.append(length)
    kept, wanted, latest = np.zeros(len(t), bool), len(tails) - 1, -np.inf
    for index, (length, value) in enumerate(zip(reversed(lengths), micros.tolist(), strict=True)):
        if length == wanted and value > latest:
            kept[index], wanted, latest = True, wanted - 1, value
    return kept
