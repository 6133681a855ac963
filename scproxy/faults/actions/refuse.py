from random import Random
from typing import Annotated

from pydantic import Field

from scproxy.faults.actions.by_chance import ByChance
from scproxy.faults.effect import Effect, Medium
from scproxy.faults.outcomes import Dropped
from scproxy.faults.selector import ChannelsName
from scproxy.protocol.fields import LOCATION, Message


class Refuse(ByChance):
    """An `ok: false` given in the agent's place. The agent never sees the command."""

    needs = Medium.CONNECTION

    target: ChannelsName = LOCATION
    error: Annotated[str, Field(min_length=1)] = "refused by a scproxy fault"

    def effect(self, random: Random) -> Effect:
        refused = Dropped(refusal=self.error)

        def apply(message: Message, is_struck: bool) -> Message | Dropped:
            return refused if is_struck else message

        return Effect(apply=apply, draw=self.strikes(random), touches_loss=True)
