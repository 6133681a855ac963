"""Runs a source through the fault engine into a timeline, for a scenario or an export."""

import math
from dataclasses import replace

import numpy as np

from scproxy.errors import InputError
from scproxy.faults.engine import Engine, Happenings
from scproxy.protocol.stream import Transition
from scproxy.sources.program import Program
from scproxy.sources.source import Source
from scproxy.timeline.recorded import SampleCollector, recorded_series
from scproxy.timeline.samples import Note, Timeline


def undone_by_ticks(fault: str) -> InputError:
    return InputError(
        f"a scenario cannot carry {fault}, since its ticks would undo it; write a .jsonl recording, "
        "or use the loss action for an outage"
    )


def faulted_timeline(source: Source, engine: Engine, *, for_scenario: bool) -> tuple[Timeline, int]:
    """What the agent would receive, and the number of source samples behind it."""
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
        elif for_scenario and verdict.message is message and not verdict.copies:
            raise undone_by_ticks("a custom action that drops commands")
    collect(engine.advance_idle(program.end))

    channels = {}
    for channel, (times, values) in collector.take().items():
        # Only a recording's gaps are holds. Elsewhere a step is where the source or a fault has one.
        hold_after = source.options.hold_after if source.run else math.inf
        series = recorded_series(channel, times, values, program.start, hold_after)
        clean = program.timeline.channels[channel]
        steps = np.round(np.concatenate([edges, clean.t[1:][clean.held[:-1]]]) - program.start, 6)
        held = np.append(np.isin(series.t[1:], steps), False)
        channels[channel] = replace(series, held=held | series.held if source.run else held)
    if not channels:
        raise InputError("the faults leave no command to write")
    duration = max(source.timeline.duration, round(latest - program.start, 6))
    return replace(source.timeline, channels=channels, notes=sorted(notes), duration=duration), samples
