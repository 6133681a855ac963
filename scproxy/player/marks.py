"""The marks of a source that lie ahead of a replay: its notes, its jumps and the openings of its passes."""

import math

from scproxy.sources.program import Mark, Program

_NONE_LEFT: tuple[float, Mark] = math.inf, "pass"


class MarksAhead:
    def __init__(self, program: Program, position: float) -> None:
        self._marks = program.marks(position)
        self.next_position, self._next = next(self._marks, _NONE_LEFT)

    def take(self) -> Mark:
        mark = self._next
        self.next_position, self._next = next(self._marks, _NONE_LEFT)
        return mark
