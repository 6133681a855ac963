"""How a replay went, as users get it."""

from dataclasses import asdict, dataclass, field
from typing import Any

from scproxy.errors import INTERRUPTED, NetworkError

_FAILED_ASSERTION = 1


@dataclass(frozen=True)
class Assertion:
    name: str
    passed: bool
    message: str
    value: float | None = None
    limit: float | None = None


@dataclass(frozen=True)
class ReplayResult:
    """Of one source on one target; or of several, which are then in `runs`."""

    source: str
    agent: str
    seed: int
    speed: float | str
    # Those that went out, whatever became of them.
    commands_sent: int
    # Each command is accepted, unanswered, skipped, or among the refusals.
    commands_accepted: int
    commands_unanswered: int
    commands_skipped: int
    refusals: int
    # The share of the refusals that the run's own faults caused, and the reasons that the target gave for the others.
    refusals_by_faults: int
    refusal_reasons: dict[str, int]
    connection_drops: int
    # Each time that the target was waited for, with its length by the wall clock.
    outages: list[dict[str, Any]]
    # The source's time of the first command that a failed target left unanswered.
    failed_at_s: float | None
    duration_s: float
    # False when the run ended well after its due time; `overrun_s` says by how much.
    kept_up: bool
    overrun_s: float
    lateness_ms: dict[str, float] | None
    reply_time_ms: dict[str, float] | None
    faults: dict[str, int]
    fault_events: list[dict[str, Any]]
    # The entries of the plan that never came due.
    never_due: list[str]
    notes: list[dict[str, Any]]
    # What a bridge could not carry, and how many readings it passed over for newer ones.
    not_carried: list[str]
    superseded: int
    # What did not follow a run in lockstep, each with its `kind`, its `url` and a `count`.
    out_of_step: list[dict[str, Any]]
    assertions: list[Assertion]
    # Checks that the source asks for, and that scproxy does not make.
    skipped: list[str]
    # Why the run failed, if it did. Refusals by the agent count as a failure.
    error: str | None
    interrupted: bool
    runs: list["ReplayResult"] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return INTERRUPTED
        if not all(each.passed for each in self.assertions):
            return _FAILED_ASSERTION
        return NetworkError.exit_code if self.error else 0

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def label(self) -> str:
        return f"{self.source} on {self.agent}"

    @property
    def cause(self) -> str | None:
        """Why it is not ok."""
        return self.error or self.failed_assertion

    @property
    def failed_assertion(self) -> str | None:
        return next((f"{each.name}: {each.message}" for each in self.assertions if not each.passed), None)

    def as_json(self) -> dict[str, Any]:
        runs = [run.as_json() for run in self.runs]
        return {"ok": self.ok, "exit_code": self.exit_code, **asdict(self), "runs": runs}
