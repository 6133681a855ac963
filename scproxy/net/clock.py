"""Maps a source's time to the wall clock, and sleeps to it precisely."""

import math
import time

import trio

from scproxy.net.tasks import Signal

# trio's timers round up to a millisecond, so the last stretch is a plain blocking sleep.
_PRECISE_S = 0.0015
# Long sleeps overshoot in proportion to their length.
_OVERSHOOT = 0.002
# The system wakes a sleeper about this late, so the very end is spun.
_SPIN_S = 0.00008


class PlayClock:
    """Deadlines are absolute, so lateness never adds up."""

    def __init__(self, speed: float) -> None:
        self.speed = speed
        self.paused = False
        self._anchor_wall, self._anchor_position = time.perf_counter(), 0.0

    def reset(self, position: float) -> None:
        self._anchor_wall, self._anchor_position = time.perf_counter(), position

    def position(self) -> float:
        if self.paused:
            return self._anchor_position
        if self.speed == math.inf:
            return math.inf
        return self._anchor_position + (time.perf_counter() - self._anchor_wall) * self.speed

    def deadline(self, position: float) -> float:
        """On the scale of `time.perf_counter`."""
        return math.inf if self.paused else self._anchor_wall + (position - self._anchor_position) / self.speed


async def sleep_towards(deadline: float, wake: Signal) -> None:
    """Sleep until `deadline`, or for less: call again while it has not come. `wake` cuts it short."""
    left = deadline - time.perf_counter()
    if left > _PRECISE_S:
        await wake.wait(trio.current_time() + (left - _PRECISE_S) * (1 - _OVERSHOOT))
        return
    if left > _SPIN_S:
        time.sleep(left - _SPIN_S)
    while time.perf_counter() < deadline:
        pass
