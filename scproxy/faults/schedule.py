"""When one entry of a plan is active."""

import math
from dataclasses import dataclass
from random import Random

from scproxy.errors import InputError
from scproxy.faults.effect import Action

_SHORTEST_GAP_S = 0.001


@dataclass(frozen=True)
class Entry:
    name: str
    actions: list[Action]
    start: float | None = 0  # None waits for a manual start.
    duration: float | None = None  # None lasts until stopped.
    period: float | None = None
    jitter: float = 0
    run_limit: int | None = None
    # True detaches the connection, False attaches it, and None leaves it.
    detach_on_start: bool | None = None
    detach_on_stop: bool | None = None
    # --noise, --drop and custom actions are simply on: no events, and no live control.
    built_in: bool = False


class Schedule:
    def __init__(self, entry: Entry, seed: int) -> None:
        self.entry = entry
        self._seed = seed
        self._by_hand = False
        self._rewind()

    def _rewind(self) -> None:
        self._random = Random(repr((self._seed, self.entry.name, "schedule")))
        self.active = False
        self.runs = 0
        self.since = 0.0
        self._stop_at = math.inf
        self._start_at = math.inf if self.entry.start is None or self._used_up else self.entry.start

    @property
    def due(self) -> float:
        return min(self._start_at, self._stop_at)

    def step(self) -> bool:
        """Take the step that is due, and say whether `active` changed. A stop goes before a start."""
        if self._stop_at <= self._start_at:
            self.active, self._stop_at = False, math.inf
            return True
        t, skipped = self._start_at, self.active
        if not skipped:
            self._activate(t)
        self._plan_next(t)
        return not skipped

    def jump(self, t: float, moved_by: float) -> None:
        """Be as the plan has it at `t`; or, once steered by hand, carry on as if the clock had not moved."""
        if self._by_hand:
            self.since, self._start_at, self._stop_at = (
                at + moved_by for at in (self.since, self._start_at, self._stop_at)
            )
        else:
            self._rewind()
        while self.due <= t:
            self.step()

    def start_by_hand(self, t: float) -> None:
        if self._used_up:
            raise InputError(f"'{self.entry.name}' has reached its run_limit of {self.entry.run_limit}")
        self._by_hand = True
        self._activate(t)
        if self.entry.start is None or self._used_up:
            self._plan_next(t)

    def stop_by_hand(self, *, for_good: bool = False) -> None:
        self._by_hand = self._by_hand or self.active
        self.active, self._stop_at = False, math.inf
        if for_good or self.entry.start is None:
            self._start_at = math.inf

    @property
    def _used_up(self) -> bool:
        return self.entry.run_limit is not None and self.runs >= self.entry.run_limit

    def _activate(self, t: float) -> None:
        self.active, self.since = True, t
        self.runs += 1
        self._stop_at = math.inf if self.entry.duration is None else round(t + self.entry.duration, 6)

    def _plan_next(self, t: float) -> None:
        period, jitter = self.entry.period, self.entry.jitter
        if period is None or self._used_up:
            self._start_at = math.inf
        else:
            self._start_at = round(t + max(period + self._random.uniform(-jitter, jitter), _SHORTEST_GAP_S), 6)
