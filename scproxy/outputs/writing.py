"""The one writer behind `convert` and `mutate`: a source, through the faults if there are any, into any format."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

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
from scproxy.timeline.editing import keep_only
from scproxy.timeline.options import resolve_tolerances
from scproxy.timeline.samples import Timeline
from scproxy.timeline.ticks import resample

log = logging.getLogger(__name__)

SCENARIO = "scenario"
RECORDING = "recording"
XCODE_GPX = "xcode-gpx"
_FORMATS = {".json": SCENARIO, ".jsonl": RECORDING, ".gpx": "gpx", ".geojson": "geojson", ".csv": "csv"}
# A slow sensor of a trace is played slowly, but a scenario that is made from it ticks at least once a second.
_LONGEST_TICK_MS = 1000


@dataclass(frozen=True)
class Written:
    """What `convert` or `mutate` wrote."""

    output: Path
    format: str
    samples: int
    # For a scenario: its keyframes, and the worst error in each field at the time of any sample.
    keyframes: int | None = None
    max_error: dict[str, float] = field(default_factory=dict)
    # What the output could not carry, by reason.
    left_out: dict[str, int] = field(default_factory=dict)
    # For `mutate`: the seed, and how many commands were changed, dropped or added.
    seed: int | None = None
    faults: dict[str, int] = field(default_factory=dict)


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
) -> Written:
    """Without `tolerances`, a scenario keeps its keyframes and anything else gets the default ones."""
    if format == RECORDING and only is None:
        return write_commands(source, path, FaultSetup())
    timeline = source.timeline if only is None else keep_only(source.timeline, only)
    if not timeline.channels:
        raise _no_samples(source)
    if format == RECORDING:
        chosen = Source(timeline, name=source.name, paths=source.paths)
        return _with_omissions(write_commands(chosen, path, FaultSetup()), source.omissions)

    if format != SCENARIO:
        timeline = resample(timeline, _ticked_channels(timeline, format))
    if not timeline.description:
        timeline = replace(timeline, description=f"Converted from {source.name}")
    if tolerances is None and source.kind != SCENARIO:
        tolerances = resolve_tolerances()
    written = Written(path, format, samples=_count_samples(source, timeline))
    return _write_timeline(source, timeline, written, tolerances)


def write_faulted(source: Source, path: Path, format: str, faults: FaultSetup) -> Written:
    """A scenario keeps every noisy sample."""
    if format == RECORDING:
        options = source.options
        is_edited = source.hides_places or options.original or options.changes_values
        return write_commands(source, path, faults, copy=not is_edited)
    source.read_samples()
    if format != SCENARIO:
        _ticked_channels(source.timeline, format)  # Refuses too many rows before the work starts.
    program = Program(source)
    engine = faults.engine_at(program, program.start)
    timeline, samples = faulted_timeline(source, program, engine, for_scenario=format == SCENARIO)
    timeline = replace(timeline, description=f"{source.name} with faults, seed {faults.seed}")
    written = _write_timeline(source, timeline, Written(path, format, samples), resolve_tolerances({"all": 0}))
    return _with_faults(written, faults, engine)


def write_commands(source: Source, path: Path, faults: FaultSetup, *, copy: bool = False) -> Written:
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
            output.play(program, outline)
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


def _write_timeline(
    source: Source, timeline: Timeline, written: Written, tolerances: dict[str, float] | None
) -> Written:
    if written.format == SCENARIO:
        return _write_scenario(source, timeline, written, tolerances)
    return _write_export(source, timeline, written)


def _write_scenario(
    source: Source, timeline: Timeline, written: Written, tolerances: dict[str, float] | None
) -> Written:
    from scproxy.outputs.scenario_file import write_scenario

    if source.kind not in (RECORDING, SCENARIO):
        ticks_ms = {name: min(tick, _LONGEST_TICK_MS) for name, tick in timeline.ticks_ms.items()}
        timeline = replace(timeline, ticks_ms=ticks_ms)
    keyframes, max_error = write_scenario(timeline, written.output, tolerances)
    return _with_omissions(replace(written, keyframes=keyframes, max_error=max_error), source.omissions)


def _write_export(source: Source, timeline: Timeline, written: Written) -> Written:
    from scproxy.traces.export import write_export

    omissions = source.omissions
    if written.format != "csv":
        if timeline.first_fix is None:
            raise InputError(f"{written.output} would be empty, since the source has no fixes; .csv holds sensors too")
        sensors = [series for channel, series in timeline.channels.items() if channel != LOCATION]
        omissions[Omission.READING] = sum(len(series.t) for series in sensors)
    with atomic_output(written.output) as file:
        write_export(timeline, written.format, file)
    return _with_omissions(written, omissions)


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
