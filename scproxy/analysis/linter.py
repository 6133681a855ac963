"""Checks recorded traffic against the protocol, a block at a time. `lint`, the live view and the page all feed this."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

from scproxy.analysis.findings import Diagnosis, Finding, Findings, diagnose_bytes, diagnose_command, partial_null
from scproxy.plausibility.sensor_units import USUAL_MAGNITUDE, describe_magnitude, is_impossible
from scproxy.protocol.fields import LOCATION, RESERVED, missing_channels
from scproxy.protocol.injections import Other
from scproxy.protocol.lines import UNREADABLE, is_blank
from scproxy.protocol.validation import find_problems
from scproxy.recording.blocks import Block
from scproxy.recording.events import Blocked, Closed, Ended, Event, Exchange, Opened, Reply, Unfinished
from scproxy.recording.reader import Recording
from scproxy.text import count, shorten

if TYPE_CHECKING:
    from scproxy.plausibility.fixes import TrackCheck

# In a recording that was cut short, a command this near the end may simply have been in flight.
_IN_FLIGHT_S = 5
# So many connections in a row, this close together, with one injection each, are a program's and not a person's.
_ONE_SHOTS, _ONE_SHOT_GAP_S = 10, 5.5
# Rules whose mistake spoils the following lines too. So does HTTP, which is reported as invalid JSON.
_SPANS_LINES = ("pretty-printed", "encoding")


class Linter:
    def __init__(self, ignore: Iterable[str] = (), *, derived: bool = False) -> None:
        """A `derived` recording needs no handshake and no replies."""
        self._findings, self._derived = Findings(ignore), derived
        self._report, self.events = self._findings.add, self._findings.events
        self._track: TrackCheck | None = None
        self._readings, self._odd_readings = Counter[str](), Counter[str]()
        self._greeted_at = 0 if derived else math.inf
        # The channels that the agent has said it lacks, and on which line it said so.
        self._lacks: dict[str, int] = {}
        # The rule that each connection has broken, if its after-effects get no findings of their own.
        self._trouble: dict[int, str] = {}
        # Open connections with no more than one injection, and the latest row of closed ones that had just one.
        self._new_connections: dict[int, list[Exchange]] = {}
        self._one_shots: list[Exchange] = []
        self._latest_t = 0.0
        self._has_commands = False

    def feed(self, block: Block) -> None:
        self._latest_t = max(self._latest_t, block.latest_t)
        self._has_commands = self._has_commands or not all(each.is_blank for each in block.exchanges)
        for each in block.late:
            self._check_reply(each)
        if self._new_connections or block.others:
            self._count_injections(block)
        singled_out = {each.line: each for each in (*block.asked.get(None, ()), *block.unusual, *block.others)}
        for _, event in sorted(singled_out.items()):
            if not isinstance(event, Exchange):
                self._check_other(event)
            elif not event.is_blank:
                if not (event.asked.channel and event.eol):
                    self._check_command(event)
                self._check_reply(event)
        self._check_unknown_keys([each for each in block.exchanges if each.unknown_keys and each.eol and not each.by])
        for channel, group in block.asked.items():
            injections = [each for each in group if each.eol and not each.by] if block.unusual else group
            if channel and injections:
                self._check_injections(channel, injections)

    def so_far(self, *, verdicts: bool = True) -> list[Finding]:
        """The `verdicts` on the track as a whole take a while."""
        found = self._track.suspicions() if self._track and verdicts else []
        return self._findings.listed(Diagnosis(s.rule, "", s.evidence).found_at(s.line, s.fixes) for s in found)

    def finish(self, in_flight: Sequence[Exchange] = ()) -> list[Finding]:
        """Every finding. `in_flight` are the commands without a reply where the recording was cut."""
        self._check_unanswered([each for each in in_flight if each.t < self._latest_t - _IN_FLIGHT_S])
        if (found := self.so_far()) or self._has_commands:
            return found
        return self._findings.listed([Diagnosis("no-commands", "", "no client sent a command").found_at(1, 1)])

    def _check_command(self, command: Exchange) -> None:
        if command.by:
            return
        trouble, message = self._trouble.get(command.conn), command.message
        if command.truncated:
            self._report_trouble(command, "line-too-long", "the line is longer than 1 MiB")
        elif not command.eol:
            self._check_unfinished(command, command.body if message is UNREADABLE else b"")
        elif message is UNREADABLE:
            diagnosis, line = diagnose_bytes(command.body), command.body
            cause = "http" if b" HTTP/1." in line else diagnosis.rule
            if trouble not in ("http", *_SPANS_LINES) or (cause == trouble and line[:1] == b"{"):
                self._report(command, diagnosis)
                if cause in ("http", *_SPANS_LINES):
                    self._trouble[command.conn] = cause
        elif isinstance(command.asked, Other) and (problems := find_problems(message)):
            if type(message) is dict or trouble != "pretty-printed":
                for diagnosis in diagnose_command(message, problems):
                    self._report(command, diagnosis)
        else:
            name = message["cmd"]
            for diagnosis in diagnose_command(message, ()):
                self._report(command, diagnosis)
            if name in RESERVED:
                self._report(command, Diagnosis("reserved-command", name, f"{name} is reserved and has no effect"))
            if name != "ping":
                return
        self._greeted_at = min(self._greeted_at, command.line)  # A broken line may have been the ping.

    def _check_unknown_keys(self, injections: list[Exchange]) -> None:
        alike = defaultdict[tuple[bool, tuple[str, ...]], list[Exchange]](list)
        for each in injections:
            alike[each.asked.channel == LOCATION, each.unknown_keys].append(each)
        for group in alike.values():
            for diagnosis in diagnose_command(group[0].as_stored()["msg"], ()):
                self._report(group[0], diagnosis, len(group))

    def _check_unfinished(self, event: Event, line: bytes) -> None:
        if self._trouble.get(event.conn) not in ("missing-newline", *_SPANS_LINES):
            ending = line.rstrip(b" ")
            cause = "; it ends in a backslash and an n" if ending.endswith(b"\\n") else ""
            cause = "; it ends in a carriage return alone" if ending.endswith(b"\r") else cause
            self._report_trouble(event, "missing-newline", f"no newline ends the command, so the agent waits{cause}")

    def _report_trouble(self, event: Event, rule: str, message: str) -> None:
        self._trouble[event.conn] = rule
        self._report(event, Diagnosis(rule, "", message))

    def _check_injections(self, channel: str, injections: list[Exchange]) -> None:
        if injections[0].line < self._greeted_at:
            self._greeted_at = 0
            self._report(injections[0], Diagnosis("no-ping", "", "the client injects before it has sent ping"))
        if channel in self._lacks and (unsupported := [each for each in injections if self._is_unsupported(each)]):
            diagnosis = Diagnosis("unsupported-channel", channel, f"the agent said that it has no {channel}")
            self._report(unsupported[0], diagnosis, len(unsupported))
        if channel == LOCATION:
            self._check_fixes(injections)
        else:
            self._check_readings(channel, injections)

    def _check_fixes(self, fixes: list[Exchange]) -> None:
        # Not at the top, so that `record` listens without waiting for numpy.
        import numpy as np

        from scproxy.plausibility.fixes import TrackCheck
        from scproxy.timeline.collector import table_of
        from scproxy.timeline.samples import ACCURACY

        self._track = self._track or TrackCheck()
        table = table_of(LOCATION, [each.asked for each in fixes])
        self._track.add(np.array([each.t for each in fixes]), table, np.array([each.line for each in fixes]))
        for row in np.flatnonzero(np.isnan(table[:, ACCURACY])).tolist():
            if diagnosis := partial_null(fixes[row].asked):
                self._report(fixes[row], diagnosis)

    def _check_readings(self, sensor: str, readings: list[Exchange]) -> None:
        sizes, (low, high) = [math.hypot(*each.asked.values) for each in readings], USUAL_MAGNITUDE[sensor]
        earlier = self._readings[sensor]
        self._readings[sensor] += len(sizes)
        if low <= min(sizes) and max(sizes) <= high:
            return
        for so_far, (reading, size) in enumerate(zip(readings, sizes, strict=True), earlier + 1):
            if not low <= size <= high:
                # A real run has odd moments, such as a jump. A wrong unit makes most readings odd.
                self._odd_readings[sensor] += 1
                if is_impossible(sensor, size) or 2 * self._odd_readings[sensor] >= so_far:
                    self._report(reading, Diagnosis("unit-slip", sensor, describe_magnitude(sensor, size)))

    def _check_reply(self, command: Exchange) -> None:
        reply = command.reply
        if reply is None or (reply.answer.ok and command.asked.channel):
            return
        message = reply.message
        if reply.answer.ok is None or not isinstance(message, dict) or not (reply.answer.ok or "error" in message):
            shown = shorten(reply.body[:400].decode(errors="replace"), 100)
            self._report(reply, Diagnosis("malformed-reply", "", f"the agent answered: {shown}"))
        elif command.has_refusal and not self._is_explained(command):
            reason = shorten(str(message["error"]), 200)
            self._report(command, Diagnosis("refused", reason, f"the agent refused the command: {reason}"))
        elif "capabilities" in message:
            self._lacks = {name: self._lacks.get(name, reply.line) for name in missing_channels(message)}

    def _check_other(self, event: Event) -> None:
        if isinstance(event, Reply):
            self._report(event, Diagnosis("extra-reply", "", "the agent sent a reply that no command was waiting for"))
        elif isinstance(event, Unfinished) and not is_blank(text := event.text.encode()):
            self._check_unfinished(event, text)
        elif isinstance(event, Blocked):
            self._check_unread(event, "is not reading")
        elif isinstance(event, Ended):
            self._check_unanswered(event.unanswered)
        elif isinstance(event, Closed):
            if event.unread:
                self._check_unread(event, "closed its connection without reading")
            trouble = self._trouble.pop(event.conn, None)
            if event.error and trouble != "line-too-long":
                self._report(event, Diagnosis("connection-failed", event.error, event.error))
            elif event.by != "fault" and trouble != "unread-replies":
                self._check_unanswered(event.unanswered)

    def _check_unread(self, event: Event, how: str) -> None:
        if event.conn not in self._trouble:
            self._report_trouble(event, "unread-replies", f"the client {how} the agent's replies")

    def _check_unanswered(self, unanswered: Sequence[Exchange]) -> None:
        if not self._derived and (left := [each for each in unanswered if not self._is_explained(each)]):
            message = f"the agent left {count(len(left), 'command')} without a reply"
            self._report(min(left, key=attrgetter("line")), Diagnosis("missing-reply", "", message), len(left))

    def _count_injections(self, block: Block) -> None:
        self._new_connections |= {each.conn: [] for each in block.others if isinstance(each, Opened) and not each.by}
        for each in block.exchanges:
            if each.conn in self._new_connections and each.asked.channel and not each.by:
                self._new_connections[each.conn].append(each)
                if len(self._new_connections[each.conn]) > 1:
                    del self._new_connections[each.conn]
                    self._one_shots = []
        for closed in (event for event in block.others if isinstance(event, Closed)):
            if (only := self._new_connections.pop(closed.conn, None)) and closed.by in ("client", None):
                self._add_one_shot(only[0])

    def _add_one_shot(self, injection: Exchange) -> None:
        row = self._one_shots if self._one_shots and injection.t - self._one_shots[-1].t < _ONE_SHOT_GAP_S else []
        self._one_shots = row = [*row[-_ONE_SHOTS:], injection]
        if len(row) >= _ONE_SHOTS:
            message = f"{_ONE_SHOTS} or more connections in a row each carried a single injection"
            times = len(row) if len(row) == _ONE_SHOTS else 1
            self._report(row[0], Diagnosis("reconnect-per-command", "", message), times)

    def _is_unsupported(self, command: Exchange) -> bool:
        return command.line > self._lacks.get(command.asked.channel, math.inf)

    def _is_explained(self, command: Exchange) -> bool:
        """Whether a refusal or a missing reply only follows from another finding."""
        invalid = isinstance(command.asked, Other) and bool(find_problems(command.message))
        return bool(command.by) or not command.eol or invalid or self._is_unsupported(command)


def lint_recording(recording: Recording, ignore: Iterable[str] = ()) -> list[Finding]:
    linter = Linter(ignore, derived=recording.is_derived)
    for block in recording.blocks():
        linter.feed(block)
    return linter.finish(recording.in_flight)
