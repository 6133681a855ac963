"""From wire bytes to the lines of a recording. JSON from the wire is embedded, never serialised again."""

import base64
import time
from typing import Any

import orjson

from scproxy import __version__
from scproxy.protocol.lines import UNREADABLE, parse
from scproxy.text import iso_time

FORMAT_VERSION = 1
# The connection that stands for the proxy itself.
OWN_CONNECTION = 0

# The kinds of line that hold bytes from the wire.
COMMAND = b"command"
RELEASED = b"released"
RESPONSE = b"response"

# Marks, which are further keys of such a line. `events` says what each means.
BY_PROXY = b',"by":"proxy"'
SWALLOWED = b',"swallowed":true'
TRUNCATED = b',"truncated":true'
RESENT = b',"resent":true'
RESTORES = BY_PROXY + b',"restores":true'
DROPPED = b',"sent":null'
HELD = b',"held":true'


def encode_header(started: float | None, **details: Any) -> bytes:
    """`started` is the Unix time of t = 0, or None for now."""
    when = iso_time(time.time() if started is None else started)
    header = {"scproxy": FORMAT_VERSION, "started": when, **details, "writer": f"scproxy {__version__}"}
    return orjson.dumps(header) + b"\n"


def encode_event(t: float, kind: str, conn: int | None = None, **details: Any) -> bytes:
    """Any event that is not a line from the wire."""
    where = {} if conn is None else {"conn": conn}
    return orjson.dumps({"t": round(float(t), 6), **where, "kind": kind, **details}) + b"\n"


def wire_prefix(t: float, conn: int, kind: bytes) -> bytes:
    return b'{"t":%.6f,"conn":%d,"kind":"%b",' % (t, conn, kind)


def changed_to(line: bytes) -> bytes:
    """The mark of a command that a fault changed."""
    return b',"sent":' + line.removesuffix(b"\r")


def damaged_to(line: bytes) -> bytes:
    """The mark of a command or a reply whose bytes a fault broke."""
    return b',"damaged":"%b"' % base64.b64encode(line)


def asked_at(t: float) -> bytes:
    """The mark of a command that is written later than its client sent it, after a delay."""
    return b',"asked_t":%.6f' % t


def encode_line(
    prefix: bytes, line: bytes, marks: bytes = b"", *, is_json: bool = False, terminated: bool = True
) -> bytes:
    """One line from the wire. `is_json` saves parsing a line that is known to be sound."""
    if not terminated:
        marks = b',"eol":""' + marks
    elif line[-1:] == b"\r":
        line = line[:-1]
        marks = b',"eol":"\\r\\n"' + marks
    # A bare carriage return is legal JSON, but many tools would end the line there.
    if b"\r" not in line and (is_json or parse(line) is not UNREADABLE):
        return b'%b"msg":%b%b}\n' % (prefix, line, marks)
    try:
        return b'%b"text":%b%b}\n' % (prefix, orjson.dumps(line.decode()), marks)
    except UnicodeDecodeError:
        return b'%b"base64":"%b"%b}\n' % (prefix, base64.b64encode(line), marks)


def marked(encoded: bytes, mark: bytes) -> bytes:
    """What `encode_line` gave, with one more mark."""
    return encoded.removesuffix(b"}\n") + mark + b"}\n"


def encode_lines(prefix: bytes, lines: list[bytes]) -> bytes:
    """Lines that arrived together. When all are plain JSON, they are stored with one join."""
    prefix_and_key = prefix + b'"msg":'
    stored = (b"}\n" + prefix_and_key).join(lines)
    if b"\r" not in stored and UNREADABLE not in map(parse, set(lines)):
        return prefix_and_key + stored + b"}\n"
    return b"".join([encode_line(prefix, line) for line in lines])
