"""Opens a source for the other operations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

from scproxy.errors import InputError
from scproxy.files.access import read_bytes
from scproxy.motion.driven_timeline import smoothed
from scproxy.places import parse_place
from scproxy.routes.reading import load_route, route_text
from scproxy.sources.detect import detect_kind
from scproxy.sources.editing import Edits, choose_part, edited
from scproxy.sources.joining import JoinedSource
from scproxy.sources.source import Source
from scproxy.timeline.options import ReadOptions
from scproxy.units import Stretch, parse_ground_speed, parse_stretch, parse_time, possible_ends, time_or_note

StrPath = str | PathLike[str]
# A path, a scenario as a dict, or what `load` returned.
SourceLike = Source | StrPath | Mapping[str, Any]
# "A..B", or a pair of times or notes.
_Stretch = str | Sequence[float | str]


class _TextInPlaceOfPath(str):
    """The text of a route, where `load` would take a path."""


def load(
    path: SourceLike | Sequence[SourceLike],
    *,
    start: float | str | None = None,
    end: float | str | None = None,
    cut: _Stretch | Iterable[_Stretch] = (),
    max_stop: float | str | None = None,
    reverse: bool = False,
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

    Numbers are seconds, or metres per second; text is read as on the command line. `start`, `end` and the ends of
    a `cut` may be notes.
    """
    edits = Edits(
        start=time_or_note(start) if start else None,
        end=None if end is None else time_or_note(end),
        cut=_parse_cuts(cut),
        max_stop=_optional(parse_time, max_stop),
        reverse=reverse,
    )
    options = ReadOptions(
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
        return _join(given, options, edits)
    if not isinstance(given[0], Source):
        return _load_apart(given, options, edits)[0]
    if options != ReadOptions() or edits != Edits():
        raise InputError("that source is loaded already; pass its path to load it with other options")
    return given[0]


def route(text: str, **read: Any) -> Source:
    """A source from the text of a route file, or of a routing engine's reply. It takes the keywords of `load`."""
    return load(_TextInPlaceOfPath(text), **read)


def load_each(paths: Sequence[StrPath], **read: Any) -> list[Source]:
    """Sources that stay apart. `read` has the values of the command line's options, which are parsed already."""
    given = {name: value for name, value in read.items() if value is not None}
    edits = {field.name: given.pop(field.name) for field in fields(Edits) if field.name in given}
    return _load_apart(paths, ReadOptions(**given), Edits(**edits))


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


def _parse_cuts(cut: Any) -> tuple[Stretch, ...]:
    """One stretch or several. A pair is one, unless both its items are stretches."""
    if not cut:
        return ()
    if not isinstance(cut, Iterable) or isinstance(cut, str):
        return (parse_stretch(cut),)
    items = list(cut)
    holds_pairs = any(isinstance(item, tuple | list) for item in items)
    holds_stretches = holds_pairs or all(possible_ends(str(item)) for item in items)
    return tuple(map(parse_stretch, items)) if holds_stretches else (parse_stretch(items),)


def _load_apart(given: Sequence[SourceLike], options: ReadOptions, edits: Edits) -> list[Source]:
    sources = _open_all(given, options, edits)
    return [_with_edits(source, options, edits) for source in sources]


def _join(given: Sequence[SourceLike], options: ReadOptions, edits: Edits) -> Source:
    """The edits and the place to move to are those of the whole."""
    parts = _open_all(given, replace(options, move_to=None), edits)
    whole = JoinedSource(parts, ReadOptions(move_to=None if edits.changes_times else options.move_to))
    return _with_edits(whole, options, edits)


def _open_all(given: Sequence[SourceLike], options: ReadOptions, edits: Edits) -> list[Source]:
    opening = replace(options, format=options.format and options.format.lower())
    if edits.changes_times:  # Values are changed afterwards, as those of the edited source.
        opening = replace(opening, move_to=None, derive_motion=False, derive_sensors=False)
    sources = [each if isinstance(each, Source) else _open(each, opening) for each in given]
    _check_options_fit(options, opened=[source for source in sources if source not in given])
    if options.derive_motion:
        _check_for_a_track(sources, "--derive-motion")
    if edits.max_stop is not None:
        _check_for_a_track(sources, "--max-stop")
    return sources


def _check_for_a_track(sources: list[Source], option: str) -> None:
    if not any(source.read_samples().first_fix for source in sources):
        raise InputError(f"{option} needs a track, and there is no position in {' or '.join(map(str, sources))}")


def _check_options_fit(options: ReadOptions, *, opened: list[Source]) -> None:
    """An option passes over the sources that it is not for, unless that is all of them."""
    kinds = {source.kind for source in opened}
    has_paced_trace = "trace" in kinds and options.ground_speed
    has_routing_reply = any(source.kind == "route" and source.format != "route" for source in opened)
    if options.smooth and not ("route" in kinds or has_paced_trace):
        raise InputError("--smooth is for a route, or a field trace under --ground-speed; others have their own times")
    if "trace" not in kinds and (options.columns or (options.where and not has_routing_reply)):
        raise InputError("--column and --where are for tables such as CSV, not for a route, a scenario or a recording")
    if options.ground_speed and not kinds & {"trace", "route"}:
        raise InputError("--ground-speed is for a field trace or a route; `replay --speed` plays any source faster")
    if options.loss_after is not None and "trace" not in kinds:
        raise InputError("--loss-after is for a field trace; other sources state their own losses")
    if options.hold_after is not None and "recording" not in kinds:
        raise InputError("--hold-after is for a recording; for the gaps of a field trace there is --loss-after")
    if options.original and "recording" not in kinds:
        raise InputError("--original is for a recording; no other source keeps its values from before the faults")


def _with_edits(source: Source, options: ReadOptions, edits: Edits) -> Source:
    choose_part(source, edits)
    if not edits.changes_times:
        return source
    edit = edited(source, edits)
    afterwards = replace(options, original=False)
    if not edit.has_commands:
        return edit.with_options(afterwards)

    from scproxy.outputs.edited_recording import EditedRecording

    return EditedRecording(edit, afterwards)


def _open(given: StrPath | Mapping[str, Any], options: ReadOptions) -> Source:
    """All but a recording is read at once, so that it fails early. Each reader is imported only if it is needed."""
    if isinstance(given, Mapping):
        return _open_scenario_dict(given, options)
    if isinstance(given, _TextInPlaceOfPath):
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
