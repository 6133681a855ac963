"""What an action does to one channel, as a few functions that share its state."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any

from msgspec import Struct, field

from scproxy.faults.outcomes import Dropped
from scproxy.protocol.fields import SIGNAL_LOSS, Message
from scproxy.protocol.stream import Pace

# Makes a random choice for each of some samples, given their times and their true lines.
Draw = Callable[[list[float], list[bytes]], Iterable[Any]]


class Effect(Struct, kw_only=True):
    # While the entry is active: what becomes of a message, given what was drawn for it. It never modifies the message.
    apply: Callable[[Message, Any], Message | Dropped] | None = None
    # It runs for every sample, whether or not the entry is active, so that no choice depends on the schedule.
    draw: Draw | None = None
    # The latest draws. The last also serves a value that is sent again and, without `draw`, every sample.
    drawn: list[Any] = field(default_factory=lambda: [None])
    # In the place of `draw`: given the time at which the entry becomes active, the value that serves until it stops.
    start: Callable[[float], Any] | None = None
    # These act on the connection while the entry is active: they slow it down, or damage a reply.
    pace: Callable[[Pace], Pace] = lambda pace: pace
    damage: Callable[[bytes], bytes] | None = None
    # `apply` is given the command's time and the draw, as a pair.
    timed: bool = False
    # It takes effect at once and is undone at once: the last true value is sent again.
    resends: bool = False
    # It changes values, so it also acts on a value that is sent again.
    changes_values: bool = False
    # It also acts on a signal-loss command.
    touches_loss: bool = False
    # It drops values: some, or every one.
    drops: bool = False
    drops_all: bool = False
    # What it draws is a delay in seconds, or a number of further copies.
    delays: bool = False
    repeats: bool = False
    # It adds or holds commands, or may see across channels, so it has to meet all commands in their order.
    needs_order: bool = False


# Apart from its action, since a tester's `lose` needs no plan.
LOSS = Effect(apply=lambda message, _: SIGNAL_LOSS, resends=True, changes_values=True, touches_loss=True)


class Medium(Enum):
    """The least that can carry a fault."""

    SCENARIO = 0
    COMMANDS = 1
    CONNECTION = 2
