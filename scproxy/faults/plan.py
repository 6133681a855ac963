"""The shape of a fault plan: named entries, each with a schedule, actions and maybe an area."""

import re
from itertools import count
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from scproxy.checking import explain, place
from scproxy.errors import InvalidDocumentError
from scproxy.faults.actions.corrupt import Corrupt
from scproxy.faults.actions.delay import Delay
from scproxy.faults.actions.drift import Drift
from scproxy.faults.actions.drop import Drop
from scproxy.faults.actions.duplicate import Duplicate
from scproxy.faults.actions.freeze import Freeze
from scproxy.faults.actions.loss import Loss
from scproxy.faults.actions.noise import Noise
from scproxy.faults.actions.offset import Offset
from scproxy.faults.actions.override import Override
from scproxy.faults.actions.refuse import Refuse
from scproxy.faults.actions.split import Split
from scproxy.faults.actions.stall import Stall
from scproxy.faults.actions.throttle import Throttle
from scproxy.faults.area import Area
from scproxy.faults.model import Action, Count, Number, PlanModel, Seconds, to_seconds
from scproxy.faults.schedule import Entry

MIN_PERIOD_S = 0.01
# For a periodic entry that gives no duration.
_DEFAULT_DURATION_S = 1
_CALL_PATH = re.compile(r"communication\.[^.]+\.(detach|attach)")


class ActionItem(PlanModel):
    """One item of `actions`: a single action name with its settings."""

    key_noun: ClassVar[str] = "action"

    noise: Noise | None = None
    drop: Drop | None = None
    loss: Loss | None = None
    offset: Offset | None = None
    drift: Drift | None = None
    freeze: Freeze | None = None
    override: Override | None = None
    delay: Delay | None = None
    throttle: Throttle | None = None
    duplicate: Duplicate | None = None
    refuse: Refuse | None = None
    split: Split | None = None
    stall: Stall | None = None
    corrupt: Corrupt | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("each item names exactly one action; start the next one with its own dash")
        return self

    @property
    def action(self) -> Action:
        [name] = self.model_fields_set
        action: Action = getattr(self, name)
        return action


def _spelled_out(item: Any) -> Any:
    """`- loss` and `- loss:` both mean `- loss: {}`."""
    if isinstance(item, str):
        return {item: {}}
    if isinstance(item, dict):
        return {name: {} if settings is None else settings for name, settings in item.items()}
    return item


def _built_in_operation(path: str) -> str:
    if not _CALL_PATH.fullmatch(path):
        choices = "communication.<name>.detach and communication.<name>.attach"
        raise ValueError(f"unknown operation '{path}'; the choices are {choices}")
    return path


def _manual_as_none(value: Any) -> Any:
    if isinstance(value, str) and value.strip().lower() == "manual":
        return None
    return value or 0


_CallPath = Annotated[str, AfterValidator(_built_in_operation)]


def _detaches(path: str | None) -> bool | None:
    """True for a call that detaches, False for one that attaches, and None without a call."""
    return None if path is None else path.endswith("detach")


class Call(PlanModel):
    """The operations that run when an entry starts and when it stops."""

    path: _CallPath
    stop_path: _CallPath | None = None


class Timing(PlanModel):
    """The keys that say when an entry runs. They may stand in the entry itself, or in its `schedule` block."""

    enabled: bool = True
    start: Annotated[
        Seconds | None,
        BeforeValidator(_manual_as_none, json_schema_input_type=float | str | Literal["manual"]),
    ] = 0
    duration: Annotated[Number | None, BeforeValidator(to_seconds, json_schema_input_type=float | str | None)] = None
    period: Annotated[Seconds, Field(ge=MIN_PERIOD_S)] | None = None
    jitter: Seconds | None = None
    run_limit: Count | None = None


class PlanEntry(Timing):
    description: str = ""
    schedule: Timing | None = None
    actions: list[Annotated[ActionItem, BeforeValidator(_spelled_out, json_schema_input_type=ActionItem | str)]] = []
    overrides: dict[str, list[Number] | Number | None] = {}
    call: Call | None = None
    within: Area | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        timing = self.timing()
        jitter = timing.get("jitter") or 0
        period = timing.get("period") or 0
        if jitter > period:
            raise ValueError("jitter varies the period, so it needs a period at least as long")
        if not (self.actions or self.overrides or self.call):
            raise ValueError("has nothing to do; give it actions, overrides or a call")
        self._overrides()  # Refuses one that is not valid.
        return self

    def entry(self, name: str) -> Entry:
        """The entry with its defaults settled."""
        timing = self.timing()
        period = timing.get("period")
        duration = timing.get("duration", _DEFAULT_DURATION_S if period else None)
        if duration is not None and duration < 0:
            duration = None
        actions = [item.action for item in self.actions]
        return Entry(
            name,
            actions=[*actions, *self._overrides()],
            start=timing.get("start", period or 0),
            duration=duration,
            period=period,
            jitter=timing.get("jitter") or 0,
            run_limit=timing.get("run_limit"),
            detach_on_start=_detaches(self.call.path) if self.call else None,
            detach_on_stop=_detaches(self.call.stop_path) if self.call else None,
            within=self.within.contains if self.within else None,
        )

    def timing(self) -> dict[str, Any]:
        """The keys of `Timing` that were given. Those in the `schedule` block win."""
        given = self.model_dump(include=set(Timing.model_fields), exclude_unset=True)
        if self.schedule:
            given |= self.schedule.model_dump(exclude_unset=True)
        return given

    def _overrides(self) -> list[Override]:
        overrides = []
        for target, value in self.overrides.items():
            try:
                overrides.append(Override(target=target, value=value))
            except ValidationError as failure:
                raise ValueError(f"overrides.{target}: {explain(failure.errors()[0])}") from None
        return overrides


class Plan(PlanModel):
    schema_url: str = Field("", alias="$schema")
    description: str = ""
    scenarios: dict[Annotated[str, Field(min_length=1)], PlanEntry]

    def entries(self) -> list[Entry]:
        return [each.entry(name) for name, each in self.scenarios.items() if each.timing().get("enabled", True)]

    def followed_by(self, other: "Plan") -> "Plan":
        """Both plans as one. A name that is taken gets -2, -3..."""
        scenarios = dict(self.scenarios)
        for name, entry in other.scenarios.items():
            numbers = count(2)
            free_name = name
            while free_name in scenarios:
                free_name = f"{name}-{next(numbers)}"
            scenarios[free_name] = entry
        return self.model_copy(update={"scenarios": scenarios})


PLAN = TypeAdapter(Plan)


def parse_plan(document: Any, name: str) -> Plan:
    try:
        return PLAN.validate_python(document)
    except ValidationError as failure:
        problems = {}
        for error in failure.errors(include_url=False):
            # Each member of a union reports on its own, under a made-up key; the last report is enough.
            path = [part for part in error["loc"] if not str(part).startswith(("list[", "function-"))]
            problems[place(path)] = explain(error)
        raise InvalidDocumentError(name, [f"{where}: {what}" for where, what in problems.items()]) from None
