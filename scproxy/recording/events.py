"""The lines of a recording as typed events. `encoding` writes them, and `decoding` reads them.

A proxy has two sides, and a fault can part them in value, in time or in outcome. An `Exchange` has both:

                     the client's side                  the agent's side
    the command      asked, asked_t                     sent, sent_t
    the reply        reply.as_received, client_wait     reply.body, latency
"""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import orjson
from msgspec import UNSET, Raw, Struct, UnsetType

from scproxy.errors import InputError
from scproxy.protocol.fields import LOCATION
from scproxy.protocol.injections import DECODE_ERRORS, Clock, Other, PlainCommand
from scproxy.protocol.lines import is_blank, nests_deeper, parse

MAX_T = 1e10
# What orjson can write again, with room for a wrapper.
_MAX_STORED_DEPTH = 250

_Seconds = Annotated[float, msgspec.Meta(gt=-MAX_T, lt=MAX_T)]


class ReplyStatus(Struct, gc=False):
    """What a reply says of its command. `ok` is None unless the reply is well formed."""

    ok: bool | None = None
    # A bridge left the reading out, because a newer one was waiting.
    superseded: bool = False


class _EmbeddedJson(Struct, gc=False):
    """The keys of a stored line that hold bytes from the wire."""

    msg: Raw = Raw()
    sent: Raw = Raw()


# What a line has in place of its `msg` when it is stored as text or base64.
NO_COMMAND = Other()
NO_ANSWER = ReplyStatus()
_decode_embedded = msgspec.json.Decoder(_EmbeddedJson).decode


def _filled_in(default: Any, name: str) -> Any:
    """A field that the reader fills in. Its key is one that no file has."""
    return msgspec.field(default=default, name=f"scproxy:{name}")


class Event(Struct, tag_field="kind", gc=False):
    # Seconds since the header's `started`. Take the recording's `origin` off for the time that users see.
    t: _Seconds
    conn: int = 0
    # The number and the bytes of its line in the file.
    line: int = _filled_in(0, "line")
    stored: bytes = _filled_in(b"", "stored")

    def as_stored(self) -> dict[str, Any]:
        """With every key that the file has, known or not."""
        return parse_stored(self.stored, self.line)


class WireLine(Event):
    """A line that went over a connection, in either direction."""

    text: str | None = None
    base64: bytes | None = None
    eol: str = "\n"
    # Set on a line that the proxy made itself.
    by: Any = None
    # What the other side got instead, where a fault broke the bytes.
    damaged: bytes | None = None
    # A fault kept it back. A later `Released` or `Delivered` says when it went on, if it ever did.
    held: bool = False

    @property
    def body(self) -> bytes:
        """Exactly the bytes that arrived, without the line ending."""
        after_key = self.stored.partition(b',"msg":')[2]
        flat, brace, end = after_key.partition(b"}")
        if end == b"}" and flat[:1] == b"{":
            return flat + brace  # A flat object that ends the line, as nearly all do.
        value = bytes(self._embedded().msg)
        if not value:
            return self._body_that_is_not_json()
        # Space around the value is the sender's, unless another tool has spaced the whole line out.
        leading, found, rest = after_key.partition(value)
        if not found or leading.strip():
            return value
        trailing = rest[: len(rest) - len(rest.lstrip())]
        return leading + value + trailing

    @property
    def message(self) -> Any:
        """Its JSON value, or UNREADABLE."""
        return parse(self.body)

    def _body_that_is_not_json(self) -> bytes:
        if self.text is not None:
            return self.text.encode()
        if self.base64 is not None:
            return self.base64
        raise InputError(f'line {self.line} needs "msg", "text" or "base64"')

    def _embedded(self) -> _EmbeddedJson:
        try:
            return _decode_embedded(self.stored)
        except DECODE_ERRORS:
            raise InputError(f"near line {self.line}, two events share a line; mend or delete it") from None


class Reply(WireLine, tag="response"):
    """What the agent answered at `t`, or the proxy in its place."""

    answer: ReplyStatus = msgspec.field(default_factory=lambda: NO_ANSWER, name="msg")
    # A replay's `t` is not the wall clock, so it states how long the reply took.
    ms: float | None = None
    # It answers a command that the proxy added, so no client was meant to get it.
    swallowed: bool = False
    delivered_t: float | None = _filled_in(None, "delivered_t")

    @property
    def is_blank(self) -> bool:
        return self.answer is NO_ANSWER and is_blank(self.body)

    @property
    def withheld(self) -> bool:
        """A fault kept it back, and the client has not got it."""
        return self.held and self.delivered_t is None

    @property
    def as_received(self) -> bytes | None:
        """What the client got back, if anything."""
        if self.withheld or self.swallowed:
            return None
        return self.body if self.damaged is None else self.damaged


class Exchange(WireLine, tag="command"):
    """What a client sent, what the agent got, and the reply."""

    asked: PlainCommand = msgspec.field(default_factory=lambda: NO_COMMAND, name="msg")
    # Where a fault changed the command, what the agent got instead. None where it got nothing.
    sent: PlainCommand | UnsetType | None = UNSET
    # The client's time, on a line that was written only after a delay.
    earlier_t: _Seconds | None = msgspec.field(default=None, name="asked_t")
    # The start of a line that was too long to pass on.
    truncated: bool = False
    # A replay sent it a second time, after a lost connection.
    resent: bool = False
    # A true value that undoes the faults at the end of a run.
    restores: bool = False
    reply: Reply | None = _filled_in(None, "reply")
    released_t: float | None = _filled_in(None, "released_t")
    # Its connection has a reply too few or too many, and the times do not show which command this reply is for.
    doubtful: bool = _filled_in(False, "doubtful")
    # Those of a valid injection that the protocol does not know.
    unknown_keys: tuple[str, ...] = _filled_in((), "unknown_keys")

    @property
    def asked_t(self) -> float:
        """When the client sent it."""
        return self.t if self.earlier_t is None else self.earlier_t

    @property
    def sent_t(self) -> float | None:
        """When the agent got it, if it did."""
        if self.dropped:
            return None
        return self.released_t if self.held else self.t

    @property
    def latency(self) -> float | None:
        """How long the agent took to answer."""
        if self.reply is None:
            return None
        if self.reply.ms is not None:
            return self.reply.ms / 1000
        return self.reply.t - (self.t if self.released_t is None else self.released_t)

    @property
    def client_wait(self) -> float | None:
        """How long the client waited for the reply, faults included. None if it got none."""
        reply = self.reply
        if reply is None or reply.withheld or reply.swallowed:
            return None
        received_t = reply.t if reply.delivered_t is None else reply.delivered_t
        return received_t - self.asked_t + (reply.ms or 0) / 1000

    @property
    def is_blank(self) -> bool:
        """Agents pass over such a line in silence."""
        return self.asked is NO_COMMAND and is_blank(self.body)

    @property
    def is_clock(self) -> bool:
        """It moves a target's clock in lockstep, which is true only for the run that sent it."""
        return isinstance(self.asked, Clock)

    @property
    def is_loss(self) -> bool:
        return self.asked.channel == LOCATION and None in (self.asked.lat, self.asked.lng)

    @property
    def changed(self) -> bool:
        return bool(self.sent)

    @property
    def dropped(self) -> bool:
        return self.sent is None

    @property
    def delayed(self) -> bool:
        return self.held or self.earlier_t is not None

    @property
    def unfinished(self) -> bool:
        """It never got its newline, nor a reply."""
        return not self.eol and self.reply is None

    @property
    def failed(self) -> bool:
        """It has a reply, and that is not ok."""
        return self.reply is not None and not self.reply.answer.ok

    @property
    def has_refusal(self) -> bool:
        """From the agent, of a command that no fault had broken."""
        if self.reply is None or self.reply.by or self.damaged is not None:
            return False
        return self.reply.answer.ok is False

    @property
    def refused(self) -> bool:
        return self.has_refusal and not self.doubtful

    @property
    def is_void(self) -> bool:
        """It is no part of the run, with or without faults."""
        return self.refused or self.unfinished or self.truncated or self.resent or self.is_clock

    @property
    def lost_to_fault(self) -> bool:
        """A fault dropped it, or broke it so that the agent could not take it."""
        if self.dropped or (self.damaged is not None and self.failed):
            return True
        return bool(self.sent and self.sent.channel != self.asked.channel)

    def is_on_side(self, *, original: bool) -> bool:
        """A held command has two lines: itself for the client's side, and its `Released` for the agent's."""
        return not isinstance(self, Released) if original else not self.held

    def time(self, *, original: bool) -> float:
        """Of a line that `is_on_side`: when the agent got it, or else when the client sent it."""
        return self.asked_t if original else self.t

    def wire(self, *, original: bool) -> bytes:
        """What the agent got, or else what the client sent, up to the line feed."""
        if original or self.sent is UNSET:
            body = self.body
        elif self.damaged is not None:
            return self.damaged
        else:
            body = bytes(self._embedded().sent)
        return body + b"\r" if self.eol == "\r\n" else body


class Released(Exchange, tag="released"):
    """The oldest held command of the connection has gone to the agent. This line repeats it."""

    command: Any = _filled_in(None, "command")


class Delivered(Event, tag="delivered"):
    """The `count` oldest held replies of the connection have gone to the client."""

    count: int = 1


class Opened(Event, tag="open"):
    by: Any = None
    # Its client is the tester's hand.
    hand: bool = False


class Closed(Event, tag="close"):
    by: Any = None
    error: str = ""
    unread: bool = False
    # In a replay: whether it is waiting for its target, has failed, or is detached by a fault.
    state: str = ""
    unanswered: Sequence[Exchange] = _filled_in((), "unanswered")


class Ended(Event, tag="end"):
    """A clean finish of the file. A replay that failed has its `error`."""

    exit_code: int = 0
    error: str | None = None
    unanswered: Sequence[Exchange] = _filled_in((), "unanswered")


class Unfinished(Event, tag="partial"):
    """For a second, the client has left a line without its newline."""

    text: str = ""


class Blocked(Event, tag="blocked"):
    """For a second, the client has read nothing."""


class Outage(Event, tag="outage"):
    """The target is "hanging" or "gone", or it is "back"."""

    state: str = ""
    error: str = ""
    # For how long it has been out by now, on the wall clock.
    seconds: float = 0


class Noted(Event, tag="note"):
    text: Any = ""


class Logged(Event, tag="log"):
    """An entry of the app's log. `app_log.LogEntry` explains the fields."""

    level: str = "log"
    text: str = ""
    origin: str = ""
    left_out: int = 0


class Jumped(Event, tag="jump"):
    """The next fix is reached by a step, however near it is."""


class Switched(Event, tag="fault"):
    """A fault's `state` is now "start" or "stop"."""

    name: str = ""
    state: str = ""


class FaultsChanged(Event, tag="faults"):
    """An action such as "noise 5" has changed the run's faults. `faults` has the header's key that it changes."""

    action: str = ""
    faults: dict[str, Any] = {}


class Seeked(Event, tag="seek"):
    """A replay goes on from `to`, on the clock of the source with this number and name."""

    cause: str = "seek"
    source: int = 0
    name: str = ""
    pass_number: int = msgspec.field(default=1, name="pass")
    to: float = 0


class Skipped(Event, tag="skipped"):
    """A command of a replay that never went out."""

    channel: str | None = None
    cause: str = ""


class Unknown(Event):
    """A blank line, or a kind of event from a later version."""


# Every kind of line but the two that hold a command.
OTHER_KINDS = (
    Reply,
    Delivered,
    Opened,
    Closed,
    Ended,
    Unfinished,
    Blocked,
    Outage,
    Noted,
    Logged,
    Jumped,
    Switched,
    FaultsChanged,
    Seeked,
    Skipped,
)


def parse_stored(line: bytes, number: int) -> dict[str, Any]:
    """A line of the file as a JSON object."""
    try:
        stored = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"line {number} is not JSON ({error.msg}); mend or delete that line") from None
    if type(stored) is not dict:
        raise InputError(f"line {number} is not a JSON object; mend or delete that line")
    if len(line) > 2 * _MAX_STORED_DEPTH and nests_deeper(_MAX_STORED_DEPTH, line, stored):
        raise InputError(f"line {number} is nested deeper than the limit of {_MAX_STORED_DEPTH}")
    return stored
