"""Percentiles of durations in constant memory."""

import math
from collections import defaultdict

_BUCKETS_PER_E = 100  # Neighbouring buckets are 1% apart.
_FLOOR_S = 1e-6


class Histogram:
    def __init__(self) -> None:
        self._buckets: defaultdict[int, int] = defaultdict(int)
        self.largest = 0.0

    def add(self, seconds: float) -> None:
        if seconds > self.largest:
            self.largest = seconds
        self._buckets[int(math.log(seconds / _FLOOR_S) * _BUCKETS_PER_E) if seconds > _FLOOR_S else 0] += 1

    def percentile(self, share: float) -> float:
        """Seconds, to within 1%; 0 when nothing was added."""
        wanted = share * sum(self._buckets.values())
        for bucket, hits in sorted(self._buckets.items()):
            wanted -= hits
            if wanted <= 0:
                return min(_FLOOR_S * math.exp((bucket + 0.5) / _BUCKETS_PER_E), self.largest)
        return 0.0

    def summary_ms(self) -> dict[str, float] | None:
        """p50, p95, p99 and max in milliseconds, or None when nothing was added."""
        if not self._buckets:
            return None
        seconds = {f"p{rank}": self.percentile(rank / 100) for rank in (50, 95, 99)} | {"max": self.largest}
        return {name: round(value * 1000, 3) for name, value in seconds.items()}
