from random import Random

from scproxy.faults.effect import Effect, Medium
from scproxy.faults.model import Action, Probability

_NOT_SPACE = [byte for byte in range(256) if not bytes([byte]).isspace()]


class Corrupt(Action):
    """A damaged byte in a line. Line ends are spared, so the number of lines stays the same."""

    needs = Medium.CONNECTION

    probability: Probability = 1

    def effect(self, random: Random) -> Effect:
        def damage(line: bytes) -> bytes:
            length = len(line.rstrip())
            if not length or random.random() >= self.probability:
                return line
            index = random.randrange(length)
            wrong = random.choice([byte for byte in _NOT_SPACE if byte != line[index]])
            return line[:index] + bytes([wrong]) + line[index + 1 :]

        return Effect(damage=damage)
