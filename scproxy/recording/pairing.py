"""Which reply answers which command. The protocol has no ids, so order within a connection decides."""

from collections import defaultdict, deque
from typing import Generic, TypeVar

T = TypeVar("T")

# Past this many unanswered commands on a connection, only their number is kept.
MAX_WAITING = 250_000
# For where most replies may never come, or a forgotten command costs nothing.
FEW_WAITING = 10_000


def waiting_limit(derived: bool) -> int:
    """A derived recording may have no replies at all."""
    return FEW_WAITING if derived else MAX_WAITING


class Pairing(Generic[T]):
    """Remembers something about each command until its reply comes, in bounded memory."""

    def __init__(self, limit: int = MAX_WAITING) -> None:
        self._limit = limit
        self._waiting: defaultdict[int, deque[T]] = defaultdict(deque)
        self._forgotten: dict[int, int] = {}

    def ask(self, conn: int, command: T) -> None:
        waiting = self._waiting[conn]
        waiting.append(command)
        if len(waiting) > self._limit:
            self._forgotten[conn] = self._forgotten.get(conn, 0) + 1
            waiting.popleft()

    def answer(self, conn: int) -> T | None:
        """The command that the next reply answers; None if it was forgotten or there is none."""
        if self._forgotten and self._forgotten.get(conn):
            self._forgotten[conn] -= 1
            return None
        waiting = self._waiting[conn]
        return waiting.popleft() if waiting else None

    def has_forgotten(self, conn: int) -> bool:
        return conn in self._forgotten

    def close(self, conn: int) -> list[T]:
        """The commands that a connection leaves unanswered."""
        self._forgotten.pop(conn, None)
        return list(self._waiting.pop(conn, ()))

    def close_all(self) -> list[T]:
        return [command for conn in list(self._waiting) for command in self.close(conn)]
