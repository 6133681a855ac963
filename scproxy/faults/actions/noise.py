import math
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Self

import numpy as np
import orjson
from pydantic import model_validator

from scproxy.faults.effect import Draw, Effect
from scproxy.faults.model import Action, Amount, Seconds
from scproxy.faults.selector import POSITION, MeasureName, Selector, keep_in_range, shift_position
from scproxy.geo import METRES_PER_DEGREE
from scproxy.protocol.fields import LOCATION_FIELDS, SENSORS, Message, is_loss

# The radius, in σ, that holds 68% of a circular normal distribution.
_RADIUS_68 = 1.51
# A phone is at rest below this speed.
_AT_REST_MPS = 0.1
# If a phone says itself that it is at rest, its fixes may wander at up to this speed.
_JITTER_MPS = 1
# numpy is quick only for many numbers at a time.
_ROWS_PER_BATCH = 256


class Noise(Action):
    """Gaussian error: white, or first-order Gauss-Markov when `tau` is given."""

    target: MeasureName = POSITION
    std: Amount
    tau: Seconds = 0
    honest: bool = False
    while_moving: bool = False

    @model_validator(mode="after")
    def _options_fit_target(self) -> Self:
        if self.honest and self.target != POSITION:
            raise ValueError("honest only applies to the target position")
        if self.while_moving and self.target in SENSORS:
            raise ValueError("while_moving only applies to the position and the other fields of a fix")
        return self

    def effect(self, random: Random) -> Effect:
        selector = Selector(self.target)
        error = _NoiseError(self, width=len(selector.fields), random=random)
        draw: Draw
        if self.while_moving:
            draw = error.draw_while_moving
        elif self.tau:
            draw = error.draw_wandering
        else:
            draw = error.draw_white
        apply = self._shift_honestly if self.honest and self.std else selector.shift
        return Effect(apply=apply, draw=draw, drawn=[error.value], changes_values=True)

    def _shift_honestly(self, fix: Message, amounts: list[float]) -> Message:
        """The fix also admits to its error, by a wider accuracy."""
        shifted = shift_position(fix, amounts)
        if shifted["accuracy_m"] is None:
            return shifted
        widened = math.hypot(shifted["accuracy_m"], _RADIUS_68 * self.std)
        return {**shifted, "accuracy_m": keep_in_range(LOCATION_FIELDS["accuracy_m"], widened)}


class _NoiseError:
    """The error on each of a target's numbers, from one sample to the next."""

    def __init__(self, noise: Noise, *, width: int, random: Random) -> None:
        self.value = [0.0] * width
        self._tau = noise.tau
        self._is_on_speed = noise.target == "speed_mps"
        self._white = _normal_rows(random, std=noise.std, width=width)
        self._drawn_at = -math.inf
        self._last_fix: Message | None = None
        self._last_fix_at = 0.0

    def draw_white(self, times: list[float], lines: list[bytes]) -> Iterator[list[float]]:
        return islice(self._white, len(times))

    def draw_wandering(self, times: list[float], lines: list[bytes]) -> Iterator[list[float]]:
        for t in times:
            self._wander(t)
            yield self.value

    def draw_while_moving(self, times: list[float], lines: list[bytes]) -> Iterator[list[float]]:
        for t, line in zip(times, lines, strict=True):
            fix = orjson.loads(line)
            if not is_loss(fix):
                self._follow(t, fix)
            yield self.value

    def _wander(self, t: float) -> None:
        kept = math.exp(-abs(t - self._drawn_at) / self._tau) if self._tau else 0.0
        fresh = math.sqrt(1 - kept * kept)
        step = next(self._white)
        self.value = [kept * old + fresh * new for old, new in zip(self.value, step)]  # noqa: B905 (slow)
        self._drawn_at = t

    def _follow(self, t: float, fix: Message) -> None:
        """At rest the error stands still, and so does its clock. The speed has no error then."""
        says_at_rest = fix.get("speed_mps", math.inf) < _AT_REST_MPS
        has_stayed = self._has_stayed(t, fix, most_mps=_JITTER_MPS if says_at_rest else _AT_REST_MPS)
        if has_stayed:
            self._drawn_at = self._drawn_at + t - self._last_fix_at
        else:
            self._wander(t)
        if self._is_on_speed and (says_at_rest or has_stayed):
            self.value = [0.0]
        self._last_fix = fix
        self._last_fix_at = t

    def _has_stayed(self, t: float, fix: Message, *, most_mps: float) -> bool:
        if self._last_fix is None:
            return False
        north = fix["lat"] - self._last_fix["lat"]
        east = (fix["lng"] - self._last_fix["lng"]) * math.cos(math.radians(fix["lat"]))
        metres = math.hypot(north, east) * METRES_PER_DEGREE
        return metres <= most_mps * (t - self._last_fix_at)


def _normal_rows(random: Random, *, std: float, width: int) -> Iterator[list[float]]:
    # numpy promises never to change this older generator's stream, so a seed outlives an upgrade.
    generator = np.random.RandomState([random.getrandbits(32) for _ in range(4)])
    while True:
        yield from generator.normal(0, std, (_ROWS_PER_BATCH, width)).tolist()
