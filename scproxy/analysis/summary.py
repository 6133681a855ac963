"""`info`: the facts about any source. A recording is streamed, so memory stays flat."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from scproxy.analysis.pauses import SHORTEST_STOP_S, LongestGaps, longest_as_json, longest_silences_as_json
from scproxy.analysis.traffic_count import TrafficCount
from scproxy.errors import NothingToReplayError
from scproxy.motion.stops import StopFinder, find_stops
from scproxy.protocol.fields import CHANNELS, LOCATION, LOCATION_FIELDS
from scproxy.recording.events import Jumped
from scproxy.sources.recorded import RecordingSource
from scproxy.sources.source import Source
from scproxy.text import iso_time
from scproxy.timeline.collector import Collector, last_of_each_millisecond
from scproxy.timeline.samples import Floats, Series, Timeline, leg_distances, usual_gap
from scproxy.timeline.standstill import without_made_up_fixes
from scproxy.timeline.time_map import Span

# A recording's samples are summed up in parts of about this size.
_SAMPLES_PER_PART = 20_000
# A channel's rate is that of its first samples.
_SAMPLES_FOR_RATE = 30_000


class _TimedPlace(NamedTuple):
    t: float
    # Latitude and longitude. For a sensor it means nothing.
    place: list[float]


class _ChannelFacts:
    """What is known of one channel, whose samples are added a part at a time."""

    def __init__(self) -> None:
        # These three leave losses out.
        self.samples = 0
        self.first: _TimedPlace | None = None
        self.last: _TimedPlace | None = None
        self.early_times: Floats = np.empty(0)
        self.gaps = LongestGaps()
        # The rest is for the location alone.
        self.metres = 0.0
        self.columns_in_use: set[int] = set()
        self.losses: list[tuple[float, float]] = []
        self._latest_row: Floats = np.full((1, len(LOCATION_FIELDS)), np.nan)

    def add(self, part: Series) -> None:
        rows = np.flatnonzero(~part.lost)
        self.samples += len(rows)
        if len(rows):
            self.first = self.first or _timed_place(part, rows[0])
            self.last = _timed_place(part, rows[-1])

        room = _SAMPLES_FOR_RATE - len(self.early_times)
        self.early_times = np.append(self.early_times, part.t[:room])
        self.gaps.add(part)
        if part.channel == LOCATION:
            self._add_track(part)
            self._add_losses(part)

    def _add_track(self, part: Series) -> None:
        is_empty = np.isnan(part.values).all(axis=0)
        self.columns_in_use.update(np.flatnonzero(~is_empty).tolist())

        joined = np.vstack([self._latest_row, part.values])
        self.metres += float(np.nansum(leg_distances(joined)))
        self._latest_row = part.values[-1:].copy()

    def _add_losses(self, part: Series) -> None:
        losses = part.losses(math.inf)
        is_loss_ongoing = self.losses and self.losses[-1][1] == math.inf
        if is_loss_ongoing:
            since, _ = self.losses.pop()
            if part.lost[0]:
                _, until = losses.pop(0)
            else:
                until = float(part.t[0])
            self.losses.append((since, until))
        self.losses += losses


def _timed_place(series: Series, row: int) -> _TimedPlace:
    return _TimedPlace(t=float(series.t[row]), place=series.values[row, :2].tolist())


def summarise(source: Source) -> dict[str, Any]:
    if not isinstance(source, RecordingSource):
        return describe(source, source.timeline)

    traffic = TrafficCount(source)
    options = source.options
    is_edited = options.start or options.end is not None or options.changes_values
    if not is_edited:
        return _describe_streamed(source, traffic)

    source.read(traffic.add)
    timeline = None
    with suppress(NothingToReplayError):
        timeline = source.timeline
    return describe(source, timeline, traffic)


def describe(source: Source, timeline: Timeline | None, traffic: TrafficCount | None = None) -> dict[str, Any]:
    """A recording has its `traffic`. It has no timeline if none of its samples was accepted."""
    if timeline is None:
        assert traffic
        duration = _recorded_duration(source, traffic)
        return _summary(source, _facts_of([]), stops=[], duration=duration, details=traffic.details())

    channels = dict(timeline.channels)
    if source.kind == "trace" and LOCATION in channels:
        channels[LOCATION] = without_made_up_fixes(channels[LOCATION])
    return _summary(
        source,
        _facts_of(channels.values()),
        stops=find_stops(timeline),
        duration=timeline.duration,
        details=traffic.details() if traffic else _timeline_details(timeline),
        timeline=timeline,
    )


def _describe_streamed(source: RecordingSource, traffic: TrafficCount) -> dict[str, Any]:
    """The same as `describe`, without ever holding the whole timeline."""
    stop_finder = StopFinder(recorded=True)
    facts = _facts_of(_streamed(source, traffic, stop_finder))
    duration = _recorded_duration(source, traffic)
    return _summary(source, facts, stops=stop_finder.finish(duration), duration=duration, details=traffic.details())


def _streamed(source: RecordingSource, traffic: TrafficCount, stop_finder: StopFinder) -> Iterator[Series]:
    """The samples of a recording's timeline, a part at a time. No millisecond lies in two parts.

    `traffic` and `stop_finder` are fed on the way.
    """
    collector = Collector()

    def take_parts() -> Iterator[Series]:
        for channel, (t, values) in collector.take().items():
            t, values = last_of_each_millisecond(t.clip(min=traffic.origin), values, origin=traffic.origin)
            part = Series.gliding(channel, t, values)
            if channel == LOCATION:
                stop_finder.add(part)
            yield part

    original = source.options.original
    latest_t = 0.0
    for block in source.recording.blocks():
        if block.exchanges:
            is_full = sum(collector.counts.values()) > _SAMPLES_PER_PART
            if is_full and _millisecond(block.exchanges[0].t) > _millisecond(latest_t):
                yield from take_parts()
            latest_t = block.exchanges[-1].t
        traffic.add(block)
        stop_finder.jumps += [round(event.t - traffic.origin, 6) for event in block.others if isinstance(event, Jumped)]
        for channel, exchanges, values in block.injections(original=original):
            collector.add(channel, block.times(exchanges, original=original), values)
    yield from take_parts()


def _millisecond(t: float) -> int:
    microseconds = round(t * 1e6)
    return microseconds // 1000


def _facts_of(parts: Iterable[Series]) -> defaultdict[str, _ChannelFacts]:
    facts = defaultdict[str, _ChannelFacts](_ChannelFacts)
    for part in parts:
        facts[part.channel].add(part)
    return facts


def _recorded_duration(source: Source, traffic: TrafficCount) -> float:
    start, end = source.span_within(round(traffic.end - traffic.origin, 6))
    return round(end - start, 6)


def _summary(
    source: Source,
    facts: defaultdict[str, _ChannelFacts],
    *,
    stops: list[Span],
    duration: float,
    details: dict[str, Any],
    timeline: Timeline | None = None,
) -> dict[str, Any]:
    channels = {name: _describe_channel(source, timeline, name, facts[name]) for name in CHANNELS if name in facts}
    return {
        "kind": source.kind,
        "format": source.format,
        "duration_s": duration,
        "channels": channels,
        **_describe_track(facts[LOCATION], duration),
        **_describe_pauses(source, facts, stops, duration),
        **details,
        "notices": source.notices,
    }


def _timeline_details(timeline: Timeline) -> dict[str, Any]:
    return {
        "name": timeline.name,
        "started": None if timeline.started is None else iso_time(timeline.started),
        "notes": len(timeline.notes),
    }


def _describe_track(track: _ChannelFacts, duration: float) -> dict[str, Any]:
    lost_s = sum(min(until, duration) - since for since, until in track.losses)
    return {
        "fixes": track.samples,
        "fields": [key for column, key in enumerate(LOCATION_FIELDS) if column in track.columns_in_use],
        "first": track.first.place if track.first else None,
        "last": track.last.place if track.last else None,
        "distance_m": round(track.metres, 1),
        "losses": len(track.losses),
        "lost_s": round(lost_s, 6),
    }


def _describe_pauses(
    source: Source, facts: dict[str, _ChannelFacts], stops: list[Span], duration: float
) -> dict[str, Any]:
    shift = max(source.options.start, 0)
    stops = [stop for stop in stops if stop.seconds >= SHORTEST_STOP_S]
    losses = [Span(since, min(until, duration)) for since, until in facts[LOCATION].losses]
    silences = {}
    if source.kind == "recording":  # Any other source is played tick by tick.
        silences = {name: channel.gaps.silences(usual_gap(channel.early_times)) for name, channel in facts.items()}
    return {
        "stops": len(stops),
        "stopped_s": round(sum(stop.seconds for stop in stops), 6),
        "longest_stops": longest_as_json(stops, shift=shift),
        "longest_losses": longest_as_json(losses, shift=shift),
        "longest_silences": longest_silences_as_json(silences, shift=shift),
    }


def _describe_channel(source: Source, timeline: Timeline | None, name: str, facts: _ChannelFacts) -> dict[str, Any]:
    def source_time(sample: _TimedPlace | None) -> float:
        t = sample.t if sample else 0
        return round(t + max(source.options.start, 0), 6)

    gap = usual_gap(facts.early_times)
    described = {
        "samples": facts.samples,
        "rate_hz": float(f"{1 / gap:.3g}") if gap else gap,
        "first_s": source_time(facts.first),
        "last_s": source_time(facts.last),
    }
    if timeline and name in timeline.keyframed:
        described["rate_hz"] = 1000 / timeline.ticks_ms[name]
        if name not in source.read_samples().channels:
            described["derived"] = True
    return described
