"""The timeline that an agent would live through under faults, for the outputs that hold samples and not commands."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from scproxy.errors import InputError
from scproxy.faults.outcomes import Dropped, Outcome, Send
from scproxy.faults.seeking import SeekableEngine
from scproxy.protocol.injections import decode
from scproxy.protocol.stream import Switch
from scproxy.sources.program import Program
from scproxy.sources.source import Source
from scproxy.timeline.collector import Collector, recorded_series
from scproxy.timeline.samples import Floats, Note, Series, Timeline, in_time_order


def faulted_timeline(
    source: Source, program: Program, engine: SeekableEngine, *, is_ticked: bool
) -> tuple[Timeline, int]:
    """Also how many samples went in. The engine has been brought up to the program's start.

    An output that `is_ticked` is played with values between its own, as a scenario and a route are.
    """
    received = _Received(source, program.start, is_ticked=is_ticked)
    samples = 0
    received.add(engine.take_over(program.start))
    for command in program.commands(program.start, speed=1):
        if command.channel is not None:
            samples += 1
        received.add(engine.feed(command))
    received.add(engine.finish(program.end))
    return received.timeline(), samples


def undone_by_ticks(fault: str) -> InputError:
    return InputError(
        f"a scenario or a route cannot carry {fault}, since its ticks would undo it; write a .jsonl recording, "
        "or use the loss action for an outage"
    )


class _Received:
    """Collects what the engine sends. Times are the source's, until `timeline` moves them to begin at 0."""

    def __init__(self, source: Source, start: float, *, is_ticked: bool) -> None:
        self._source = source
        self._start = start
        self._is_ticked = is_ticked
        self._collector = Collector()
        self._switches: list[Switch] = []
        self._last_sent_at = start

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, Send) and outcome.channel:
                self._last_sent_at = outcome.t
                self._collector.add(outcome.channel, [outcome.t], decode([outcome.line]))
            elif isinstance(outcome, Switch):
                self._switches.append(outcome)
            elif isinstance(outcome, Dropped) and self._is_ticked and not outcome.in_loss:
                raise undone_by_ticks("a custom action that drops commands")

    def timeline(self) -> Timeline:
        clean = self._source.timeline
        channels = {name: self._series(name, t, values) for name, (t, values) in self._collector.take().items()}
        if not channels:
            raise InputError("the faults leave no command to write")
        notes = list(clean.notes)
        for switch in self._switches:
            notes.append(Note(round(switch.t - self._start, 6), f"fault {switch.name}: {switch.state}"))
        duration = max(clean.duration, round(self._last_sent_at - self._start, 6))
        return replace(clean, channels=channels, notes=in_time_order(notes), duration=duration)

    def _series(self, channel: str, times: Floats, values: Floats) -> Series:
        """Only a recording's gaps are holds. Elsewhere a step is where the source or a fault has one."""
        whole = self._source.whole
        hold_after = self._source.options.hold_after if whole.recorded else math.inf
        series = recorded_series(channel, times, values, self._start, hold_after)

        clean = whole.channels[channel]
        own_steps = clean.t[1:][clean.held[:-1]]
        fault_steps = [switch.t for switch in self._switches]
        steps = np.round(np.concatenate([fault_steps, own_steps]) - self._start, 6)
        held = np.append(np.isin(series.t[1:], steps), False)
        if whole.recorded:
            held |= series.held
        return replace(series, held=held)
