"""The page's list of a recording's exchanges."""

import math
from array import array
from bisect import bisect_left
from collections import Counter
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from scproxy.page.content import ExactLines, Log
from scproxy.page.part import Part
from scproxy.page.wording import as_text
from scproxy.protocol.fields import CHANNELS, LOCATION, SENSORS
from scproxy.recording.blocks import Block, line_number
from scproxy.recording.events import Event, Exchange, Reply, Unfinished
from scproxy.recording.time_zero import is_time_zero
from scproxy.timeline.samples import Floats

CHANNEL_CODES = {channel: code for code, channel in enumerate([*CHANNELS, None])}
# Exact lines are kept for each pair of a channel and a result, so that a flood of one kind does not crowd out the rest.
_LINES_KEPT = 5000
_SENSOR_LINES_KEPT = 1000


class Result(IntEnum):
    """What became of an exchange. The page shows these names, in lower case."""

    OK = 0
    SENT = 1
    SUPERSEDED = 2
    CHANGED = 3
    DELAYED = 4
    ADDED = 5
    DROPPED = 6
    HELD_BACK = 7
    REPLY_WITHHELD = 8
    REFUSED_BY_A_FAULT = 9
    REFUSED = 10
    BAD_REPLY = 11
    NO_REPLY = 12

    @property
    def look(self) -> str:
        if self >= Result.REFUSED:
            return "error"
        return "fault" if self >= Result.CHANGED else ""


class Example(NamedTuple):
    """The line of a finding. `t` is on the file's own clock."""

    t: float
    command: str | None = None
    reply: str | None = None


class ExchangeIndex:
    """Keeps a few numbers for every exchange, and the exact lines of the first of each kind."""

    def __init__(self, *, was_played: bool, original: bool) -> None:
        """With `original` it lists the client's side, and otherwise the agent's."""
        self._was_played = was_played
        self._original = original
        self._t = array("d")
        self._latency = array("d")
        self._connection = array("d")
        self._line = array("d")
        self._channel = bytearray()
        self._results = bytearray()
        # These two are by row.
        self._held_s: dict[int, float] = {}
        self._exact: dict[int, ExactLines] = {}
        self._kept: Counter[tuple[int, int]] = Counter()

    def add(self, block: Block) -> None:
        first_row = len(self._t)
        exchanges = block.exchanges
        if any(is_time_zero(each) for each in block.unusual):
            exchanges = [each for each in exchanges if not is_time_zero(each)]
        # A reply that took no time is one that a replay wrote in the target's place.
        latencies = [each.latency or math.nan for each in exchanges]
        self._t.fromlist([each.t for each in exchanges])
        self._latency.fromlist(latencies)
        self._connection.fromlist([each.conn for each in exchanges])
        self._line.fromlist([each.line for each in exchanges])
        self._channel += bytes([CHANNEL_CODES[each.asked.channel] for each in exchanges])

        # Only the unusual ones, and those without a reply time, can be other than ok.
        self._results += bytes([Result.OK]) * len(exchanges)
        untimed = np.flatnonzero(np.isnan(latencies)).tolist()
        unusual = [
            bisect_left(exchanges, each.line, key=line_number) for each in block.unusual if not is_time_zero(each)
        ]
        for index in (*untimed, *unusual):
            self._results[first_row + index] = self._result_of(exchanges[index])
        for row in self._rows_to_keep(first_row):
            self._exact[row] = self._lines_of(exchanges[row - first_row], row)

        delayed = [each for each in block.unusual if each.delayed]
        released = [release.command for release in block.released if release.command]
        for exchange in (*delayed, *released, *block.late, *block.late_for_client):
            self._update(exchange)

    def times_of(self, channel: str, *results: Result) -> Floats:
        """When the commands with these results were sent, on the file's own clock."""
        is_wanted = (np.array(self._channel) == CHANNEL_CODES[channel]) & np.isin(self._results, results)
        return np.array(self._t).compress(is_wanted)

    def example(self, line: int, event: Event | None) -> Example | None:
        """`event` is that line of the file, if it is still at hand."""
        if isinstance(event, Reply):
            return Example(event.t, reply=as_text(event.body))
        if isinstance(event, Unfinished):
            return Example(event.t, command=as_text(event.text))
        if event and not isinstance(event, Exchange):
            return Example(event.t)
        row = bisect_left(self._line, line)
        if row == len(self._line):
            return None
        lines = self._lines_of(event, row) if isinstance(event, Exchange) else self._exact.get(row)
        if lines is None:
            return Example(self._t[row])
        # A finding is about what the client sent.
        return Example(self._t[row], command=lines.original or lines.command, reply=lines.reply)

    def command_after(self, event: Event) -> int | None:
        """The line of the command that follows an event at the very same time, as after a note of `hunt`."""
        row = bisect_left(self._line, event.line)
        if row < len(self._line) and self._t[row] == event.t:
            return int(self._line[row])
        return None

    def fix_before(self, event: Event) -> int | None:
        """The line of the last fix before an event."""
        row = self._channel.rfind(CHANNEL_CODES[LOCATION], 0, bisect_left(self._line, event.line))
        return int(self._line[row]) if row >= 0 else None

    def log(self, label: str, origin: float, part: Part) -> Log:
        """The exchanges of a part, on the clock that begins at `origin`."""
        t = np.round(np.array(self._t) - origin, 6)
        in_order = np.argsort(t, kind="stable")
        rows = in_order[(t[in_order] >= part.first) & (t[in_order] <= part.last)]
        held_s = np.zeros(len(t))
        held_s[list(self._held_s)] = list(self._held_s.values())
        return Log(
            label=label,
            t=t[rows],
            held_s=held_s[rows],
            connection=np.array(self._connection)[rows],
            line=np.array(self._line)[rows],
            channel=np.array(self._channel, float)[rows],
            result=np.array(self._results, float)[rows],
            reply_ms=np.round(np.array(self._latency)[rows] * 1000, 3),
            lines=[] if part.is_moved else self._lines_in(rows),
        )

    def _lines_in(self, rows: np.ndarray) -> list[ExactLines]:
        """Those that are kept of these rows, numbered by their places among them."""
        places = np.full(len(self._t), -1)
        places[rows] = np.arange(len(rows))
        kept_places = places[list(self._exact)].tolist()
        return [
            lines if place == lines.row else replace(lines, row=place)
            for lines, place in zip(self._exact.values(), kept_places, strict=True)
            if place >= 0
        ]

    def _update(self, exchange: Exchange) -> None:
        """For an exchange whose two sides differ in time, or whose fate has become known since it was added."""
        row = bisect_left(self._line, exchange.line)
        self._latency[row] = exchange.latency or math.nan
        self._results[row] = self._result_of(exchange)
        if self._original:
            self._t[row] = exchange.asked_t
        elif exchange.delayed and exchange.sent_t is not None:
            self._t[row] = exchange.sent_t
            self._held_s[row] = round(exchange.sent_t - exchange.asked_t, 6)
        if row in self._exact:
            self._exact[row] = self._lines_of(exchange, row)

    def _result_of(self, exchange: Exchange) -> Result:
        reply = exchange.reply
        if reply is None:
            if exchange.sent_t is None:
                return Result.DROPPED if exchange.dropped else Result.HELD_BACK
            if self._was_played and not exchange.is_blank:
                return Result.NO_REPLY
        elif exchange.failed:
            if exchange.dropped or exchange.damaged is not None:
                return Result.REFUSED_BY_A_FAULT
            return Result.BAD_REPLY if reply.answer.ok is None else Result.REFUSED
        elif reply.withheld:
            return Result.REPLY_WITHHELD
        elif reply.answer.superseded:
            return Result.SUPERSEDED
        return _result_without_trouble(exchange)

    def _rows_to_keep(self, first_row: int) -> list[int]:
        channels = np.array(self._channel[first_row:])
        results = np.array(self._results[first_row:])
        rows: list[int] = []
        for result in set(self._results[first_row:]):
            for channel, code in CHANNEL_CODES.items():
                most = _SENSOR_LINES_KEPT if channel in SENSORS else _LINES_KEPT
                room = most - self._kept[code, result]
                found = np.flatnonzero((channels == code) & (results == result))[:room]
                self._kept[code, result] += len(found)
                rows += (first_row + found).tolist()
        return sorted(rows)

    def _lines_of(self, exchange: Exchange, row: int) -> ExactLines:
        asked = as_text(exchange.body)
        reply = as_text(exchange.reply.body) if exchange.reply else None
        if self._original or not (exchange.changed or exchange.damaged):
            return ExactLines(row, command=asked, reply=reply)
        sent = exchange.damaged or exchange.wire(original=False)
        return ExactLines(row, command=as_text(sent), original=asked, reply=reply)


def _result_without_trouble(exchange: Exchange) -> Result:
    if exchange.dropped:
        return Result.DROPPED
    if exchange.by:
        return Result.ADDED
    if exchange.changed or exchange.damaged:
        return Result.CHANGED
    if exchange.delayed:
        return Result.DELAYED
    return Result.OK if exchange.reply else Result.SENT
