"""What a report may hold of its source. Reports get shared, so what the options moved or left out must not be in it."""

import math
from typing import NamedTuple

from scproxy.timeline.options import ReadOptions


class Part(NamedTuple):
    """The stretch of a source that is shown. An end that no option sets is infinite."""

    first: float
    last: float
    is_moved: bool

    @classmethod
    def chosen_by(cls, options: ReadOptions) -> "Part":
        return cls(
            # What came before the first injection is shown too, unless --start leaves it out.
            first=options.start or -math.inf,
            last=math.inf if options.end is None else options.end,
            is_moved=options.move_to is not None,
        )

    @property
    def is_everything(self) -> bool:
        return self.first <= 0 and self.last == math.inf and not self.is_moved

    def has(self, t: float) -> bool:
        return self.first <= t <= self.last

    def overlaps(self, start: float, end: float) -> bool:
        return start <= self.last and end >= self.first

    def may_quote(self, t: float) -> bool:
        """Whether the words of a client, an agent or an app at this time may be shown.

        Any of them may hold a place in any spelling, so they cannot be moved, only left out.
        """
        return self.has(t) and not self.is_moved
