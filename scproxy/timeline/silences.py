"""A silence is a time in which a recorded channel sent nothing, though it had not lost the signal."""

from typing import NamedTuple

import numpy as np

from scproxy.timeline.samples import Bools, Series, usual_gap

# A gap is a silence if it is longer than this many usual gaps.
SILENCE_GAPS = 5


class Silence(NamedTuple):
    """From a value to the next one."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return round(self.end - self.start, 6)


def is_followed_by_silence(series: Series, end: float | None = None) -> Bools:
    """For each sample. The time after the last one counts only if the source's `end` is given."""
    gap = usual_gap(series.t)
    if not gap:
        return np.zeros(len(series.t), bool)
    gaps = np.diff(series.t, append=series.t[-1] if end is None else end)
    return np.asarray((gaps.round(6) > round(SILENCE_GAPS * gap, 6)) & ~series.lost)


def silences(series: Series, end: float | None = None) -> list[Silence]:
    before = np.flatnonzero(is_followed_by_silence(series, end))
    edges = series.t if end is None else np.append(series.t, end)
    return [
        Silence(start, stop) for start, stop in zip(edges[before].tolist(), edges[before + 1].tolist(), strict=True)
    ]
