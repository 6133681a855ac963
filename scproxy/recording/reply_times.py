"""What the times of replies can tell where their order proves nothing, because one is missing or extra."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from scproxy.recording.blocks import line_number
from scproxy.recording.events import Event, Exchange, Released, Reply

# A pause this many times the usual reply time is a silence.
_SILENCE_FACTOR = 3
# Below this, the difference between two reply times is the machine's noise.
_QUICKEST_REPLY_S = 3e-4
# A first reply that took this many times as long as the last was held up by more than a slow agent.
_CATCH_UP_FACTOR = 1.5


class Burst(NamedTuple):
    """The traffic of one connection between two silences."""

    commands: list[Exchange]
    replies: list[Reply]

    @property
    def is_even(self) -> bool:
        return len(self.commands) == len(self.replies)


def replies_of(commands: list[Exchange], extra: Reply | None) -> list[Reply]:
    replies = [each.reply for each in commands if each.reply]
    return [*replies, extra] if extra else replies


def cut_at_silences(commands: list[Exchange], extra: Reply | None, usual_latency: float | None) -> list[Burst]:
    """The commands with their replies, and an `extra` one. They stay whole unless most replies come promptly."""
    replies = replies_of(commands, extra)
    if not replies:
        return [Burst(commands, replies)]
    lines: list[Exchange | Reply] = sorted([*commands, *replies], key=line_number)
    waits = [later.t - earlier.t for earlier, later in pairwise(lines) if type(later) is Reply]
    if usual_latency is None:
        usual_latency = median(waits)
    silence = _SILENCE_FACTOR * max(usual_latency, _QUICKEST_REPLY_S)
    if median(waits) > silence:
        return [Burst(commands, replies)]

    bursts: list[Burst] = []
    latest = -math.inf
    for event in lines:
        may_begin_burst = isinstance(event, Exchange) or event is extra
        if may_begin_burst and event.t - latest > silence:
            bursts.append(Burst([], []))
        if isinstance(event, Exchange):
            bursts[-1].commands.append(event)
        else:
            bursts[-1].replies.append(event)
        latest = event.t
    return bursts


def has_caught_up(first_wait: float, last_wait: float) -> bool:
    """An agent that is only slow takes as long over the last command of a stretch as over the first."""
    return first_wait > _CATCH_UP_FACTOR * last_wait + _SILENCE_FACTOR * _QUICKEST_REPLY_S


@dataclass
class _Unbalanced:
    """A connection's lines since it last had as many replies as commands."""

    first_command: Exchange
    latest_command: Exchange
    first_reply: Reply | None = None


def uneven_connections(events: Iterable[Event], long_stretch: int) -> set[int]:
    """Those with a reply too few or too many: in the end, or for at least `long_stretch` lines."""
    owed = Counter[int]()
    stretches: dict[int, _Unbalanced] = {}
    uneven: set[int] = set()
    for event in events:
        if not isinstance(event, Exchange | Reply) or isinstance(event, Released) or event.is_blank:
            continue
        conn = event.conn
        if isinstance(event, Exchange):
            owed[conn] += 1
            stretches.setdefault(conn, _Unbalanced(event, event)).latest_command = event
            continue
        owed[conn] -= 1
        if conn not in stretches:
            continue
        stretch = stretches[conn]
        stretch.first_reply = stretch.first_reply or event
        if not owed[conn]:
            del stretches[conn]
            first_wait = stretch.first_reply.t - stretch.first_command.t
            last_wait = event.t - stretch.latest_command.t
            if event.line - stretch.first_command.line >= long_stretch and has_caught_up(first_wait, last_wait):
                uneven.add(conn)
    return uneven | {conn for conn, number in owed.items() if number}
