"""The longest stops, losses and silences of a source, which tell where --cut and --max-stop would help."""

import heapq
from collections.abc import Iterable
from typing import Any

import numpy as np

from scproxy.timeline.samples import Series
from scproxy.timeline.silences import SILENCE_GAPS
from scproxy.timeline.time_map import Span

_MOST_LISTED = 5
# Anything shorter is a hesitation.
SHORTEST_STOP_S = 5


def longest(spans: Iterable[Span]) -> list[Span]:
    return heapq.nlargest(_MOST_LISTED, spans, key=lambda span: span.seconds)


def longest_as_json(spans: Iterable[Span], *, shift: float) -> list[dict[str, Any]]:
    """`shift` takes their times to the clock that --start and --cut go by."""
    return [
        {"start_s": round(span.start + shift, 6), "end_s": round(span.end + shift, 6), "duration_s": span.seconds}
        for span in longest(spans)
    ]


def longest_silences_as_json(silences: dict[str, list[Span]], *, shift: float) -> list[dict[str, Any]]:
    listed = [
        {"channel": channel, **silence}
        for channel, spans in silences.items()
        for silence in longest_as_json(spans, shift=shift)
    ]
    return heapq.nlargest(_MOST_LISTED, listed, key=lambda silence: silence["duration_s"])


class LongestGaps:
    """Of a channel that comes a part at a time, whose usual gap is known only at the end."""

    def __init__(self) -> None:
        self._gaps: list[Span] = []
        # When the last sample so far came, unless it was a loss.
        self._last_t: float | None = None

    def add(self, part: Series) -> None:
        seconds = np.where(part.lost[:-1], 0, np.diff(part.t).round(6))
        rows = np.argsort(-seconds, kind="stable")[:_MOST_LISTED]
        gaps = [Span(float(part.t[row]), float(part.t[row + 1])) for row in rows if seconds[row]]
        if self._last_t is not None:
            gaps.insert(0, Span(self._last_t, float(part.t[0])))
        self._gaps = longest([*self._gaps, *gaps])
        self._last_t = None if part.lost[-1] else float(part.t[-1])

    def silences(self, usual_gap: float | None) -> list[Span]:
        if not usual_gap:
            return []
        return [gap for gap in self._gaps if gap.seconds > round(SILENCE_GAPS * usual_gap, 6)]
