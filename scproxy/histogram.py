"""Percentiles of durations in constant memory."""

from collections.abc import Iterable

import numpy as np

# Neighbouring buckets are 1% apart, and reach from a microsecond to four months.
_BUCKETS_PER_E = 100
_FLOOR_S = 1e-6
_BUCKETS = 3000
# Durations are put into buckets so many at a time, since numpy is slow for one.
_BATCH = 4096
_PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}


class Histogram:
    def __init__(self, parts: "Iterable[Histogram]" = ()) -> None:
        """It begins with all that `parts` hold."""
        self._hits = np.zeros(_BUCKETS, int)
        self._largest = 0.0
        # Seconds that have yet to be put into buckets.
        self._pending: list[float] = []
        for part in parts:
            self._hits += part._hits
            self._largest = max(self._largest, part._largest)
            self._pending += part._pending

    def add(self, *seconds: float) -> None:
        self._pending += seconds
        if len(self._pending) >= _BATCH:
            self._put_into_buckets()

    def _put_into_buckets(self) -> None:
        seconds = np.maximum(self._pending, _FLOOR_S)
        self._largest = max(self._largest, float(seconds.max()))
        buckets = (np.log(seconds / _FLOOR_S) * _BUCKETS_PER_E).clip(max=_BUCKETS - 1)
        self._hits += np.bincount(buckets.astype(np.intp), minlength=_BUCKETS)
        self._pending.clear()

    def summary_ms(self) -> dict[str, float] | None:
        """p50, p95, p99 (each to within 1%) and max in milliseconds, or None when nothing was added."""
        if self._pending:
            self._put_into_buckets()
        if not self._hits.any():
            return None
        seconds = {name: self._percentile(share) for name, share in _PERCENTILES.items()}
        seconds["max"] = self._largest
        return {name: round(value * 1000, 3) for name, value in seconds.items()}

    def _percentile(self, share: float) -> float:
        bucket = self._hits.cumsum().searchsorted(share * self._hits.sum())
        middle = _FLOOR_S * np.exp((bucket + 0.5) / _BUCKETS_PER_E)
        return min(float(middle), self._largest)
