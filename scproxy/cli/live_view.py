"""Prints exchanges and findings while `record` runs, and summarises a channel that comes too fast to read."""

from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module

import trio

from scproxy.analysis.lint.findings import Finding
from scproxy.analysis.lint.linter import Linter
from scproxy.cli.console import Line, Styled
from scproxy.cli.printer import Printer
from scproxy.cli.transcript import event_line, finding_lines
from scproxy.protocol.fields import LOCATION
from scproxy.recording.blocks import Block
from scproxy.recording.events import Ended, Event, Exchange, Noted, Switched
from scproxy.recording.reader import Follower
from scproxy.text import count

_LINES_PER_SECOND = 12
_BURST_LINES = 100
_SUMMARY_S = 1
# Traffic is looked at in batches, after it has been relayed: this often, or once this much has gathered.
_LOOK_S = 0.05
_LOOK_BYTES = 32 * 1024
_OTHER, _TROUBLE = "other", "failed"


class _Quota:
    """The lines that one channel may still print."""

    def __init__(self, per_second: int = _LINES_PER_SECOND) -> None:
        self._per_second = per_second
        self.left, self.hidden = _BURST_LINES, 0

    def admit(self, events: list[Exchange] | list[Event]) -> list[Event]:
        shown: list[Event] = list(events[: self.left])
        self.left, self.hidden = self.left - len(shown), self.hidden + len(events) - len(shown)
        return shown

    def refill(self) -> None:
        # While a channel stays too fast, one sample a second is easier to read than a full quota.
        self.left = 1 if self.hidden > self._per_second else min(self.left + self._per_second, _BURST_LINES)
        self.hidden = 0


class LiveView:
    def __init__(self, printer: Printer, ignore: Iterable[str]) -> None:
        self._printer, self._linter, self._follower = printer, Linter(ignore), Follower()
        self._unseen = bytearray()
        self._quotas: defaultdict[str, _Quota] = defaultdict(_Quota, {_TROUBLE: _Quota(_BURST_LINES)})
        self._told: set[tuple[str, int, str]] = set()
        self._is_lost = self._has_news = False

    def observe(self, block: bytes) -> None:
        self._unseen += block
        if len(self._unseen) > _LOOK_BYTES:
            self._look()

    async def run(self) -> None:
        await trio.to_thread.run_sync(import_module, "scproxy.plausibility.fixes")  # Or traffic would wait for it.
        while True:
            for _ in range(round(_SUMMARY_S / _LOOK_S)):
                await trio.sleep(_LOOK_S)
                self._look()
                self._tell(self._linter.so_far(verdicts=False))
            if self._has_news:
                self._tell(self._linter.so_far())
            self._summarise()

    def finish(self) -> list[Finding]:
        self._look()
        self._show(self._follower.finish())
        self._tell(findings := self._linter.so_far())
        self._summarise()
        return findings

    def _look(self) -> None:
        self._show(self._follower.feed(bytes(self._unseen)))
        self._unseen.clear()

    def _show(self, blocks: list[Block]) -> None:
        for block in blocks:
            self._linter.feed(block)
            self._has_news = True
            chosen = {event.line: event for event in self._choose(block)}
            self._printer.print([event_line(event, self._follower.origin) for _, event in sorted(chosen.items())])

    def _choose(self, block: Block) -> list[Event]:
        """A note, a signal loss and a recovery are always shown, and refusals have a quota of their own."""
        quotas, chosen = self._quotas, list[Event]()
        failed = [each for each in block.unusual if each.failed]
        singled_out = {each.line for each in failed}
        for fix in block.asked.get(LOCATION, ()):
            if self._is_lost != fix.is_loss:
                self._is_lost = not self._is_lost
                chosen.append(fix)
                singled_out.add(fix.line)
        chosen += quotas[_TROUBLE].admit(failed)
        for channel, group in block.asked.items():
            rest = [each for each in group if each.line not in singled_out] if singled_out else group
            chosen += quotas[channel or _OTHER].admit(rest)
        chosen += [each for each in block.others if isinstance(each, Noted | Switched)]
        others = [each for each in block.others if not isinstance(each, Noted | Switched | Ended)]
        return chosen + quotas[_OTHER].admit([*others, *block.late])

    def _tell(self, findings: list[Finding]) -> None:
        """Each once. A verdict on the whole run may move to another line as the run goes on."""
        for finding in findings:
            is_verdict = finding.line not in self._linter.events
            key = finding.rule, 0 if is_verdict else finding.line, "" if is_verdict else finding.message
            if key not in self._told:
                self._told.add(key)
                self._printer.print(finding_lines(finding, "line "))

    def _summarise(self) -> None:
        hidden = [count(each.hidden, f"more {name} line") for name, each in self._quotas.items() if each.hidden]
        if hidden:
            summary: Line = [Styled(f"{'':17}... and {', '.join(hidden)}, too fast to show; all are recorded", "dim")]
            self._printer.print([summary])
        for quota in self._quotas.values():
            quota.refill()
        self._has_news = False
