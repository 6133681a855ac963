"""What a playback asks the run to do. Steps are carried out in their order."""

from typing import NamedTuple

from scproxy.faults.outcomes import ConnectionState
from scproxy.player.account import Due, Timed, WhyNotSent


class Discard(NamedTuple):
    """A command that was held is never going to be sent."""

    command: Due
    cause: WhyNotSent


class Tick(NamedTuple):
    """In lockstep, the targets are to live up to this time played. Unless it is `running`, they stay there."""

    t: float
    running: bool


# An event goes into the account. A `Due` also goes to the targets, unless it is dropped.
Step = Timed | Discard | ConnectionState | Tick
