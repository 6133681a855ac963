"""A position that moves with a clock, at a speed. Deadlines count from one anchor, so lateness never adds up."""

import math
from collections.abc import Callable


class Playhead:
    def __init__(self, now: Callable[[], float], speed: float) -> None:
        self._now = now
        self.speed = speed
        self.paused = False
        # No target is there to listen.
        self.waiting = True
        self._anchor_position = 0.0
        self._anchor_time = now()

    @property
    def is_running(self) -> bool:
        return not (self.paused or self.waiting)

    def position(self) -> float:
        """Where the clock has brought it by now."""
        if not self.is_running:
            return self._anchor_position
        if self.speed == math.inf:
            return math.inf
        return self._anchor_position + (self._now() - self._anchor_time) * self.speed

    def time_of(self, position: float) -> float:
        """When the clock brings it to a position."""
        if self.speed == math.inf:
            return self._anchor_time
        return self._anchor_time + (position - self._anchor_position) / self.speed

    def anchor(self, position: float) -> None:
        """Count from here and now. Do this before the speed changes, and before it stops or goes on."""
        self._anchor_position = position
        self._anchor_time = self._now()
