"""When a recording's commands were sent, refused and left unanswered, channel by channel."""

from array import array
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from scproxy.protocol.fields import CHANNELS, LOCATION
from scproxy.protocol.injections import Other
from scproxy.recording.blocks import Block
from scproxy.recording.encoding import OWN_CONNECTION
from scproxy.recording.events import Ended, Exchange, Opened
from scproxy.recording.tally import Fate, RecordingTally
from scproxy.timeline.samples import Floats

# Stands for the commands that write to no channel, such as `ping`.
OTHER_COMMANDS = "other"


class FateTimes(NamedTuple):
    """The times of one channel's commands."""

    # The values that took effect, answered or not, but for the closing ones.
    values: Floats
    refused: Floats
    unanswered: Floats
    # The true values that end a faulted run.
    closing: Floats

    def between(self, start: float, end: float) -> "FateTimes":
        """Those of a part, counted from its start."""
        return FateTimes(*(np.round(t[(t >= start) & (t <= end)] - start, 6) for t in self))


NO_FATE_TIMES = FateTimes(values=np.empty(0), refused=np.empty(0), unanswered=np.empty(0), closing=np.empty(0))


class _CommandTimes:
    """Some commands of one channel, by their lines and their times."""

    def __init__(self) -> None:
        self.lines = array("q")
        self.times = array("d")

    def add(self, line: int, t: float) -> None:
        self.lines.append(line)
        self.times.append(t)


class FateLog:
    """Give it every block of a recording in turn. It judges as the tally does."""

    def __init__(self, *, was_played: bool, original: bool) -> None:
        self._was_played = was_played
        self._original = original
        self._tally = RecordingTally(was_played=was_played)
        self._refused: defaultdict[str, _CommandTimes] = defaultdict(_CommandTimes)
        self._unanswered: defaultdict[str, _CommandTimes] = defaultdict(_CommandTimes)
        self._closing: defaultdict[str, _CommandTimes] = defaultdict(_CommandTimes)
        self._answered_late = array("q")
        # The commands of our own connection, while nothing else has been sent since it opened.
        self._last_own: list[Exchange] | None = None

    def add(self, block: Block) -> None:
        self._tally.add_block(block)
        self._answered_late.extend(exchange.line for exchange in block.late)
        without_reply = [each for each in block.exchanges if each.reply is None] if self._was_played else []
        failed_or_closing = [each for each in (*block.late, *block.unusual) if each.failed or each.restores]
        notable = {each.line: each for each in (*failed_or_closing, *without_reply)}
        for exchange in notable.values():
            self._add_exchange(exchange)
        if not self._original:
            self._find_unmarked_closing(block)

    def fate_times(self, value_times: dict[str, Floats], origin: float) -> dict[str, FateTimes]:
        """`value_times` are on the file's clock, closing values included. The result counts from `origin`."""

        def from_origin(times: Floats) -> Floats:
            return np.sort(np.round(times - origin, 6).clip(0))

        result = {}
        for channel in (*CHANNELS, OTHER_COMMANDS):
            values = from_origin(value_times.get(channel, np.empty(0)))
            closing = from_origin(np.array(self._closing[channel].times))
            # A replay also undoes its faults between two sources, which does not end the run.
            closing = closing[closing >= values[~np.isin(values, closing)].max(initial=0)]
            unanswered = self._unanswered[channel]
            never_answered = ~np.isin(unanswered.lines, self._answered_late)
            result[channel] = FateTimes(
                values=values[: len(values) - len(closing)],
                refused=from_origin(np.array(self._refused[channel].times)),
                unanswered=from_origin(np.array(unanswered.times)[never_answered]),
                closing=closing,
            )
        return result

    def _find_unmarked_closing(self, block: Block) -> None:
        """Before 0.4.0, `record` sent its closing values on a last connection of its own, and did not mark them."""
        opened = [each.line for each in block.others if isinstance(each, Opened) and each.conn == OWN_CONNECTION]
        if opened:
            self._last_own = []
        if self._last_own is None:
            return
        since = [each for each in block.exchanges if each.line > max(opened, default=0)]
        if any(each.conn != OWN_CONNECTION or each.restores for each in since):
            self._last_own = None
            return
        self._last_own += since
        if any(isinstance(each, Ended) for each in block.others):
            for exchange in self._last_own:
                if not exchange.is_void:
                    self._closing[_channel_meant(exchange)].add(exchange.line, exchange.t)
            self._last_own = None

    def _add_exchange(self, exchange: Exchange) -> None:
        if self._original and exchange.by:
            return
        fate = self._tally.fate(exchange)
        if exchange.restores and not exchange.is_void:
            noted = self._closing
        elif fate is Fate.UNANSWERED and not exchange.is_void:
            noted = self._unanswered
        elif fate is Fate.REFUSED or (fate is Fate.REFUSED_BY_FAULT and not self._original):
            noted = self._refused
        else:
            return
        sent_t = exchange.sent_t
        t = exchange.asked_t if self._original or sent_t is None else sent_t
        noted[_channel_meant(exchange)].add(exchange.line, t)


def _channel_meant(exchange: Exchange) -> str:
    """Also of a value that is invalid, as most refused ones are."""
    if not isinstance(exchange.asked, Other):
        return exchange.asked.channel or OTHER_COMMANDS
    message = exchange.message
    if not isinstance(message, dict):
        return OTHER_COMMANDS
    if message.get("cmd") == LOCATION:
        return LOCATION
    if message.get("cmd") == "sensor" and message.get("type") in CHANNELS:
        return str(message["type"])
    return OTHER_COMMANDS
