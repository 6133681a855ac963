"""What one target has still to get and to answer, across connections and sources. No I/O.

The protocol has no ids, so replies are matched by order. A ping's reply is unlike any other, so one that comes in its
turn proves the order of all before it. Once the order is in doubt, so is what was delivered, and the target has failed.
"""

from collections import deque
from collections.abc import Collection
from itertools import chain, islice
from typing import Literal

from msgspec import Struct

from scproxy.net.restoring import Leftovers
from scproxy.player.account import Account, Due, Moment, NotSent, Reported, Restated, Sent
from scproxy.player.handshake import UnfitTargetError
from scproxy.protocol.fields import LOCATION
from scproxy.protocol.lines import OK, is_success, join, parse
from scproxy.text import shorten

_FEWEST_IN_FLIGHT = 8
_MOST_IN_FLIGHT = 512
# A bridge is given only about this much work, so that a pause, a seek or Ctrl-C reaches a slow one soon.
_BRIDGE_BACKLOG_S = 1
_STATUS = b'{"cmd":"status"}'


class Request(Struct, gc=False):
    line: bytes
    # With "detach" there is no line: the connection closes at this point.
    purpose: Literal["play", "reconnect", "restore", "handshake", "status", "ping", "clock", "detach"]
    channel: str | None = None
    # It is not the true value.
    faulted: bool = False
    command: Due | None = None
    reply: bytes | None = None
    # When it was last sent, and how many bytes the connection had then taken in all.
    sent_at: float | None = None
    offset: int = 0


class Pending:
    def __init__(self, account: Account, target: int, name: str, *, asks_status: bool, is_bridge: bool) -> None:
        self._account = account
        self._target = target
        self._name = name
        self._asks_status = asks_status
        self._is_bridge = is_bridge
        self._queue: deque[Request] = deque()
        self._in_flight: deque[Request] = deque()
        self._replies_on_connection = 0
        self._last_answered: Due | None = None
        # How many requests may be in flight.
        self.window = _FEWEST_IN_FLIGHT if is_bridge else _MOST_IN_FLIGHT
        # Whether a command was answered since the link last cleared this.
        self.made_progress = True
        # From the handshake: the channels that it lacks, and its reply to a ping unless it gives that to everything.
        self.lacks: Collection[str] = ()
        self.greeting: bytes | None = None
        # In lockstep, the last command that moved its clock.
        self.clock: bytes | None = None
        # For each channel, the last value that the target accepted.
        self._accepted: dict[str, Request] = {}
        self._leftovers = Leftovers()

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    @property
    def has_values_in_flight(self) -> bool:
        return any(request.channel for request in self._in_flight)

    @property
    def is_empty(self) -> bool:
        return not (self._queue or self._in_flight)

    @property
    def oldest_in_flight(self) -> Request | None:
        return self._in_flight[0] if self._in_flight else None

    @property
    def ends_with_a_ping(self) -> bool:
        """Whether a reply is on its way that is going to prove the order of all others."""
        return bool(self._in_flight) and self._in_flight[-1].purpose in ("ping", "handshake")

    def moment(self) -> Moment:
        """How far the target has come: to the first command that it has not answered, or else to the present."""
        for request in chain(self._in_flight, self._queue):
            if request.command:
                return Moment(request.command.t, request.command.at)
        return self._account.now()

    def moment_after(self, line_number: int) -> Moment:
        """Of a target that has taken this many lines of its connection, whose replies may still be on their way.

        Until it has answered every command, the run may be far ahead of it, and it is at the last one that it took.
        """
        if not any(request.command for request in chain(self._in_flight, self._queue)):
            return self._account.now()
        taken = max(line_number - self._replies_on_connection, 0)
        commands = [request.command for request in islice(self._in_flight, taken) if request.command]
        latest = commands[-1] if commands else self._last_answered
        return Moment(latest.t, latest.at) if latest else self.moment()

    def begin_connection(self) -> None:
        self._replies_on_connection = 0

    def put(self, due: Due) -> None:
        """Queue a command of the source."""
        line = due.line if due.damaged is None else due.damaged
        assert line is not None
        self._queue.append(Request(line, "play", due.channel, faulted=line != due.original, command=due))
        if self._asks_status and due.channel == LOCATION:
            self._queue.append(Request(_STATUS, "status"))

    def ask(self, request: Request) -> None:
        """Queue a request of our own."""
        self._queue.append(request)

    def send_first(self, request: Request) -> bytes:
        """The bytes of a request that passes all that is queued."""
        self._in_flight.append(request)
        return request.line + b"\n"

    def take(self, now: float, offset: int) -> bytes:
        """The lines that may go out now, on a connection that has taken `offset` bytes so far."""
        queue = self._queue
        lines = []
        while queue and len(self._in_flight) < self.window and queue[0].purpose != "detach":
            request = queue.popleft()
            if request.channel not in self.lacks:
                offset += len(request.line) + 1
                request.offset = offset
                request.sent_at = now
                self._in_flight.append(request)
                self._note_sent(request)
                lines.append(request.line)
            elif request.command:
                self._account.add(NotSent(self._target, request.command, "lacking"))
        return join(lines)

    def take_detachment(self) -> bool:
        """Whether the connection is to close now."""
        if self._in_flight or not self._queue or self._queue[0].purpose != "detach":
            return False
        self._queue.popleft()
        return True

    def answer(self, line: bytes, now: float) -> None:
        """Take a reply."""
        request = self._match(line)
        self._replies_on_connection += 1
        accepted = line == OK or is_success(parse(line))
        seconds = 0.0 if request.sent_at is None else now - request.sent_at
        if self._is_bridge:
            self._fit_window(seconds)
        if accepted and request.channel:
            self._accepted[request.channel] = request
            self._leftovers.accepted(request.channel, request)
        if request.command:
            self.made_progress = True
            self._last_answered = request.command
            self._account.add(Sent(self._target, request.command, line, accepted, seconds))
        else:
            self._answer_own(request, line, accepted=accepted)

    def rewind(self) -> None:
        """The connection is lost. The next one gets the state that the target had, then all that it did not answer."""
        state = [Request(each.line, "reconnect", each.channel, each.faulted) for each in self._accepted.values()]
        unanswered = [
            each for each in chain(self._in_flight, self._queue) if each.purpose not in ("reconnect", "handshake")
        ]
        self._queue = deque(state + unanswered)
        self._in_flight.clear()

    def give_up(self) -> None:
        """Settle all that is queued, as it is not going to be sent."""
        while self._queue:
            request = self._queue.popleft()
            if request.command is None:
                continue
            if request.sent_at is None:
                self._account.add(NotSent(self._target, request.command, "ended"))
            else:
                self._account.add(Sent(self._target, request.command, reply=None, accepted=False, seconds=0))

    def faulted_lines(self) -> dict[str, bytes]:
        """For each channel on which the target has, or may yet take, a value that is not the true one: that value."""
        coming = {each.channel: each.line for each in self._queue if each.channel and each.faulted}
        return self._leftovers.lines | coming

    def forget_faults(self, true_lines: dict[str, bytes]) -> None:
        """These are the state from now on, whether or not the target could be given them."""
        for channel, line in true_lines.items():
            self._accepted[channel] = Request(line, "restore", channel)
        self._leftovers.clear()

    def _note_sent(self, request: Request) -> None:
        if request.channel and request.faulted:
            self._leftovers.sent_faulted(request.channel, request.line)
        elif request.channel:
            self._leftovers.sent_true(request.channel, request)

    def _match(self, line: bytes) -> Request:
        """The request that a reply is for."""
        if not self._in_flight or (self._in_flight[0].purpose == "ping" and not _names_a_version(line)):
            raise UnfitTargetError(f"the agent at {self._name} sent more replies than it got commands")
        if self._in_flight[0].channel and line == self.greeting:
            raise UnfitTargetError(
                f"the agent at {self._name} answered a ping, but sent no reply to a command before it"
            )
        return self._in_flight.popleft()

    def _fit_window(self, reply_seconds: float) -> None:
        if reply_seconds < _BRIDGE_BACKLOG_S:
            self.window = min(self.window + 1, _MOST_IN_FLIGHT)
        else:
            self.window = max(self.window - 1, _FEWEST_IN_FLIGHT)

    def _answer_own(self, request: Request, line: bytes, *, accepted: bool) -> None:
        request.reply = line
        match request.purpose:
            case "clock" if accepted:
                self.clock = request.line
            case "clock":
                said = shorten(line.decode(errors="replace"), 200)
                raise UnfitTargetError(f"{self._name} did not move its clock: {said}")
            case "status":
                self._account.add(Reported(self._target, line))
            case "reconnect" | "restore" as cause if accepted and request.channel:
                self._account.add(Restated(*self.moment(), self._target, request.channel, request.line, cause))


def _names_a_version(line: bytes) -> bool:
    reply = parse(line)
    return isinstance(reply, dict) and "version" in reply
