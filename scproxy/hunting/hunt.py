"""The course of one hunt: find a run that fails the test, make it small, and check that no flake misled us."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from scproxy.errors import InputError
from scproxy.faults.setup import Faults, FaultSetup
from scproxy.hunting.changes import ChangedStretch
from scproxy.hunting.faulted_run import FaultedRun
from scproxy.hunting.runners import CommandRunner, Runner, TestFailure
from scproxy.hunting.search import Kept, fewest_changes, shortest_stretch
from scproxy.hunting.trials import Trials
from scproxy.outputs.writing import write_commands
from scproxy.sources.source import Source
from scproxy.text import count, moment

# What is written has failed once in the search, and then this often. A test that flakes in one run of twenty would
# get past a single repeat in about one hunt of fifty.
_FINAL_REPEATS = 2

# Says whether the test fails on a recording. The text is a few words for the log.
_Judge = Callable[[bytes, str], bool]
# What a search keeps: some changes, or a stretch of the journey.
Part = TypeVar("Part")


class _Shrunk(NamedTuple, Generic[Part]):
    kept: Part
    failure: TestFailure


@dataclass(frozen=True)
class HuntResult:
    """What a hunt found."""

    runs: int
    # The part of the source that the run holds.
    start: float
    end: float
    # Whether the test gave two different outcomes on one file.
    flaky: bool = False
    # The rest is set only if a breaking run was found. The times of the stretches are those of `output`.
    output: Path | None = None
    failure: TestFailure | None = None
    seed: int | None = None
    stretches: Sequence[ChangedStretch] = ()

    @property
    def found(self) -> bool:
        return self.output is not None


class Hunt:
    def __init__(self, source: Source, run_test: Runner, *, scratch_folder: Path) -> None:
        self._source = source
        self._folder = scratch_folder
        self._trials = Trials(run_test, folder=scratch_folder)
        self._is_command = isinstance(run_test, CommandRunner)
        self._clean = self._recording_of(source)
        # The smallest recording that has failed in the way of the first.
        self.best: bytes | None = None

    def try_seeds(self, faults: Faults, seeds: range) -> HuntResult:
        """Until one fails the test. Its run then loses the changes that the failure does not need."""
        if failure := self._trials.failure_on_harmless(self._clean, stage="without faults"):
            message = f"the test fails without faults, by {failure.how}, so they are not to blame"
            raise _error_with_output(message, failure)

        runs_tried = 0
        for seed, run in self._different_runs(faults, seeds):
            runs_tried += 1
            stage = f"seed {seed}, {count(len(run.changes), 'change')}"
            failure = self._trials.steady_failure(run.recording(run.all_changes), stage=stage)
            found = self._take_changes_away(run, failure) if failure else None
            if found:
                return replace(found, seed=seed)
            if runs_tried == 1:
                self._check_recording_is_played()

        if not runs_tried:
            raise InputError(f"the faults change no command of {self._source}, so there was nothing to try")
        if self._trials.flake:
            raise _flaky_error(self._trials.flake)
        return self._result()

    def cut_journey(self) -> HuntResult:
        """For a test that fails on the source as it is."""
        failure = self._trials.steady_failure(self._clean, stage="the whole source")
        if self._trials.flake and not failure:
            raise _flaky_error(self._trials.flake)
        if not failure:
            raise InputError(f"the test passes on {self._source} as it is; give --noise, --drop or --faults")

        times = self._moments()
        first_fix = self._part(start=times[0], end=times[0])
        if self._trials.failure_on_harmless(first_fix, stage="the first fix alone") == failure:
            message = (
                "nothing can be cut, since the test fails on a single fix too; "
                "cutting suits a test of something that must never happen"
            )
            raise _error_with_output(message, failure)

        def search(fails: _Judge) -> tuple[int, int]:
            def part_fails(first: int, last: int) -> bool:
                part = self._part(start=times[first], end=times[last])
                return fails(part, f"{moment(times[first])} to {moment(times[last])}")

            return shortest_stretch(len(times), part_fails)

        everything = (0, len(times) - 1)
        shrunk = self._shrink(self._clean, failure, search, everything=everything)
        if shrunk is None:
            raise _flaky_error(failure)
        if shrunk.kept == everything and not self._trials.flake:
            raise InputError("nothing can be cut, since the test fails only on the whole journey")
        self._check_test_still_works(first_fix, failure, stage="the first fix alone")

        first, last = shrunk.kept
        return replace(self._result(), start=times[first], end=times[last], failure=shrunk.failure)

    def _different_runs(self, faults: Faults, seeds: range) -> Iterator[tuple[int, FaultedRun]]:
        seen: set[int] = set()
        for seed in seeds:
            faulted = self._recording_of(self._source, replace(faults, seed=seed))
            run = FaultedRun(self._clean, faulted)
            _header_with_seed, _, body = faulted.partition(b"\n")
            if run.changes and hash(body) not in seen:
                seen.add(hash(body))
                yield seed, run

    def _take_changes_away(self, run: FaultedRun, failure: TestFailure) -> HuntResult | None:
        def search(fails: _Judge) -> Kept:
            channels = [change.channel for change in run.changes]
            return fewest_changes(channels, lambda kept: fails(run.recording(kept), count(len(kept), "change")))

        shrunk = self._shrink(run.recording(run.all_changes), failure, search, everything=run.all_changes)
        if shrunk is None:
            return None
        self._check_test_still_works(self._clean, failure, stage="without faults")
        stretches = list(run.stretches(shrunk.kept).values())
        return replace(self._result(), failure=shrunk.failure, stretches=stretches)

    def _shrink(
        self, whole: bytes, failure: TestFailure, search: Callable[[_Judge], Part], *, everything: Part
    ) -> "_Shrunk[Part] | None":
        """Leaves the smallest failing recording in `best`. None if even the `whole` one has stopped failing.

        The first search takes each failure at its word. If what it finds does not fail again, a flake has misled it,
        and a second search has every failure repeated.
        """
        latest_failure = failure

        def fails(recording: bytes, stage: str, *, repeats: int) -> bool:
            nonlocal latest_failure
            outcome = self._trials.run(recording, stage=stage)
            if outcome is None or outcome != failure:
                return False
            if not self._trials.fails_again(recording, failure, times=repeats, stage=stage):
                return False
            self.best = recording
            latest_failure = outcome
            return True

        self.best = whole
        for repeats in (0, 1):
            kept = search(partial(fails, repeats=repeats))
            if self._is_best_real(failure):
                return _Shrunk(kept, latest_failure)
            self.best = whole
            if not self._is_best_real(failure):
                self.best = None
                return None
        return _Shrunk(everything, failure)

    def _is_best_real(self, failure: TestFailure) -> bool:
        assert self.best
        return self._trials.fails_again(self.best, failure, times=_FINAL_REPEATS, stage="the failing run")

    def _check_test_still_works(self, harmless: bytes, failure: TestFailure, *, stage: str) -> None:
        """A test that has stopped working blames any change."""
        if self._trials.failure_on_harmless(harmless, stage=f"{stage} again") == failure:
            self.best = None
            raise _flaky_error(failure)

    def _check_recording_is_played(self) -> None:
        if self._is_command and self._trials.passes_without_a_recording():
            raise InputError(
                "the test does not play its recording, since it also passes with an unreadable one; "
                f"give {self._source} to the `phone` fixture, or play {{}} or the file in SCPROXY_SOURCE"
            )

    def _result(self) -> HuntResult:
        start, end = self._source.span
        return HuntResult(runs=self._trials.runs, start=start, end=end, flaky=bool(self._trials.flake))

    def _moments(self) -> list[float]:
        """The times at which the journey can be cut: those of its injections, and its end."""
        start, end = self._source.span
        times = {command.t for command in self._source.commands(start, end) if command.channel}
        return sorted(times | {end})

    def _part(self, *, start: float, end: float) -> bytes:
        options = replace(self._source.options, start=start, end=end)
        return self._recording_of(self._source.with_options(options))

    def _recording_of(self, source: Source, faults: Faults | None = None) -> bytes:
        """Without the app's log, which tells of the run that was recorded and not of the one that fails."""
        path = self._folder / "draft.jsonl"
        write_commands(source, path, FaultSetup(faults), with_app_log=False)
        return path.read_bytes()


def _flaky_error(failure: TestFailure) -> InputError:
    return _error_with_output(f"the test is flaky: on one file it both failed by {failure.how}, and did not", failure)


def _error_with_output(message: str, failure: TestFailure) -> InputError:
    return InputError("\n  ".join([message, *failure.output]))
