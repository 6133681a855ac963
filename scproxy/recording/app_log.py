"""The app's log as a part of a run: what one entry is, and how much of a flood is kept. No I/O."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scproxy.recording.encoding import encode_event
from scproxy.text import count

# "uncaught" is an error that the app did not handle. The others are the console's.
Level = Literal["debug", "log", "info", "warning", "error", "uncaught"]
ERROR_LEVELS = ("error", "uncaught")

LONGEST_TEXT = 2000
# For errors, and again for all other entries, so that chatter never crowds an error out.
MOST_IN_A_SECOND = 100
MOST_IN_A_RUN = 10_000


class LogEntry(NamedTuple):
    level: Level
    text: str
    # The script and the line that made it.
    origin: str = ""
    # Set on the entry that stands for this many which were not kept.
    left_out: int = 0

    def encoded(self, t: float) -> bytes:
        details = {key: value for key, value in self._asdict().items() if value or key == "text"}
        return encode_event(t, "log", **details)


@dataclass
class _Allowance:
    second_began: float = -math.inf
    in_this_second: int = 0
    in_the_run: int = 0

    def take(self, t: float) -> bool:
        if t >= self.second_began + 1:
            self.second_began = t
            self.in_this_second = 0
        if self.in_this_second >= MOST_IN_A_SECOND or self.in_the_run >= MOST_IN_A_RUN:
            return False
        self.in_this_second += 1
        self.in_the_run += 1
        return True


class FloodCap:
    def __init__(self) -> None:
        self._for_errors = _Allowance()
        self._for_others = _Allowance()
        self._left_out = 0

    def admit(self, t: float, entry: LogEntry) -> list[LogEntry]:
        """What is to be kept now: nothing, or this entry after a count of those that were left out before it."""
        allowance = self._for_errors if entry.level in ERROR_LEVELS else self._for_others
        if not allowance.take(t):
            self._left_out += 1
            return []
        return [*self.finish(), entry]

    def finish(self) -> list[LogEntry]:
        """The count of what has been left out since the last entry that was kept, if anything has."""
        left_out = self._left_out
        self._left_out = 0
        if not left_out:
            return []
        text = f"{count(left_out, 'more message')} left out, in a flood"
        return [LogEntry("warning", text, left_out=left_out)]
