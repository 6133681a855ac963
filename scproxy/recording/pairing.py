"""Puts each reply beside its command. The protocol has no ids, so order decides.

Order is proven each time that a connection has as many replies as commands. The commands since the last proof are its
stretch, and their blocks are kept back. If no proof comes, or a doubled reply only makes up for a missing one, the
stretch is cut wherever the connection fell silent. Order holds within each burst that has as many replies as commands,
and the other bursts are doubtful.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from statistics import median
from typing import Any

from scproxy.recording.blocks import Block, line_number
from scproxy.recording.events import (
    NO_ANSWER,
    NO_COMMAND,
    Closed,
    Delivered,
    Ended,
    Event,
    Exchange,
    Released,
    Reply,
    Unknown,
)
from scproxy.recording.reply_times import Burst, cut_at_silences, has_caught_up, replies_of
from scproxy.recording.time_zero import is_time_zero

# Past this many unanswered commands on a connection, only their number is kept.
MAX_WAITING = 250_000
# For where most replies may never come. It is also for how many lines a block awaits proof.
FEW_WAITING = 10_000
# How many exchanges of each earlier block show a connection's usual reply time.
_LATENCY_SAMPLES = 20
# One prompt reply may be a late one that happens to follow the next command. This many are no accident.
_PROMPT_BURSTS = 2


@dataclass(slots=True)
class _Unsettled:
    """What is still open on one connection."""

    # The commands that await a reply, and how many before them are no longer kept.
    waiting: deque[Any] = field(default_factory=deque)
    forgotten: int = 0
    # Commands whose reply is known to be missing.
    unanswered: list[Exchange] = field(default_factory=list)
    # The command with which the present stretch began, and that of a stretch whose order is taken on trust.
    first: Any = None
    trusted: Exchange | None = None
    # What a fault keeps back. Each reply stands with the command that it answers, if there is one.
    held_commands: deque[Exchange] = field(default_factory=deque)
    held_replies: deque[tuple[Reply, Exchange | None]] = field(default_factory=deque)

    @property
    def is_trusted(self) -> bool:
        return self.trusted is self.first

    def trust(self) -> None:
        self.trusted = self.first

    def awaits_reply_up_to(self, line: int) -> bool:
        return bool(self.waiting) and self.waiting[0].line <= line

    def forget_up_to(self, line: int, *, keeping: int) -> None:
        """Gives up the oldest waiting commands, as far as this line."""
        excess = max(len(self.waiting) - keeping, 0)
        forgotten = bisect_right(self.waiting, line, hi=excess, key=lambda command: command.line)
        for _ in range(forgotten):
            self.waiting.popleft()
        self.forgotten += forgotten

    def withholds_reply_up_to(self, line: int) -> bool:
        if not self.held_replies:
            return False
        reply, command = self.held_replies[0]
        return (command or reply).line <= line


class Pairing:
    """Feed it events, and take the blocks that are `ready`."""

    def __init__(
        self, limit: int, ends_even: Callable[[int], bool] = lambda conn: True, *, may_hide_delays: bool = False
    ) -> None:
        """`ends_even` looks ahead, for whether a connection gets one reply for each command.

        In a file that `may_hide_delays`, times say nothing, unless it turns out to mark its held commands.
        """
        self._limit = limit
        self._ends_even = ends_even
        self._may_hide_delays = may_hide_delays
        self._connections: defaultdict[int, _Unsettled] = defaultdict(_Unsettled)
        self._kept_back: deque[Block] = deque()
        self._handed_on: Block | None = None
        # The last event so far, not counting blank lines and unknown kinds.
        self.latest: Event = Unknown(-math.inf)

    def feed(self, events: list[Event], offset: int = 0) -> None:
        self.latest = next((each for each in reversed(events) if type(each) is not Unknown), self.latest)
        block = Block(offset, events, self.latest.t)
        self._kept_back.append(block)
        overdue = self._overdue()
        self._pair_in_order(block)
        block.late = [each for each in overdue if each.reply]

    def ready(self, give_up_before: float = -math.inf) -> Iterator[Block]:
        """The blocks whose pairs are settled. One that ends before `give_up_before` waits no longer."""
        while self._kept_back and self._settle_oldest(patient=self._kept_back[0].latest_t >= give_up_before):
            block = self._kept_back.popleft()
            self._handed_on = block
            for release in block.released:
                release.reply = release.command.reply
                release.doubtful = release.command.doubtful
            yield block

    def cut_off(self) -> list[Exchange]:
        """The file stops without an end mark, so the last commands may be in flight. Returns all without a reply."""
        return self._close_all(in_flight=True)

    def _pair_in_order(self, block: Block) -> None:
        """Every line of every recording goes through this loop, so the usual cases make no calls."""
        connections = self._connections
        exchanges = block.exchanges
        event: Any
        for event in block.events:
            kind = type(event)
            if kind is Reply:
                connection = connections[event.conn]
                waiting = connection.waiting
                if event.held:
                    connection.held_replies.append((event, waiting[0] if waiting else None))
                if event.answer is NO_ANSWER and event.is_blank:
                    continue
                if connection.forgotten:
                    connection.forgotten -= 1
                elif waiting:
                    command = waiting.popleft()
                    command.reply = event
                    if not waiting and command is not connection.first:
                        self._check_balance(command, block)
                else:
                    block.others.append(event)
                    self._match_by_time(event.conn, extra=event)
            elif kind is not Released and isinstance(event, Exchange):
                connection = connections[event.conn]
                exchanges.append(event)
                if event.held:
                    connection.held_commands.append(event)
                    self._may_hide_delays = False
                if event.asked is NO_COMMAND and event.is_blank:
                    continue
                if event.by and is_time_zero(event):
                    continue
                if not connection.waiting:
                    connection.first = event
                connection.waiting.append(event)
            else:
                self._take_other(event, block)

    def _take_other(self, event: Event, block: Block) -> None:
        if isinstance(event, Released):
            self._take_release(event, block)
        elif isinstance(event, Delivered):
            self._take_delivery(event, block)
        elif not isinstance(event, Unknown):
            if isinstance(event, Closed):
                event.unanswered = self._close(event.conn, by_agent=event.by == "agent")
            elif isinstance(event, Ended):
                event.unanswered = self._close_all()
            block.others.append(event)

    def _take_release(self, release: Released, block: Block) -> None:
        held = self._connections[release.conn].held_commands
        if held:
            command = held.popleft()
            release.command = command
            command.released_t = release.t
            command.sent = release.sent  # `mutate` puts further faults on this line.
            block.released.append(release)

    def _take_delivery(self, delivery: Delivered, block: Block) -> None:
        held = self._connections[delivery.conn].held_replies
        for _ in range(min(delivery.count, len(held))):
            reply, command = held.popleft()
            reply.delivered_t = delivery.t
            if command and command.reply is reply and command.line <= self._last_line_handed_on:
                block.late_for_client.append(command)

    @property
    def _last_line_handed_on(self) -> int:
        return self._handed_on.events[-1].line if self._handed_on else 0

    def _overdue(self) -> list[Exchange]:
        """The commands that were handed on without a reply, as far as the newest block could answer them."""
        handed_on = self._last_line_handed_on
        most_replies = len(self._kept_back[-1].events)
        overdue: list[Exchange] = []
        for connection in self._connections.values():
            if connection.waiting:
                overdue += takewhile(lambda each: each.line <= handed_on, islice(connection.waiting, most_replies))
        return overdue

    def _settle_oldest(self, *, patient: bool) -> bool:
        """Whether the oldest block can be handed on. What cannot be kept any longer is decided now."""
        last_line = self._kept_back[0].events[-1].line
        lines_behind = self._kept_back[-1].events[-1].line - last_line
        can_wait = patient and lines_behind < self._limit
        for conn, connection in self._connections.items():
            if can_wait and connection.withholds_reply_up_to(last_line):
                return False
            if not connection.waiting or connection.first.line > last_line:
                continue
            if patient and lines_behind < FEW_WAITING:
                return False
            self._decide_early(conn)
            if can_wait and connection.awaits_reply_up_to(last_line):
                return False
            connection.forget_up_to(last_line, keeping=self._limit)
        return True

    def _check_balance(self, last: Any, block: Block) -> None:
        """The stretch has ended with as many replies as commands, which a missing and a doubled reply do too."""
        connection = self._connections[last.conn]
        first_reply = connection.first.reply
        if first_reply is None or first_reply.line > last.line:
            return  # All of the stretch was sent before any reply came.
        if connection.is_trusted or not has_caught_up(connection.first.latency, last.latency):
            return
        bursts = self._bursts(last.conn, self._stretch(last.conn))
        # An agent that has only stalled gives no prompt replies in between.
        if _are_prompt(bursts[1:-1]):
            self._match_by_time(last.conn)
            for burst in bursts:
                block.others += burst.replies[len(burst.commands) :]
            connection.unanswered += connection.waiting
            connection.waiting = deque()
            connection.trust()

    def _close_all(self, *, in_flight: bool = False) -> list[Exchange]:
        return [each for conn in list(self._connections) for each in self._close(conn, in_flight=in_flight)]

    def _close(self, conn: int, *, in_flight: bool = False, by_agent: bool = False) -> list[Exchange]:
        """Returns the commands that are left without a reply."""
        connection = self._connections[conn]
        if connection.held_commands:  # The agent never got these, so it owes nothing for them.
            first_held = connection.held_commands[0].line
            connection.waiting = deque(each for each in connection.waiting if each.line < first_held)
        is_owed_a_reply = any(each.eol for each in connection.waiting)  # A line without its newline needs none.
        # An agent that has died leaves the last commands unanswered, unless the times show an earlier one.
        if is_owed_a_reply and (not by_agent or self._answered_after_a_gap(conn)):
            self._match_by_time(conn, in_flight=in_flight)
        del self._connections[conn]
        return [*connection.unanswered, *connection.waiting]

    def _answered_after_a_gap(self, conn: int) -> bool:
        """Whether the agent went on answering promptly while it owed a reply."""
        return _are_prompt(self._bursts(conn, self._stretch(conn))[1:])

    def _decide_early(self, conn: int) -> None:
        """A stretch has grown too long to keep. Mostly that is a deep pipeline, but a reply may be missing."""
        connection = self._connections[conn]
        if connection.is_trusted:
            return
        has_silences = len(self._bursts(conn, self._stretch(conn))) > 1
        if has_silences and not self._ends_even(conn):
            self._match_by_time(conn, in_flight=True, goes_on=True)
        else:
            connection.trust()

    def _stretch(self, conn: int) -> list[Exchange]:
        since = self._connections[conn].first.line
        stretch: list[Exchange] = []
        for block in self._kept_back:
            if block.events[-1].line >= since:
                exchanges = block.exchanges[_count_before(block.exchanges, since) :]
                stretch += [each for each in exchanges if each.conn == conn and not each.is_blank]
        return stretch

    def _bursts(self, conn: int, stretch: list[Exchange], extra: Reply | None = None) -> list[Burst]:
        """Where a fault held commands back, the silences are the fault's and say nothing."""
        if self._may_hide_delays or any(each.held for each in stretch):
            return [Burst(stretch, replies_of(stretch, extra))]
        return cut_at_silences(stretch, extra, self._usual_latency(conn))

    def _usual_latency(self, conn: int) -> float | None:
        """The reply time shortly before the present stretch, while order was still proven."""
        since = self._connections[conn].first.line
        latencies: list[float] = []
        for block in filter(None, [self._handed_on, *self._kept_back]):
            earlier = block.exchanges[: _count_before(block.exchanges, since)][-_LATENCY_SAMPLES:]
            latencies += [
                each.reply.t - each.t for each in earlier if each.conn == conn and each.reply and not each.held
            ]
        return median(latencies) if latencies else None

    def _match_by_time(
        self, conn: int, *, extra: Reply | None = None, in_flight: bool = False, goes_on: bool = False
    ) -> None:
        """Pair the stretch anew, burst by burst.

        With `in_flight`, the replies of the last burst may still be coming. If the connection `goes_on`, that burst
        begins its next stretch.
        """
        connection = self._connections[conn]
        stretch = [] if connection.is_trusted else self._stretch(conn)
        if not stretch:
            return
        bursts = self._bursts(conn, stretch, extra)
        for burst in bursts:
            is_certain = burst.is_even or (in_flight and burst is bursts[-1])
            replies = iter(burst.replies)
            for command in burst.commands:
                command.reply = next(replies, None)
                command.doubtful = not is_certain
        still_open = bursts[-1].commands if goes_on else stretch
        connection.waiting = deque(each for each in still_open if each.reply is None)
        if goes_on and connection.waiting:
            connection.first = still_open[0]
        elif extra:
            connection.trust()  # Further stray replies say no more about this stretch.


def _are_prompt(bursts: list[Burst]) -> bool:
    return len([burst for burst in bursts if burst.is_even]) >= _PROMPT_BURSTS


def _count_before(exchanges: list[Exchange], line: int) -> int:
    return bisect_left(exchanges, line, key=line_number)
