from random import Random
from typing import Annotated

from pydantic import Field

from scproxy.faults.effect import Effect, Medium
from scproxy.faults.model import Action, Count, Seconds


class Split(Action):
    """Lines that arrive in pieces of `size` bytes."""

    needs = Medium.CONNECTION

    size: Annotated[Count, Field(ge=1)] = 4
    gap: Seconds = 0.002

    def effect(self, random: Random) -> Effect:
        return Effect(pace=lambda pace: pace._replace(piece_bytes=self.size, piece_gap=self.gap))
