"""Opens a source for the other operations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from scproxy.errors import InputError
from scproxy.files.access import read_bytes
from scproxy.motion.driving import smoothed
from scproxy.routes.reading import load_route, route_text
from scproxy.sources.detect import detect_kind
from scproxy.sources.joining import JoinedSource
from scproxy.sources.source import Source
from scproxy.timeline.options import ReadOptions
from scproxy.units import parse_ground_speed, parse_moment, parse_place, parse_time

StrPath = str | PathLike[str]
# A path, a scenario as a dict, or what `load` returned.
SourceLike = Source | StrPath | Mapping[str, Any]


class _RouteText(str):
    """The text of a route, where `load` would take a path."""


def load(
    path: SourceLike | Sequence[SourceLike],
    *,
    start: float | str | None = None,
    end: float | str | None = None,
    hold_after: float | str | None = None,
    loss_after: float | str | None = None,
    ground_speed: float | str | None = None,
    original: bool = False,
    format: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    where: Mapping[str, object] | None = None,
    move_to: tuple[float, float] | str | None = None,
    derive_motion: bool = False,
    derive_sensors: bool = False,
    smooth: bool = False,
) -> Source:
    """Open a recording, a scenario, a route or a field trace; or a list of them, joined end to end.

    Numbers are seconds, or metres per second; text is read as on the command line.
    """
    options = ReadOptions(
        start=parse_moment(start or 0),
        end=_optional(parse_moment, end),
        hold_after=_optional(parse_time, hold_after),
        loss_after=_optional(parse_time, loss_after),
        ground_speed=_optional(parse_ground_speed, ground_speed),
        original=original,
        format=format,
        columns={name: str(column) for name, column in (columns or {}).items()},
        where={header: str(value) for header, value in (where or {}).items()},
        move_to=None if move_to is None else parse_place(move_to),
        derive_motion=derive_motion,
        derive_sensors=derive_sensors,
        smooth=smooth,
    )
    if len(given := _listed(path)) == 1:
        if isinstance(given[0], Source) and options != ReadOptions():
            raise InputError("that source is loaded already; pass its path to load it with other options")
        return _open_all(given, options)[0]
    # The part to take and the place to move to are those of the whole.
    parts = _open_all(given, replace(options, start=0, end=None, move_to=None))
    return JoinedSource(parts, ReadOptions(start=options.start, end=options.end, move_to=options.move_to))


def route(text: str, **read: Any) -> Source:
    """A source from the text of a route file, or of a routing engine's reply. It takes the keywords of `load`."""
    return load(_RouteText(text), **read)


def load_each(paths: Sequence[StrPath], **read: Any) -> list[Source]:
    """Sources that stay apart. `read` has the values of the command line's options, which are parsed already."""
    return _open_all(paths, ReadOptions(**{name: value for name, value in read.items() if value is not None}))


def load_pair(first: StrPath, second: StrPath, **read: Any) -> tuple[Source, Source]:
    """Two sources to compare. `move_to` places the first, and the second keeps its distance from it."""
    leader, other = load_each([first, second], **read)
    return leader, other.beside(leader)


def as_sources(given: SourceLike | Sequence[SourceLike]) -> list[Source]:
    return [load(each) for each in _listed(given)]


def _listed(given: SourceLike | Sequence[SourceLike]) -> list[SourceLike]:
    listed = [given] if isinstance(given, Source | str | PathLike | Mapping) else list(given)
    if not listed:
        raise InputError("the list of sources is empty")
    return listed


def _open_all(given: Sequence[SourceLike], options: ReadOptions) -> list[Source]:
    """An option passes over the sources that it is not for, unless that is all of them."""
    options = replace(options, format=options.format and options.format.lower())
    sources = [each if isinstance(each, Source) else _open(each, options) for each in given]
    kinds = {source.kind for source in sources if source not in given}
    if options.smooth and not ("route" in kinds or ("trace" in kinds and options.ground_speed)):
        raise InputError("--smooth is for a route, or a field trace under --ground-speed; others have their own times")
    if (options.columns or options.where) and "trace" not in kinds:
        raise InputError("--column and --where are for tables such as CSV, not for a route, a scenario or a recording")
    return sources


def _open(given: StrPath | Mapping[str, Any], options: ReadOptions) -> Source:
    """A mapping is a scenario. All but a recording is read at once, so that it fails early."""
    path = None if isinstance(given, Mapping | _RouteText) else Path(given)
    kind = detect_kind(path, options.format) if path else "route" if isinstance(given, str) else "scenario"
    format, label = None, str(path or f"the {kind}")
    if path and kind == "recording":
        from scproxy.sources.recorded import RecordingSource

        return RecordingSource(path, options)
    if path and kind == "trace":
        from scproxy.traces.formats import load_trace

        timeline, format, notices = load_trace(path, options)
        if options.smooth and options.ground_speed:
            timeline = smoothed(timeline, options.ground_speed)
    elif kind == "route":
        timeline, format, notices = load_route(route_text(path) if path else str(given), label, options)
    else:
        from scproxy.scenario.document import parse_scenario, read_scenario

        if isinstance(given, Mapping):
            timeline, notices = read_scenario(dict(given), label)
        else:
            timeline, notices = parse_scenario(read_bytes(Path(given)), label)
    name, paths = (path.resolve().name, [path]) if path else (timeline.name or kind, [])
    return Source(timeline, name=name, kind=kind, format=format, paths=paths, options=options, notices=notices)


def _optional(parse: Callable[[float | str], float], value: float | str | None) -> float | None:
    return None if value is None else parse(value)
