"""`diff`: two timelines compared at the time of every sample of either."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scproxy.protocol.fields import QUANTITIES
from scproxy.sources.source import Source
from scproxy.text import count, moment, quantity
from scproxy.timeline.collector import last_of_each_millisecond
from scproxy.timeline.interpolator import errors, values_at
from scproxy.timeline.samples import Floats, Series, Timeline
from scproxy.timeline.ticks import resample

# A live run never hits a step or a loss to the microsecond. A match this near in time is a match.
_TIME_SLACK_S = 0.01
# However slowly a channel ticks, a value that comes later than this is one more value, and not a late one.
_LATEST_ARRIVAL_S = 0.25
# An error that passes its tolerance by less than this comes from rounding.
_FLOAT_NOISE = 1e-7
# Nothing is sent during a loss, but a channel with more ticks than this for each command was not the one recorded.
_TICKS_PER_COMMAND = 100


@dataclass(frozen=True)
class FieldDifference:
    unit: str
    tolerance: float
    # Over the moments at which both have the field; None if there is none.
    max_error: float | None
    max_error_at_s: float | None
    mean_error: float | None
    compared: int
    # Moments past the tolerance, and moments at which only one source has the field.
    exceeding: int
    one_sided: int
    first_difference_s: float | None

    @property
    def same(self) -> bool:
        return not (self.exceeding or self.one_sided)


@dataclass(frozen=True)
class Difference:
    same: bool
    duration_s: tuple[float, float]
    fields: dict[str, FieldDifference]
    # For how long one source goes on sending after the other has ended.
    overhang_s: float = 0


def compare(
    first: Source, second: Source, tolerances: dict[str, float], names: Iterable[str] = QUANTITIES
) -> Difference:
    a = _as_played(first.timeline, beside=second.timeline)
    b = _as_played(second.timeline, beside=first.timeline)
    start = max(first.options.start, 0)

    fields = {}
    for name in names:
        if _has_field(a, name) or _has_field(b, name):
            fields[name] = _compare_field(name, a, b, tolerance=tolerances[name], start=start)

    channels = {QUANTITIES[name].channel for name in fields}
    overhang = max(
        _overhang(first, end=b.duration, channels=channels),
        _overhang(second, end=a.duration, channels=channels),
    )
    return Difference(
        same=all(field.same for field in fields.values()) and not overhang,
        duration_s=(a.duration, b.duration),
        fields=fields,
        overhang_s=overhang,
    )


def _has_field(timeline: Timeline, name: str) -> bool:
    field = QUANTITIES[name]
    series = timeline.channels.get(field.channel)
    return bool(series and series.has(field.columns[0]))


def _as_played(timeline: Timeline, *, beside: Timeline) -> Timeline:
    """If `beside` is a recording of this timeline's ticks, only those count: nobody saw what lies between them."""
    if timeline.recorded or not beside.recorded:
        return timeline

    for channel in timeline.channels.keys() & beside.channels.keys():
        recorded_times = beside.channels[channel].t
        ticks = timeline.duration * 1000 / timeline.ticks_ms[channel]
        if ticks >= _TICKS_PER_COMMAND * len(recorded_times):
            continue
        played = resample(timeline, [channel])
        tick_times = played.channels[channel].t
        sent_times, _ = last_of_each_millisecond(tick_times, tick_times, origin=0)
        if np.array_equal(sent_times, recorded_times):
            timeline = played
    return timeline


def _overhang(source: Source, *, end: float, channels: set[str]) -> float:
    """For how long a source sends on these channels after `end`. Less than half a tick is only a late arrival."""
    timeline = source.timeline
    longest = 0.0
    for channel in channels & timeline.channels.keys():
        half_a_tick = timeline.ticks_ms[channel] / 2000
        allowed = max(_TIME_SLACK_S, min(half_a_tick, _LATEST_ARRIVAL_S))
        overhang = _last_sending_time(timeline, channel) - end
        if overhang > allowed:
            longest = max(longest, round(overhang, 6))
    return longest


def _last_sending_time(timeline: Timeline, channel: str) -> float:
    series = timeline.channels[channel]
    if timeline.recorded:
        return float(series.t[-1])
    if series.lost[-1]:
        lost_since, _ = series.losses(timeline.duration)[-1]
        return lost_since
    return timeline.duration


def _compare_field(name: str, a: Timeline, b: Timeline, *, tolerance: float, start: float) -> FieldDifference:
    field = QUANTITIES[name]
    t, apart = _errors_over_time(name, a.channels.get(field.channel), b.channels.get(field.channel), tolerance)
    t = np.round(t + start, 6)

    in_both = np.isfinite(apart)
    differs = apart > tolerance + _FLOAT_NOISE
    worst = int(np.where(in_both, apart, -1).argmax())
    is_shared = in_both.any()
    return FieldDifference(
        unit=field.unit,
        tolerance=tolerance,
        max_error=float(apart[worst]) if is_shared else None,
        max_error_at_s=float(t[worst]) if is_shared else None,
        mean_error=float(apart[in_both].mean()) if is_shared else None,
        compared=len(t),
        exceeding=int((differs & in_both).sum()),
        one_sided=int((~in_both).sum()),
        first_difference_s=float(t[differs.argmax()]) if differs.any() else None,
    )


def _errors_over_time(name: str, a: Series | None, b: Series | None, tolerance: float) -> tuple[Floats, Floats]:
    """Each moment at which either has a sample, and the error then: infinite where only one has a value."""
    t = np.unique(np.concatenate([series.t for series in (a, b) if series]))
    if a is None or b is None:
        return t, np.full(len(t), np.inf)

    apart = errors(name, values_at(a, t), values_at(b, t))
    too_far = np.flatnonzero(apart > tolerance + _FLOAT_NOISE)
    # Each must find its value in the other nearby; one side alone would let a spike pass.
    nearby = np.maximum(
        _least_error_nearby(name, fixed=a, shifted=b, times=t[too_far]),
        _least_error_nearby(name, fixed=b, shifted=a, times=t[too_far]),
    )
    apart[too_far] = np.where(nearby <= tolerance, nearby, apart[too_far])
    return t, apart


def _least_error_nearby(name: str, *, fixed: Series, shifted: Series, times: Floats) -> Floats:
    wanted = values_at(fixed, times)
    earlier = errors(name, wanted, values_at(shifted, times - _TIME_SLACK_S))
    later = errors(name, wanted, values_at(shifted, times + _TIME_SLACK_S))
    return np.minimum(earlier, later)


def difference_rows(difference: Difference) -> list[list[str]]:
    """For the terminal and the page: each field with its tolerance, worst error and its time, mean and verdict."""
    return [_row(name, field) for name, field in difference.fields.items()]


def _row(name: str, field: FieldDifference) -> list[str]:
    def amount(value: float | None) -> str:
        return "-" if value is None else quantity(value, field.unit)

    worst_at = moment(field.max_error_at_s or 0) if field.max_error else "-"
    return [name, amount(field.tolerance), amount(field.max_error), worst_at, amount(field.mean_error), _verdict(field)]


def _verdict(field: FieldDifference) -> str:
    if field.same:
        return "within tolerance"
    causes = []
    if field.exceeding:
        causes.append(f"{field.exceeding:,} of {field.compared:,} samples past the tolerance")
    if field.one_sided:
        causes.append(f"{count(field.one_sided, 'sample')} with a value in only one source")
    return f"differs from {moment(field.first_difference_s or 0)}: {', '.join(causes)}"
