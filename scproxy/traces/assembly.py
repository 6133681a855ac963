"""The rules that turn any trace into a timeline: which times are usable, and which gaps are losses."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from scproxy.errors import InputError
from scproxy.geo import distance
from scproxy.protocol.fields import CHANNELS, LOCATION
from scproxy.text import count, moment
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import (
    LAT,
    LNG,
    MAX_DURATION_S,
    Bools,
    Floats,
    Indices,
    Note,
    Series,
    Timeline,
    measure_ticks,
    median_gap,
)
from scproxy.traces.raw import Rows, Trace
from scproxy.traces.times import DAY_S, UNIX_RANGE

LOSS_AFTER_S = 30
LOSS_AFTER_GAPS = 5
STOP_WITHIN_M = 50
_CACHED_AFTER_S = 3600
_SHORTEST_TRACK = 4
_LARGEST_TIME_S = 1e10
_NEEDS_PACE = "give it a pace with --ground-speed, such as --ground-speed 50km/h"


def assemble(trace: Trace, options: ReadOptions) -> tuple[Timeline, list[str]]:
    """The timeline, and notices of all that was left out or assumed."""
    if options.ground_speed:
        _set_pace(trace, options.ground_speed)
    kept = {name: _usable(trace, name) for name in CHANNELS if name in trace.channels}
    channels = {name: trace.channels[name][rows] for name, rows in kept.items() if rows.any()}
    if not channels:
        reasons = "".join(f"; {notice}" for notice in _notices(trace))
        raise InputError(f"nothing to replay, as it has no usable position or sensor reading{reasons}")

    origin = min(float(rows.t[0]) for rows in channels.values())
    if trace.exact_start is not None and trace.exact_start < origin:
        origin = trace.exact_start
    series = {
        name: Series(name, np.round(rows.t - origin, 6), rows.values, rows.holds) for name, rows in channels.items()
    }
    ticks = measure_ticks(series)
    if LOCATION in series:
        track = trace.channels[LOCATION]
        losses = _losses(
            replace(track, t=np.round(track.t - origin, 6)), kept[LOCATION], ticks[LOCATION] / 1000, options
        )
        series[LOCATION] = _with_losses(series[LOCATION], losses)
        if trace.exact_start is not None and np.isnan(track.values[0, LAT]):
            series[LOCATION] = _opened_with_loss(series[LOCATION], round(float(track.t[0]) - origin, 6))
    duration = max(*(float(each.t[-1]) for each in series.values()), round((trace.ends or origin) - origin, 6))
    if duration > MAX_DURATION_S:
        raise InputError(f"its times span more than the limit of {MAX_DURATION_S:,} s; check their unit and dates")
    if LOCATION in series and trace.exact_start is None:
        _explain_span(trace, series[LOCATION], duration)

    notes = [Note(round(min(max(t - origin, 0), duration), 6), text) for t, text in trace.notes if t == t]
    started = origin + (trace.epoch or 0)
    dated = UNIX_RANGE[0] < started < UNIX_RANGE[1]
    return Timeline(series, duration, ticks, sorted(notes), trace.name, started=started if dated else None), _notices(
        trace
    )


def _notices(trace: Trace) -> list[str]:
    reasons = [count(number, reason) for reason, number in trace.left_out.items() if number]
    return ["left out " + ", ".join(reasons)] * bool(reasons) + list(dict.fromkeys(trace.notices))


def _set_pace(trace: Trace, metres_per_second: float) -> None:
    track = trace.channels.pop(LOCATION, None)
    if track is None:
        raise InputError("--ground-speed needs a track, and this file has no positions")
    trace.left_out["sensor reading that --ground-speed cannot place"] += sum(map(len, trace.channels.values()))
    values = track.values[~np.isnan(track.values[:, LAT])]
    legs = distance(values[:-1, LAT], values[:-1, LNG], values[1:, LAT], values[1:, LNG])
    paced = Rows.unmarked(np.append(0, np.cumsum(legs))[: len(values)] / metres_per_second, values)
    paced.glides[:] = True
    trace.channels, trace.notes = {LOCATION: paced}, []
    trace.begins = trace.ends = trace.exact_start = trace.epoch = None


def _usable(trace: Trace, channel: str) -> Bools:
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


def _losses(track: Rows, kept: Bools, tick: float, options: ReadOptions) -> Floats:
    """For each kept fix, when the signal is lost after it; NaN where it is not."""
    fixes = track[kept]
    gaps = np.append(np.diff(fixes.t), np.inf)
    soon = np.round(fixes.t + np.where(gaps > tick, tick, gaps / 2), 6)
    limit = options.loss_after
    if limit is None:
        limit = max(LOSS_AFTER_S, LOSS_AFTER_GAPS * (median_gap(fixes.t) or 0))
    moved = distance(fixes.values[:-1, LAT], fixes.values[:-1, LNG], fixes.values[1:, LAT], fixes.values[1:, LNG])
    silent = np.append((gaps[:-1] > limit) & (moved > STOP_WITHIN_M), False) & ~fixes.holds & ~fixes.glides
    losses = np.where(silent, soon, np.nan)

    previous_fix = np.cumsum(kept) - 1
    stated = np.isnan(track.values[:, LAT]) & (previous_fix >= 0)
    after, times = previous_fix[stated], track.t[stated]
    believable = (times > fixes.t[after]) & (times < fixes.t[after] + np.minimum(gaps[after], DAY_S))
    stated_at = np.full(len(fixes), np.nan)
    np.fmin.at(stated_at, after[believable], times[believable])
    losses[after] = np.where(np.isnan(stated_at[after]), soon[after], stated_at[after])
    return losses


def _with_losses(track: Series, losses: Floats) -> Series:
    following = np.append(track.t[1:], np.inf)
    at = np.flatnonzero((losses > track.t) & (losses < following))
    t, values = np.insert(track.t, at + 1, losses[at]), np.insert(track.values, at + 1, np.nan, axis=0)
    return Series(LOCATION, t, values, np.insert(track.held, at + 1, False))


def _opened_with_loss(track: Series, t: float) -> Series:
    if not 0 <= t < track.t[0]:
        return track
    return Series(
        LOCATION, np.append(t, track.t), np.insert(track.values, 0, np.nan, axis=0), np.append(False, track.held)
    )


def _explain_span(trace: Trace, track: Series, duration: float) -> None:
    rows = trace.channels[LOCATION]
    trace.left_out["void point before the first fix"] += int(np.isnan(rows.values[:, LAT]).argmin())
    first, last = track.t[~track.lost][[0, -1]]
    if duration - (last - first) >= 1:
        trace.notices.append(f"the fixes span {moment(last - first)}, from {moment(first)}, of {moment(duration)}")
