"""A recording as exchanges, each command beside its reply, in the order in which they began."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from scproxy.protocol.lines import UNREADABLE, is_success
from scproxy.recording.events import COMMAND, RESPONSE, Event, expects_reply, message_of
from scproxy.recording.pairing import Pairing
from scproxy.recording.reader import Entry


class Item:
    """A command with its reply, or any other event."""

    __slots__ = ("event", "line", "released", "reply", "waiting")

    def __init__(self, line: int, event: Event, waiting: bool) -> None:
        self.line, self.event, self.waiting = line, event, waiting
        self.reply: Event | None = None
        self.released = False

    @property
    def latency(self) -> float | None:
        return self.reply["t"] - self.event["t"] if self.reply else None

    @property
    def names(self) -> list[str]:
        """The command, and for a sensor its type."""
        message = message_of(self.event) if self.event["kind"] == COMMAND else None
        return [str(message[key]) for key in ("cmd", "type") if key in message] if type(message) is dict else []

    def is_error(self, *, needs_reply: bool) -> bool:
        kind = self.event["kind"]
        if kind != COMMAND:
            return kind in (RESPONSE, "partial", "blocked") or "error" in self.event
        if self.reply:
            return not is_success(message_of(self.reply))
        return (needs_reply and expects_reply(self.event)) or message_of(self.event) is UNREADABLE

    def as_json(self) -> dict[str, Any]:
        record = {"line": self.line, **self.event}
        if self.event["kind"] == COMMAND:
            latency = self.latency
            record["reply"] = self.reply and self.reply.get("msg", self.reply.get("text"))
            record["latency_ms"] = None if latency is None else round(latency * 1000, 3)
        return record


class Transcript:
    def __init__(self, limit: int) -> None:
        """`limit` items may queue behind an unanswered command before it is given up on."""
        self._limit = limit
        self._pairing: Pairing[Item] = Pairing(limit)
        self._backlog: deque[Item] = deque()

    @property
    def is_waiting(self) -> bool:
        return bool(self._backlog)

    def feed(self, entries: Iterable[Entry]) -> None:
        ask, answer, append = self._pairing.ask, self._pairing.answer, self._backlog.append
        for number, event, _ in entries:
            kind = event["kind"]
            if kind == RESPONSE and ("msg" in event or expects_reply(event)) and (asked := answer(event["conn"])):
                asked.reply, asked.waiting = event, False
                if asked.released:  # It was shown without its reply, so it is shown again.
                    append(asked)
                continue
            if kind == RESPONSE and self._pairing.has_forgotten(event["conn"]):
                continue
            item = Item(number, event, kind == COMMAND and ("msg" in event or expects_reply(event)))
            append(item)
            if item.waiting:
                ask(event["conn"], item)
            elif kind == "close":
                for unanswered in self._pairing.close(event["conn"]):
                    unanswered.waiting = False

    def ready(self, give_up_before: float = -math.inf) -> Iterator[Item]:
        """The items whose turn has come. A command from before `give_up_before` waits no longer."""
        backlog = self._backlog
        while backlog:
            item = backlog[0]
            if item.waiting and item.event["t"] >= give_up_before and len(backlog) < self._limit:
                return
            item.released = True
            yield backlog.popleft()
