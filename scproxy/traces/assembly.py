"""Turns what any reader found into a timeline."""

import numpy as np

from scproxy.errors import InputError
from scproxy.protocol.fields import CHANNELS, LOCATION
from scproxy.text import clock, moment
from scproxy.timeline.samples import (
    MAX_DURATION_S,
    SPEED,
    Bools,
    Floats,
    Note,
    Series,
    Timeline,
    in_time_order,
    leg_distances,
    measure_ticks,
)
from scproxy.traces.gaps import track_with_losses, track_with_stops
from scproxy.traces.ordering import usable_rows
from scproxy.traces.times import unix_unit
from scproxy.traces.trace import Rows, Trace
from scproxy.traces.unit_check import check_readings, check_track

# Under a pace of our own, a point that is reached within this time only repeats the one before.
_SAME_MOMENT_S = 1e-5


def assemble(trace: Trace) -> Timeline:
    if trace.options.ground_speed:
        _set_pace(trace, trace.options.ground_speed)
    kept = _rows_to_play(trace)
    origin = _count_from_zero(trace, kept)

    channels: dict[str, Series] = {}
    ticks_ms: dict[str, float] = {}
    for name, usable in kept.items():
        rows = trace.channels[name][usable]
        channels[name] = Series(name, rows.t, rows.values, rows.holds)
        ticks_ms |= _tick_of(channels[name])
        if name != LOCATION:
            check_readings(trace, name, channels[name])
    if LOCATION in channels:
        channels[LOCATION] = _track(trace, kept[LOCATION])

    duration = _duration(trace, channels, origin)
    if LOCATION in channels and trace.exact_start is None:
        _explain_span(trace, channels[LOCATION], duration)
    started = origin + (trace.epoch or 0)
    return Timeline(
        channels,
        duration,
        ticks_ms,
        notes=_notes_within(trace, origin, duration),
        name=trace.name,
        started=started if unix_unit(started) == "s" else None,
    )


def _set_pace(trace: Trace, metres_per_second: float) -> None:
    """Replace the track's times. All else that the file placed in time is dropped."""
    track = trace.channels.pop(LOCATION, None)
    if track is None:
        raise InputError(f"--ground-speed needs a track, and this file has no positions{_reasons(trace)}")
    readings = sum(len(rows) for rows in trace.channels.values())
    trace.leave_out(readings, "sensor reading(s) that --ground-speed cannot place")
    trace.leave_out(track.lost.sum(), "point(s) without a fix, which --ground-speed cannot place")

    values = track.values[~track.lost]
    values[~np.isnan(values[:, SPEED]), SPEED] = round(metres_per_second, 4)
    metres = np.append(0, np.cumsum(leg_distances(values)))[: len(values)]
    t = metres / metres_per_second
    moved = np.diff(t, prepend=-1) > _SAME_MOMENT_S
    trace.leave_out((~moved).sum(), "point(s) with a repeated position")
    _say_if_retimed(trace, own_times=track.t, paced_s=float(t.max(initial=0)))
    paced = Rows.unmarked(t[moved], values[moved])
    paced.glides[:] = True

    trace.channels = {LOCATION: paced}
    trace.notes = []
    trace.begins = 0
    trace.ends = None
    trace.exact_start = None
    trace.epoch = None


def _say_if_retimed(trace: Trace, *, own_times: Floats, paced_s: float) -> None:
    """--ground-speed may have been meant for another file of the same command."""
    known = own_times[np.isfinite(own_times)]
    if len(known) and np.ptp(known) > 0:
        lengths = f"it takes {clock(paced_s)} instead of {clock(np.ptp(known))}"
        trace.notices.append(f"--ground-speed replaces the times that it has, so {lengths}")


def _rows_to_play(trace: Trace) -> dict[str, Bools]:
    """For each channel that has any usable rows, which they are."""
    usable = {name: usable_rows(trace, name) for name in CHANNELS if name in trace.channels}
    kept = {name: rows for name, rows in usable.items() if rows.any()}
    if not kept:
        raise InputError(f"nothing to replay, as it has no usable position or sensor reading{_reasons(trace)}")
    return kept


def _reasons(trace: Trace) -> str:
    return "".join(f"; {notice}" for notice in trace.all_notices())


def _count_from_zero(trace: Trace, kept: dict[str, Bools]) -> float:
    """Shift the times of the rows so that the trace starts at 0. Returns the time that it had started at."""
    origin = min(float(trace.channels[name].t[usable.argmax()]) for name, usable in kept.items())
    if trace.exact_start is not None and trace.exact_start < origin:
        origin = trace.exact_start
    for name in kept:
        rows = trace.channels[name]
        rows.t = np.round(rows.t - origin, 6)
    return origin


def _track(trace: Trace, kept: Bools) -> Series:
    track = track_with_losses(trace, kept)
    if trace.options.ground_speed:  # Under a pace of our own there is no stop, and no speed of the file's to check.
        return track
    check_track(trace, track)
    return track_with_stops(trace, track, kept)


def _tick_of(series: Series) -> dict[str, float]:
    """A sensor keeps its own pace, however slow. A track glides between its fixes at least once a second."""
    keeps_its_pace = series.channel != LOCATION and len(series.t) > 1
    return measure_ticks({series.channel: series}, longest_s=MAX_DURATION_S if keeps_its_pace else 1)


def _duration(trace: Trace, channels: dict[str, Series], origin: float) -> float:
    duration = max(float(series.t[-1]) for series in channels.values())
    if trace.ends:
        duration = max(duration, round(trace.ends - origin, 6))
    if duration > MAX_DURATION_S:
        limit = f"the limit of {MAX_DURATION_S:,} s, or 366 days"
        raise InputError(f"its times span more than {limit}; check their unit and dates, or split the file")
    return duration


def _explain_span(trace: Trace, track: Series, duration: float) -> None:
    trace.leave_out(trace.channels[LOCATION].lost.argmin(), "void point(s) before the first fix")
    fix_times = track.t[~track.lost]
    span = fix_times[-1] - fix_times[0]
    if duration - span >= 1:
        trace.notices.append(f"the fixes span {moment(span)}, from {moment(fix_times[0])}, of {moment(duration)}")


def _notes_within(trace: Trace, origin: float, duration: float) -> list[Note]:
    notes = []
    for note in trace.notes:
        if not np.isnan(note.t):
            t = min(max(note.t - origin, 0), duration)
            notes.append(Note(round(t, 6), note.text))
    return in_time_order(notes)
