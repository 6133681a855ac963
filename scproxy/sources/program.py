"""The commands that a replay plays, across loops and at the rates asked for.

A position counts on through loops: it is the source's time plus the length of the passes before.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from operator import itemgetter
from typing import Literal

import orjson

from scproxy.errors import InputError
from scproxy.protocol.fields import LARGEST, LOCATION
from scproxy.protocol.stream import Command
from scproxy.sources.source import EVERY_CHANNEL, Channels, Source
from scproxy.timeline.samples import Note, Timeline, in_time_order, to_microsecond
from scproxy.timeline.standstill import standing_in_silences
from scproxy.timeline.ticks import merge, tick_commands

# A source with no length still has to take some time when it loops.
_SHORTEST_PASS_S = 1
# A pass opens this long after the one before it ends, so that each of the two moments has a position of its own.
_BETWEEN_PASSES_S = 1e-6

Mark = Note | Literal["pass", "jump"]


@dataclass(eq=False)
class Program:
    source: Source
    passes: float = 1
    # In hertz, by the wall clock; or in lockstep by the run's, since that is the target's.
    rate: float | None = None
    sensor_rate: float | None = None
    scale_speed: bool = False
    natural: bool = False
    lockstep: bool = False
    # Faults go by areas, so the fixes that a lower rate leaves out are passed on as `unsent`.
    areas: bool = False

    def __post_init__(self) -> None:
        source = self.source
        self.retimes = bool(self.rate or self.sensor_rate or self.natural)
        self.depends_on_speed = (self.retimes or self.scale_speed) and not self.lockstep
        self._retimed = lru_cache(maxsize=1)(self._retime)
        self._marks_of_pass = lru_cache(maxsize=1)(self._find_marks)
        if self.retimes:
            source.read_samples()
        self.start, self.end = source.span
        self.notes = in_time_order(note for note in source.outline.notes if self.start <= note.t <= self.end)
        self.period = self.end - self.start or _SHORTEST_PASS_S
        if next(source.commands(self.start, self.end), None) is None:
            self.passes = 1
        self.last_position = self._position(self.end, self.passes - 1)

    def check_speed(self, speed: float) -> None:
        if self.depends_on_speed and speed == math.inf:
            raise InputError("--rate, --sensor-rate, --scale-speed and --natural need a number as the speed, not max")
        if self.retimes:
            self._one_pass(self.start, speed, EVERY_CHANNEL)  # Refuses too many ticks.

    def pass_at(self, position: float) -> int:
        """Counted from 0. The end of a pass belongs to that pass, and not to the next."""
        since_start = max(position - self.start - _BETWEEN_PASSES_S / 2, 0)
        return int(min(since_start // self.period, self.passes - 1))

    def source_time(self, position: float) -> float:
        if position <= self.end:
            return to_microsecond(position)
        number = self.pass_at(position)
        if number and position <= self._position(self.start, number):
            return self.start
        return min(round(position - number * self.period, 6), self.end)

    def position_of(self, source_time: float, near: float, *, passes_on: int = 0) -> float:
        """The position of a time in the source, within the pass that `near` is in, or a later one."""
        if not self.start <= source_time <= self.end:
            raise InputError(f"cannot seek to {source_time:g} s: this run is from {self.start:g} to {self.end:g} s")
        return self._position(source_time, self.pass_at(near) + passes_on)

    def commands(self, position: float, speed: float) -> Iterator[Command]:
        """The state of every channel at `position`, then all that follows it."""
        return self._passes(self.pass_at(position), self.source_time(position), speed, EVERY_CHANNEL)

    def history(self, position: float, speed: float, channels: Channels) -> Iterator[Command]:
        """What a run from the source's very start sends on these channels before `position`."""
        if not channels or not position:
            return iter(())
        whole_run = self._passes(first=0, start=0, speed=speed, channels=channels)
        return takewhile(lambda command: command.t < position, whole_run)

    def marks(self, position: float) -> Iterator[tuple[float, Mark]]:
        """From `position` on, each note and jump, and each later opening of a pass."""
        start = self.source_time(position)
        number = self.pass_at(position)
        while number < self.passes:
            opening = self._position(self.start, number)
            if opening > position:
                yield opening, "pass"
            for t, mark in self._marks_of_pass(start):
                mark_position = self._position(t, number)
                if mark_position >= position:
                    yield mark_position, mark
            number += 1
            start = self.start

    def jumps_after(self, start: float) -> list[float]:
        return [t for t in self.source.jumps_after(start) if t <= self.end]

    def _find_marks(self, start: float) -> list[tuple[float, Mark]]:
        """For a pass that is played from `start`, on the source's clock."""
        marks: list[tuple[float, Mark]] = [(t, "jump") for t in self.jumps_after(start)]
        marks += [(note.t, note) for note in self.notes]
        return sorted(marks, key=itemgetter(0))

    def _position(self, t: float, number: float) -> float:
        """Of a time of the source, in the pass with this number."""
        position = t + number * self.period
        if number and t == self.start:
            position += _BETWEEN_PASSES_S
        return round(position, 6)

    def _passes(self, first: int, start: float, speed: float, channels: Channels) -> Iterator[Command]:
        """The pass with the number `first` from `start` on, and all later ones whole."""
        number = first
        while number < self.passes:
            command = None
            for command in self._one_pass(start, speed, channels):
                if number:
                    command.t = self._position(command.t, number)
                if number > first:
                    command.restated = False  # A run from the start sends it too.
                yield command
            if command is None and start <= self.start:
                return  # No pass has any, and there may be no last pass.
            number += 1
            start = self.start

    def _one_pass(self, start: float, speed: float, channels: Channels) -> Iterator[Command]:
        if self.retimes:
            commands = self._retimed_commands(start, speed, channels)
        else:
            commands = self.source.commands(start, self.end, channels)
        if speed != 1 and (self.scale_speed or self.natural):
            return (_sped_up(command, speed) for command in commands)
        return commands

    def _retimed_commands(self, start: float, speed: float, channels: Channels) -> Iterator[Command]:
        timeline = self._retimed(1 if self.lockstep else speed)
        other_channels = set(channels) - set(timeline.channels)
        streams = [
            tick_commands(timeline, start, self.end, channels),
            self.source.commands(start, self.end, other_channels),
        ]
        if self.areas and LOCATION in timeline.channels and LOCATION in channels:
            streams.insert(0, self._unsent_fixes(start))
        return merge(streams)

    def _unsent_fixes(self, start: float) -> Iterator[Command]:
        for fix in self.source.commands(start, self.end, [LOCATION]):
            if not fix.restated:
                yield Command(fix.t, LOCATION, fix.line, unsent=True)

    def _retime(self, speed: float) -> Timeline:
        """The channels that are sent at a rate of the wall clock, with their ticks."""
        timeline = self.source.natural(speed) if self.natural else self.source.whole
        timeline = standing_in_silences(timeline)
        ticks_ms = {}
        for name, tick_ms in timeline.ticks_ms.items():
            hertz = self.rate if name == LOCATION else self.sensor_rate
            if hertz:
                ticks_ms[name] = 1000 * speed / hertz
            elif self.natural:
                ticks_ms[name] = tick_ms * speed
        return replace(timeline, channels={name: timeline.channels[name] for name in ticks_ms}, ticks_ms=ticks_ms)


def _sped_up(command: Command, factor: float) -> Command:
    if command.channel != LOCATION:
        return command
    fix = orjson.loads(command.line)
    if fix.get("speed_mps"):
        fix["speed_mps"] = min(round(fix["speed_mps"] * factor, 9), LARGEST)
        command.line = orjson.dumps(fix)
    return command
