"""The base of the actions that strike each command with the same probability."""

from random import Random

from scproxy.faults.effect import Draw
from scproxy.faults.model import Action, Probability


class ByChance(Action):
    probability: Probability = 1

    def strikes(self, random: Random) -> Draw:
        """Draws whether each command is struck."""

        def draw(times: list[float], lines: list[bytes]) -> list[bool]:
            return [random.random() < self.probability for _ in times]

        return draw
