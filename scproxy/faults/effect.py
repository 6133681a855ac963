"""What every action is made of: settings from the plan, and an effect that holds its state."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from random import Random
from typing import Any, ClassVar

from scproxy.faults.settings import Settings
from scproxy.faults.targets import CHANNEL_GROUPS, Target
from scproxy.protocol.pace import Pace


class Verdict:
    """What becomes of one command. Effects change it in plan order."""

    __slots__ = ("copies", "delay", "message", "refusal")

    def __init__(self, message: Any) -> None:
        self.message = message
        # How often the agent receives the message: 0 when it is dropped or refused.
        self.copies = 1
        self.delay = 0.0
        self.refusal: str | None = None


@dataclass
class Link:
    """The state of the connection itself, under the faults that are active."""

    pace: Pace = field(default_factory=Pace)
    damage: list[Callable[[bytes], bytes]] = field(default_factory=list)
    delaying: bool = False
    detached: bool = False

    def damaged(self, line: bytes) -> bytes:
        for damage in self.damage:
            line = damage(line)
        return line


class Effect:
    """One action's state on one channel."""

    # Takes effect at once and is undone at once: the last true value is sent again.
    resends: ClassVar[bool] = False
    # Changes values, so it also shapes a value that is sent again.
    changes_values: ClassVar[bool] = False
    # Also acts on a signal-loss command.
    touches_loss: ClassVar[bool] = False

    def start(self, t: float) -> None:
        """The entry became active."""

    def draw(self, t: float) -> None:
        """Make the random choices for the next sample. Runs for every sample, active or not."""

    def apply(self, verdict: Verdict, t: float) -> None:
        """Act on a command while the entry is active."""

    def shape(self, link: Link) -> None:
        """Act on the connection while the entry is active."""


class Medium(Enum):
    """The least that can carry a fault."""

    SCENARIO = 0
    COMMANDS = 1
    CONNECTION = 2


class Action(Settings):
    needs: ClassVar[Medium] = Medium.SCENARIO

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    @property
    def channels(self) -> tuple[str | None, ...]:
        """Where the effect sits. One that only shapes the link sits on None, with the other lines."""
        target: str | None = getattr(self, "target", None)
        return (None,) if target is None else CHANNEL_GROUPS.get(target) or (Target(target).channel,)

    def effect(self, random: Random) -> Effect:
        raise NotImplementedError


class Chance(Effect):
    """An effect that strikes each command with the same probability."""

    def __init__(self, probability: float, random: Random) -> None:
        self._probability, self._random = probability, random.random
        self.struck = False

    def draw(self, t: float) -> None:
        self.struck = self._random() < self._probability
