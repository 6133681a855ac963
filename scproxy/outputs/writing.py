"""The one writer behind `convert` and `mutate`: a source, through the faults if there are any, into any format."""

import json
import logging
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from scproxy.errors import InputError
from scproxy.faults.engine import Engine
from scproxy.faults.setup import FaultSetup
from scproxy.files.access import atomic_output
from scproxy.outputs.faulted import faulted_timeline
from scproxy.outputs.recording_file import RecordingOutput
from scproxy.protocol.fields import LOCATION
from scproxy.recording.encoding import encode_header
from scproxy.sources.omissions import Omission
from scproxy.sources.program import Program
from scproxy.sources.recorded import RecordingSource
from scproxy.sources.source import Source
from scproxy.text import count, moment
from scproxy.timeline.collector import HOLD_AFTER_S
from scproxy.timeline.cropping import keep_only
from scproxy.timeline.options import resolve_tolerances
from scproxy.timeline.samples import ALTITUDE, BEARING, SATELLITES, SPEED, Timeline, latest_at, usual_gap
from scproxy.timeline.silences import silences_between
from scproxy.timeline.standstill import standing_in_silences
from scproxy.timeline.ticks import resample
from scproxy.timeline.time_map import Span
from scproxy.timeline.told_places import without_coordinates

log = logging.getLogger(__name__)

SCENARIO = "scenario"
RECORDING = "recording"
ROUTE = "route"
XCODE_GPX = "xcode-gpx"
# These keep within a tolerance with few moments of their own, and are played with ticks between those.
COMPACT_FORMATS = (SCENARIO, ROUTE)
_FORMATS = {
    ".json": SCENARIO,
    ".route": ROUTE,
    ".jsonl": RECORDING,
    ".gpx": "gpx",
    ".geojson": "geojson",
    ".csv": "csv",
}
# A slow sensor of a trace is played slowly, but a scenario that is made from it ticks at least once a second.
_LONGEST_TICK_MS = 1000
# With fewer jumps than this, they are a tester's own and not those of a slow client.
_FEWEST_JUMPS_FOR_HINT = 4
# A key such as "lat" or "final_lng", or degrees under any other key. A limit such as 0.005 km is neither.
_NAMES_A_PLACE = re.compile(r'["_](lat|latitude|lng|lon|longitude)["_]|[1-9]\d*\.\d{3,}', re.IGNORECASE)


@dataclass(frozen=True)
class Written:
    """What `convert` or `mutate` wrote."""

    output: Path
    format: str
    samples: int
    # For a scenario: its keyframes, and the worst error in each field at the time of any sample.
    keyframes: int | None = None
    max_error: dict[str, float] = field(default_factory=dict)
    # For a route, whose `max_error` has only the position.
    lines: int | None = None
    # How many of a recording's commands were kept though no reply came.
    unanswered: int = 0
    # How many of a recording's silences the output fills with ticks, and the longest.
    silences: int = 0
    longest_silence_s: float = 0
    # What the output could not carry, by reason.
    left_out: dict[str, int] = field(default_factory=dict)
    # For `mutate`: the seed, and how many commands were changed, dropped or added.
    seed: int | None = None
    faults: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class _Style:
    """How a scenario or a route is written."""

    # None keeps a scenario's own keyframes.
    tolerances: dict[str, float] | None
    # No option has taken a field or a part away, so no keyframe has lost its purpose.
    as_authored: bool = False
    # For a comment above a route.
    title: str | None = None


def output_format(path: Path, *, xcode: bool = False) -> str:
    format = _FORMATS.get(path.suffix.lower())
    if format is None:
        raise InputError(f"the extension of {path} picks its format; use one of {', '.join(_FORMATS)}")
    if xcode and format != "gpx":
        raise InputError(f"--xcode writes GPX, so the output must end in .gpx, not {path.suffix}")
    return XCODE_GPX if xcode else format


def write_plain(
    source: Source,
    path: Path,
    format: str,
    tolerances: dict[str, float] | None,
    only: Iterable[str] | str | None = None,
    name: str | None = None,
) -> Written:
    """Without `tolerances`, a scenario keeps its keyframes and anything else gets the default ones."""
    if format == RECORDING and only is None:
        return _with_unanswered(write_commands(source, path, FaultSetup()), source)

    def chosen_fields(timeline: Timeline) -> Timeline:
        return timeline if only is None else keep_only(timeline, only)

    timeline = chosen_fields(source.timeline)
    if not timeline.channels:
        raise _no_samples(source)
    if format == RECORDING:
        chosen = Source(chosen_fields(source.filled), name=source.name, paths=source.paths)
        written = _with_omissions(write_commands(chosen, path, FaultSetup()), _beyond_samples(source))
        return _with_unanswered(_with_silences(written, source.silences), source)

    if format not in COMPACT_FORMATS:
        timeline = resample(timeline, _ticked_channels(timeline, format))
    written = Written(path, format, samples=_count_samples(source, timeline))
    omissions = _beyond_samples(source) | _not_carried(source, timeline, written)
    if format in COMPACT_FORMATS:
        timeline = chosen_fields(source.filled)
    description = timeline.description or f"Converted from {source.name}"
    timeline = replace(timeline, name=name or timeline.name, description=description)
    if tolerances is None and source.kind != SCENARIO:
        tolerances = resolve_tolerances()
    as_authored = only is None and source.timeline is source.whole and not source.is_rearranged
    style = _Style(tolerances, as_authored=as_authored, title=name)
    written = _with_omissions(_write_timeline(source, timeline, written, style), omissions)
    if format in COMPACT_FORMATS:
        written = _with_silences(written, source.silences)
    return _with_unanswered(written, source)


def write_faulted(source: Source, path: Path, format: str, faults: FaultSetup) -> Written:
    """A scenario or a route keeps every noisy sample."""
    if format == RECORDING:
        options = source.options
        is_edited = source.hides_places or options.original or options.changes_values
        return write_commands(source, path, faults, copy=not is_edited)
    source.read_samples()
    is_compact = format in COMPACT_FORMATS
    if not is_compact:
        _ticked_channels(source.timeline, format)  # Refuses too many rows before the work starts.
    program = Program(source)
    engine = faults.engine_at(program, program.start)
    timeline, samples = faulted_timeline(source, program, engine, is_ticked=is_compact)
    timeline = replace(timeline, description=f"{source.name} with faults, seed {faults.seed}")

    written = Written(path, format, samples)
    omissions = _beyond_samples(source) | _not_carried(source, timeline, written)
    filled = standing_in_silences(timeline) if is_compact else timeline
    lossless = _Style(resolve_tolerances({"all": 0}))
    written = _with_omissions(_write_timeline(source, filled, written, lossless), omissions)
    if is_compact:
        written = _with_silences(written, silences_between(timeline, 0, timeline.duration))
    return _with_faults(written, faults, engine)


def write_commands(
    source: Source, path: Path, faults: FaultSetup, *, copy: bool = False, with_app_log: bool = True
) -> Written:
    """What a replay would send, on one connection. A `copy` of a recording keeps all that no fault touches."""
    header = {"source": source.name}
    if faults.summary:
        header |= faults.header(hide_places=source.hides_places)
    with atomic_output(path) as file:
        if copy and isinstance(source, RecordingSource):
            recording = source.recording
            file.write(encode_header(recording.started, **header))
            origin = source.survey.origin if recording.origin is None else recording.origin
            engine = faults.engine()
            output = RecordingOutput(file, engine, shift=origin)
            output.copy(recording)
        else:
            program = Program(source)
            outline = source.outline
            started = None if outline.started is None else outline.started + program.start
            file.write(encode_header(started, **header))
            engine = faults.engine_at(program, program.start)
            output = RecordingOutput(file, engine, shift=-program.start)
            output.play(program, source.app_log if with_app_log else [])
        if not output.samples:
            raise _no_samples(source)
    return _with_faults(Written(path, RECORDING, output.samples), faults, engine)


def _count_samples(source: Source, timeline: Timeline) -> int:
    """A loss is a command in a recording and a keyframe in a scenario, but elsewhere it is the lack of a sample."""
    if source.kind in (RECORDING, SCENARIO):
        return sum(len(series.t) for series in timeline.channels.values())
    return sum(int((~series.lost).sum()) for series in timeline.channels.values())


def _ticked_channels(timeline: Timeline, format: str) -> frozenset[str]:
    """The keyframed channels that an export holds. It has a row for each of their ticks."""
    from scproxy.traces.export import MAX_ROWS

    channels = timeline.keyframed if format == "csv" else timeline.keyframed & {LOCATION}
    rows = max((timeline.duration * 1000 / timeline.ticks_ms[name] for name in channels), default=0)
    if rows > MAX_ROWS:
        problem = f"the export would have {rows:,.0f} rows, past the limit of {MAX_ROWS:,}"
        raise InputError(f"{problem}; pick a part with --start and --end, or write a .jsonl recording")
    return channels


def _beyond_samples(source: Source) -> dict[Omission, int]:
    """What an output lacks because it is made from the source's samples."""
    return source.omissions | {Omission.APP_LOG: len(source.app_log)}


def _not_carried(source: Source, timeline: Timeline, written: Written) -> dict[Omission, int]:
    """What the timeline has and the format has no place for. Refuses an output that would be empty."""
    if written.format in (SCENARIO, "csv"):
        return {}
    track = timeline.track
    # Of two keyframes at one time, only the second is played.
    if track is None or track.lost[latest_at(track.t, track.t)].all():
        raise InputError(f"{written.output} would be empty, since the source has no fixes; .csv holds sensors too")
    sensors = [series for series in timeline.channels.values() if series is not track]
    omissions = {Omission.READING: sum(len(series.t) for series in sensors)}
    if written.format != ROUTE:
        return omissions

    columns = {Omission.SATELLITES: SATELLITES, Omission.ALTITUDE: ALTITUDE}
    if source.kind != ROUTE:  # A route works these out from its own legs.
        columns |= {Omission.SPEED: SPEED, Omission.BEARING: BEARING}
    for reason, column in columns.items():
        omissions[reason] = int(np.isfinite(track.values[:, column]).sum())
    if timeline.expect is not None:
        omissions[Omission.EXPECT] = 1
    return omissions


def _write_timeline(source: Source, timeline: Timeline, written: Written, style: _Style) -> Written:
    if written.format == SCENARIO:
        return _write_scenario(source, timeline, written, style)
    if written.format == ROUTE:
        return _write_route(source, timeline, written, style)
    from scproxy.traces.export import write_export

    with atomic_output(written.output) as file:
        write_export(timeline, written.format, file)
    return written


def _write_scenario(source: Source, timeline: Timeline, written: Written, style: _Style) -> Written:
    from scproxy.outputs.scenario_file import write_scenario

    if source.kind not in (RECORDING, SCENARIO):
        ticks_ms = {name: min(tick, _LONGEST_TICK_MS) for name, tick in timeline.ticks_ms.items()}
        timeline = replace(timeline, ticks_ms=ticks_ms)
    if source.hides_places:
        timeline = _without_authors_places(timeline, written.output)
    keyframes, max_error = write_scenario(timeline, written.output, style.tolerances, as_authored=style.as_authored)
    return replace(written, keyframes=keyframes, max_error=max_error)


def _without_authors_places(timeline: Timeline, output: Path) -> Timeline:
    """A scenario's own words may tell of a place that was moved or left out."""
    expect = timeline.expect
    if _NAMES_A_PLACE.search(json.dumps(expect)):
        log.warning("left out of %s: its expect block, which names a place", output)
        expect = None
    return replace(timeline, expect=expect, description=without_coordinates(timeline.description))


def _write_route(source: Source, timeline: Timeline, written: Written, style: _Style) -> Written:
    from scproxy.outputs.route_output import write_route

    route = write_route(timeline, written.output, style.tolerances or resolve_tolerances(), title=style.title)
    track = timeline.channels[LOCATION]
    if track.t[0] > 0:
        log.warning("a route cannot be silent, so its first %s are a loss", moment(track.t[0]))
    if source.has_commands and route.jumps >= _FEWEST_JUMPS_FOR_HINT:
        _name_hold_after(source)
    return replace(written, lines=route.lines, max_error={"position": route.max_error})


def _name_hold_after(source: Source) -> None:
    """If a client sends so slowly that each of its fixes is read as a jump."""
    gap = usual_gap(source.timeline.channels[LOCATION].t) or 0
    hold_after = HOLD_AFTER_S if source.options.hold_after is None else source.options.hold_after
    if gap > hold_after:
        log.warning(
            "the client sent a fix every %s, so the route is jumps and waits; to travel between them, "
            "pass --hold-after %d",
            moment(round(gap, 1)),
            math.ceil(1.5 * gap),
        )


def _with_silences(written: Written, filled: list[Span]) -> Written:
    if not filled:
        return written
    longest = max(filled, key=lambda silence: silence.seconds)
    log.warning(
        "%s cannot be silent, so it fills %s with the last values, the longest %s from %s; "
        "the recording itself replays them",
        written.output,
        count(len(filled), "silence"),
        moment(longest.seconds),
        moment(longest.start),
    )
    return replace(written, silences=len(filled), longest_silence_s=longest.seconds)


def _with_unanswered(written: Written, source: Source) -> Written:
    start, end = source.span
    unanswered = len([t for t in source.unanswered if start <= t <= end])
    if unanswered:
        log.warning("%s keeps %s", written.output, count(unanswered, "unanswered command"))
    return replace(written, unanswered=unanswered)


def _with_omissions(written: Written, omissions: dict[Omission, int]) -> Written:
    omissions = {reason: number for reason, number in omissions.items() if number}
    if omissions:
        listed = ", ".join(reason.counted(number) for reason, number in omissions.items())
        log.warning("left out of %s: %s", written.output, listed)
    return replace(written, left_out={reason.value: number for reason, number in omissions.items()})


def _with_faults(written: Written, faults: FaultSetup, engine: Engine) -> Written:
    faults.warn_never_due(engine.never_due())
    if not faults.summary:
        return written
    return replace(written, seed=faults.seed, faults=dict(engine.counts))


def _no_samples(source: Source) -> InputError:
    return InputError(f"{source} has no samples in the chosen fields and times; `scproxy info` lists them")
