"""The lines of a connection that a fault keeps back, so that the recording can say when each went on. No I/O."""

from collections import deque
from typing import NamedTuple

from scproxy.recording.encoding import RELEASED, encode_event, wire_prefix


class _HeldCommand(NamedTuple):
    line: bytes
    # Its line of the recording, from after the prefix.
    record: bytes


class HeldCommands:
    """A command waits out its delay, and then waits in the outlet for as long as a throttle takes."""

    def __init__(self, conn: int) -> None:
        self._conn = conn
        self.count = 0
        self.delayed_bytes = 0
        self._delayed: deque[_HeldCommand] = deque()
        # The record of each, and how many bytes the outlet will have sent once it has left.
        self._in_outlet: deque[tuple[bytes, int]] = deque()

    def delay(self, line: bytes, record: bytes) -> None:
        self._delayed.append(_HeldCommand(line, record))
        self.count += 1
        self.delayed_bytes += len(line)

    def is_next(self, line: bytes) -> bool:
        """Whether this very line is the one that has been delayed longest."""
        return bool(self._delayed) and self._delayed[0].line is line

    def end_delay(self, *, leaves_at_byte: int) -> None:
        command = self._delayed.popleft()
        self.delayed_bytes -= len(command.line)
        self._in_outlet.append((command.record, leaves_at_byte))

    def queue(self, record: bytes, *, leaves_at_byte: int) -> None:
        self._in_outlet.append((record, leaves_at_byte))
        self.count += 1

    def released(self, t: float, sent_bytes: int) -> bytes:
        """The lines of the recording for those that have left since the last call."""
        prefix = wire_prefix(t, self._conn, RELEASED)
        lines = []
        while self._in_outlet and self._in_outlet[0][1] <= sent_bytes:
            record, _ = self._in_outlet.popleft()
            lines.append(prefix + record)
        self.count -= len(lines)
        return b"".join(lines)


class HeldReplies:
    """Replies wait in the outlet under a stall, a throttle or a split."""

    def __init__(self, conn: int) -> None:
        self._conn = conn
        # For each, how many bytes the outlet will have sent once it has left.
        self._in_outlet: deque[int] = deque()

    def __len__(self) -> int:
        return len(self._in_outlet)

    def queue(self, *, leaves_at_byte: int) -> None:
        self._in_outlet.append(leaves_at_byte)

    def delivered(self, t: float, sent_bytes: int) -> bytes:
        """The line of the recording for those that have left since the last call, if any have."""
        count = 0
        while self._in_outlet and self._in_outlet[0] <= sent_bytes:
            self._in_outlet.popleft()
            count += 1
        return encode_event(t, "delivered", self._conn, count=count) if count else b""
