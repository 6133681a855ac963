"""Where a replay is in its source, across loops, seeks and changes of speed.

A position counts on through loops: it is the source's time plus the length of the passes before.
"""

import math
from collections.abc import Iterator

from scproxy.protocol.stream import Command
from scproxy.sources.program import Program


class Playhead:
    def __init__(self, program: Program, passes: float) -> None:
        self.program, self.passes = program, passes
        length = program.end - program.start
        # A source with no length still has to take some time when it loops.
        self._period = length or min(program.timeline.ticks_ms.values()) / 1000
        self.end = program.end + self._period * (passes - 1)
        # The command that comes next; None after the last.
        self.upcoming: Command | None = None
        self._commands: Iterator[Command] = iter(())

    def pass_at(self, position: float) -> int:
        """Counted from 0."""
        return int(min(max(position - self.program.start, 0) // self._period, self.passes - 1))

    def source_time(self, position: float) -> float:
        return min(round(position - self.pass_at(position) * self._period, 6), self.program.end)

    def position_of(self, source_time: float, near: float) -> float:
        """The position of a time in the source, within the pass that `near` is in."""
        return min(max(source_time, self.program.start), self.program.end) + self.pass_at(near) * self._period

    def move_to(self, position: float, speed: float) -> None:
        commands = self._from(position, speed)
        self.upcoming, self._commands = next(commands, None), commands

    def step(self) -> None:
        self.upcoming = next(self._commands, None)

    @property
    def next_position(self) -> float:
        return self.upcoming[0] if self.upcoming else math.inf

    def _from(self, position: float, speed: float) -> Iterator[Command]:
        number, start = self.pass_at(position), self.source_time(position)
        while number < self.passes:
            commands, offset = self.program.commands(start, speed), number * self._period
            if offset:
                commands = ((round(t + offset, 6), channel, message, line) for t, channel, message, line in commands)
            yield from commands
            number, start = number + 1, self.program.start
