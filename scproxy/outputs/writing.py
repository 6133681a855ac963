"""The one writer behind `convert` and `mutate`: a source, through the faults if there are any, into any format."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from scproxy.errors import InputError
from scproxy.faults.engine import Engine
from scproxy.faults.outcomes import Dropped, Outcome, Send
from scproxy.faults.setup import FaultSetup
from scproxy.files.access import atomic_output
from scproxy.outputs.recording_file import RecordingOutput
from scproxy.protocol.fields import LOCATION
from scproxy.protocol.injections import decode
from scproxy.protocol.stream import Switch
from scproxy.recording.encoding import encode_header
from scproxy.sources.program import Program
from scproxy.sources.recorded import RecordingSource
from scproxy.sources.source import Omission, Source
from scproxy.timeline.collector import Collector, recorded_series
from scproxy.timeline.editing import keep_only
from scproxy.timeline.options import resolve_tolerances
from scproxy.timeline.samples import Floats, Note, Series, Timeline
from scproxy.timeline.ticks import resample

log = logging.getLogger(__name__)

SCENARIO, RECORDING, XCODE_GPX = "scenario", "recording", "xcode-gpx"
_FORMATS = {".json": SCENARIO, ".jsonl": RECORDING, ".gpx": "gpx", ".geojson": "geojson", ".csv": "csv"}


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
    if (format := _FORMATS.get(path.suffix.lower())) is None:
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
    # A loss is a command in a recording and a keyframe in a scenario, but elsewhere it is the lack of a sample.
    counts_losses = source.kind in (RECORDING, SCENARIO)
    samples = sum(len(each.t) if counts_losses else int((~each.lost).sum()) for each in timeline.channels.values())
    timeline = replace(timeline, description=timeline.description or f"Converted from {source.name}")
    if tolerances is None and source.kind != SCENARIO:
        tolerances = resolve_tolerances()
    return _write_timeline(source, timeline, Written(path, format, samples), tolerances)


def write_faulted(source: Source, path: Path, format: str, faults: FaultSetup) -> Written:
    """A scenario keeps every noisy sample."""
    if format == RECORDING:
        options = source.options
        is_edited = options.start > 0 or options.end is not None or options.original or options.changes_values
        return write_commands(source, path, faults, copy=not is_edited)
    source.read_samples()
    if format != SCENARIO:
        _ticked_channels(source.timeline, format)
    program = Program(source)
    engine = faults.engine_at(program, program.start)
    timeline, samples = _faulted_timeline(source, program, engine, for_scenario=format == SCENARIO)
    timeline = replace(timeline, description=f"{source.name} with faults, seed {faults.seed}")
    written = _write_timeline(source, timeline, Written(path, format, samples), resolve_tolerances({"all": 0}))
    return _with_faults(written, faults, engine)


def write_commands(source: Source, path: Path, faults: FaultSetup, *, copy: bool = False) -> Written:
    """What a replay would send, on one connection. A `copy` of a recording keeps all that no fault touches."""
    header = {"source": source.name} | (faults.header() if faults.summary else {})
    with atomic_output(path) as file:
        if copy and isinstance(source, RecordingSource):
            recording, engine = source.recording, faults.engine()
            file.write(encode_header(recording.started, **header))
            output = RecordingOutput(
                file, engine, source.survey.origin if recording.origin is None else recording.origin
            )
            output.copy(recording)
        else:
            program = Program(source)
            start, whole = program.start, source.outline
            file.write(encode_header(None if whole.started is None else whole.started + start, **header))
            output = RecordingOutput(file, engine := faults.engine_at(program, start), -start)
            output.play(program, whole)
        if not output.samples:
            raise _no_samples(source)
    return _with_faults(Written(path, RECORDING, output.samples), faults, engine)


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
    path, omissions = written.output, source.omissions
    if written.format == SCENARIO:
        from scproxy.outputs.scenario_file import write_scenario

        if source.kind not in (RECORDING, SCENARIO):
            # A slow sensor is played slowly, but a scenario ticks at least once a second.
            timeline = replace(timeline, ticks_ms={name: min(tick, 1000) for name, tick in timeline.ticks_ms.items()})
        keyframes, max_error = write_scenario(timeline, path, tolerances)
        return _with_omissions(replace(written, keyframes=keyframes, max_error=max_error), omissions)
    from scproxy.traces.export import write_export

    if written.format != "csv":
        track = timeline.channels.get(LOCATION)
        if track is None or track.lost.all():
            raise InputError(f"{path} would be empty, since the source has no fixes; .csv holds sensors too")
        omissions[Omission.READING] = sum(len(series.t) for series in timeline.channels.values() if series is not track)
    with atomic_output(path) as file:
        write_export(timeline, written.format, file)
    return _with_omissions(written, omissions)


def _with_omissions(written: Written, omissions: dict[Omission, int]) -> Written:
    if omissions := {reason: number for reason, number in omissions.items() if number}:
        log.warning("left out of %s: %s", written.output, ", ".join(each.counted(n) for each, n in omissions.items()))
    return replace(written, left_out={reason.value: number for reason, number in omissions.items()})


def _with_faults(written: Written, faults: FaultSetup, engine: Engine) -> Written:
    faults.warn_never_due(engine.never_due())
    return replace(written, seed=faults.seed, faults=dict(engine.counts)) if faults.summary else written


def _no_samples(source: Source) -> InputError:
    return InputError(f"{source} has no samples in the chosen fields and times; `scproxy info` lists them")


def undone_by_ticks(fault: str) -> InputError:
    return InputError(
        f"a scenario cannot carry {fault}, since its ticks would undo it; write a .jsonl recording, "
        "or use the loss action for an outage"
    )


def _faulted_timeline(source: Source, program: Program, engine: Engine, *, for_scenario: bool) -> tuple[Timeline, int]:
    """Also how many samples went in. The engine has been brought up to the program's start."""
    start, latest, samples, collector = program.start, program.start, 0, Collector()
    # Where a fault begins or ends, which is a step.
    edges, notes = list[float](), list(source.timeline.notes)

    def outcomes() -> Iterator[Outcome]:
        nonlocal samples
        yield from engine.take_over(start)
        for command in program.commands(start, 1):
            samples += command.channel is not None
            yield from engine.feed(command)
        yield from engine.finish(program.end)

    for outcome in outcomes():
        if isinstance(outcome, Send) and outcome.channel:
            latest = outcome.t
            collector.add(outcome.channel, [outcome.t], decode([outcome.line]))
        elif isinstance(outcome, Switch):
            edges.append(outcome.t)
            notes.append(Note(round(outcome.t - start, 6), f"fault {outcome.name}: {outcome.state}"))
        elif isinstance(outcome, Dropped) and for_scenario and not outcome.in_loss:
            raise undone_by_ticks("a custom action that drops commands")
    channels = {name: _series(source, name, *table, edges) for name, table in collector.take().items()}
    if not channels:
        raise InputError("the faults leave no command to write")
    duration = max(source.timeline.duration, round(latest - start, 6))
    return replace(source.timeline, channels=channels, notes=sorted(notes), duration=duration), samples


def _series(source: Source, channel: str, times: Floats, values: Floats, edges: list[float]) -> Series:
    """Only a recording's gaps are holds. Elsewhere a step is where the source or a fault has one."""
    start, clean, recorded = source.span[0], source.whole.channels[channel], source.whole.recorded
    series = recorded_series(channel, times, values, start, source.options.hold_after if recorded else math.inf)
    steps = np.round(np.concatenate([edges, clean.t[1:][clean.held[:-1]]]) - start, 6)
    held = np.append(np.isin(series.t[1:], steps), False)
    return replace(series, held=held | series.held if recorded else held)
