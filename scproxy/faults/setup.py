"""The faults of one run, as users ask for them."""

import logging
import operator
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from random import Random
from typing import Any, Protocol

from scproxy.errors import InputError
from scproxy.faults.change import FaultChange, drop_change, noise_change, plan_change
from scproxy.faults.engine import Engine
from scproxy.faults.hiding_places import without_places
from scproxy.faults.outcomes import Outcome
from scproxy.faults.plan_files import PlanLike
from scproxy.faults.schedule import Entry, Layer
from scproxy.faults.seeking import SeekableEngine
from scproxy.protocol.fields import Message
from scproxy.protocol.stream import Command

log = logging.getLogger(__name__)

# Takes a command, its time and a seeded generator. Returns the command to send, or None to drop it.
CustomAction = Callable[[Message, float, Random], Message | None]
MAX_SEED = 2**63 - 1
# A seed of our own choosing is short enough to type.
_OWN_SEEDS = 10**6


class HasHistory(Protocol):
    """Something to play, which can tell what it sends before a position."""

    @property
    def start(self) -> float:
        """Where the run begins. What comes earlier in the source is left out of it."""

    def history(self, position: float, speed: float, channels: Collection[str | None]) -> Iterator[Command]: ...


@dataclass(frozen=True, kw_only=True)
class Faults:
    """Faults apply in this order: `plan`, `custom`, `noise`, `drop`.

    `plan` is a file, the name of a preset, or a mapping in the shape of a plan file, or a list of these.
    """

    noise: float | None = None
    drop: float | None = None
    plan: PlanLike | Sequence[PlanLike] | None = None
    custom: Sequence[CustomAction] = ()
    seed: int | None = None


class FaultSetup:
    """Faults with their plan loaded and their seed chosen. Nothing heavy is imported when there are none."""

    def __init__(self, faults: Faults | None = None) -> None:
        faults = faults or Faults()
        if not isinstance(faults, Faults):
            raise InputError(f'faults must be a Faults, such as Faults(plan="tunnel"), not a {type(faults).__name__}')
        self.seed = _chosen_seed(faults.seed)
        self.files: list[Path] = []
        # What was asked for at the start, as it goes into a recording's header or a report.
        self.summary: dict[str, Any] = {}
        # The entries that apply now, in their order.
        self.entries: list[Entry] = []

        plans = plan_change(faults.plan)
        if plans.details["plan"] is not None:
            self._begin_with(plans)
        if faults.custom:
            self._add_custom(faults.custom)
        if faults.noise is not None:
            self._begin_with(noise_change(faults.noise))
        if faults.drop is not None:
            self._begin_with(drop_change(faults.drop))

    @property
    def has_areas(self) -> bool:
        return any(entry.within for entry in self.entries)

    def engine(self) -> SeekableEngine:
        return SeekableEngine(self.entries, self.seed)

    def engine_at(
        self,
        program: HasHistory,
        position: float,
        speed: float = 1,
        wanted: Callable[[], bool] = lambda: True,
        *,
        earlier: SeekableEngine | None = None,
    ) -> SeekableEngine:
        """An engine that has seen all that comes before `position`, ready to take over there from an `earlier` one.

        It gives up once it is no longer `wanted`.
        """
        engine = earlier.from_the_start() if earlier else self.engine()
        history = program.history(position, speed, frozenset(engine.channels))
        engine.catch_up(takewhile(lambda _: wanted(), history), position, start=program.start)
        return engine

    def change(self, change: FaultChange, engine: Engine, t: float, *, idle: bool = True) -> list[Outcome]:
        """Change the faults of the engine that is running, and of those for the sources that follow."""
        self._take_entries(change)
        return engine.change(change, t, idle=idle)

    def header(self, *, hide_places: bool = False) -> dict[str, Any]:
        """`hide_places` is for a source that is moved or trimmed, whose true places a plan's areas could tell."""
        if not self.summary:
            return {"seed": self.seed}
        return {"seed": self.seed, "faults": without_places(self.summary) if hide_places else self.summary}

    def warn_never_due(self, names: Sequence[str]) -> None:
        for entry in self.entries:
            if entry.name in names and not entry.built_in:
                log.warning("the fault '%s' never came due: %s", entry.name, ", or ".join(_why_never_due(entry)))

    def _begin_with(self, change: FaultChange) -> None:
        self.summary |= change.details
        self.files += change.files
        self._take_entries(change)

    def _take_entries(self, change: FaultChange) -> None:
        kept = [entry for entry in self.entries if entry.layer != change.layer]
        self.entries = sorted([*kept, *change.entries], key=lambda entry: entry.layer)

    def _add_custom(self, functions: Sequence[CustomAction]) -> None:
        from scproxy.faults.actions.custom import Custom

        self.summary["custom"] = [getattr(function, "__name__", "") for function in functions]
        self.entries.append(Entry("custom", actions=[Custom(function=each) for each in functions], layer=Layer.CUSTOM))


def _chosen_seed(given: int | None) -> int:
    if given is None:
        return int.from_bytes(os.urandom(4)) % _OWN_SEEDS
    try:
        seed = operator.index(given)  # A plain int, also from numpy.
    except TypeError:
        raise InputError(f"the seed must be a whole number, not {given!r}") from None
    if abs(seed) > MAX_SEED:
        raise InputError(f"--seed must be within ±{MAX_SEED}")
    return seed


def _why_never_due(entry: Entry) -> list[str]:
    """Each cause that is possible."""
    causes = []
    if entry.is_manual:
        causes.append("nothing started it by hand")
    if entry.within:
        if entry.start or entry.duration:
            causes.append("its time is outside the run")
        causes.append("the position was not inside its area")
    return causes or ["its time is outside the run"]
