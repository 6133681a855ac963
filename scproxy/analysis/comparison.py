"""`diff`: two sources compared field by field, and two recordings also by their traffic."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scproxy.analysis.field_errors import FLOAT_NOISE, TIME_SLACK_S, ComparedSource, FieldErrors, SourcePair
from scproxy.analysis.traffic_difference import TrafficDifference, compare_traffic
from scproxy.protocol.fields import QUANTITIES
from scproxy.sources.source import Source
from scproxy.text import count, moment, quantity
from scproxy.timeline.options import resolve_tolerances

# However slowly a channel ticks, a value that comes later than this is one more value, and not a late one.
_LATEST_ARRIVAL_S = 0.25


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
    overhang_s: float
    # By channel. It is compared only between two recordings.
    traffic: dict[str, TrafficDifference]


def compare(
    first: Source,
    second: Source,
    tolerances: dict[str, float],
    names: Iterable[str] = QUANTITIES,
    *,
    with_traffic: bool = False,
) -> Difference:
    pair = SourcePair(first, second)
    fields = {name: _compare_field(pair, name, tolerances[name]) for name in names if pair.has(name)}
    channels = {QUANTITIES[name].channel for name in fields}
    durations = (pair.a.timeline.duration, pair.b.timeline.duration)
    overhang = max(
        _overhang(pair.a, end=pair.b.timeline.duration, channels=channels),
        _overhang(pair.b, end=pair.a.timeline.duration, channels=channels),
    )
    traffic = {}
    if with_traffic and pair.a.timeline.recorded and pair.b.timeline.recorded:
        traffic = compare_traffic(pair)
    same = all(each.same for each in fields.values()) and all(each.same for each in traffic.values())
    return Difference(same and not overhang, duration_s=durations, fields=fields, overhang_s=overhang, traffic=traffic)


def track_distances(first: Source, second: Source) -> FieldErrors | None:
    """The metres between two tracks over time. Their `worst` is what `compare` gives at the default tolerance."""
    pair = SourcePair(first, second)
    if not pair.has("position"):
        return None
    return pair.errors("position", resolve_tolerances()["position"])


def _overhang(source: ComparedSource, *, end: float, channels: set[str]) -> float:
    """For how long a source sends on these channels after `end`. Less than half a tick is only a late arrival."""
    timeline = source.timeline
    longest = 0.0
    for channel in channels & timeline.channels.keys():
        half_a_tick = timeline.ticks_ms[channel] / 2000
        allowed = max(TIME_SLACK_S, min(half_a_tick, _LATEST_ARRIVAL_S))
        overhang = _last_sending_time(source, channel) - end
        if overhang > allowed:
            longest = max(longest, round(overhang, 6))
    return longest


def _last_sending_time(source: ComparedSource, channel: str) -> float:
    timeline = source.timeline
    series = timeline.channels[channel]
    if timeline.recorded:
        return float(series.t[series.t < source.closes_at(channel)].max(initial=0))
    if series.lost[-1]:
        lost_since, _ = series.losses(timeline.duration)[-1]
        return lost_since
    return timeline.duration


def _compare_field(pair: SourcePair, name: str, tolerance: float) -> FieldDifference:
    found = pair.errors(name, tolerance)
    in_both = np.isfinite(found.errors)
    differs = found.errors > tolerance + FLOAT_NOISE
    at_samples = found.errors[in_both & found.is_sample]
    max_error, max_error_at_s = found.worst or (None, None)
    return FieldDifference(
        unit=QUANTITIES[name].unit,
        tolerance=tolerance,
        max_error=max_error,
        max_error_at_s=max_error_at_s,
        mean_error=float(at_samples.mean()) if len(at_samples) else None,
        compared=len(found.t),
        exceeding=int((differs & in_both).sum()),
        one_sided=int((~in_both).sum()),
        first_difference_s=float(found.t[differs.argmax()]) if differs.any() else None,
    )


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


def traffic_rows(difference: Difference) -> list[list[str]]:
    """Each channel with its values, refusals, unanswered commands and silences in both recordings, and its verdict."""
    rows = []
    for channel, traffic in difference.traffic.items():
        pairs = (traffic.values, traffic.refused, traffic.unanswered, traffic.silences)
        rows.append([channel, *(f"{a:,} and {b:,}" for a, b in pairs), _traffic_verdict(traffic)])
    return rows


def _traffic_verdict(traffic: TrafficDifference) -> str:
    if traffic.same:
        return "alike"
    verdict = f"differs in {', '.join(traffic.differing)}"
    if traffic.lone_silence_s is not None:
        verdict += f"; only one is silent from {moment(traffic.lone_silence_s)}"
    return verdict
