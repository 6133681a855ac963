"""When one entry of a plan is active: while its times say so, and the true position is inside its area."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from random import Random
from typing import TYPE_CHECKING

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION

if TYPE_CHECKING:
    from scproxy.faults.model import Action  # It needs pydantic, which `record` starts without.

# Jitter may cancel a whole period, and time has to move on between two starts.
_SHORTEST_GAP_S = 0.001


class Layer(IntEnum):
    """Where an entry comes from. The layers act in this order."""

    PLAN = 0
    CUSTOM = 1
    NOISE = 2
    DROP = 3
    LOSE = 4


@dataclass(frozen=True)
class Entry:
    """One named fault of a plan, with its defaults settled."""

    name: str
    actions: "list[Action]"
    start: float | None = 0  # None waits for a manual start.
    duration: float | None = None  # None lasts until stopped.
    period: float | None = None
    jitter: float = 0
    run_limit: int | None = None
    # True detaches the connection, False attaches it, and None leaves it.
    detach_on_start: bool | None = None
    detach_on_stop: bool | None = None
    # Whether a latitude and longitude are inside its area.
    within: Callable[[float, float], bool] | None = None
    layer: Layer = Layer.PLAN

    @property
    def built_in(self) -> bool:
        """An entry that no plan has made gives no events, and cannot be started or stopped by its name."""
        return self.layer != Layer.PLAN

    @property
    def channels(self) -> set[str | None]:
        """Those whose commands it has to see."""
        channels = {channel for action in self.actions for channel in action.channels}
        if self.within:
            channels.add(LOCATION)
        return channels

    @property
    def is_manual(self) -> bool:
        return self.start is None


class Schedule:
    """The state of one entry as time goes on."""

    def __init__(self, entry: Entry, seed: int, *, origin: float = 0) -> None:
        """The entry's times count from `origin`."""
        self.entry = entry
        self.active = False
        # Whether a tester has started or stopped it.
        self.by_hand = False
        self.runs = 0
        # When it last became active.
        self.since = 0.0
        self._random = Random(repr((seed, entry.name, "schedule")))
        self._on_time = False
        self._inside = entry.within is None
        self._stop_at = math.inf
        if entry.start is None or self._used_up:
            self._start_at = math.inf
        else:
            self._start_at = origin + entry.start

    @property
    def due(self) -> float:
        return min(self._start_at, self._stop_at)

    def step(self) -> None:
        """Take the step that is due. A stop goes before a start."""
        t = self.due
        if self._stop_at <= self._start_at:
            self._end_period()
            return
        if not self._on_time:
            self._begin_period(t)
            if self._inside:
                self._activate(t)
        self._plan_next(t)

    def move_to(self, t: float, lat: float, lng: float) -> None:
        """Only a crossing counts, so what was started or stopped by hand stays so until the next one."""
        if self.entry.within is None:
            return
        inside = self.entry.within(lat, lng)
        if inside == self._inside:
            return
        self._inside = inside
        if not inside:
            self.active = False
        elif self._on_time and not self.active and not self._used_up:
            self._activate(t)

    def start_by_hand(self, t: float) -> None:
        if self.active:
            return
        if self._used_up:
            raise InputError(f"'{self.entry.name}' has reached its run_limit of {self.entry.run_limit}")
        self.by_hand = True
        self._begin_period(t)
        # Starting a manual entry that has an area arms it. Any other is forced on, wherever the position is.
        if self._inside or not self.entry.is_manual:
            self._activate(t)
        if self.entry.is_manual or self._used_up:
            self._plan_next(t)

    def stop_by_hand(self, *, for_good: bool = False) -> None:
        self.by_hand = self.by_hand or self.active
        self.active = False
        if for_good or self.entry.is_manual:
            self._start_at = math.inf
        if for_good or self.entry.is_manual or not self.entry.within:
            self._end_period()

    def carry_on_from(self, other: "Schedule", t: float, moved_by: float) -> None:
        """Be at `t` as `other` is, as if the clock had not jumped. An area still goes by the new position."""
        if self.entry.within and not self.entry.is_manual:
            return  # What was done to it by hand lasts only until the position crosses its edge, or jumps.
        self.by_hand = other.by_hand
        self.runs = other.runs
        self.since = other.since + moved_by
        self._on_time = other._on_time
        self._start_at = other._start_at + moved_by
        self._stop_at = other._stop_at + moved_by
        self.active = other.active and self._inside
        if self._on_time and self._inside and not other.active and not self._used_up:
            self._activate(t)

    @property
    def _used_up(self) -> bool:
        return self.entry.run_limit is not None and self.runs >= self.entry.run_limit

    def _begin_period(self, t: float) -> None:
        self._on_time = True
        self._stop_at = math.inf if self.entry.duration is None else round(t + self.entry.duration, 6)

    def _end_period(self) -> None:
        self.active = False
        self._on_time = False
        self._stop_at = math.inf

    def _activate(self, t: float) -> None:
        self.active = True
        self.since = t
        self.runs += 1

    def _plan_next(self, t: float) -> None:
        if self.entry.period is None or self._used_up:
            self._start_at = math.inf
            return
        gap = self.entry.period + self._random.uniform(-self.entry.jitter, self.entry.jitter)
        self._start_at = round(t + max(gap, _SHORTEST_GAP_S), 6)
