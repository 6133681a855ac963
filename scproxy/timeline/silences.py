"""A silence is a time in which a recorded channel sent nothing, though it had not lost the signal."""

import numpy as np

from scproxy.timeline.samples import Bools, Series, Timeline, usual_gap
from scproxy.timeline.time_map import Span

# A gap is a silence if it is longer than this many usual gaps.
SILENCE_GAPS = 5


def is_followed_by_silence(series: Series, end: float | None = None) -> Bools:
    """For each sample. The time after the last one counts only if the source's `end` is given."""
    gap = usual_gap(series.t)
    if not gap:
        return np.zeros(len(series.t), bool)
    gaps = np.diff(series.t, append=series.t[-1] if end is None else end)
    return np.asarray((gaps.round(6) > round(SILENCE_GAPS * gap, 6)) & ~series.lost)


def silences(series: Series, end: float | None = None) -> list[Span]:
    before = np.flatnonzero(is_followed_by_silence(series, end))
    edges = series.t if end is None else np.append(series.t, end)
    return [Span(start, stop) for start, stop in zip(edges[before].tolist(), edges[before + 1].tolist(), strict=True)]


def silences_between(timeline: Timeline, start: float, end: float) -> list[Span]:
    """Of all a recording's channels. Where several are silent at once, the longest stands for them."""
    if not timeline.recorded:
        return []
    sent = [series for channel, series in timeline.channels.items() if channel not in timeline.keyframed]
    found: list[Span] = []
    for silence in sorted(each for series in sent for each in silences(series)):
        if not found or silence.start >= found[-1].end:
            found.append(silence)
        elif silence.seconds > found[-1].seconds:
            found[-1] = silence
    return clipped(found, start, end)


def clipped(found: list[Span], start: float, end: float) -> list[Span]:
    """As far as they lie between two times."""
    inside = [Span(max(each.start, start), min(each.end, end)) for each in found]
    return [each for each in inside if each.seconds > 0]
