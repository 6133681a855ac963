"""`convert` and `mutate`: a source into another file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from scproxy.api.loading import SourceLike, StrPath, load
from scproxy.errors import InputError
from scproxy.faults.effect import Medium
from scproxy.faults.setup import Faults, FaultSetup
from scproxy.files.access import check_output
from scproxy.outputs.faulted import undone_by_ticks
from scproxy.outputs.writing import COMPACT_FORMATS, RECORDING, Written, output_format, write_faulted, write_plain
from scproxy.timeline.options import resolve_tolerances


def convert(
    source: SourceLike | Sequence[SourceLike],
    output: StrPath,
    *,
    tolerance: float | Mapping[str, float] | None = None,
    only: Iterable[str] | str | None = None,
    name: str | None = None,
    xcode: bool = False,
    force: bool = False,
) -> Written:
    """Write a source, or several end to end. The extension picks the format.

    That is a scenario (.json), a route (.route), a recording (.jsonl), or .gpx, .geojson or .csv. A scenario or a
    route is within `tolerance` of every sample, at that sample's time. `only` names fields to keep, and `name` names
    the result. With `xcode`, a GPX file has the waypoints that Xcode plays.
    """
    path = Path(output)
    has_tolerance = tolerance is not None and tolerance != {}
    tolerances = resolve_tolerances(tolerance) if has_tolerance else None
    format = output_format(path, xcode=xcode)
    if tolerances and format not in COMPACT_FORMATS:
        raise InputError(
            f"--tolerance is for a .json scenario or a .route; a {path.suffix} file keeps every sample, so leave it out"
        )

    if name is not None:
        _check_name(name, path, format)
    loaded = load(source)
    check_output(path, inputs=loaded.paths, force=force)
    return write_plain(loaded, path, format, tolerances, only, name)


def _check_name(name: str, path: Path, format: str) -> None:
    if not name.strip():
        raise InputError("--name needs some text")
    if format in (RECORDING, "csv"):
        raise InputError(f"a {path.suffix} file has no place for --name; it is for a scenario, a route, GPX or GeoJSON")


def mutate(source: SourceLike, output: StrPath, faults: Faults, *, xcode: bool = False, force: bool = False) -> Written:
    """Apply faults to a source, and write what the agent would have received.

    The extension picks the format, as for `convert`. A scenario keeps every noisy sample.
    """
    path = Path(output)
    setup = FaultSetup(faults)
    format = output_format(path, xcode=xcode)
    if not setup.summary:
        raise InputError("mutate needs a fault: give --noise, --drop or --faults")
    check_faults_fit(setup, format=format)

    loaded = load(source)
    check_output(path, inputs=[*loaded.paths, *setup.files], force=force)
    return write_faulted(loaded, path, format, setup)


def check_faults_fit(setup: FaultSetup, *, format: str) -> None:
    """Refuses a fault whose effect a file of this format cannot hold."""
    for entry in setup.entries:
        needs = {action.kind: action.needs for action in entry.actions}
        if entry.detach_on_start is not None:
            needs["call"] = Medium.CONNECTION
        for kind, medium in needs.items():
            fault = entry.name if entry.built_in else f"the {kind} in '{entry.name}'"
            if medium == Medium.CONNECTION:
                raise InputError(f"{fault} only has meaning on a live connection; use it with record or replay")
            if medium == Medium.COMMANDS and format in COMPACT_FORMATS:
                raise undone_by_ticks(fault)
