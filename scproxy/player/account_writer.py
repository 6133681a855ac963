"""One target's side of the account, as a recording.

Lines are in the order in which the target got them, so all that follows a command waits for its reply. What happens to
the connection belongs with the first command that the target had not answered, and so goes to the head of that queue.
"""

import math
from collections import deque
from typing import IO, Any

from scproxy.faults.hiding_places import without_places
from scproxy.player import account
from scproxy.player.account import AccountEvent, Connected, Disconnected, Due, NotSent, Restated, Sent, Timed
from scproxy.protocol.lines import OK
from scproxy.recording import encoding
from scproxy.recording.encoding import BY_PROXY, COMMAND, RESPONSE, encode_event, encode_line, wire_prefix
from scproxy.recording.time_zero import encode_time_zero

# An app's clock is true to a millisecond.
_SAME_TIME_S = 0.001


class AccountWriter:
    def __init__(self, file: IO[bytes], target: int) -> None:
        self._file = file
        self._target = target
        self._waiting: deque[Timed] = deque()
        # By the id of each waiting command.
        self._fates: dict[int, Sent | NotSent] = {}
        self._source_names: list[str] = []
        self._has_only_a_clock = False
        self._hides_places = False
        # Whether a line has been written that makes the run's start time 0.
        self._has_time_zero = False
        self._connection = 0
        # Whether that connection has left a command unanswered.
        self._owes_a_reply = False
        # Of the last line.
        self._t = 0.0
        # What is later waits, since an entry of the app's log may yet come before it.
        self._app_t = math.inf

    def read(self, event: AccountEvent) -> None:
        if type(event) is Due:
            self._waiting.append(event)
            if event.line is not None:
                return  # Nothing is settled before it has a fate.
        elif type(event) is Sent or type(event) is NotSent:
            if event.target != self._target:
                return
            self._fates[id(event.command)] = event
        else:
            self._read_other(event)
        self._write_what_is_settled()

    def _read_other(self, event: AccountEvent) -> None:
        if isinstance(event, Connected | Disconnected | Restated):
            if event.target == self._target:
                self._queue(event)
        elif isinstance(event, account.AppLogged | account.ClockReached):
            if event.target == self._target:
                self._hear_of_app(event)
        elif isinstance(event, Timed):
            self._waiting.append(event)
        elif isinstance(event, account.RunStarted):
            self._write_header(event)
        if isinstance(event, account.SourceFinished | account.RunEnded):
            self._app_t = math.inf

    def _hear_of_app(self, event: account.AppLogged | account.ClockReached) -> None:
        if isinstance(event, account.ClockReached):
            self._app_t = event.t + _SAME_TIME_S
            return
        later = (index for index, waiting in enumerate(self._waiting) if waiting.t > event.t + _SAME_TIME_S)
        self._waiting.insert(next(later, len(self._waiting)), event)

    def _write_header(self, started: account.RunStarted) -> None:
        self._source_names = started.source_names
        self._hides_places = any(source.hides_places for source in started.sources)
        names = {"source": ", ".join(started.source_names), "agent": started.target_names[self._target]}
        self._file.write(encoding.encode_header(None, **names, **self._stated(started.header)))

    def _stated(self, faults: dict[str, Any]) -> Any:
        """A plan's areas would tell where a source was before it was moved or trimmed."""
        return without_places(faults) if self._hides_places else faults

    def _queue(self, event: Connected | Disconnected | Restated) -> None:
        """A failure follows the command that met it. After a reconnect, that command follows the new connection."""
        if self._waiting and isinstance(event, Disconnected) and event.state == "failed":
            self._waiting.insert(1, event)
        else:
            self._waiting.appendleft(event)

    def _write_what_is_settled(self) -> None:
        while self._waiting:
            event = self._waiting[0]
            if event.t > self._app_t:
                return
            if type(event) is Due and event.line is not None and id(event) not in self._fates:
                return
            self._waiting.popleft()
            if not self._has_time_zero:
                self._keep_time_zero(event)
            if event.t > self._t:
                self._t = event.t
            self._file.write(self._encode_command(event) if type(event) is Due else self._encode_event(event))

    def _keep_time_zero(self, event: Timed) -> None:
        """A recording counts from its first value. If the run began with none, a line has to stand for it."""
        if type(event) is Due and self._is_a_value_from_the_start(event):
            self._has_time_zero = True
        elif event.t > 0 and not self._has_only_a_clock:
            self._file.write(encode_time_zero(0))
            self._has_time_zero = True

    def _is_a_value_from_the_start(self, due: Due) -> bool:
        fate = self._fates.get(id(due))
        is_void = isinstance(fate, NotSent) or (fate is not None and fate.reply is not None and not fate.accepted)
        return due.channel is not None and 0 in (due.t, due.asked_t) and not is_void

    def _encode_command(self, due: Due) -> bytes:
        fate = self._fates.pop(id(due), None)
        if self._has_only_a_clock:
            return b""
        if isinstance(fate, NotSent):
            return encode_event(self._t, "skipped", channel=due.channel, cause=fate.cause)
        is_json = due.channel is not None
        if fate is None:
            return self._exchange(due.original, _marks(due), due.own_reply, BY_PROXY, is_json=is_json)
        if fate.reply is None:
            self._owes_a_reply = True
            prefix = wire_prefix(self._t, self._connection or 1, COMMAND)
            return encode_line(prefix, due.original, _marks(due), is_json=is_json)
        took = b',"ms":%.3f' % (fate.seconds * 1000)
        return self._exchange(due.original, _marks(due), fate.reply, took, is_json=is_json)

    def _exchange(self, line: bytes, marks: bytes, reply: bytes, reply_marks: bytes, *, is_json: bool) -> bytes:
        """Replies pair with commands by order, so none may follow an unanswered command on its connection."""
        number = self._connection or 1
        if self._owes_a_reply:
            number += 1
        stored = encode_line(wire_prefix(self._t, number, COMMAND), line, marks, is_json=is_json)
        return stored + encode_line(wire_prefix(self._t, number, RESPONSE), reply, reply_marks, is_json=reply == OK)

    def _encode_event(self, event: Timed) -> bytes:
        t = self._t
        match event:
            case account.Moved():
                return self._encode_move(event)
            case Connected():
                self._connection += 1
                self._owes_a_reply = False
                self._has_only_a_clock = event.has_only_a_clock
                return encode_event(t, "open", self._connection) + self._encode_outage(event.outage_s, state="back")
            case Disconnected(state="detached"):
                return encode_event(t, "close", self._connection, by="fault", state="detached")
            case Disconnected():
                outage = self._encode_outage(event.outage_s, state="gone", error=event.cause)
                facts = {"by": "agent", "error": event.cause, "state": event.state}
                return outage + encode_event(t, "close", self._connection or 1, **facts)
            case Restated():
                mark = encoding.RESENT if event.cause == "reconnect" else encoding.RESTORES
                return self._exchange(event.line, mark, OK, b"", is_json=False)
            case account.FaultSwitched():
                return encode_event(t, "fault", name=event.name, state=event.state)
            case account.FaultsReplaced():
                return encode_event(t, "faults", action=str(event.change), faults=self._stated(event.change.details))
            case account.AppLogged():
                return event.entry.encoded(t)
            case account.NoteReached():
                return encode_event(t, "note", text=event.text)
            case account.RunEnded():
                return encode_event(t, "end", exit_code=event.exit_code, error=event.cause)
        return b""

    def _encode_move(self, moved: account.Moved) -> bytes:
        jump = encode_event(self._t, "jump")
        if moved.cause == "jump":
            return jump
        where = {"source": moved.source, "name": self._source_names[moved.source], "pass": moved.pass_number}
        seek = encode_event(self._t, "seek", None, cause=moved.cause, to=moved.at, **where)
        return seek + jump if self._t else seek

    def _encode_outage(self, seconds: float | None, **facts: str) -> bytes:
        if seconds is None:
            return b""
        return encode_event(self._t, "outage", None, seconds=seconds, **facts)


def _marks(due: Due) -> bytes:
    """What the faults did to a command."""
    marks = BY_PROXY if due.added else b""
    if due.line is None:
        marks += encoding.DROPPED
    elif due.line != due.original:
        marks += encoding.changed_to(due.line)
    if due.damaged is not None:
        marks += encoding.damaged_to(due.damaged)
    if due.asked_t is not None:
        marks += encoding.asked_at(due.asked_t)
    return marks
