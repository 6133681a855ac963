"""The faults of one run, as users ask for them."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from scproxy.errors import InputError
from scproxy.protocol.fields import LARGEST, Message

if TYPE_CHECKING:
    from scproxy.faults.engine import Engine
    from scproxy.faults.schedule import Entry

# Takes a command, its time and a seeded generator. Returns the command to send, or None to drop it.
CustomAction = Callable[[Message, float, Random], Message | None]
MAX_SEED = 2**63 - 1


@dataclass(frozen=True, kw_only=True)
class Faults:
    """Faults apply in this order: `plan`, `custom`, `noise`, `drop`.

    `plan` is a file, the name of a preset, or a mapping in the shape of a plan file.
    """

    noise: float | None = None
    drop: float | None = None
    plan: str | PathLike[str] | Mapping[str, Any] | None = None
    custom: Sequence[CustomAction] = ()
    seed: int | None = None


class FaultRun:
    """Faults with their plan loaded and their seed chosen. Nothing heavy is imported when there are none."""

    def __init__(self, faults: Faults | None) -> None:
        faults = faults or Faults()
        self.seed = secrets.randbelow(10**6) if faults.seed is None else faults.seed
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
        if faults.plan is not None:
            self._add_plan(faults.plan)
        if faults.custom or faults.noise is not None or faults.drop is not None:
            self._add_built_ins(faults)

    def engine(self) -> "Engine | None":
        if not self.entries:
            return None
        from scproxy.faults.engine import Engine

        return Engine(self.entries, self.seed)

    def header(self) -> dict[str, Any]:
        return {"seed": self.seed} | ({"faults": self.summary} if self.summary else {})

    def _add_plan(self, given: str | PathLike[str] | Mapping[str, Any]) -> None:
        from scproxy.faults.plan import parse_plan
        from scproxy.sources.plans import load_plan, plan_path

        if isinstance(given, Mapping):
            plan = parse_plan(dict(given), "the fault plan")
        else:
            self.files.append(plan_path(given) if isinstance(given, str) else Path(given))
            plan = load_plan(self.files[0])
        self.summary["plan"] = plan.model_dump(mode="json", by_alias=True, exclude_unset=True)
        self.entries += plan.entries()

    def _add_built_ins(self, faults: Faults) -> None:
        from scproxy.faults.actions.custom import Custom
        from scproxy.faults.actions.drop import Drop
        from scproxy.faults.actions.noise import Noise
        from scproxy.faults.schedule import Entry

        if faults.custom:
            self.summary["custom"] = [getattr(function, "__name__", "") for function in faults.custom]
            self.entries.append(Entry("custom", [Custom(function=each) for each in faults.custom], built_in=True))
        if faults.noise is not None:
            self.summary["noise"] = faults.noise
            self.entries.append(Entry("--noise", [Noise(std=faults.noise)], built_in=True))
        if faults.drop is not None:
            self.summary["drop"] = faults.drop
            self.entries.append(Entry("--drop", [Drop(probability=faults.drop)], built_in=True))
