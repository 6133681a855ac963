"""What lockstep adds to a replay: ticks among its steps, and the date from which they count."""

import math
import time

from scproxy.errors import InputError
from scproxy.net.tasks import Signal
from scproxy.player.account import Due
from scproxy.player.steps import Step, Tick
from scproxy.protocol.fields import FRAME_RATE
from scproxy.text import iso_time

# The targets' clocks move at least this often by the run's clock, and no target gets further ahead of another.
TICK_S = 1
# They also move at least this often by the wall clock, so that a page which is watched looks alive.
_WALL_TICK_S = 0.05
_SCREEN_HZ = 60
_LOWEST_FRAME_RATE_HZ = 1
# A Unix time as a float is true to about a microsecond.
_SAME_TIME_MS = 0.002


class Ticker:
    """The stage that moves the targets' clocks before anything happens to them."""

    def __init__(self) -> None:
        self._last = Tick(0, running=False)

    @staticmethod
    def interval(speed: float) -> float:
        return min(TICK_S, _WALL_TICK_S * speed)

    def before(self, steps: list[Step], t: float) -> list[Step]:
        """Values always follow a running clock, also at the moment of a stop, so that nothing slips in between them."""
        must_start = not self._last.running and any(type(step) is Due and step.line for step in steps)
        if t > self._last.t or must_start:
            self._last = Tick(t, running=True)
            return [self._last, *steps]
        return steps

    def stands_at(self, t: float) -> bool:
        return self._last == Tick(t, running=False)

    def stop(self, t: float) -> Tick:
        self._last = Tick(t, running=False)
        return self._last


def usual_frame_rate(speed: float) -> float:
    """Animation frames in a second of the run: those that a screen would show at that speed."""
    return min(max(_SCREEN_HZ / speed, _LOWEST_FRAME_RATE_HZ), FRAME_RATE.high)


class RunDate:
    """The Unix time of a run. It begins at --date, or else at the latest of now and the targets' own clocks."""

    def __init__(self, given: float | None, *, targets: int) -> None:
        self._is_given = given is not None
        self._start_ms = 0.0 if given is None else 1000 * given
        # The targets whose clocks have still to be heard.
        self._awaited = set() if self._is_given else set(range(targets))
        self._settled = Signal()

    def unix_ms(self, t: float) -> float:
        """At a time played."""
        return round(self._start_ms + t * 1000, 3)

    def time_played(self, unix_ms: float) -> float:
        return round((unix_ms - self._start_ms) / 1000, 6)

    def hear(self, target: int, unix_ms: float | None = None) -> None:
        """A target has told its time, or has none to tell."""
        if target not in self._awaited:
            return
        self._awaited.remove(target)
        now_ms = 1000 * math.ceil(time.time())  # A whole second, so that runs agree.
        self._start_ms = max(self._start_ms, now_ms, unix_ms or 0)
        self._settled.notify()

    async def wait_until_settled(self) -> None:
        while self._awaited:
            await self._settled.wait()

    def move_on(self, unix_ms: float, *, t: float) -> bool:
        """Let this be the date at a time played, so as to join another run. Returns whether that is a later one."""
        if unix_ms < self.unix_ms(t) + _SAME_TIME_MS:
            return False
        if self._is_given and t == 0:
            own = iso_time(self._start_ms / 1000)
            other = iso_time(unix_ms / 1000)
            raise InputError(f"one run begins at {own} and another is at {other}; give them all the same --date")
        self._start_ms = round(unix_ms, 3) - t * 1000
        return True


def no_clock(target: str) -> InputError:
    return InputError(f"{target} has no clock to set; --lockstep works with chrome, nmea and sim")
