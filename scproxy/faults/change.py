"""The plans, the noise or the drop of a run as one checked value: from its options, or from an action while it runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from scproxy.errors import InputError
from scproxy.faults.plan_files import PlanLike, load_plans
from scproxy.faults.schedule import Entry, Layer
from scproxy.protocol.fields import LARGEST
from scproxy.text import printable, shorten

# Each action that changes the faults of a run, with how its usage names the argument.
CHANGE_ACTIONS = {"noise": "METRES", "drop": "PROBABILITY", "faults": "PLAN|PRESET|none"}


@dataclass(frozen=True, eq=False)
class FaultChange:
    """The entries that take the place of all others in their layer."""

    layer: Layer
    entries: tuple[Entry, ...]
    # For a recording, with the keys of its header: {"noise": 5}, {"drop": 0.1}, {"plan": {...}} or {"plan": None}.
    details: dict[str, Any]
    # As the action that makes it, such as "noise 5". It names no folder.
    words: str
    files: tuple[Path, ...] = ()

    def __str__(self) -> str:
        return self.words


def parse_change(action: str, argument: Any) -> FaultChange:
    """One of `CHANGE_ACTIONS`, with its argument as text or as Python gives it. A plan is read here."""
    if action == "noise":
        return noise_change(argument, name="noise")
    if action == "drop":
        return drop_change(argument, name="drop")
    if isinstance(argument, str) and argument.strip().lower() == "none":
        return plan_change(None)
    return plan_change(argument)


def noise_change(given: float | str, *, name: str = "--noise") -> FaultChange:
    metres = _number(given.strip().removesuffix("m") if isinstance(given, str) else given)
    if not 0 <= metres <= LARGEST:
        raise InputError(f"{name} is a distance in metres, 0 or more, not {shorten(str(given))}")
    from scproxy.faults.actions.noise import Noise

    # The value has been checked, and pydantic is slow to prepare a check.
    entry = Entry("--noise", actions=[Noise.model_construct(std=metres)], layer=Layer.NOISE)
    return FaultChange(Layer.NOISE, entries=(entry,), details={"noise": metres}, words=f"noise {metres:g}")


def drop_change(given: float | str, *, name: str = "--drop") -> FaultChange:
    probability = _number(given)
    if not 0 <= probability <= 1:
        raise InputError(f"{name} is a probability from 0 to 1, such as 0.1 for a tenth, not {shorten(str(given))}")
    from scproxy.faults.actions.drop import Drop

    entry = Entry("--drop", actions=[Drop.model_construct(probability=probability)], layer=Layer.DROP)
    return FaultChange(Layer.DROP, entries=(entry,), details={"drop": probability}, words=f"drop {probability:g}")


def plan_change(given: PlanLike | Sequence[PlanLike] | None) -> FaultChange:
    plans = [given] if isinstance(given, str | PathLike | Mapping) else given
    if not plans:
        return FaultChange(Layer.PLAN, entries=(), details={"plan": None}, words="faults none")
    plan, files = load_plans(plans)
    names = ["(a plan)" if isinstance(each, Mapping) else printable(Path(each).name) for each in plans]
    return FaultChange(
        Layer.PLAN,
        entries=tuple(plan.entries()),
        details={"plan": plan.model_dump(mode="json", by_alias=True, exclude_unset=True)},
        words=f"faults {', '.join(names)}",
        files=tuple(files),
    )


def _number(given: float | str) -> float:
    """A plain float, also from text or from numpy. NaN, which is in no range, stands for anything else."""
    try:
        return float(given)
    except (TypeError, ValueError, OverflowError):
        return math.nan
