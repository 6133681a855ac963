"""One line of a recording, in both directions: wire bytes to stored bytes, and back.

An event is the parsed line. Once through the reader it always has `t`, `kind` and `conn`, where
connection 0 stands for the proxy itself.
"""

import base64
import json
import re
from typing import Any

import orjson

from scproxy.protocol.lines import UNREADABLE, is_blank, parse

FORMAT_VERSION = 1
OWN_CONNECTION = 0

Event = dict[str, Any]

COMMAND = "command"
RESPONSE = "response"
KINDS = frozenset({COMMAND, RESPONSE, "open", "close", "partial", "blocked", "note", "fault", "end"})

_BY_PROXY = b',"by":"proxy"'
# On the agent's reply to a command that the proxy added: the client never saw it.
SWALLOWED = b',"swallowed":true'


def encode_event(t: float, kind: str, conn: int | None = None, **details: Any) -> bytes:
    """Any event that is not a line from the wire."""
    where = {} if conn is None else {"conn": conn}
    return orjson.dumps({"t": round(t, 6), **where, "kind": kind, **details}) + b"\n"


def wire_prefix(t: float, conn: int, kind: str) -> bytes:
    return b'{"t":%.6f,"conn":%d,"kind":"%b",' % (t, conn, kind.encode())


def encode_line(prefix: bytes, line: bytes, message: Any, extras: bytes = b"", *, terminated: bool = True) -> bytes:
    """One line from the wire, given `message = parse(line)`. JSON is embedded, never re-serialised."""
    if not terminated:
        extras = b',"eol":""' + extras
    elif line.endswith(b"\r"):
        line, extras = line[:-1], b',"eol":"\\r\\n"' + extras
    # A bare carriage return is legal JSON, but many tools would end the line there.
    if message is not UNREADABLE and b"\r" not in line:
        return b'%b"msg":%b%b}\n' % (prefix, line, extras)
    try:
        return b'%b"text":%b%b}\n' % (prefix, orjson.dumps(line.decode()), extras)
    except UnicodeDecodeError:
        return b'%b"base64":"%b"%b}\n' % (prefix, base64.b64encode(line), extras)


def encode_lines(prefix: bytes, lines: list[bytes]) -> bytes:
    """Lines that arrived together. When all are plain JSON, they are stored with one join."""
    prefix_and_key = prefix + b'"msg":'
    stored = (b"}\n" + prefix_and_key).join(lines)
    if b"\r" not in stored:
        for line in set(lines):
            if parse(line) is UNREADABLE:
                break
        else:
            return prefix_and_key + stored + b"}\n"
    return b"".join([encode_line(prefix, line, parse(line)) for line in lines])


def sent_extra(line: bytes | None) -> bytes:
    """Marks a command that a fault changed, or with None, dropped."""
    return b',"sent":' + (line or b"null")


def encode_added(prefix: bytes, line: bytes) -> bytes:
    """A line that the proxy made itself."""
    return encode_line(prefix, line, parse(line), _BY_PROXY)


def message_of(event: Event) -> Any:
    """The line's JSON value as it arrived, or UNREADABLE."""
    return event["msg"] if "msg" in event else parse(unembedded_bytes(event))


def unembedded_bytes(event: Event) -> bytes:
    """The bytes of a line that is stored as `text` or `base64`."""
    return str(event["text"]).encode() if "text" in event else base64.b64decode(event["base64"])


def expects_reply(event: Event) -> bool:
    """False for a blank line."""
    return "msg" in event or not is_blank(unembedded_bytes(event))


def wire_body(event: Event, stored: bytes) -> bytes:
    """Exactly the bytes that arrived, without the line ending, from an event and its line in the file."""
    if "msg" not in event:
        return unembedded_bytes(event)
    if len(event) == 4 and (prefix := _OUR_PREFIX.match(stored)):
        return stored[prefix.end() : stored.rindex(b"}")]
    return _find_embedded(stored)


def with_sent(event: Event, stored: bytes, sent: bytes | None) -> bytes:
    """A stored command, marked as changed to `sent` or dropped."""
    if "sent" in event:
        stored = _rebuilt({key: value for key, value in event.items() if key != "sent"}, stored)
    return stored[: stored.rindex(b"}")] + sent_extra(sent) + b"}"


def restamp(stored: bytes, t: float) -> bytes:
    """A stored line at another time."""
    if stored.startswith(b'{"t":'):
        return b'{"t":%.6f%b' % (t, stored[stored.index(b",") :])
    return _rebuilt(orjson.loads(stored) | {"t": round(t, 6)}, stored)


def _rebuilt(event: Event, stored: bytes) -> bytes:
    exact = {"msg": orjson.Fragment(_find_embedded(stored))} if "msg" in event else {}
    return orjson.dumps(event | exact)


_OUR_PREFIX = re.compile(rb'\{"t":[\d.]+,"conn":\d+,"kind":"\w+","msg":')
_KEY = re.compile(r'\s*[{,](\s*)("(?:[^"\\]|\\.)*")\s*:(\s*)')
_SPACE = re.compile(r"\s*")


def _find_embedded(stored: bytes) -> bytes:
    """The bytes of `msg`, found by walking the line's top-level keys."""
    text, position, decoder = stored.decode(), 0, json.JSONDecoder()
    while key := _KEY.match(text, position):
        position = decoder.raw_decode(text, key.end())[1]
        if json.loads(key[2]) == "msg":
            if key[1]:  # Another tool spaced this line out, so the padding is not the client's.
                return text[key.end() : position].encode()
            padding = _SPACE.match(text, position)
            return text[key.start(3) : padding.end() if padding else position].encode()
    return b""
