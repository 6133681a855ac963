from random import Random

from scproxy.faults.actions.offset import Offset
from scproxy.faults.effect import Effect
from scproxy.faults.selector import Selector
from scproxy.protocol.fields import Message


class Drift(Offset):
    """A shift that grows by its amounts every second: spoofing, or a bias that wanders."""

    def effect(self, random: Random) -> Effect:
        selector = Selector(self.target)
        rates = self.amounts()

        def apply(message: Message, times: tuple[float, float]) -> Message:
            t, since = times
            return selector.shift(message, [rate * (t - since) for rate in rates])

        return Effect(apply=apply, start=lambda since: since, timed=True, resends=True, changes_values=True)
