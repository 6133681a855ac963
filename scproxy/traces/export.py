"""What the GPX and GeoJSON writers share: a track cut into runs of fixes, with what reading it back needs."""

import math
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scproxy.protocol.fields import LOCATION
from scproxy.timeline.interpolator import values_at
from scproxy.timeline.samples import LAT, LNG, Floats, Series, Timeline
from scproxy.traces.losses import LOSS_AFTER_S
from scproxy.traces.raw import GLIDE, HOLD

# 2000-01-01, for a source that has no date of its own.
_UNDATED_START = 946_684_800


class Run(NamedTuple):
    times: list[str]
    values: Floats
    gaps: list[str]
    lost_at: str | None


def stamps(timeline: Timeline, t: Floats | list[float]) -> list[str]:
    """ISO 8601, with no more decimals than each time needs."""
    start = round((_UNDATED_START if timeline.started is None else timeline.started) * 1e6)
    moments = (np.round(np.asarray(t) * 1e6).astype(np.int64) + start).astype("datetime64[us]")
    return [text.removesuffix("000").removesuffix(".000") + "Z" for text in np.datetime_as_string(moments).tolist()]


def gap_marks(series: Series) -> list[str]:
    """For each sample, how to cross the gap after it, wherever a reader would assume otherwise."""
    long = np.append(np.diff(series.t) > LOSS_AFTER_S, False) & ~np.append(series.lost[1:], True)
    marks = np.where(series.lost, "", np.where(series.held, HOLD, np.where(long, GLIDE, "")))
    return list(marks.tolist())


def starts_late(channels: Collection[Series]) -> bool:
    """Whether a reader would get the start wrong: it takes the first value for it, and skips a loss before that."""
    opening = [series for series in channels if series.t[0] == 0]
    return not opening or any(series.lost[0] for series in channels)


def bounds(timeline: Timeline) -> dict[str, str]:
    """When the run ends; and where that is not plain from the fixes, when it starts and is first lost."""
    track = timeline.channels[LOCATION]
    moments = {"starts_at": 0.0} if starts_late([track]) else {}
    moments |= {"first_lost_at": float(track.t[0])} if track.lost[0] else {}
    moments |= {"ends_at": timeline.duration}
    return dict(zip(moments, stamps(timeline, list(moments.values())), strict=True))


def runs(timeline: Timeline) -> Iterator[Run]:
    """A run ends at a loss, and at the antimeridian, which maps would otherwise draw right round the world."""
    track = timeline.channels[LOCATION]
    times, gaps, lost = stamps(timeline, track.t), gap_marks(track), track.lost
    breaks = (lost[1:] != lost[:-1]) | (np.abs(np.diff(track.values[:, LNG])) > 180)
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(times)]
    for start, end in pairwise(edges):
        if not lost[start]:
            lost_at = times[end] if end < len(times) and lost[end] else None
            yield Run(times[start:end], track.values[start:end], gaps[start:end], lost_at)


def placed_notes(timeline: Timeline) -> Iterator[tuple[str, float, float, str]]:
    """Each note's time, latitude, longitude and text. In a loss it stands at the last fix."""
    track = timeline.channels[LOCATION]
    fixes = Series(
        LOCATION,
        track.t[~track.lost],
        track.values[~track.lost],
        (track.held | np.append(track.lost[1:], True))[~track.lost],
    )
    times = [note.t for note in timeline.notes]
    places = values_at(fixes, np.maximum(times, fixes.t[0])).tolist()
    for note, stamp, place in zip(timeline.notes, stamps(timeline, times), places, strict=True):
        yield stamp, place[LAT], place[LNG], note.text


def decimal(value: float) -> str:
    """The shortest exact spelling, without an exponent; empty for NaN."""
    text = repr(value)
    return (
        ""
        if math.isnan(value)
        else np.format_float_positional(value, trim="-")
        if "e" in text
        else text.removesuffix(".0")
    )
