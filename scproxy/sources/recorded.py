"""A recording as a source: what the agent received and accepted, byte for byte."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np
import orjson

from scproxy.motion.stops import find_stops
from scproxy.protocol.fields import LOCATION, is_loss
from scproxy.protocol.stream import Command
from scproxy.recording.blocks import Block
from scproxy.recording.events import Exchange
from scproxy.recording.reader import Recording
from scproxy.sources.fate_times import FateTimes
from scproxy.sources.omissions import Omission
from scproxy.sources.source import EVERY_CHANNEL, Channels, Source, TimedEntry
from scproxy.sources.stray_places import moved_fix, without_stray_places
from scproxy.sources.survey import FIRST_SAMPLES, Survey
from scproxy.text import count
from scproxy.timeline.collector import Collector, as_travel
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.moving import moved
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import BEARING, LAT, LNG, SPEED, Series, Timeline, to_microsecond
from scproxy.timeline.ticks import merge
from scproxy.timeline.time_map import Span, is_much_shortened

# Small enough that reading the next block never makes a replay late.
_PLAY_BYTES = 8 * 1024
# How many commands get their derived motion at once.
_COMMANDS_PER_BATCH = 256
# A seek looks no further for the next fix, since a later one is read as a jump anyway.
_LONGEST_LEG_S = 60


class RecordingSource(Source):
    """The file is not read until something is asked of it, and then no more closely than that needs."""

    has_commands = True

    def __init__(self, path: Path, options: ReadOptions) -> None:
        unread = Timeline(channels={}, duration=0, ticks_ms={})
        super().__init__(unread, name=path.resolve().name, kind="recording", paths=[path], options=options)
        self.recording = Recording(path)

    def read(self, *listeners: Callable[[Block], object], samples: bool = True) -> Survey:
        """One pass over the file, in which each listener is given every block too."""
        survey = Survey(self.recording, self.options, samples=samples)
        for block in self.recording.blocks():
            for listener in (survey.add, *listeners):
                listener(block)
        if survey.doubtful:
            kept = f"{count(survey.doubtful, 'refusal')} cannot be matched to a command; the commands are kept"
            self.tell([f"a reply is missing or extra, so {kept}"])
        if survey.unmovable:
            unmovable = count(survey.unmovable, "wifi, cell or invalid command")
            self.tell([f"--move-to leaves out {unmovable}, as such a command may tell of the true place"])
        if self.options.move_to and survey.has_app_log:
            self.tell(["--move-to leaves out the app's log, as it may tell of the true place"])
        self.survey = survey
        return survey

    @cached_property
    def survey(self) -> Survey:
        return self.read(samples=self.options.changes_values)

    @property
    def outline(self) -> Timeline:
        return self.whole if self.options.changes_values else self.survey.timeline

    @property
    def omissions(self) -> dict[Omission, int]:
        return {reason: number for reason, number in self.survey.omissions.items() if number}

    @property
    def fate_times(self) -> dict[str, FateTimes]:
        """For each channel, those of the chosen part."""
        start, end = self.span_within(self.read_samples().duration)
        return {channel: each.between(start, end) for channel, each in self.survey.fate_times.items()}

    def known_stops(self) -> list[Span]:
        outline = self.outline
        if outline.track and len(outline.track.t) >= FIRST_SAMPLES:  # Its last fix may not be the last that was sent.
            outline = replace(outline, duration=float(outline.track.t[-1]))
        return find_stops(outline)

    @property
    def unanswered(self) -> list[float]:
        return [t for each in self.survey.fate_times.values() for t in each.unanswered.tolist()]

    def read_samples(self) -> Timeline:
        has_been_read = "survey" in vars(self)
        if not (has_been_read and self.survey.has_samples):
            self.read()
        return self.survey.timeline

    def read_app_log(self) -> list[TimedEntry]:
        return self.survey.app_log

    def commands(self, start: float, end: float, channels: Channels = EVERY_CHANNEL) -> Iterator[Command]:
        recorded = opening_at(start, self._recorded_commands(start, end, channels))
        derived_channels = self.outline.keyframed.intersection(channels)
        if not derived_channels:
            return recorded
        return merge([recorded, super().commands(start, end, derived_channels)])

    def jumps_after(self, start: float) -> list[float]:
        """Such a run opens with the fix before it. To glide on from an old one would be too quick."""
        jumps = super().jumps_after(start)
        if not start:
            return jumps
        opening = None
        for fix in self._recorded_commands(start, start + _LONGEST_LEG_S, [LOCATION]):
            if fix.t <= start:
                opening = fix
                continue
            if opening and opening.line != fix.line and is_much_shortened(opening.t, fix.t, opened_at=start):
                return sorted({fix.t, *jumps})
            break
        return jumps

    def _with_changed_values(self, timeline: Timeline, *, natural_speed: float | None = None) -> Timeline:
        options = self.options
        needs_motion = options.derive_motion or options.derive_sensors or natural_speed
        if timeline.track and needs_motion:
            track = as_travel(timeline.track, options.hold_after, slow_too=natural_speed is not None)
            track = track.stepping_at(timeline.jumps)
            timeline = replace(timeline, channels=timeline.channels | {LOCATION: track})
        return super()._with_changed_values(timeline, natural_speed=natural_speed)

    def _recorded_commands(self, start: float, end: float, channels: Channels) -> Iterator[Command]:
        """From early enough to hold each channel's last command before `start`."""
        first_block = self.survey.bookmark_at(start)
        # Of the blocks before that, only the last to write to each channel matters.
        last_writes = self.survey.bookmarks[first_block].last_writes
        earlier_blocks = sorted({block for channel, block in last_writes.items() if channel in channels})
        earlier = [self._commands_in(block, block + 1, math.inf, channels) for block in earlier_blocks]
        commands: Iterator[Command] = chain(*earlier, self._commands_in(first_block, None, end, channels))
        if self.options.derive_motion:
            return self._with_motion(commands)
        return commands

    def _commands_in(
        self, first_block: int, stop_block: int | None, end: float, channels: Channels
    ) -> Iterator[Command]:
        """The commands of the blocks from `first_block` to before `stop_block`, up to the time `end`."""
        survey = self.survey
        origin = survey.origin
        original = self.options.original
        is_moved = self.options.move_to is not None
        bookmark = survey.bookmarks[first_block]
        stop_line = math.inf if stop_block is None else survey.bookmarks[stop_block].line
        latest = max(bookmark.t, origin)  # Time never goes back, whatever the file says.
        for _, events in self.recording.events_from(bookmark.offset, bookmark.line, _PLAY_BYTES):
            for event in events:
                if event.line >= stop_line:
                    return
                if not isinstance(event, Exchange) or event.line < survey.first_line:
                    continue
                if not event.is_on_side(original=original):
                    continue
                latest = max(latest, event.time(original=original))
                t = to_microsecond(latest - origin)
                if t > end:
                    return
                if event.line in survey.skipped or event.is_blank:
                    continue
                channel = event.sent.channel if event.sent and not original else event.asked.channel
                if channel not in channels:
                    continue
                line = event.wire(original=original)
                if is_moved and channel == LOCATION:
                    line = moved_fix(line, *self._new_place(event.line))
                elif is_moved and (event.unknown_keys or channel is None):
                    line = without_stray_places(line)
                yield Command(t, channel, line)

    @cached_property
    def _moved_track(self) -> Series:
        """With line numbers for times, so that fixes which share a millisecond each keep a place of their own."""
        assert self.options.move_to
        collector = Collector()
        for block in self.recording.blocks():
            for channel, exchanges, values in block.injections(original=self.options.original):
                if channel == LOCATION:
                    collector.add(channel, [each.line for each in exchanges], values)
        line_numbers, fixes = collector.take()[LOCATION]
        track = Series(LOCATION, line_numbers, fixes, held=np.ones(len(fixes), bool))
        timeline = Timeline(channels={LOCATION: track}, duration=0, ticks_ms={})
        return moved(timeline, *self.options.move_to).channels[LOCATION]

    def _new_place(self, line_number: int) -> tuple[float, float]:
        track = self._moved_track
        lat, lng = track.values[track.t.searchsorted(line_number), LAT : LNG + 1].tolist()
        return lat, lng

    def _with_motion(self, commands: Iterator[Command]) -> Iterator[Command]:
        """Each fix takes the speed and bearing that it lacks from the derived track."""
        track = self.whole.track
        while batch := list(islice(commands, _COMMANDS_PER_BATCH)):
            if track:
                fixes = [each for each in batch if each.channel == LOCATION]
                times = np.array([each.t for each in fixes]).clip(track.t[0])
                for command, row in zip(fixes, values_at(track, times).tolist(), strict=True):
                    command.line = _completed(command.line, speed_mps=row[SPEED], bearing_deg=row[BEARING])
            yield from batch


def opening_at(start: float, commands: Iterator[Command]) -> Iterator[Command]:
    """The commands from `start` on. Those before it shrink to the last value of each channel, sent at `start`."""
    state: dict[str | None, bytes] = {}
    opening: list[Command] = []
    for command in commands:
        if command.t < start:
            state[command.channel] = command.line
            continue
        opening.append(command)
        if command.t > start:
            break
        state.pop(command.channel, None)
    for channel, line in state.items():
        if channel:
            yield Command(start, channel, without_stray_places(line), restated=True)
    yield from opening
    yield from commands


def _completed(line: bytes, **fields: float) -> bytes:
    """A fix with those of these fields that it lacks."""
    fix = orjson.loads(line)
    lacking = {key: value for key, value in fields.items() if key not in fix and not math.isnan(value)}
    if not lacking or is_loss(fix):
        return line
    return orjson.dumps(fix | lacking)
