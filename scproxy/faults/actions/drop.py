from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Annotated, Self

from pydantic import Field, model_validator

from scproxy.faults.effect import Effect, Medium
from scproxy.faults.model import Action, Amount, Probability
from scproxy.faults.outcomes import Dropped
from scproxy.faults.selector import ChannelsName
from scproxy.protocol.fields import LOCATION, Message

_DROPPED = Dropped()
# So that a probability which is just reachable is not refused for its last bit.
_ROUNDING = 1e-9


class Drop(Action):
    """Lost readings: independent, or in bursts from a two-state (Gilbert-Elliott) chain."""

    needs = Medium.COMMANDS

    target: ChannelsName = LOCATION
    probability: Probability
    burst: Annotated[Amount, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _is_reachable(self) -> Self:
        if not self.burst:
            return self
        share = self.probability
        # At least one reading gets through between two bursts.
        largest_share = self.burst / (self.burst + 1)
        if largest_share + _ROUNDING < share < 1:
            raise ValueError(f"dropping {share:g} of the readings needs a burst of {share / (1 - share):.3g} or more")
        return self

    @property
    def channels(self) -> tuple[str | None, ...]:
        # A made-up "ok" would be the wrong answer to anything but an injection.
        return tuple(channel for channel in super().channels if channel is not None)

    def effect(self, random: Random) -> Effect:
        decisions = self._decisions(random)

        def draw(times: list[float], lines: list[bytes]) -> Iterator[bool]:
            return islice(decisions, len(times))

        return Effect(apply=_drop_if, draw=draw, drops=True, drops_all=self.probability == 1)

    def _decisions(self, random: Random) -> Iterator[bool]:
        """For each reading in turn, whether it is dropped."""
        share = self.probability
        if self.burst and 0 < share < 1:
            chance_after_kept = share / (self.burst * (1 - share))
            chance_after_dropped = 1 - 1 / self.burst
        else:
            chance_after_kept = share
            chance_after_dropped = share

        chance = share
        while True:
            is_dropped = random.random() < chance
            yield is_dropped
            chance = chance_after_dropped if is_dropped else chance_after_kept


def _drop_if(message: Message, is_dropped: bool) -> Message | Dropped:
    return _DROPPED if is_dropped else message
