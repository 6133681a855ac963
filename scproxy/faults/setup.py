"""The faults of one run, as users ask for them."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile
from os import PathLike
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, Protocol

import scproxy.faults
from scproxy.errors import InputError
from scproxy.faults.engine import Engine
from scproxy.faults.schedule import Entry
from scproxy.protocol.fields import LARGEST, Message
from scproxy.protocol.stream import Command
from scproxy.text import unknown_choice

if TYPE_CHECKING:
    from scproxy.faults.plan import Plan

log = logging.getLogger(__name__)

PlanLike = str | PathLike[str] | Mapping[str, Any]
# Takes a command, its time and a seeded generator. Returns the command to send, or None to drop it.
CustomAction = Callable[[Message, float, Random], Message | None]
MAX_SEED = 2**63 - 1


class HasHistory(Protocol):
    """Something to play, which can tell what it sends before a position."""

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
        if not isinstance(faults := faults or Faults(), Faults):
            raise InputError(f'faults must be a Faults, such as Faults(plan="tunnel"), not a {type(faults).__name__}')
        self.seed = int.from_bytes(os.urandom(4)) % 10**6 if faults.seed is None else faults.seed
        if abs(self.seed) > MAX_SEED:
            raise InputError(f"--seed must be within ±{MAX_SEED}")
        if not 0 <= (faults.noise or 0) <= LARGEST:
            raise InputError(f"--noise is a distance in metres, 0 or more, not {faults.noise}")
        if not 0 <= (faults.drop or 0) <= 1:
            raise InputError(f"--drop is a probability from 0 to 1, such as 0.1 for a tenth, not {faults.drop}")
        self.files: list[Path] = []
        # What was asked for, as it goes into a recording's header or a report.
        self.summary: dict[str, Any] = {}
        self.entries: list[Entry] = []
        if plans := [faults.plan] if isinstance(faults.plan, str | PathLike | Mapping) else faults.plan:
            self._add_plans(plans)
        if faults.custom or faults.noise is not None or faults.drop is not None:
            self._add_built_ins(faults)

    @property
    def has_areas(self) -> bool:
        return any(entry.within for entry in self.entries)

    def engine(self) -> Engine:
        return Engine(self.entries, self.seed)

    def engine_at(
        self, program: HasHistory, position: float, speed: float = 1, wanted: Callable[[], bool] = lambda: True
    ) -> Engine:
        """An engine that has seen all that comes before `position`, ready to take over there, while it is `wanted`."""
        engine = self.engine()
        engine.catch_up(takewhile(lambda _: wanted(), program.history(position, speed, engine.channels)), position)
        return engine

    def header(self) -> dict[str, Any]:
        return {"seed": self.seed} | ({"faults": self.summary} if self.summary else {})

    def warn_never_due(self, names: Sequence[str]) -> None:
        for entry in self.entries:
            if entry.name in names:
                causes = ["nothing started it by hand"] if entry.start is None else []
                causes += ["its time is outside the run"] if entry.start or entry.duration or not entry.within else []
                causes += ["the position was not inside its area"] if entry.within else []
                cause = ", or ".join(causes[:1] if entry.start is None and not entry.within else causes)
                log.warning("the fault '%s' never came due: %s", entry.name, cause)

    def _add_plans(self, given: Sequence[PlanLike]) -> None:
        from scproxy.faults.plan import Plan, parse_plan

        plans = []
        for each in given:
            if isinstance(each, Mapping):
                plans.append(parse_plan(dict(each), "the fault plan"))
            else:
                path = Path(each)  # A file of that name wins over a preset.
                is_file = not isinstance(each, str) or path.suffix or len(path.parts) > 1 or path.is_file()
                self.files.append(path if is_file else preset_path(str(each)))
                plans.append(load_plan(self.files[-1]))
        plan = reduce(Plan.followed_by, plans)
        self.summary["plan"] = plan.model_dump(mode="json", by_alias=True, exclude_unset=True)
        self.entries += plan.entries()

    def _add_built_ins(self, faults: Faults) -> None:
        """Their values have been checked, and pydantic is slow to prepare a check."""
        from scproxy.faults.actions.custom import Custom
        from scproxy.faults.actions.drop import Drop
        from scproxy.faults.actions.noise import Noise

        if faults.custom:
            self.summary["custom"] = [getattr(function, "__name__", "") for function in faults.custom]
            self.entries.append(Entry("custom", [Custom(function=each) for each in faults.custom], built_in=True))
        if faults.noise is not None:
            self.summary["noise"] = faults.noise
            self.entries.append(Entry("--noise", [Noise.model_construct(std=faults.noise)], built_in=True))
        if faults.drop is not None:
            self.summary["drop"] = faults.drop
            self.entries.append(Entry("--drop", [Drop.model_construct(probability=faults.drop)], built_in=True))


def presets() -> dict[str, Path]:
    folder = Path(scproxy.faults.__file__).parent / "presets"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def preset_path(name: str) -> Path:
    if name.lower() not in presets():
        raise InputError(unknown_choice("preset", name, presets()))
    return presets()[name.lower()]


def load_plan(path: Path) -> "Plan":
    from scproxy.faults.plan import parse_plan
    from scproxy.files.documents import read_document

    return parse_plan(read_document(path), str(path))
