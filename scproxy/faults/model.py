"""The building blocks of a plan's models: strict keys, finite numbers, times, and the base of actions."""

from random import Random
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from scproxy.errors import InputError
from scproxy.faults.effect import Effect, Medium
from scproxy.faults.selector import CHANNEL_GROUPS, Selector
from scproxy.protocol.fields import LARGEST
from scproxy.text import unknown_choice
from scproxy.units import parse_time


class PlanModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
    # What an unknown key is called in the error.
    key_noun: ClassVar[str] = "key"

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                raise ValueError(unknown_choice(cls.key_noun, str(key), known))
        return given


class Action(PlanModel):
    """The settings of one fault, as a plan gives them."""

    needs: ClassVar[Medium] = Medium.SCENARIO
    # The channels of an action without a target. None stands for the lines that are no injection, and the connection.
    acts_on: ClassVar[tuple[str | None, ...]] = (None,)

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    @property
    def channels(self) -> tuple[str | None, ...]:
        target: str | None = getattr(self, "target", None)
        if target is None:
            return self.acts_on
        if target in CHANNEL_GROUPS:
            return CHANNEL_GROUPS[target]
        return (Selector(target).channel,)

    def effect(self, random: Random) -> Effect:
        """A fresh effect, for one of its channels."""
        raise NotImplementedError


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


def to_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return _not_a_switch(value)
    try:
        return parse_time(value)
    except InputError as error:
        raise ValueError(str(error)) from None


# Numbers are not strict, so that one in quotes is taken too.
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST), BeforeValidator(_not_a_switch)]
Amount = Annotated[float, Field(ge=0, le=LARGEST), BeforeValidator(_not_a_switch)]
Probability = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_switch)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_not_a_switch)]
Seconds = Annotated[float, Field(ge=0, le=1e9), BeforeValidator(to_seconds, json_schema_input_type=float | str)]
