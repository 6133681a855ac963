"""Framing: bytes in, lines out.

A line is everything before a line feed, a carriage return included. The result does not depend on
how the bytes were chunked, and every byte is looked at once.
"""

from typing import Any

import orjson

MAX_LINE_BYTES = 1024 * 1024
MAX_DEPTH = 100
# A line no longer than this cannot nest too deep.
_SHALLOW_BYTES = 2 * MAX_DEPTH
# What `parse` returns for a line that it cannot read, since None is JSON's null.
UNREADABLE: Any = object()

PING = b'{"cmd":"ping"}'
OK = b'{"ok":true}'


def refusal(error: str) -> bytes:
    return orjson.dumps({"ok": False, "error": error})


def is_success(reply: Any) -> bool:
    return isinstance(reply, dict) and reply.get("ok") is True


def is_refusal(reply: Any) -> bool:
    return isinstance(reply, dict) and reply.get("ok") is False


LINE_TOO_LONG = refusal(f"line longer than {MAX_LINE_BYTES} bytes")


class Framer:
    """Cuts a stream of bytes into lines."""

    def __init__(self, limit: int = MAX_LINE_BYTES) -> None:
        self._limit = limit
        self.partial = bytearray()
        # Set at the first line past the limit; `partial` then holds its start.
        self.overflowed = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` completes. Stop feeding once `overflowed` is set."""
        lines = chunk.split(b"\n")
        rest = lines.pop()
        could_overflow = len(chunk) + len(self.partial) > self._limit
        if lines and self.partial:
            lines[0] = bytes(self.partial) + lines[0]
            self.partial.clear()
        self.partial += rest
        if could_overflow:
            for index, line in enumerate([*lines, self.partial]):
                if len(line) > self._limit:
                    self.overflowed = True
                    self.partial = bytearray(line[: self._limit + 1])
                    return lines[:index]
        return lines


def join(lines: list[bytes]) -> bytes:
    return b"\n".join(lines) + b"\n" if lines else b""


def is_blank(line: bytes) -> bool:
    """Agents pass over such a line in silence."""
    return not line.strip()


def count_commands(lines: list[bytes]) -> int:
    """How many of them are not blank."""
    return len(list(filter(None, map(bytes.strip, lines))))


def parse(line: bytes) -> Any:
    """The JSON value on a line, or UNREADABLE."""
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        return UNREADABLE
    if len(line) > _SHALLOW_BYTES and nests_deeper(MAX_DEPTH, line, value):
        return UNREADABLE
    return value


def nests_deeper(depth: int, line: bytes, value: Any) -> bool:
    """Whether `value`, which was parsed from `line`, has more than `depth` levels of lists and objects."""
    if line.count(b"[") + line.count(b"{") <= depth:
        return False
    level = [value]
    for _ in range(depth + 1):
        containers = [item for item in level if type(item) in (dict, list)]
        if not containers:
            return False
        level = []
        for container in containers:
            level += container.values() if type(container) is dict else container
    return True
