from random import Random
from typing import Annotated

from pydantic import Field

from scproxy.faults.effect import Effect, Medium
from scproxy.faults.model import Action, Amount
from scproxy.protocol.stream import Pace


class Throttle(Action):
    """A cap on the bytes that pass in each direction."""

    needs = Medium.CONNECTION

    bytes_per_second: Annotated[Amount, Field(ge=1)]

    def effect(self, random: Random) -> Effect:
        def capped(pace: Pace) -> Pace:
            return pace._replace(bytes_per_second=min(pace.bytes_per_second, self.bytes_per_second))

        return Effect(pace=capped)
