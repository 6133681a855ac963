"""`mutate`: a source with faults applied, file to file."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from scproxy.api.converting import report_left_out
from scproxy.api.faults import FaultRun, Faults
from scproxy.api.loading import StrPath, as_source
from scproxy.errors import InputError
from scproxy.faults.effect import Medium
from scproxy.faults.engine import Engine, Happenings
from scproxy.protocol.stream import Transition
from scproxy.recording.writer import encode_header
from scproxy.sources.derived import DerivedWriter
from scproxy.sources.files import atomic_output, check_output
from scproxy.sources.outputs import RECORDING, SCENARIO, Written, output_format, write_timeline
from scproxy.sources.program import Program
from scproxy.sources.source import Source
from scproxy.timeline.options import resolve_tolerances
from scproxy.timeline.recorded import SampleCollector, recorded_series
from scproxy.timeline.samples import Note, Timeline

log = logging.getLogger(__name__)


def mutate(source: Source | StrPath, output: StrPath, faults: Faults, *, force: bool = False) -> Written:
    """Apply faults to a source, and write what the agent would have received.

    The extension picks the format, as for `convert`. A scenario keeps every noisy sample.
    """
    path, run = Path(output), FaultRun(faults)
    format = output_format(path)
    if not run.summary:
        raise InputError("mutate needs a fault: give --noise, --drop or --faults")
    _check_medium(run, format)
    source, engine = as_source(source), Engine(run.entries, run.seed)
    check_output(path, inputs=[source.path, *run.files], force=force)
    if format == RECORDING:
        written = _write_recording(source, path, run, engine)
    else:
        timeline, samples = _faulted_timeline(source, engine, format)
        timeline = replace(timeline, description=f"{source.name} with faults, seed {run.seed}")
        written = write_timeline(timeline, path, resolve_tolerances({"all": 0}), samples)
        written = report_left_out(written, source.run.left_out if source.run else {})
    return replace(written, seed=run.seed, faults=dict(engine.counts))


def _check_medium(run: FaultRun, format: str) -> None:
    for entry in run.entries:
        needs = {action.kind: action.needs for action in entry.actions}
        if entry.detach_on_start is not None:
            needs["call"] = Medium.CONNECTION
        for kind, medium in needs.items():
            fault = entry.name if entry.built_in else f"the {kind} in '{entry.name}'"
            if medium == Medium.CONNECTION:
                raise InputError(f"{fault} only has meaning on a live connection; use it with record or replay")
            if medium == Medium.COMMANDS and format == SCENARIO:
                raise _undone_by_ticks(fault)
        if entry.start is None:
            log.warning("'%s' starts by hand, so it never runs in mutate", entry.name)


def _undone_by_ticks(fault: str) -> InputError:
    return InputError(
        f"a scenario cannot carry {fault}, since its ticks would undo it; write a .jsonl recording, "
        "or use the loss action for an outage"
    )


def _write_recording(source: Source, path: Path, run: FaultRun, engine: Engine) -> Written:
    options = source.options
    with atomic_output(path) as file:
        if source.run and not (options.start or options.end is not None or options.original):
            header = encode_header(source.run.recording.started, source=source.name, **run.header())
            file.write(header)
            writer = DerivedWriter(file, engine, source.run.origin)
            writer.rewrite(source.run, engine)
        else:
            program = Program(source)
            file.write(encode_header(source.timeline.started, source=source.name, **run.header()))
            writer = DerivedWriter(file, engine, -program.start)
            writer.write_happenings(engine.jump(program.start))
            notes = [note for note in program.timeline.notes if program.start <= note.t <= program.end]
            writer.write_commands(program.commands(program.start), notes, program.end)
    return Written(path, RECORDING, writer.samples)


def _faulted_timeline(source: Source, engine: Engine, format: str) -> tuple[Timeline, int]:
    program, collector = Program(source), SampleCollector()
    notes, edges, samples, latest = list(source.timeline.notes), [], 0, 0.0

    def collect(happenings: Happenings) -> None:
        for each in happenings:
            edges.append(each.t)
            if isinstance(each, Transition):
                notes.append(Note(round(each.t - program.start, 6), f"fault {each.name}: {each.state}"))
            else:
                collector.add(max(each.t, latest), each.channel, each.message)

    collect(engine.jump(program.start))
    for t, channel, message, _ in program.commands(program.start):
        if engine.due <= t:
            collect(engine.advance(t))
        verdict = engine.process(t, channel, message)
        samples += channel is not None
        if channel and verdict.copies:
            latest = max(latest, t + verdict.delay)
            collector.add(latest, channel, verdict.message)
        elif format == SCENARIO and verdict.message is message and not verdict.copies:
            raise _undone_by_ticks("a custom action that drops commands")
    collect(engine.advance_idle(program.end))

    channels = {}
    for channel, (times, values) in collector.take().items():
        # Only a recording's gaps are holds. Elsewhere a step is where the source or a fault has one.
        hold_after = source.options.hold_after if source.run else math.inf
        series, clean = (
            recorded_series(channel, times, values, program.start, hold_after),
            program.timeline.channels[channel],
        )
        steps = np.round(np.concatenate([edges, clean.t[1:][clean.held[:-1]]]) - program.start, 6)
        held = np.append(np.isin(series.t[1:], steps), False)
        channels[channel] = replace(series, held=held | series.held if source.run else held)
    if not channels:
        raise InputError("the faults leave no command to write")
    duration = max(source.timeline.duration, round(latest - program.start, 6))
    return replace(source.timeline, channels=channels, notes=sorted(notes), duration=duration), samples
