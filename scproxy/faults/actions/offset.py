from random import Random
from typing import Self

from pydantic import model_validator

from scproxy.faults.effect import Effect
from scproxy.faults.model import Action, Number
from scproxy.faults.selector import POSITION, MeasureName, Selector, one_per_number


class Offset(Action):
    """A fixed shift: multipath, sensor bias or magnetic interference."""

    target: MeasureName = POSITION
    north: Number | None = None
    east: Number | None = None
    value: list[Number] | Number | None = None

    @model_validator(mode="after")
    def _amounts_fit_target(self) -> Self:
        by_compass = self.north is not None or self.east is not None
        by_value = self.value is not None
        if self.target == POSITION and (by_value or not by_compass):
            raise ValueError("a position moves by north and east, in metres; give one or both, and no value")
        if self.target != POSITION and (by_compass or not by_value):
            raise ValueError(f"{self.target} moves by value; north and east are for a position")
        self.amounts()  # Refuses a list of the wrong length.
        return self

    def amounts(self) -> list[float]:
        if self.value is None:
            return [self.north or 0, self.east or 0]
        return one_per_number(self.target, self.value)

    def effect(self, random: Random) -> Effect:
        return Effect(apply=Selector(self.target).shift, drawn=[self.amounts()], resends=True, changes_values=True)
