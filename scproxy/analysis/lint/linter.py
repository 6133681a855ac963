"""Checks recorded traffic against the protocol, a block at a time. `lint`, the live view and the page all feed this."""

import codecs
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

from scproxy.analysis.lint.after_effects import AfterEffects
from scproxy.analysis.lint.findings import Diagnosis, Finding, Findings
from scproxy.analysis.lint.reconnecting import ReconnectCheck
from scproxy.analysis.lint.unreadable_lines import diagnose_unreadable
from scproxy.analysis.lint.values import ValueCheck
from scproxy.analysis.lint.wrong_commands import diagnose_command
from scproxy.protocol.fields import LOCATION, RESERVED, Message, missing_channels
from scproxy.protocol.injections import Other
from scproxy.protocol.lines import UNREADABLE, is_blank
from scproxy.protocol.validation import Problem, find_problems
from scproxy.recording.blocks import Block
from scproxy.recording.events import Blocked, Closed, Ended, Event, Exchange, Reply, Unfinished
from scproxy.recording.reader import Recording
from scproxy.text import count, shorten

# In a recording that was cut short, a command this near the end may simply have been in flight.
_IN_FLIGHT_S = 5
# One blank line is an odd moment, and this many on a connection are a habit.
_BLANK_LINE_HABIT = 2


class Linter:
    def __init__(self, ignore: Iterable[str] = (), *, derived: bool = False) -> None:
        """A `derived` recording needs no handshake and no replies."""
        self._derived = derived
        self._findings = Findings(ignore)
        self.events = self._findings.events
        self._values = ValueCheck(self._findings)
        self._reconnects = ReconnectCheck(self._findings)
        # An injection before this line has come without a ping.
        self._first_ping_line = 0 if derived else math.inf
        # The channels that the agent has said it lacks, and on which line it said so.
        self._lacked_since: dict[str, int] = {}
        self._after_effects = defaultdict[int, AfterEffects](AfterEffects)
        self._latest_t = 0.0
        self._has_commands = False

    def feed(self, block: Block) -> None:
        self._latest_t = max(self._latest_t, block.latest_t)
        if not self._has_commands:
            self._has_commands = any(not exchange.is_blank for exchange in block.exchanges)
        for exchange in block.late:
            self._check_reply(exchange)
        self._reconnects.feed(block)

        # Nearly all lines are valid injections that were accepted. Only the rest are looked at one by one.
        no_injections = block.asked.get(None, ())
        singled_out = {event.line: event for event in (*no_injections, *block.unusual, *block.others)}
        for line in sorted(singled_out):
            self._check_event(singled_out[line])

        self._check_unknown_keys(block.exchanges)
        for channel, exchanges in block.asked.items():
            injections = _whole_and_from_clients(exchanges) if block.unusual else exchanges
            if channel and injections:
                self._check_injections(channel, injections)

    def so_far(self, *, verdicts: bool = True) -> list[Finding]:
        """The `verdicts` on the track as a whole take a while."""
        return self._findings.listed(self._values.verdicts() if verdicts else ())

    def finish(self, in_flight: Sequence[Exchange] = ()) -> list[Finding]:
        """Every finding. `in_flight` are the commands without a reply where the recording was cut."""
        overdue = [command for command in in_flight if command.t < self._latest_t - _IN_FLIGHT_S]
        self._check_unanswered(overdue)
        found = self.so_far()
        if self._has_commands or any(finding.severity == "error" for finding in found):
            return found
        no_commands = Diagnosis("no-commands", "no client sent a command").found_at(line=1)
        return self._findings.listed([no_commands])

    def _check_event(self, event: Event) -> None:
        match event:
            case Exchange() if event.is_blank:
                self._check_blank(event)
            case Exchange():
                is_whole_injection = event.asked.channel and event.eol
                if not (is_whole_injection or event.by):
                    self._check_command(event)
                self._check_reply(event)
            case Reply():
                self._check_extra_reply(event)
            case Unfinished() if not is_blank(event.text.encode()):
                self._check_unfinished(event, event.text.encode())
            case Blocked():
                self._check_unread(event, how="is not reading")
            case Closed():
                self._check_close(event)
            case Ended():
                self._check_unanswered(event.unanswered)

    # What clients send

    def _check_command(self, command: Exchange) -> None:
        """For a line that is not a whole, valid injection."""
        message = command.message
        after_effects = self._after_effects[command.conn]
        if after_effects.is_http or after_effects.continues_indented_command(command.body):
            return

        may_be_ping = True  # A broken line may have been meant as the ping.
        if command.truncated:
            self._report_trouble(command, "line-too-long", "the line is longer than 1 MiB")
        elif not command.eol:
            self._check_unfinished(command, command.body if message is UNREADABLE else b"")
        elif message is UNREADABLE:
            self._check_unreadable(command)
        elif problems := _problems_of(command):
            self._report_all(command, diagnose_command(message, problems))
        else:
            self._check_valid(command, message)
            may_be_ping = message["cmd"] == "ping"

        if may_be_ping:
            self._first_ping_line = min(self._first_ping_line, command.line)

    def _check_valid(self, command: Exchange, message: Message) -> None:
        self._report_all(command, diagnose_command(message))
        name = message["cmd"]
        if name in RESERVED:
            diagnosis = Diagnosis("reserved-command", f"{name} is reserved and has no effect", topic=name)
            self._findings.add(command, diagnosis)

    def _check_blank(self, blank: Exchange) -> None:
        after_effects = self._after_effects[blank.conn]
        if after_effects.is_http or after_effects.open_brackets > 0 or not blank.eol:
            return
        after_effects.blank_lines += 1
        after_effects.unanswered_blank_lines += 1
        if after_effects.blank_lines >= _BLANK_LINE_HABIT:
            self._report_blank_lines(blank, after_effects)

    def _report_blank_lines(self, event: Event, after_effects: AfterEffects) -> None:
        diagnosis = Diagnosis("blank-line", "the client sends a blank line, which some agents answer as a command")
        self._findings.add(event, diagnosis, times=after_effects.blank_lines - after_effects.reported_blank_lines)
        after_effects.reported_blank_lines = after_effects.blank_lines

    def _check_unreadable(self, command: Exchange) -> None:
        line = command.body
        diagnosis = diagnose_unreadable(line)
        self._findings.add(command, diagnosis)

        after_effects = self._after_effects[command.conn]
        if b" HTTP/1." in line:
            after_effects.is_http = True
            after_effects.broken_rule = diagnosis.rule
        elif diagnosis.rule == "pretty-printed":
            after_effects.count_brackets(line)
        elif diagnosis.rule == "encoding":
            after_effects.broken_rule = diagnosis.rule

    def _check_unfinished(self, event: Event, line: bytes) -> None:
        after_effects = self._after_effects[event.conn]
        is_rest_of_a_line = after_effects.is_http or after_effects.open_brackets > 0
        is_rest_of_wide_text = after_effects.broken_rule == "encoding" and b"\0" in line
        if after_effects.broken_rule == "missing-newline" or is_rest_of_a_line or is_rest_of_wide_text:
            return
        message = "no newline ends the command, so the agent waits"
        ending = line.rstrip(b" ")
        if ending.endswith(b"\\n"):
            message += "; it ends in a backslash and an n"
        elif ending.endswith(b"\r"):
            message += "; it ends in a carriage return alone"
        self._report_trouble(event, "missing-newline", message)
        if line.startswith(codecs.BOM_UTF8):  # Unlike invalid JSON, that does not follow from a line being cut short.
            self._findings.add(event, diagnose_unreadable(line))

    def _check_unknown_keys(self, exchanges: list[Exchange]) -> None:
        """A client sends the same keys in every command, so each set of them is diagnosed once."""
        with_unknown_keys = [exchange for exchange in exchanges if exchange.unknown_keys]
        groups = defaultdict[tuple[bool, tuple[str, ...]], list[Exchange]](list)
        for injection in _whole_and_from_clients(with_unknown_keys):
            is_fix = injection.asked.channel == LOCATION
            groups[is_fix, injection.unknown_keys].append(injection)

        for alike in groups.values():
            first = alike[0]
            self._report_all(first, diagnose_command(first.message), times=len(alike))

    def _check_injections(self, channel: str, injections: list[Exchange]) -> None:
        first = injections[0]
        if first.line < self._first_ping_line:
            self._findings.add(first, Diagnosis("no-ping", "the client injects before it has sent ping"))
            self._first_ping_line = 0  # Once is enough.
        if channel in self._lacked_since:
            self._check_supported(channel, injections)
        self._values.add(channel, injections)

    def _check_supported(self, channel: str, injections: list[Exchange]) -> None:
        unsupported = [injection for injection in injections if self._is_unsupported(injection)]
        if unsupported:
            diagnosis = Diagnosis("unsupported-channel", f"the agent said that it has no {channel}", topic=channel)
            self._findings.add(unsupported[0], diagnosis, times=len(unsupported))

    def _is_unsupported(self, command: Exchange) -> bool:
        return command.line > self._lacked_since.get(command.asked.channel, math.inf)

    # What the agent answers

    def _check_reply(self, command: Exchange) -> None:
        reply = command.reply
        if command.held or (reply and reply.held):
            self._after_effects[command.conn].was_kept_waiting = True
        if reply is None or (reply.answer.ok and command.asked.channel):
            return

        message = reply.message
        if _is_malformed(reply):
            example = shorten(reply.body.decode(errors="replace"), width=100)
            self._findings.add(reply, Diagnosis("malformed-reply", f"the agent answered: {example}"))
        elif command.has_refusal and not self._is_explained(command):
            reason = shorten(str(message["error"]), width=200)
            self._findings.add(command, Diagnosis("refused", f"the agent refused the command: {reason}", topic=reason))
        elif "capabilities" in message:
            earlier = self._lacked_since
            self._lacked_since = {channel: earlier.get(channel, reply.line) for channel in missing_channels(message)}

    def _check_extra_reply(self, reply: Reply) -> None:
        after_effects = self._after_effects[reply.conn]
        if after_effects.unanswered_blank_lines:
            after_effects.unanswered_blank_lines -= 1
            self._report_blank_lines(reply, after_effects)
        else:
            diagnosis = Diagnosis("extra-reply", "the agent sent a reply that no command was waiting for")
            self._findings.add(reply, diagnosis)

    def _check_unanswered(self, unanswered: Sequence[Exchange]) -> None:
        if self._derived:
            return
        unexplained = [command for command in unanswered if not self._is_explained(command)]
        if unexplained:
            first = min(unexplained, key=attrgetter("line"))
            message = f"the agent left {count(len(unexplained), 'command')} without a reply"
            self._findings.add(first, Diagnosis("missing-reply", message), times=len(unexplained))

    def _is_explained(self, command: Exchange) -> bool:
        """Whether a refusal or a missing reply only follows from another finding."""
        may_answer_a_blank_line = command.doubtful and self._after_effects[command.conn].blank_lines > 0
        if may_answer_a_blank_line or command.sent_t is None:
            return True
        is_the_clients = not command.by
        is_proper = bool(command.eol) and not _problems_of(command) and not self._is_unsupported(command)
        return not (is_the_clients and is_proper)

    # How connections end

    def _check_close(self, closed: Closed) -> None:
        if closed.unread and not self._after_effects[closed.conn].was_kept_waiting:
            self._check_unread(closed, how="closed its connection without reading")
        trouble = self._after_effects[closed.conn].broken_rule
        if closed.error and trouble != "line-too-long":
            self._findings.add(closed, Diagnosis("connection-failed", closed.error, topic=closed.error))
        elif closed.by != "fault" and trouble != "unread-replies":
            self._check_unanswered(closed.unanswered)
        del self._after_effects[closed.conn]

    def _check_unread(self, event: Event, *, how: str) -> None:
        if not self._after_effects[event.conn].broken_rule:
            self._report_trouble(event, "unread-replies", f"the client {how} the agent's replies")

    def _report_trouble(self, event: Event, rule: str, message: str) -> None:
        self._after_effects[event.conn].broken_rule = rule
        self._findings.add(event, Diagnosis(rule, message))

    def _report_all(self, event: Event, diagnoses: Iterable[Diagnosis], *, times: int = 1) -> None:
        for diagnosis in diagnoses:
            self._findings.add(event, diagnosis, times=times)


def lint_recording(recording: Recording, ignore: Iterable[str] = ()) -> list[Finding]:
    linter = Linter(ignore, derived=recording.is_derived)
    for block in recording.blocks():
        linter.feed(block)
    return linter.finish(recording.in_flight)


def _whole_and_from_clients(exchanges: list[Exchange]) -> list[Exchange]:
    return [exchange for exchange in exchanges if exchange.eol and not exchange.by]


def _problems_of(command: Exchange) -> list[Problem]:
    """A valid injection was checked as it was decoded."""
    return find_problems(command.message) if isinstance(command.asked, Other) else []


def _is_malformed(reply: Reply) -> bool:
    message = reply.message
    if reply.answer.ok is None or not isinstance(message, dict):
        return True
    return not reply.answer.ok and "error" not in message
