"""Counts what went over the wire in a recording, for `info` and the page."""

import math
from collections import Counter
from typing import Any, TypeVar

from scproxy.histogram import Histogram
from scproxy.recording.blocks import Block
from scproxy.recording.events import Event, Exchange, Noted, Opened
from scproxy.recording.tally import RecordingTally
from scproxy.sources.recorded import RecordingSource

_SomeEvent = TypeVar("_SomeEvent", bound=Event)


class TrafficCount:
    """Only what lies between the source's --start and --end counts."""

    def __init__(self, source: RecordingSource, origin: float | None = None) -> None:
        """`origin` is the `t` that is time 0. A recording that is still growing cannot be asked for it."""
        self._recording = source.recording
        if origin is None:
            origin = source.recording.origin
        self.origin = origin or 0.0
        self.end = self.origin

        options = source.options
        self._first_t = self.origin + options.start if options.start else -math.inf
        self._last_t = math.inf if options.end is None else self.origin + options.end

        self.tally = RecordingTally(was_played=source.recording.was_played, first_t=self._first_t, last_t=self._last_t)
        self._connections = 0
        self._notes = 0
        self._faults = Counter[str]()
        self._reply_times = Histogram()

    def add(self, block: Block) -> None:
        self.end = max(self.end, block.latest_t)
        self.tally.add_block(block)

        def in_part(events: list[_SomeEvent]) -> list[_SomeEvent]:
            if self._first_t <= block.events[0].t and block.latest_t <= self._last_t:
                return events
            return [event for event in events if self._first_t <= event.t <= self._last_t]

        self._add_reply_times(in_part(block.exchanges))
        for exchange in in_part(block.unusual):
            self._add_unusual(exchange)
        for event in in_part(block.others):
            if isinstance(event, Opened) and not event.by:
                self._connections += 1
            elif isinstance(event, Noted):
                self._notes += 1

    def details(self) -> dict[str, Any]:
        """The keys that `info` has for a recording alone."""
        header = self._recording.header
        return {
            "started": header.get("started"),
            "notes": self._notes,
            "seed": header.get("seed"),
            "derived_from": header.get("source"),
            "complete": self._recording.damage is None,
            "connections": self._connections,
            "commands": self.tally.total,
            **self.tally.as_json(),
            "faults": {kind: self._faults[kind] for kind in ("changed", "dropped", "added") if self._faults[kind]},
            "reply_time_ms": self._reply_times.summary_ms(),
        }

    def _add_unusual(self, exchange: Exchange) -> None:
        if exchange.by:
            self._faults["added"] += 1
        elif exchange.changed:
            self._faults["changed"] += 1
        elif exchange.dropped:
            self._faults["dropped"] += 1

    def _add_reply_times(self, exchanges: list[Exchange]) -> None:
        seconds = []
        for exchange in exchanges:
            reply = exchange.reply
            if reply and not reply.by and not exchange.resent:
                seconds.append(exchange.latency or 0.0)
        self._reply_times.add(*seconds)
