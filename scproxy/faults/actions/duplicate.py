from random import Random

from scproxy.faults.actions.by_chance import ByChance
from scproxy.faults.effect import Effect, Medium
from scproxy.faults.selector import ChannelsName
from scproxy.protocol.fields import LOCATION


class Duplicate(ByChance):
    """A command that reaches the agent twice."""

    needs = Medium.COMMANDS

    target: ChannelsName = LOCATION

    def effect(self, random: Random) -> Effect:
        return Effect(draw=self.strikes(random), repeats=True, needs_order=True)
