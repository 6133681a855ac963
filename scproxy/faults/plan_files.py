"""Finding and reading fault plans: files, presets and mappings."""

from collections.abc import Mapping, Sequence
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scproxy.errors import InputError
from scproxy.text import unknown_choice

if TYPE_CHECKING:
    from scproxy.faults.plan import Plan  # It needs pydantic, which `record` starts without.

PlanLike = str | PathLike[str] | Mapping[str, Any]


def presets() -> dict[str, Path]:
    folder = Path(__file__).parent / "presets"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def preset_path(name: str) -> Path:
    if name.lower() not in presets():
        raise InputError(unknown_choice("preset", name, presets()))
    return presets()[name.lower()]


def load_plan(path: Path) -> "Plan":
    from scproxy.faults.plan import parse_plan
    from scproxy.files.documents import read_document

    return parse_plan(read_document(path), str(path))


def load_plans(given: Sequence[PlanLike]) -> tuple["Plan", list[Path]]:
    """The plans as one, and the files that were read for it."""
    from scproxy.faults.plan import Plan, parse_plan

    plans = []
    files = []
    for each in given:
        if isinstance(each, Mapping):
            plans.append(parse_plan(dict(each), "the fault plan"))
        else:
            path = _path_of(each)
            files.append(path)
            plans.append(load_plan(path))
    return reduce(Plan.followed_by, plans), files


def _path_of(given: str | PathLike[str]) -> Path:
    """A bare word is a preset, unless there is a file of that name."""
    path = Path(given)
    is_bare_word = isinstance(given, str) and not path.suffix and len(path.parts) <= 1
    if is_bare_word and not path.is_file():
        return preset_path(str(given))
    return path
