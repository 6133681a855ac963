"""What an export says beside its samples: holds, losses, notes, and when the run starts and ends."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scproxy.protocol.fields import LOCATION
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import LAT, LNG, Floats, Series, Timeline
from scproxy.traces.export.cells import stamp, stamps
from scproxy.traces.gaps import LOSS_AFTER_S
from scproxy.traces.trace import GLIDE, HOLD


class TrackSegment(NamedTuple):
    """Fixes that a map may join with one line."""

    rows: slice
    # The time of the loss that ends it. It is empty if none does.
    lost_at: str


class PlacedNote(NamedTuple):
    time: str
    lat: float
    lng: float
    text: str


def gap_marks(series: Series) -> list[str]:
    """For each sample, how to cross the gap after it, wherever a reader would assume otherwise."""
    before_long_gap = np.append(np.diff(series.t) > LOSS_AFTER_S, False)
    before_value = np.append(~series.lost[1:], False)
    marks = np.full(len(series.t), "", object)
    marks[before_long_gap & before_value] = GLIDE
    marks[series.held] = HOLD
    marks[series.lost] = ""
    return list(marks.tolist())


def needs_start_mark(channels: Collection[Series]) -> bool:
    """Whether a reader would get the start wrong: it takes the first value for it, and skips a loss before that."""
    starts_at_zero = any(series.t[0] == 0 for series in channels)
    opens_with_loss = any(series.lost[0] for series in channels)
    return opens_with_loss or not starts_at_zero


def bounds(timeline: Timeline) -> dict[str, str]:
    """When the run ends; and where that is not plain from the fixes, when it starts and is first lost."""
    track = timeline.channels[LOCATION]
    times = {}
    if needs_start_mark([track]):
        times["starts_at"] = 0.0
    if track.lost[0]:
        times["first_lost_at"] = float(track.t[0])
    times["ends_at"] = timeline.duration
    return {key: stamp(timeline.started, t) for key, t in times.items()}


def segments(track: Series, started: float | None) -> Iterator[TrackSegment]:
    """A segment ends at a loss, and at the antimeridian, which maps would otherwise draw right round the world."""
    lost = track.lost
    signal_changes = lost[1:] != lost[:-1]
    crosses_antimeridian = np.abs(np.diff(track.values[:, LNG])) > 180
    cuts = np.flatnonzero(signal_changes | crosses_antimeridian) + 1
    for start, end in pairwise([0, *cuts.tolist(), len(lost)]):
        if lost[start]:
            continue
        ends_in_loss = end < len(lost) and lost[end]
        yield TrackSegment(slice(start, end), lost_at=stamp(started, track.t[end]) if ends_in_loss else "")


def without_losses(track: Series) -> Series:
    """The track as it is if the last fix before each loss holds until the recovery."""
    is_fix = ~track.lost
    held = track.held | np.append(track.lost[1:], True)
    return Series(LOCATION, track.t[is_fix], track.values[is_fix], held[is_fix])


def fixes_at(fixes: Series, times: Floats | list[float]) -> Floats:
    """Before the first fix, that one stands in."""
    return values_at(fixes, np.maximum(times, fixes.t[0]))


def placed_notes(timeline: Timeline) -> Iterator[PlacedNote]:
    """In a loss, a note stands at the last fix."""
    times = [note.t for note in timeline.notes]
    fixes = fixes_at(without_losses(timeline.channels[LOCATION]), times).tolist()
    for note, time, fix in zip(timeline.notes, stamps(timeline.started, times), fixes, strict=True):
        yield PlacedNote(time, fix[LAT], fix[LNG], note.text)
