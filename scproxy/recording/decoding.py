"""From the lines of a recording to typed events.

Nearly every block of lines is decoded in one call. Only a block with something odd in it is gone through line by line.
"""

from contextlib import suppress
from functools import lru_cache
from typing import Any, Union

import msgspec
from msgspec import UNSET, Struct

from scproxy.errors import InputError
from scproxy.protocol.fields import KNOWN_KEYS
from scproxy.protocol.injections import DECODE_ERRORS, ValidCommand, typed
from scproxy.protocol.lines import UNREADABLE, is_blank, parse
from scproxy.recording.events import (
    MAX_T,
    NO_COMMAND,
    OTHER_KINDS,
    Event,
    Exchange,
    Released,
    Unknown,
    WireLine,
    parse_stored,
)


class _LenientExchange(Exchange, tag="command"):
    """Its command may have keys that the protocol does not know."""

    asked: ValidCommand = msgspec.field(default_factory=lambda: NO_COMMAND, name="msg")


class _FlatMessage(Struct, gc=False):
    """The lenient decoder skips an unknown key unchecked, so this reads its name and its value."""

    msg: dict[str, str | float | bool | list[float] | None] = {}


_KINDS = {kind.__struct_config__.tag: kind for kind in (Exchange, Released, *OTHER_KINDS)}
_STRICT = msgspec.json.Decoder(Union[Exchange, Released, *OTHER_KINDS])
_LENIENT = msgspec.json.Decoder(Union[_LenientExchange, Released, *OTHER_KINDS])
_FLAT = msgspec.json.Decoder(_FlatMessage)


def decode_events(data: bytes, first_line: int) -> list[Event]:
    """One event for each line. `data` ends with a line feed."""
    lines = data.split(b"\n")[:-1]
    events = _decode_together(data)
    if len(events) != len(lines):  # The decoder also passes over empty lines, and takes two objects on one line.
        events = [_decode_line(line, number) for number, line in enumerate(lines, first_line)]
    if b"\\" in data and b'"text"' in data:  # One byte is far quicker to look for.
        _read_json_in_texts(events, lines, first_line)
    for number, (event, line) in enumerate(zip(events, lines, strict=True), first_line):
        event.line = number
        event.stored = line
    if b'"damaged"' in data:
        _read_damaged_commands(events)
    return events


def _decode_together(data: bytes) -> list[Any]:
    """Nothing, unless all lines are valid."""
    with suppress(*DECODE_ERRORS):
        return _STRICT.decode_lines(data)
    with suppress(*DECODE_ERRORS):
        events = _LENIENT.decode_lines(data)
        for event, flat in zip(events, _FLAT.decode_lines(data), strict=True):
            if type(event) is _LenientExchange and event.asked.channel:
                event.unknown_keys = _unknown_keys(str(flat.msg["cmd"]), *flat.msg)
        return events
    return []


def _decode_line(line: bytes, number: int) -> Event:
    """It also takes a `msg` that breaks the protocol, and says what is wrong with a line that is no event."""
    with suppress(*DECODE_ERRORS):
        event: Event = _STRICT.decode(line)
        return event
    stored = {} if is_blank(line) else parse_stored(line, number)
    kind = _kind_of(stored, number)
    if kind is None:
        return Unknown(0)
    if type(stored.get("t")) not in (int, float) or abs(stored["t"]) >= MAX_T:
        raise InputError(f'line {number} needs a time in seconds as "t"')
    message = stored.pop("msg", UNSET)
    sent = stored.pop("sent", UNSET)
    try:
        event = msgspec.convert(stored, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"line {number} cannot be read ({error}); mend or delete that line") from None
    if isinstance(event, Exchange):
        event.asked = NO_COMMAND if message is UNSET else typed(message)
        event.sent = sent if sent is None or sent is UNSET else typed(sent)
        if event.asked.channel:
            event.unknown_keys = _unknown_keys(message["cmd"], *message)
    return event


def _kind_of(stored: dict[str, Any], number: int) -> type[Event] | None:
    """None for a kind from a later version."""
    if "scproxy" in stored and "kind" not in stored:
        raise InputError(f"line {number} is a second header; keep each recording in a file of its own")
    name = str(stored.get("kind"))
    meant = name.strip(" .").lower()
    if name not in _KINDS and meant in _KINDS:
        raise InputError(f'line {number} has a "kind" that must be spelled "{meant}"')
    return _KINDS.get(name)


def _read_json_in_texts(events: list[Event], lines: list[bytes], first_line: int) -> None:
    """JSON with a bare carriage return is stored as `text`, but means what it would as `msg`."""
    for index, event in enumerate(events):
        if not (isinstance(event, WireLine) and event.text and "\r" in event.text):
            continue
        body = event.text.encode()
        if parse(body) is not UNREADABLE:
            embedded = b'%b,"msg":%b}' % (lines[index].rstrip().removesuffix(b"}"), body)
            events[index] = _decode_line(embedded, first_line + index)


def _read_damaged_commands(events: list[Event]) -> None:
    """A broken byte may leave a valid command with another value."""
    for event in events:
        if isinstance(event, Exchange) and event.damaged is not None and not event.dropped:
            event.sent = typed(parse(event.damaged))


@lru_cache  # A client sends the same keys in every command.
def _unknown_keys(command: str, *keys: str) -> tuple[str, ...]:
    return tuple(key for key in keys if key not in KNOWN_KEYS[command])
