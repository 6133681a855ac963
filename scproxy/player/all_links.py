"""All the targets of a run as one: they carry out the playback's steps, and say how far ahead the run may get."""

import math
from collections.abc import Callable

from scproxy.faults.outcomes import ConnectionState
from scproxy.player.account import Account, Due
from scproxy.player.link import Link
from scproxy.player.lockstep import TICK_S, usual_frame_rate
from scproxy.player.settings import Settings
from scproxy.player.steps import Discard, Step, Tick
from scproxy.timeline.samples import MICROSECOND

# Commands sent in one go before other tasks get a turn.
_BATCH = 128
# In lockstep at a given speed, this many keep a target close to the run, and so to a pause.
_LOCKSTEP_BATCH = 16
# Commands that may wait for one target, because it is behind the others or a fault holds them back.
_MOST_QUEUED = 65_536


class AllLinks:
    def __init__(self, links: list[Link], settings: Settings, account: Account, speed: Callable[[], float]) -> None:
        self.all = links
        self._settings = settings
        self._account = account
        self._speed = speed
        # In lockstep, several targets must each have answered all before the next second is sent.
        self._keeps_in_step = settings.lockstep and len(links) > 1
        self._last_tick_t = 0.0

    @property
    def are_ready(self) -> bool:
        """Every target has been tried, and one is there. In lockstep, none is being waited for."""
        states = {link.state for link in self.all}
        if states & {"opening", "connecting"} or (self._settings.lockstep and "waiting" in states):
            return False
        return any(link.is_present for link in self.all)

    @property
    def have_failed(self) -> bool:
        """A target that has only a clock is no reason to go on once the others have failed."""
        with_values = [link for link in self.all if not link.has_only_a_clock] or self.all
        return all(link.state == "failed" for link in with_values)

    @property
    def are_idle(self) -> bool:
        return all(link.pending.is_empty for link in self.all)

    @property
    def furthest_t(self) -> float:
        """The time played up to which the next batch may go."""
        return self._last_tick_t + TICK_S + MICROSECOND if self._keeps_in_step else math.inf

    @property
    def batch_size(self) -> int:
        window = max(link.pending.window for link in self.all)
        is_close = self._settings.lockstep and self._speed() < math.inf
        return min(window, _LOCKSTEP_BATCH if is_close else _BATCH)

    @property
    def have_room(self) -> bool:
        """The quickest target sets the pace, until another is too far behind. In lockstep, the slowest does."""
        if self._keeps_in_step:
            return self.are_idle
        if self._settings.lockstep:
            pending = self.all[0].pending
            return not pending.queued and (self._speed() == math.inf or pending.in_flight <= _LOCKSTEP_BATCH)
        if any(link.pending.queued >= _MOST_QUEUED for link in self.all):
            return False
        return any(link.is_present and (link.is_paced or not link.pending.queued) for link in self.all)

    def refuse_clocks_alone(self) -> None:
        """Once all have connected: a run needs a target for its values."""
        if all(link.has_only_a_clock for link in self.all):
            for link in self.all:
                link.fail("nothing can be delivered: every target has only a clock")

    def queue(self, steps: list[Step]) -> None:
        """Tell the account, and get the commands ready for `flush`."""
        for step in steps:
            if type(step) is Due:
                self._account.add(step)
                if step.line is not None:
                    for link in self.all:
                        link.put(step)
            elif isinstance(step, Discard):
                self._account.add(step.command)
                for link in self.all:
                    link.skip(step.command, step.cause)
            elif isinstance(step, Tick):
                self._tick(step)
            elif isinstance(step, ConnectionState):
                for link in self.all:
                    link.follow(step)
            else:
                self._account.add(step)

    def flush(self) -> None:
        for link in self.all:
            link.flush()

    def carry_out(self, steps: list[Step]) -> None:
        self.queue(steps)
        self.flush()

    def _tick(self, tick: Tick) -> None:
        self._last_tick_t = tick.t
        frame_rate = self._settings.frame_rate or usual_frame_rate(self._speed())
        for link in self.all:
            link.set_clock(self._settings.date.unix_ms(tick.t), running=tick.running, frame_rate=frame_rate)
