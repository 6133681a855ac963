"""Which events the options of `show` ask for."""

import math
from dataclasses import dataclass

from scproxy.protocol.fields import LOCATION
from scproxy.protocol.lines import UNREADABLE
from scproxy.recording.app_log import ERROR_LEVELS
from scproxy.recording.events import Blocked, Closed, Event, Exchange, Logged, Outage, Reply, Unfinished


@dataclass(frozen=True)
class EventFilter:
    """An empty set takes all."""

    start: float
    end: float
    connections: set[int]
    names: set[str]
    only_errors: bool
    # Whether a command without a reply is an error.
    needs_reply: bool

    def chosen(self, events: list[Event], origin: float | None) -> list[Event]:
        if self.start > -math.inf or self.end < math.inf:
            events = [event for event in events if self.start <= _shown_time(event, origin) <= self.end]
        if self.connections:
            events = [event for event in events if event.conn in self.connections]
        if self.names:
            events = [event for event in events if not self.names.isdisjoint(_names(event))]
        if self.only_errors:
            events = [event for event in events if self._is_error(event)]
        return events

    def is_past_end(self, events: list[Event], origin: float | None) -> bool:
        """A delayed command stands among later ones, so all of them must be."""
        return bool(events) and all(_shown_time(event, origin) > self.end for event in events)

    def _is_error(self, event: Event) -> bool:
        match event:
            case Exchange(reply=Reply() as reply):
                return event.failed or reply.withheld or reply.damaged is not None
            case Exchange():
                is_unreadable = not event.asked.channel and event.message is UNREADABLE
                return not event.is_blank and (self.needs_reply or is_unreadable)
            case Logged():
                return event.level in ERROR_LEVELS
            case Closed():
                return bool(event.error)
        return isinstance(event, Reply | Unfinished | Blocked | Outage)


def _shown_time(event: Event, origin: float | None) -> float:
    if origin is None:
        return -math.inf
    t = event.asked_t if isinstance(event, Exchange) else event.t
    return round(t - origin, 6)


def _names(event: Event) -> list[str]:
    """The command, and for a sensor its type."""
    if not isinstance(event, Exchange):
        return []
    channel = event.asked.channel
    if channel == LOCATION:
        return [channel]
    if channel:
        return [channel, "sensor"]

    message = event.message
    if type(message) is not dict:
        return []
    return [str(message[key]) for key in ("cmd", "type") if key in message]
