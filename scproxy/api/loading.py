"""Opens a source for the other operations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from scproxy.errors import InputError
from scproxy.files.access import read_bytes
from scproxy.motion.driven_timeline import smoothed
from scproxy.routes.reading import load_route, route_text
from scproxy.sources.detect import Kind, detect_kind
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
    given = listed_sources(path)
    if len(given) > 1:
        return _join(given, options)
    if isinstance(given[0], Source) and options != ReadOptions():
        raise InputError("that source is loaded already; pass its path to load it with other options")
    return _open_all(given, options)[0]


def route(text: str, **read: Any) -> Source:
    """A source from the text of a route file, or of a routing engine's reply. It takes the keywords of `load`."""
    return load(_RouteText(text), **read)


def load_each(paths: Sequence[StrPath], **read: Any) -> list[Source]:
    """Sources that stay apart. `read` has the values of the command line's options, which are parsed already."""
    given_options = {name: value for name, value in read.items() if value is not None}
    return _open_all(paths, ReadOptions(**given_options))


def load_pair(first: StrPath, second: StrPath, **read: Any) -> tuple[Source, Source]:
    """Two sources to compare. `move_to` places the first, and the second keeps its distance from it."""
    leader, other = load_each([first, second], **read)
    return leader, other.beside(leader)


def as_sources(given: SourceLike | Sequence[SourceLike]) -> list[Source]:
    return [load(each) for each in listed_sources(given)]


def listed_sources(given: SourceLike | Sequence[SourceLike]) -> list[SourceLike]:
    if isinstance(given, Source | str | PathLike | Mapping):
        return [given]
    listed = list(given)
    if not listed:
        raise InputError("the list of sources is empty")
    return listed


def _join(given: Sequence[SourceLike], options: ReadOptions) -> Source:
    """The part to take and the place to move to are those of the whole."""
    for_each_part = replace(options, start=0, end=None, move_to=None)
    for_the_whole = ReadOptions(start=options.start, end=options.end, move_to=options.move_to)
    return JoinedSource(_open_all(given, for_each_part), for_the_whole)


def _open_all(given: Sequence[SourceLike], options: ReadOptions) -> list[Source]:
    if options.format:
        options = replace(options, format=options.format.lower())
    sources = [each if isinstance(each, Source) else _open(each, options) for each in given]
    _check_options_fit(options, kinds={source.kind for source in sources if source not in given})
    return sources


def _check_options_fit(options: ReadOptions, *, kinds: set[Kind]) -> None:
    """An option passes over the sources that it is not for, unless that is all of them."""
    has_paced_trace = "trace" in kinds and options.ground_speed
    if options.smooth and not ("route" in kinds or has_paced_trace):
        raise InputError("--smooth is for a route, or a field trace under --ground-speed; others have their own times")
    if (options.columns or options.where) and "trace" not in kinds:
        raise InputError("--column and --where are for tables such as CSV, not for a route, a scenario or a recording")


def _open(given: StrPath | Mapping[str, Any], options: ReadOptions) -> Source:
    """All but a recording is read at once, so that it fails early. Each reader is imported only if it is needed."""
    if isinstance(given, Mapping):
        return _open_scenario_dict(given, options)
    if isinstance(given, _RouteText):
        return _open_route_text(given, options)

    path = Path(given)
    kind = detect_kind(path, options.format)
    if kind == "recording":
        from scproxy.sources.recorded import RecordingSource

        return RecordingSource(path, options)

    if kind == "trace":
        from scproxy.traces.formats import load_trace

        timeline, format, notices = load_trace(path, options)
        if options.smooth and options.ground_speed:
            timeline = smoothed(timeline, options.ground_speed)
    elif kind == "route":
        timeline, format, notices = load_route(route_text(path), str(path), options)
    else:
        from scproxy.scenario.document import parse_scenario

        timeline, notices = parse_scenario(read_bytes(path), str(path))
        format = kind

    name = path.resolve().name
    return Source(timeline, name=name, kind=kind, format=format, paths=[path], options=options, notices=notices)


def _open_scenario_dict(scenario: Mapping[str, Any], options: ReadOptions) -> Source:
    from scproxy.scenario.document import read_scenario

    timeline, notices = read_scenario(dict(scenario), "the scenario")
    name = timeline.name or "scenario"
    return Source(timeline, name=name, kind="scenario", paths=[], options=options, notices=notices)


def _open_route_text(text: str, options: ReadOptions) -> Source:
    timeline, format, notices = load_route(str(text), "the route", options)
    name = timeline.name or "route"
    return Source(timeline, name=name, kind="route", format=format, paths=[], options=options, notices=notices)


def _optional(parse: Callable[[float | str], float], value: float | str | None) -> float | None:
    return None if value is None else parse(value)
