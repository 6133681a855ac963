"""The wall clock of a replay. Ctrl-Z or a sleeping laptop takes no time on it, so it brings no burst."""

import math
import sys
import threading
import time
from collections.abc import Callable

import trio

from scproxy.net.tasks import Signal

_HEARTBEAT_S = 0.1
# The heartbeat has been missed for so long that the process cannot have been running.
_SUSPENDED_S = 0.5
# trio's timers round up to a millisecond, so the last stretch is a plain blocking sleep.
_PRECISE_S = 0.0015
# On Windows they tick every 15.6 ms, while `time.sleep` stays precise.
_TIMER_SLACK_S = 0.017 if sys.platform == "win32" else _PRECISE_S
# Long sleeps overshoot in proportion to their length.
_OVERSHOOT = 0.002
# A sleep ends this early. That is time enough to wake, and to get a command ready to leave at its deadline.
_LEAD_S = 0.00018


class AwakeClock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._asleep_s = 0.0
        # The last heartbeat, by the wall and by the processor time of this process.
        self._beat_at = math.inf
        self._beat_cpu = 0.0

    def now(self) -> float:
        now = time.perf_counter()
        if now - self._beat_at > _SUSPENDED_S:
            return self._beat()
        return now - self._asleep_s

    def start(self, is_over: Callable[[], bool]) -> None:
        """The heartbeat has a thread of its own, so that it goes on while the replay's loop is merely slow."""

        def beat() -> None:
            while not is_over():
                self._beat()
                time.sleep(_HEARTBEAT_S)

        threading.Thread(target=beat, daemon=True).start()

    async def sleep_towards(self, deadline: float, wake: Signal) -> None:
        """Sleep until the deadline `is_near`, or for less: call again until then. `wake` cuts it short."""
        left = deadline - self.now()
        if left > _TIMER_SLACK_S:
            await wake.wait(trio.current_time() + (left - _TIMER_SLACK_S) * (1 - _OVERSHOOT))
        elif left > _LEAD_S:
            time.sleep(min(left - _LEAD_S, _PRECISE_S))

    def is_near(self, deadline: float) -> bool:
        return deadline - _LEAD_S <= self.now()

    def spin_until(self, deadline: float) -> None:
        """For the last of a deadline that is near. No sleep is this precise."""
        while self.now() < deadline:
            pass

    def _beat(self) -> float:
        with self._lock:
            now = time.perf_counter()
            cpu = time.process_time()
            # Work that keeps the interpreter to itself stops the heartbeat too, but it uses the processor.
            idle = (now - self._beat_at) - (cpu - self._beat_cpu)
            if idle > _SUSPENDED_S:
                self._asleep_s += idle
            self._beat_at = now
            self._beat_cpu = cpu
            return now - self._asleep_s
