from random import Random

from scproxy.faults.effect import Effect, Medium
from scproxy.faults.model import Action


class Stall(Action):
    """Bytes that are withheld until the fault stops."""

    needs = Medium.CONNECTION

    def effect(self, random: Random) -> Effect:
        return Effect(pace=lambda pace: pace._replace(stalled=True))
