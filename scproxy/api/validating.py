"""`validate` and `schema`: help with the files that people write by hand."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from scproxy.api.loading import StrPath, load
from scproxy.errors import InputError, InvalidDocumentError
from scproxy.files.access import YAML_SUFFIXES, read_bytes
from scproxy.files.documents import is_plan, read_document
from scproxy.scenario.document import read_scenario
from scproxy.scenario.model import scenario_schema
from scproxy.sources.detect import detect_kind

DocumentKind = Literal["scenario", "plan", "route"]
# What each is called, and the command that checks it.
_OTHER_SOURCES = {"recording": ("a recording", "lint"), "trace": ("a field trace", "info")}


@dataclass(frozen=True)
class Validation:
    kind: DocumentKind
    errors: list[str]
    warnings: list[str]


def validate(path: StrPath) -> Validation:
    """Check a scenario, a fault plan or a route. Only a file that cannot be read at all raises."""
    file = Path(path)
    is_yaml = file.suffix.lower() in YAML_SUFFIXES
    # As far as it is known when an error comes.
    kind: DocumentKind = "plan" if is_yaml else "scenario"
    warnings: list[str] = []
    try:
        if not is_yaml and _is_route(file):
            kind = "route"
            load(file)
        else:
            document = read_document(file)
            if is_yaml or is_plan(document):
                kind = "plan"
                _check_plan(document, file)
            else:
                _, warnings = read_scenario(document, str(file), advise=True)
    except InvalidDocumentError as error:
        _refuse_other_sources(file)
        return Validation(kind, errors=error.problems, warnings=[])
    return Validation(kind, errors=[], warnings=warnings)


def json_schema(kind: DocumentKind) -> dict[str, Any]:
    from scproxy.faults.plan import PLAN  # pydantic is slow to import.

    schema = PLAN.json_schema() if kind == "plan" else scenario_schema()
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _is_route(file: Path) -> bool:
    # An empty object is Google's way to say that there is no route, but here it is more likely a scenario's start.
    return detect_kind(file, None) == "route" and read_bytes(file).strip() != b"{}"


def _refuse_other_sources(file: Path) -> None:
    """A recording or a field trace is no broken scenario, and the errors of one would mislead."""
    try:
        kind = detect_kind(file, None)
        if kind not in _OTHER_SOURCES:
            return
        load(file)
    except InputError:
        return
    what, command = _OTHER_SOURCES[kind]
    raise InputError(f"{file} is {what}, and validate checks scenarios, plans and routes; use `scproxy {command}`")


def _check_plan(document: Any, file: Path) -> None:
    from scproxy.faults.plan import parse_plan  # pydantic is slow to import.

    parse_plan(document, str(file))
