"""What a reader found in a file, before any rule about time is applied."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from scproxy.timeline.samples import Bools, Floats, Indices, Note

# How to cross the gap after a sample, where one of our own exports says so.
HOLD, GLIDE = "hold", "glide"


@dataclass
class Rows:
    """One channel in file order, in the protocol's units. A time or value may be NaN."""

    t: Floats
    # For location, a row without coordinates is a stated lack of fix.
    values: Floats
    holds: Bools
    glides: Bools

    @classmethod
    def unmarked(cls, t: Floats, values: Floats) -> "Rows":
        return cls(t, values, np.zeros(len(t), bool), np.zeros(len(t), bool))

    def __getitem__(self, chosen: Bools | Indices) -> "Rows":
        return Rows(self.t[chosen], self.values[chosen], self.holds[chosen], self.glides[chosen])

    def __len__(self) -> int:
        return len(self.t)


@dataclass
class Trace:
    channels: dict[str, Rows] = field(default_factory=dict)
    name: str = ""
    notes: list[Note] = field(default_factory=list)
    # When the logging began and ended, on the clock of the rows. Anything earlier is a cached sample.
    begins: float | None = None
    ends: float | None = None
    # Where one of our own exports states it, the run's time 0.
    exact_start: float | None = None
    # How else a user could supply times that were not found, as the start of a sentence.
    time_advice: str = ""
    # What to add to a row's time to get Unix time, where the rows count from something else.
    epoch: float | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)
