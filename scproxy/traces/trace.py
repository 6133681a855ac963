"""What a reader makes of a file: rows in the protocol's fields, units and ranges, before any rule about time."""

from collections import Counter
from dataclasses import dataclass, field
from typing import SupportsInt

import numpy as np
from numpy.typing import NDArray

from scproxy.protocol.fields import LOCATION_FIELDS
from scproxy.text import count
from scproxy.timeline.options import ReadOptions
from scproxy.timeline.samples import Bools, Floats, Indices, Note

PUT_IN_ORDER = "the rows were not in time order, and were put in order"

# The columns that a reader makes of a track. They have one length, and are keyed by `time` and the names below.
Fixes = dict[str, Floats]
# The measured columns.
FIX_COLUMNS = (*LOCATION_FIELDS, "hdop")
# A height above the ellipsoid, and the geoid's own height above it.
ELLIPSOID = "ellipsoid_height"
GEOID = "geoid_height"
# It is not sent. It only tells whether the altitude is valid.
VERTICAL_ACCURACY = "vertical_accuracy"
# Columns that mark a row by holding 1. SEGMENT marks the first row after an interruption.
NO_FIX = "no_fix"
SEGMENT = "segment"
# And this marks the first row of each of a file's tracks, routes or paths.
NEW_LINE = "new_line"
# These say how to cross the gap after a row. Our own exports do, and a planned route always glides.
HOLD = "hold"
GLIDE = "glide"

ACCELEROMETER = "accelerometer"
# Two channels that exist only while reading. The protocol wants their sum.
LINEAR = "linear_acceleration"
GRAVITY = "gravity"
ACCELERATIONS = (ACCELEROMETER, LINEAR, GRAVITY)


@dataclass
class Rows:
    """One channel in file order, in the protocol's units. A time or value may be NaN."""

    t: Floats
    # For location, a row without coordinates is a stated lack of fix.
    values: Floats
    holds: Bools
    glides: Bools
    # Reception was interrupted between rows whose numbers differ.
    segments: NDArray[np.int32]
    # Rows whose numbers differ belong to different lines of the file.
    lines: NDArray[np.int32]

    @classmethod
    def unmarked(cls, t: Floats, values: Floats) -> "Rows":
        return cls(
            t,
            values,
            holds=np.zeros(len(t), bool),
            glides=np.zeros(len(t), bool),
            segments=np.zeros(len(t), np.int32),
            lines=np.zeros(len(t), np.int32),
        )

    def __getitem__(self, chosen: Bools | Indices) -> "Rows":
        if chosen.dtype == bool and chosen.all():  # The usual case, which then costs no memory.
            return self
        return Rows(**{name: column[chosen] for name, column in vars(self).items()})

    def __len__(self) -> int:
        return len(self.t)

    @property
    def lost(self) -> Bools:
        return np.isnan(self.values[:, 0])


@dataclass
class Trace:
    """All that has been read of one field trace, and what the user should be told about it."""

    options: ReadOptions
    channels: dict[str, Rows] = field(default_factory=dict)
    name: str = ""
    notes: list[Note] = field(default_factory=list)
    # What --where says of its lines, unless that is about a table's column of the same name.
    line_choice: str | None = None
    has_line_column: bool = False
    # Whether scproxy wrote the file. Odd values in it are then what somebody sent, and are kept.
    exported: bool = False
    # For each field from a table, the --column option that would name its UNIT.
    columns: dict[str, str] = field(default_factory=dict)
    # The fields whose unit the file names.
    named_units: set[str] = field(default_factory=set)
    # Whether the app that wrote it is known to sign accelerations one way or the other.
    signs_known: bool = False
    # When the logging began and ended, on the clock of the rows. Anything earlier is a cached sample.
    begins: float = -np.inf
    ends: float | None = None
    # Where one of our own exports states it, the run's time 0.
    exact_start: float | None = None
    # What to add to a row's time to get Unix time, where the rows count from something else.
    epoch: float | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)

    def leave_out(self, number: SupportsInt, what: str) -> None:
        """Count something that was not read. In `what`, `(s)` marks the plural."""
        if int(number):
            self.left_out[what] += int(number)

    def all_notices(self) -> list[str]:
        notices = list(dict.fromkeys(self.notices))
        if self.left_out:
            parts = [_counted(number, what) for what, number in self.left_out.items()]
            notices.insert(0, "left out " + ", ".join(parts))
        return notices


def _counted(number: int, what: str) -> str:
    return count(number, what.replace("(s)", "", 1), plural=what.replace("(s)", "s", 1))


def filled(values: Floats) -> Floats:
    """Each NaN replaced by the value before it, or else by the first value."""
    known = ~np.isnan(values)
    if not known.any():
        return values
    latest_known = np.maximum(np.cumsum(known) - 1, 0)
    return np.asarray(values[known][latest_known])
