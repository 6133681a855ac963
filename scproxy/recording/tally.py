"""The one count of what became of a run's commands, for the summary, the result, `info`, `diff` and the page.

A replay feeds a `Tally` as it goes, and a `RecordingTally` feeds itself from a recording. Both judge by `_fate`.
These do not count: scproxy's own pings and clocks, a command sent again after a lost connection, and the true values
that end a faulted run.
"""

import math
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum, auto

import msgspec

from scproxy.protocol.injections import DECODE_ERRORS
from scproxy.protocol.lines import OK, PING
from scproxy.recording.blocks import Block
from scproxy.recording.events import NO_ANSWER, Exchange, Opened, ReplyStatus, Skipped
from scproxy.recording.pairing import MAX_WAITING
from scproxy.recording.reader import Recording
from scproxy.recording.time_zero import is_time_zero

_decode_status = msgspec.json.Decoder(ReplyStatus).decode


class Fate(IntEnum):
    """What became of one command. A plain Enum is slow as a key."""

    ACCEPTED = auto()
    # By the target, also with a reply that is malformed.
    REFUSED = auto()
    # A fault answered in the target's place, or broke the command's bytes.
    REFUSED_BY_FAULT = auto()
    UNANSWERED = auto()
    # It never took effect: a fault dropped it, a newer one superseded it, or it could not be sent.
    SKIPPED = auto()
    # It is in a file that no target has got.
    UNPLAYED = auto()

    # Enum's own hash is written in Python, and a replay takes two for each command.
    __hash__ = object.__hash__


def fate_of(reply: bytes | None, *, dropped: bool = False, damaged: bool = False) -> Fate:
    """Of a command that a fault may have `dropped` or `damaged`. For a dropped one, `reply` is the fault's, if any."""
    if reply == OK and not dropped:
        return Fate.ACCEPTED
    try:
        status = None if reply is None else _decode_status(reply)
    except DECODE_ERRORS:
        status = NO_ANSWER
    return _fate(status, dropped=dropped, damaged=damaged)


def _fate(status: ReplyStatus | None, *, dropped: bool, damaged: bool) -> Fate:
    if status is None:
        return Fate.SKIPPED if dropped else Fate.UNANSWERED
    if status.ok:
        return Fate.SKIPPED if dropped or status.superseded else Fate.ACCEPTED
    return Fate.REFUSED_BY_FAULT if dropped or damaged else Fate.REFUSED


class Tally:
    """How many commands met each fate. The channel None stands for every command that is not a value."""

    def __init__(self, parts: Iterable["Tally"] = ()) -> None:
        """It begins as the sum of `parts`."""
        self._counts: Counter[tuple[str | None, Fate]] = Counter()
        for part in parts:
            self._counts.update(part._counts)

    def add(self, channel: str | None, fate: Fate, number: int = 1) -> None:
        self._counts[channel, fate] += number

    def of(self, *channels: str | None) -> "Tally":
        """The share of these channels."""
        share = Tally()
        for (channel, fate), number in self._counts.items():
            if channel in channels:
                share.add(channel, fate, number)
        return share

    @property
    def channels(self) -> set[str]:
        return {channel for (channel, _), number in self._counts.items() if channel and number}

    @property
    def accepted(self) -> int:
        return self._count(Fate.ACCEPTED)

    @property
    def accepted_values(self) -> int:
        """Fixes and readings only."""
        return self.accepted - self._counts[None, Fate.ACCEPTED]

    @property
    def refused(self) -> int:
        """For whatever reason."""
        return self._count(Fate.REFUSED) + self.refused_by_faults

    @property
    def refused_by_faults(self) -> int:
        return self._count(Fate.REFUSED_BY_FAULT)

    @property
    def unanswered(self) -> int:
        return self._count(Fate.UNANSWERED)

    @property
    def skipped(self) -> int:
        return self._count(Fate.SKIPPED)

    @property
    def unplayed(self) -> int:
        return self._count(Fate.UNPLAYED)

    @property
    def total(self) -> int:
        return self._counts.total()

    def as_json(self) -> dict[str, int]:
        return {
            "accepted": self.accepted,
            "refused": self.refused,
            "refused_by_faults": self.refused_by_faults,
            "unanswered": self.unanswered,
            "skipped": self.skipped,
        }

    def __str__(self) -> str:
        """Such as "9 accepted, 3 refused (2 by faults), 1 unanswered"."""
        parts = [f"{self.unplayed:,} never played"] if self.unplayed else []
        if self.accepted or not self.unplayed:
            parts.append(f"{self.accepted:,} accepted")
        if self.refused:
            by_faults = f" ({self.refused_by_faults:,} by faults)" if self.refused_by_faults else ""
            parts.append(f"{self.refused:,} refused{by_faults}")
        if self.unanswered:
            parts.append(f"{self.unanswered:,} unanswered")
        if self.skipped:
            parts.append(f"{self.skipped:,} skipped")
        return ", ".join(parts)

    def _count(self, wanted: Fate) -> int:
        return sum(number for (_, fate), number in self._counts.items() if fate is wanted)


class RecordingTally(Tally):
    """The tally of a recording, whole or as it grows. Give each block to `add_block`."""

    def __init__(self, *, was_played: bool, first_t: float = -math.inf, last_t: float = math.inf) -> None:
        """It counts from `first_t` to `last_t` on the file's own clock, by the agent's side."""
        super().__init__()
        self._was_played = was_played
        self._first_t = first_t
        self._last_t = last_t
        self._hand_connections: set[int] = set()
        # By their lines: how the commands were counted whose reply may yet come.
        self._provisional: dict[int, Fate] = {}

    def add_block(self, block: Block) -> None:
        for event in block.others:
            if isinstance(event, Opened) and event.hand:
                self._hand_connections.add(event.conn)
            elif isinstance(event, Skipped) and self._is_within(event.t):
                self.add(event.channel, Fate.SKIPPED)
        for exchange in (*block.late, *(release.command for release in block.released)):
            if exchange.line in self._provisional:
                self.add(exchange.asked.channel, self._provisional.pop(exchange.line), -1)
                self._add_exchange(exchange)
        for channel, group in block.asked.items():
            if not (channel and self._add_alike(block, channel, group)):
                for exchange in group:
                    self._add_exchange(exchange)

    def fate(self, exchange: Exchange) -> Fate | None:
        """None for a line that does not count."""
        if exchange.is_blank or exchange.is_clock or exchange.resent or exchange.restores:
            return None
        if is_time_zero(exchange):
            return None
        if exchange.conn in self._hand_connections and exchange.body == PING:
            return None
        status = exchange.reply.answer if exchange.reply else None
        never_sent = exchange.dropped or (status is None and exchange.sent_t is None)
        fate = _fate(status, dropped=never_sent, damaged=exchange.damaged is not None)
        return Fate.UNPLAYED if fate is Fate.UNANSWERED and not self._was_played else fate

    def _add_alike(self, block: Block, channel: str, group: list[Exchange]) -> bool:
        """Count a channel's exchanges in one step if all have the same fate, as they nearly always do."""
        if any(each.asked.channel == channel for each in block.unusual):
            return False
        if not (self._is_within(group[0].t) and self._is_within(group[-1].t)):
            return False
        without_reply = [each for each in group if each.reply is None]
        if not without_reply:
            self.add(channel, Fate.ACCEPTED, len(group))
        elif len(without_reply) == len(group) and not self._was_played:
            self.add(channel, Fate.UNPLAYED, len(group))
        else:
            return False
        return True

    def _add_exchange(self, exchange: Exchange) -> None:
        fate = self.fate(exchange)
        sent_t = exchange.sent_t
        if fate is None or not self._is_within(exchange.t if sent_t is None else sent_t):
            return
        self.add(exchange.asked.channel, fate)
        if exchange.reply is None and self._was_played and len(self._provisional) < MAX_WAITING:
            self._provisional[exchange.line] = fate

    def _is_within(self, t: float) -> bool:
        return self._first_t <= t <= self._last_t


def tally_recording(recording: Recording) -> Tally:
    tally = RecordingTally(was_played=recording.was_played)
    for block in recording.blocks():
        tally.add_block(block)
    return tally
