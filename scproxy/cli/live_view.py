"""Prints exchanges and findings while `record` runs, and counts the lines of a channel that comes too fast to read."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib import import_module

import trio

from scproxy.analysis.lint.findings import Finding
from scproxy.analysis.lint.linter import Linter
from scproxy.cli.console import Line, Styled
from scproxy.cli.printer import Printer
from scproxy.cli.transcript import Pieces, finding_lines
from scproxy.cli.window_fitting import TRANSCRIPT_INDENT, event_lines
from scproxy.cli.wrapping import columns_of, wrapped
from scproxy.protocol.fields import LOCATION
from scproxy.recording.blocks import Block
from scproxy.recording.events import Ended, Event, Exchange, FaultsChanged, Noted, Outage, Switched
from scproxy.recording.reader import Follower
from scproxy.text import count

# About what a person can follow. A channel that was slower has saved up for a short burst.
_LINES_PER_SECOND = 12
_BURST_LINES = 20
# Each refusal may be the one that matters.
_REFUSALS_PER_SECOND = 100
# Traffic is looked at in batches, after it has been relayed: this often, or once this much has gathered.
_LOOKS_PER_SECOND = 20
_LOOK_BYTES = 32 * 1024
_REMEDY_INDENT = 4

# The quotas that belong to no channel.
_OTHER = "other"
_FAILED = "failed"
_ALWAYS_SHOWN = Noted | Switched | FaultsChanged | Outage


class _Quota:
    """The lines that one channel may still print in this second."""

    def __init__(self, *, per_second: int = _LINES_PER_SECOND, burst: int = _BURST_LINES) -> None:
        self._per_second = per_second
        self._burst = burst
        self._left = burst
        self.hidden = 0

    def admit(self, events: Sequence[Event]) -> Sequence[Event]:
        shown = events[: self._left]
        self._left -= len(shown)
        self.hidden += len(events) - len(shown)
        return shown

    def begin_second(self) -> None:
        if self.hidden > self._per_second:
            self._left = 1  # While a channel stays too fast, one sample a second is easier to read.
        else:
            self._left = min(self._left + self._per_second, self._burst)
        self.hidden = 0


class LiveView:
    def __init__(self, printer: Printer, ignore: Iterable[str]) -> None:
        self._printer = printer
        self._linter = Linter(ignore)
        self._follower = Follower()
        self._unseen = bytearray()
        self._quotas = defaultdict[str, _Quota](_Quota)
        self._quotas[_FAILED] = _Quota(per_second=_REFUSALS_PER_SECOND, burst=_REFUSALS_PER_SECOND)
        self._told: set[tuple[str, int, str]] = set()
        self._is_signal_lost = False
        self._has_new_traffic = False

    def observe(self, recorded: bytes) -> None:
        self._unseen += recorded
        if len(self._unseen) > _LOOK_BYTES:
            self._look()

    async def run(self) -> None:
        await trio.to_thread.run_sync(import_module, "scproxy.plausibility.fixes")  # Or traffic would wait for it.
        while True:
            for _ in range(_LOOKS_PER_SECOND):
                await trio.sleep(1 / _LOOKS_PER_SECOND)
                self._look()
                self._tell(self._linter.so_far(verdicts=False))
            if self._has_new_traffic:
                self._tell(self._linter.so_far())
            self._end_second()

    def finish(self) -> list[Finding]:
        self._look()
        self._show(self._follower.finish())
        findings = self._linter.so_far()
        self._tell(findings)
        self._end_second()
        return findings

    def _look(self) -> None:
        self._show(self._follower.feed(bytes(self._unseen)))
        self._unseen.clear()

    def _show(self, blocks: list[Block]) -> None:
        for block in blocks:
            self._linter.feed(block)
            self._has_new_traffic = True

            by_line = {event.line: event for event in self._choose(block)}
            columns = columns_of(sys.stdout)
            lines: list[Line] = []
            for number in sorted(by_line):
                lines += event_lines(by_line[number], self._follower.origin, columns=columns)
            self._printer.print(lines)

    def _choose(self, block: Block) -> list[Event]:
        """Notes, faults and changes of the signal are always shown, and refusals have a quota of their own."""
        signal_changes = self._signal_changes(block)
        failed = [exchange for exchange in block.unusual if exchange.failed]
        chosen: list[Event] = [*signal_changes, *self._quotas[_FAILED].admit(failed)]

        singled_out = {exchange.line for exchange in (*signal_changes, *failed)}
        for channel, exchanges in block.asked.items():
            if singled_out:
                exchanges = [exchange for exchange in exchanges if exchange.line not in singled_out]
            chosen += self._quotas[channel or _OTHER].admit(exchanges)

        chosen += [event for event in block.others if isinstance(event, _ALWAYS_SHOWN)]
        others = [event for event in block.others if not isinstance(event, _ALWAYS_SHOWN | Ended)]
        chosen += self._quotas[_OTHER].admit([*others, *block.late, *block.late_for_client])
        return chosen

    def _signal_changes(self, block: Block) -> list[Exchange]:
        """The losses and the recoveries."""
        changes = []
        for fix in block.asked.get(LOCATION, ()):
            if fix.is_loss != self._is_signal_lost:
                self._is_signal_lost = fix.is_loss
                changes.append(fix)
        return changes

    def _tell(self, findings: list[Finding]) -> None:
        """Each once. A verdict on the whole run may change its line and its figures as the run goes on."""
        for finding in findings:
            is_verdict = finding.line not in self._linter.events
            key = (finding.rule, 0, "") if is_verdict else (finding.rule, finding.line, finding.message)
            if key not in self._told:
                self._told.add(key)
                for line in finding_lines(finding, place="line "):
                    self._print_wrapped(line, indent=_REMEDY_INDENT)

    def _end_second(self) -> None:
        hidden = [count(quota.hidden, f"more {name} line") for name, quota in self._quotas.items() if quota.hidden]
        if hidden:
            summary = Styled(f"... and {', '.join(hidden)}, too fast to show; all are recorded", "dim")
            self._print_wrapped([" " * TRANSCRIPT_INDENT, summary], indent=TRANSCRIPT_INDENT)
        for quota in self._quotas.values():
            quota.begin_second()
        self._has_new_traffic = False

    def _print_wrapped(self, line: Pieces, *, indent: int) -> None:
        self._printer.print(wrapped(line, columns=columns_of(sys.stdout), indent=indent))
