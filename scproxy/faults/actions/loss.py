from random import Random

from scproxy.faults.effect import LOSS, Effect
from scproxy.faults.model import Action
from scproxy.protocol.fields import LOCATION


class Loss(Action):
    """Signal loss. Every fix becomes the three nulls, and the engine sends only the first of them."""

    acts_on = (LOCATION,)

    def effect(self, random: Random) -> Effect:
        return LOSS
