"""Reads a replay's account, and makes its result: of each source on each target, and of the whole."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from scproxy.errors import InputError
from scproxy.histogram import Histogram
from scproxy.player import account
from scproxy.player.account import AccountEvent, Due, NotSent, Sent, SourceFinished
from scproxy.player.delivery import TargetDelivery
from scproxy.player.result import Assertion, ReplayResult
from scproxy.player.settings import Settings
from scproxy.recording.tally import Fate, Tally, fate_of
from scproxy.sources.source import Source
from scproxy.text import printable
from scproxy.units import shown_speed

# A run that ends later than this after its due time did not keep up.
_OVERRUN_S = 0.25


@dataclass
class _PlayedSource:
    """What is the same for all targets of a source, and the delivery to each."""

    deliveries: list[TargetDelivery]
    lateness: Histogram = field(default_factory=Histogram)
    fault_events: list[dict[str, Any]] = field(default_factory=list)
    notes: list[dict[str, Any]] = field(default_factory=list)


class ResultBuilder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sources = [_PlayedSource([TargetDelivery() for _ in settings.targets]) for _ in settings.sources]
        asserts_position = settings.max_position_error_km is not None
        self._baselines = [_baseline(source) for source in settings.sources] if asserts_position else []
        self._source_number = 0
        self._pass_number = 1
        # Of the source that is playing, for each target.
        self.deliveries = self._sources[0].deliveries

    # Reading

    def read(self, event: AccountEvent) -> None:
        if type(event) is Sent:
            self.deliveries[event.target].add_sent(event)
        elif type(event) is Due:
            self._read_due(event)
        else:
            self._read_other(event)

    def _read_due(self, due: Due) -> None:
        if due.lateness is not None:
            self._playing.lateness.add(due.lateness)
        if due.line is None:
            fate = fate_of(due.own_reply, dropped=True)
            for delivery in self.deliveries:
                if not delivery.has_only_a_clock:
                    delivery.tally.add(due.channel, fate)

    def _read_other(self, event: AccountEvent) -> None:
        match event:
            case NotSent() if event.cause != "clock-only":
                self.deliveries[event.target].tally.add(event.command.channel, Fate.SKIPPED)
            case account.Reported():
                self.deliveries[event.target].add_status(event.reply, self._baselines[self._source_number])
            case account.Moved():
                self._source_number = event.source
                self._pass_number = event.pass_number
                self.deliveries = self._playing.deliveries
            case account.Connected():
                self._read_connected(event)
            case account.Disconnected():
                self._read_disconnected(event)
            case account.FaultSwitched():
                self._playing.fault_events.append(self._stamped(event, name=event.name, state=event.state))
            case account.FaultsReplaced():
                self._playing.fault_events.append(self._stamped(event, name=str(event.change), state="change"))
            case account.NoteReached(by_hand=True):
                self._playing.notes.append(self._stamped(event, text=event.text))
            case SourceFinished():
                self.deliveries[event.target].finished = event

    def _read_connected(self, event: account.Connected) -> None:
        for source in self._sources[self._source_number :]:
            source.deliveries[event.target].has_only_a_clock = event.has_only_a_clock
        if event.outage_s is not None:
            self.deliveries[event.target].outages.append(self._stamped(event, seconds=event.outage_s, returned=True))

    def _read_disconnected(self, event: account.Disconnected) -> None:
        delivery = self.deliveries[event.target]
        if event.dropped:
            delivery.drops += 1
        if event.outage_s is not None:
            delivery.outages.append(self._stamped(event, seconds=event.outage_s, returned=False))
        if event.state == "failed":
            delivery.failure = event

    @property
    def _playing(self) -> _PlayedSource:
        return self._sources[self._source_number]

    def _stamped(self, event: account.Timed, **facts: object) -> dict[str, Any]:
        return {"t": event.at, "pass": self._pass_number, "played_s": event.t, **facts}

    # Judging

    def failure(self) -> str | None:
        """The first error of any source on any target, so far."""
        return self._first_error(self._all_sources, self._all_targets)

    def cause_so_far(self) -> str | None:
        """Why a run that is left early cannot pass. One that has sent nothing yet has nothing against it."""
        if cause := self.failure() or self.result(stopped_by=None).failed_assertion:
            return cause
        tried = [each for each in self.deliveries if each.sent or each.tally.refused]
        return next((each.nothing_delivered for each in tried if each.nothing_delivered), None)

    def result(self, *, stopped_by: str | None) -> ReplayResult:
        """A source that is not complete was interrupted, unless an error is what the run was `stopped_by`."""
        total = self._total(self._all_sources, self._all_targets, stopped_by)
        if len(self._all_sources) == 1 and len(self._all_targets) == 1:
            return total
        runs = [self._one_run(*pair, stopped_by) for pair in product(self._all_sources, self._all_targets)]
        one_of_each_source = runs[:: len(self._all_targets)]
        return replace(
            total,
            fault_events=[{"source": run.source, **each} for run in one_of_each_source for each in run.fault_events],
            notes=[{"source": run.source, **each} for run in one_of_each_source for each in run.notes],
            outages=[{"source": run.source, "agent": run.agent, **each} for run in runs for each in run.outages],
            assertions=[replace(each, name=f"{each.name}: {run.label}") for run in runs for each in run.assertions],
            runs=runs,
        )

    @property
    def _all_sources(self) -> range:
        return range(len(self._sources))

    @property
    def _all_targets(self) -> range:
        return range(len(self.deliveries))

    def _one_run(self, source: int, target: int, stopped_by: str | None) -> ReplayResult:
        is_complete = self._sources[source].deliveries[target].is_complete
        return self._total([source], [target], None if is_complete else stopped_by)

    def _first_error(self, sources: Sequence[int], targets: Sequence[int]) -> str | None:
        errors = {
            (source, target): self._sources[source].deliveries[target].error
            for source, target in product(sources, targets)
        }
        failed = [pair for pair, error in errors.items() if error]
        if not failed:
            return None
        source, target = failed[0]
        error = str(errors[source, target])
        if len(errors) > 1:
            error = f"{self._settings.source_names[source]} on {self._settings.target_names[target]}: {error}"
        if len(failed) > 1:
            error += f" (and {len(failed) - 1} more of the {len(errors)} runs failed)"
        return printable(error)

    def _total(self, sources: Sequence[int], targets: Sequence[int], stopped_by: str | None) -> ReplayResult:
        """Faults and notes belong to a source, so they count once for all its targets."""
        settings = self._settings
        played = [self._sources[source] for source in sources]
        deliveries = [source.deliveries[target] for source in played for target in targets]
        endings = _endings([source.deliveries[targets[0]] for source in played])
        tally = Tally(each.tally for each in deliveries)
        overrun = max(each.overrun or 0 for each in deliveries)
        complete = deliveries[-1].is_complete
        error = self._first_error(sources, targets) or stopped_by
        has_expect = any(settings.sources[source].outline.expect is not None for source in sources)
        return ReplayResult(
            source=", ".join(settings.source_names[source] for source in sources),
            agent=", ".join(settings.target_names[target] for target in targets),
            seed=settings.faults.seed,
            speed=shown_speed(settings.speed),
            commands_sent=sum(each.sent for each in deliveries),
            commands_accepted=tally.accepted,
            commands_unanswered=tally.unanswered,
            commands_skipped=tally.skipped,
            refusals=tally.refused,
            refusals_by_faults=tally.refused_by_faults,
            refusal_reasons=dict(sum((each.refusal_reasons for each in deliveries), Counter[str]())),
            connection_drops=sum(each.drops for each in deliveries),
            outages=deliveries[0].outages,
            failed_at_s=next((each.failed_at_s for each in deliveries if each.failed_at_s is not None), None),
            duration_s=round(sum(each.seconds for each in endings), 6),
            kept_up=overrun <= _OVERRUN_S,
            overrun_s=round(overrun, 6),
            lateness_ms=Histogram(source.lateness for source in played).summary_ms(),
            reply_time_ms=Histogram(each.reply_times for each in deliveries).summary_ms(),
            faults=dict(sum((Counter(each.fault_counts) for each in endings), Counter[str]())),
            fault_events=played[0].fault_events,
            never_due=_never_due(endings) if len(endings) == len(played) else [],
            notes=played[0].notes,
            not_carried=list(dict.fromkeys(name for each in _endings(deliveries) for name in each.not_carried)),
            superseded=sum(each.superseded for each in deliveries),
            out_of_step=_out_of_step(_endings(deliveries)),
            assertions=self._assertions(deliveries[0]),
            skipped=["expect"] if has_expect else [],
            error=error or (None if complete else "the replay was interrupted"),
            interrupted=not (complete or stopped_by),
        )

    def _assertions(self, delivery: TargetDelivery) -> list[Assertion]:
        assertions = []
        if self._settings.max_position_error_km is not None:
            assertions.append(delivery.position_assertion(self._settings.max_position_error_km))
        if self._settings.no_crash:
            assertions.append(delivery.crash_assertion())
        return [each for each in assertions if each]


def _endings(deliveries: list[TargetDelivery]) -> list[SourceFinished]:
    return [each.finished for each in deliveries if each.finished]


def _out_of_step(endings: list[SourceFinished]) -> list[dict[str, Any]]:
    counts = sum((each.out_of_step for each in endings), Counter[tuple[str, str]]())
    return [{"kind": kind, "url": url, "count": times} for (kind, url), times in counts.items()]


def _never_due(endings: list[SourceFinished]) -> list[str]:
    return [name for name in endings[0].never_due if all(name in each.never_due for each in endings)]


def _baseline(source: Source) -> tuple[float, float]:
    first_fix = source.outline.first_fix
    if not first_fix:
        raise InputError(f"{source} has no fix, so there is no position to assert on")
    return source.outline.baseline or first_fix
