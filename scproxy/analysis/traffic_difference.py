"""What two recordings' values cannot show: how many were sent, refused and left unanswered, and when none came."""

from dataclasses import dataclass

import numpy as np

from scproxy.analysis.field_errors import TIME_SLACK_S, ComparedSource, SourcePair
from scproxy.protocol.fields import CHANNELS
from scproxy.sources.fate_times import NO_FATE_TIMES, OTHER_COMMANDS, FateTimes
from scproxy.timeline.samples import Series, usual_gap
from scproxy.timeline.silences import silences
from scproxy.timeline.time_map import Span

# Two runs of one client differ by a few values. They may by this share of the larger number.
_COUNT_SLACK = 0.1


@dataclass(frozen=True)
class TrafficDifference:
    """One channel of two recordings. Each pair has the first one's number, then the second's."""

    values: tuple[int, int]
    refused: tuple[int, int]
    unanswered: tuple[int, int]
    silences: tuple[int, int]
    # When the first silence begins in which the other recording goes on sending.
    lone_silence_s: float | None
    # The names of the four pairs above, as far as they differ.
    differing: list[str]

    @property
    def same(self) -> bool:
        return not self.differing


def compare_traffic(pair: SourcePair) -> dict[str, TrafficDifference]:
    """For each channel that either has. Other commands, such as `ping`, count only where one went wrong."""
    compared = {channel: _compare_channel(pair, channel) for channel in (*CHANNELS, OTHER_COMMANDS)}
    return {channel: each for channel, each in compared.items() if any(each.values + each.refused + each.unanswered)}


def _compare_channel(pair: SourcePair, channel: str) -> TrafficDifference:
    a = _fate_times(pair.a, channel)
    b = _fate_times(pair.b, channel)
    closes_at = min(pair.a.closes_at(channel), pair.b.closes_at(channel))
    a_silences = _silences(pair.a, channel, before=closes_at)
    b_silences = _silences(pair.b, channel, before=closes_at)
    lone = [*_lone(a_silences, pair.b, channel), *_lone(b_silences, pair.a, channel)]

    values = (_value_count(a, beside=b), _value_count(b, beside=a))
    differs = {
        "values": max(values) - min(values) > _COUNT_SLACK * max(values),
        "refused": len(a.refused) != len(b.refused),
        "unanswered": len(a.unanswered) != len(b.unanswered),
        "silences": bool(lone),
    }
    return TrafficDifference(
        values=values,
        refused=(len(a.refused), len(b.refused)),
        unanswered=(len(a.unanswered), len(b.unanswered)),
        silences=(len(a_silences), len(b_silences)),
        lone_silence_s=round(pair.start + min(lone).start, 6) if lone else None,
        differing=[name for name, is_different in differs.items() if is_different],
    )


def _value_count(own: FateTimes, *, beside: FateTimes) -> int:
    """Closing values count only where the other has them as ordinary ones, as a copy or a replay of the run does."""
    further = beside.values[len(own.values) :]
    copied = np.count_nonzero(further >= own.closing.min(initial=np.inf) - TIME_SLACK_S)
    return len(own.values) + min(int(copied), len(own.closing))


def _fate_times(source: ComparedSource, channel: str) -> FateTimes:
    """A recording that was cut or joined has only its values."""
    if source.fate_times:
        return source.fate_times[channel]
    series = _recorded_series(source, channel)
    return NO_FATE_TIMES._replace(values=series.t) if series else NO_FATE_TIMES


def _recorded_series(source: ComparedSource, channel: str) -> Series | None:
    """Derived sensors were never sent."""
    return None if channel in source.timeline.keyframed else source.timeline.channels.get(channel)


def _silences(source: ComparedSource, channel: str, *, before: float) -> list[Span]:
    """The time after the last value is none, since it only tells when the tester stopped the recorder."""
    series = _recorded_series(source, channel)
    if series is None:
        return []
    return [silence for silence in silences(series) if silence.end < before - TIME_SLACK_S]


def _lone(own: list[Span], other: ComparedSource, channel: str) -> list[Span]:
    """Those in which the other sends. Its silence may be one of its gaps shorter at either end."""
    series = _recorded_series(other, channel)
    if not own or series is None:
        return []
    margin = TIME_SLACK_S + (usual_gap(series.t) or 0)
    starts, ends = np.array(own).T
    margins = np.minimum(margin, (ends - starts) / 4)
    sent_inside = np.searchsorted(series.t, ends - margins) - np.searchsorted(series.t, starts + margins)
    return [silence for silence, sent in zip(own, sent_inside, strict=True) if sent]
