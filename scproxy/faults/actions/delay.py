from random import Random

from scproxy.faults.effect import Effect, Medium
from scproxy.faults.model import Action, Seconds
from scproxy.faults.selector import CHANNEL_GROUPS, ChannelsName


class Delay(Action):
    """Latency on each command, counted from its arrival. Order is kept, so other commands wait behind a held one."""

    needs = Medium.COMMANDS
    acts_on = CHANNEL_GROUPS["all"]

    # None is every command.
    target: ChannelsName | None = None
    latency: Seconds
    jitter: Seconds = 0

    def effect(self, random: Random) -> Effect:
        def draw(times: list[float], lines: list[bytes]) -> list[float]:
            return [max(0.0, self.latency + random.uniform(-self.jitter, self.jitter)) for _ in times]

        return Effect(draw=draw, delays=True, needs_order=True)
