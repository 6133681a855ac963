"""All that one pass over a recording finds out: its timeline, what it leaves out, and an index for seeking."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any, NamedTuple, cast

from scproxy.errors import NothingToReplayError
from scproxy.protocol.fields import LOCATION, RESERVED, SENSOR_ACCURACY
from scproxy.protocol.injections import Other
from scproxy.protocol.validation import find_problems
from scproxy.recording.app_log import Level, LogEntry
from scproxy.recording.blocks import Block
from scproxy.recording.events import Event, Exchange, Jumped, Logged, Noted, Reply, Switched
from scproxy.recording.reader import Recording
from scproxy.sources.fate_times import FateLog, FateTimes
from scproxy.sources.omissions import Omission
from scproxy.sources.source import TimedEntry
from scproxy.sources.stray_places import cannot_be_moved
from scproxy.timeline.collector import Collector, recorded_series, recorded_ticks
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import MICROSECOND, Floats, Note, Timeline, in_time_order

# Enough to tell what a channel is like.
FIRST_SAMPLES = 5000


class Bookmark(NamedTuple):
    """Where a block begins."""

    offset: int
    line: int
    # The latest time before it, on the side that is read.
    t: float
    # For each channel, the last block before it that wrote to that channel.
    last_writes: dict[str, int]


class Survey:
    """Give it every block of a recording in turn, and then ask."""

    def __init__(self, recording: Recording, options: ReadOptions, *, samples: bool = True) -> None:
        """Without `samples` it keeps only the first of each channel, and is quicker."""
        self._recording = recording
        self._options = options
        self.has_samples = samples
        self._collector = Collector()
        # The times of the collector's values, once the timeline has taken those.
        self._value_times: dict[str, Floats] = {}
        self._last_values: dict[str, Any] = {}
        self._faulted_channels: set[str] = set()
        self._fate_log = FateLog(was_played=recording.was_played, original=options.original)

        # These times are on the file's own clock.
        self._origin: float | None = None
        self._end = -math.inf
        self._latest_on_side = -math.inf
        self._notes: list[Note] = []
        self._logged: list[Logged] = []
        self._steps: defaultdict[str, list[float]] = defaultdict(list)
        self._fault_switches: list[float] = []

        # For each channel, the last block that wrote to it.
        self.channels: dict[str, int] = {}
        self.bookmarks: list[Bookmark] = []
        # The line of the first injection. Nothing before it is played.
        self.first_line = 0
        # The lines of the commands that are not played.
        self.skipped: set[int] = set()
        self.omissions: Counter[Omission] = Counter()
        # How many refusals cannot be matched to a command.
        self.doubtful = 0
        # How many commands are not played because they cannot be moved.
        self.unmovable = 0

    def add(self, block: Block) -> None:
        if self._origin is None:
            self._find_origin(block)
        self.bookmarks.append(Bookmark(block.offset, block.events[0].line, self._latest_on_side, dict(self.channels)))
        self._end = max(self._end, block.latest_t)
        if not self._options.original:
            self._latest_on_side = self._end
        elif block.exchanges:
            self._latest_on_side = max(self._latest_on_side, block.exchanges[-1].asked_t)
        self._add_skipped(block)
        for channel, exchanges, values in block.injections(original=self._options.original):
            if block.unusual and not self._options.original:
                self._note_faults(channel, exchanges, values)
            self._add_values(block, channel, exchanges, values)
        self._fate_log.add(block)
        if self.has_samples:
            self._count_uncarried(block)
        for event in block.others:
            self._add_event(event)

    @property
    def origin(self) -> float:
        """The file's `t` that users know as time 0."""
        if self._origin is None or not self.channels:
            raise NothingToReplayError(
                f"{self._recording.path} has nothing to replay: the agent accepted no location or sensor command; "
                "`scproxy lint` shows what the client sent"
            )
        return self._origin

    @cached_property
    def timeline(self) -> Timeline:
        """For when the pass is over."""
        timeline = self.timeline_so_far()
        self._value_times = {channel: t for channel, (t, _) in self._collector.take().items()}
        return timeline

    @cached_property
    def fate_times(self) -> dict[str, FateTimes]:
        """By channel, for when the pass is over. Their `values` go only as far as the survey has the samples."""
        value_times = self._value_times or {channel: t for channel, (t, _) in self._collector.tables().items()}
        return self._fate_log.fate_times(value_times, self.origin)

    @property
    def has_app_log(self) -> bool:
        return bool(self._logged)

    @cached_property
    def app_log(self) -> list[TimedEntry]:
        """For when the pass is over. What was logged before the first injection is at 0."""
        entries = []
        for event in self._logged:
            entry = LogEntry(cast(Level, event.level), event.text, event.origin, event.left_out)
            entries.append(TimedEntry(round(max(event.t - self.origin, 0), 6), entry))
        return entries

    def timeline_so_far(self) -> Timeline:
        origin = self.origin
        hold_after = self._options.hold_after
        channels = {}
        self.omissions[Omission.SUPERSEDED] = 0
        for channel, (t, values) in self._collector.tables().items():
            series = recorded_series(channel, t.clip(origin), values, origin, hold_after)
            self.omissions[Omission.SUPERSEDED] += len(t) - len(series.t)
            channels[channel] = series.stepping_at(self._step_times(channel))
        last_sample = max(float(series.t[-1]) for series in channels.values())
        started = self._recording.started
        return Timeline(
            channels,
            duration=max(round(self._end - origin, 6), last_sample),
            ticks_ms=recorded_ticks(channels, hold_after),
            notes=in_time_order(Note(round(max(t - origin, 0), 6), text) for t, text in self._notes),
            started=None if started is None else started + origin,
            recorded=True,
            jumps=self._step_times(LOCATION),
        )

    def bookmark_at(self, t: float) -> int:
        """The first block that may hold a command at or after this time of the source."""
        just_before = self.origin + t - MICROSECOND
        following = bisect_left(self.bookmarks, just_before, key=lambda bookmark: bookmark.t)
        return max(following - 1, 0)

    def _find_origin(self, block: Block) -> None:
        if first := block.first_injection():
            self._origin = first.asked_t
            self.first_line = first.line

    def _add_skipped(self, block: Block) -> None:
        original = self._options.original
        for exchange in block.without_effect(original=original):
            self.skipped.add(exchange.line)
            if reason := _reason_to_omit(exchange, original=original):
                self.omissions[reason] += 1
        for exchange in block.unusual:
            if exchange.doubtful and exchange.has_refusal:
                self.doubtful += 1
        if self._options.move_to:
            for exchange in block.by_channel(original=original).get(None, ()):
                if cannot_be_moved(exchange) and exchange.line not in self.skipped:
                    self.skipped.add(exchange.line)
                    self.unmovable += 1

    def _add_values(self, block: Block, channel: str, exchanges: list[Exchange], values: list[Any]) -> None:
        self.channels[channel] = len(self.bookmarks) - 1
        self._last_values[channel] = values[-1]
        if self.has_samples or self._collector.counts[channel] < FIRST_SAMPLES:
            self._collector.add(channel, block.times(exchanges, original=self._options.original), values)
        if self.has_samples and channel != LOCATION:
            accuracies = [value.accuracy for value in values]
            self.omissions[Omission.SENSOR_ACCURACY] += len(values) - accuracies.count(SENSOR_ACCURACY.high)

    def _add_event(self, event: Event) -> None:
        if isinstance(event, Noted):
            self._notes.append(Note(event.t, str(event.text)))
        elif isinstance(event, Logged):
            self._logged.append(event)
        elif isinstance(event, Reply) and event.answer.ok is False:
            self.doubtful += 1
        elif isinstance(event, Jumped):
            self._steps[LOCATION].append(event.t)
        elif isinstance(event, Switched):
            self._fault_switches.append(event.t)

    def _note_faults(self, channel: str, exchanges: list[Exchange], values: list[Any]) -> None:
        """The proxy sends another value when a fault starts or stops. A copy that it adds is no step."""
        before = self._last_values.get(channel)
        for exchange, value in zip(exchanges, values, strict=True):
            if exchange.by and value != before:
                self._steps[channel].append(exchange.t)
            if exchange.sent:
                self._faulted_channels.add(channel)
            before = value

    def _step_times(self, channel: str) -> list[float]:
        times = self._steps[channel]
        if channel in self._faulted_channels:
            times = times + self._fault_switches
        return sorted({round(t - self.origin, 6) for t in times})

    def _count_uncarried(self, block: Block) -> None:
        """Counts what is played, but has no place in a timeline."""
        unknown_fields = 0
        for exchange in block.exchanges:
            if exchange.unknown_keys and exchange.line not in self.skipped:
                unknown_fields += len(exchange.unknown_keys)
        self.omissions[Omission.UNKNOWN_FIELD] += unknown_fields
        for exchange in block.by_channel(original=self._options.original).get(None, ()):
            if exchange.line in self.skipped or exchange.is_blank or not isinstance(exchange.asked, Other):
                continue
            message = exchange.message
            if find_problems(message):
                self.omissions[Omission.INVALID] += 1
            elif message["cmd"] in RESERVED:
                self.omissions[Omission(f"{message['cmd']} command")] += 1


def _reason_to_omit(exchange: Exchange, *, original: bool) -> Omission | None:
    if exchange.truncated:
        return Omission.TOO_LONG
    if exchange.refused:
        return Omission.REFUSED
    if exchange.unfinished:
        return Omission.UNFINISHED
    if exchange.lost_to_fault and not original and not exchange.by:
        return Omission.DROPPED
    return None
