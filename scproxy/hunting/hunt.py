"""The course of one hunt: find a run that fails the test, make it small, and check that the test is not flaky."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from scproxy.errors import InputError
from scproxy.faults.setup import Faults, FaultSetup
from scproxy.files.access import atomic_output
from scproxy.hunting.changes import ChangedStretch
from scproxy.hunting.faulted_run import FaultedRun
from scproxy.hunting.runners import Runner, TestFailure
from scproxy.hunting.search import Kept, fewest_changes, shortest_stretch
from scproxy.outputs.writing import write_commands
from scproxy.sources.source import Source
from scproxy.text import count, moment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HuntResult:
    """What a hunt found."""

    runs: int
    # The part of the source that the run holds.
    start: float
    end: float
    # The rest is set only if a breaking run was found. The times of the stretches are those of `output`.
    output: Path | None = None
    failure: TestFailure | None = None
    seed: int | None = None
    stretches: Sequence[ChangedStretch] = ()

    @property
    def found(self) -> bool:
        return self.output is not None


class Hunt:
    """Each `stage` is a few words for the log, on what a run of the test plays."""

    def __init__(self, source: Source, run_test: Runner, *, scratch_folder: Path) -> None:
        self._source = source
        self._run_test = run_test
        self._folder = scratch_folder
        self._clean = self._recording_of(source)
        self._was_read = False

        start, end = source.span
        self.result = HuntResult(runs=0, start=start, end=end)
        # The smallest recording that has failed in the way of the first.
        self.best: bytes | None = None

    def try_seeds(self, faults: Faults, seeds: range) -> None:
        """Until one fails the test. Its run then loses the changes that the failure does not need."""
        if failure := self._run(self._clean, stage="without faults"):
            raise _error_with_output(
                f"the test fails without faults, by {failure.how}, so they are not to blame", failure
            )

        tried: set[int] = set()
        for seed in seeds:
            faulted = self._recording_of(self._source, replace(faults, seed=seed))
            run = FaultedRun(self._clean, faulted)
            recording = run.recording(kept=range(len(run.changes)))
            _header_with_seed, _, body = recording.partition(b"\n")
            if not run.changes or hash(body) in tried:
                continue
            tried.add(hash(body))
            if self._fails(recording, stage=f"seed {seed}, {count(len(run.changes), 'change')}"):
                self._take_changes_away(run, seed)
                return

        if not tried:
            raise InputError(f"the faults change no command of {self._source}, so there was nothing to try")
        if not self._was_read:
            log.warning("the test may not have read its recording: it must play {} or the file in SCPROXY_SOURCE")

    def cut_journey(self) -> None:
        """For a test that fails on the source as it is."""
        if not self._fails(self._clean, stage="the whole source"):
            raise InputError(f"the test passes on {self._source} as it is; give --noise, --drop or --faults")
        self._confirm_best()

        times = self._moments()
        first_fix = self._part(start=times[0], end=times[0])
        first_fix_failure = self._run(first_fix, stage="the first fix alone")
        if first_fix_failure == self.result.failure:
            message = (
                "nothing can be cut, since the test fails on a single fix too; "
                "cutting suits a test of something that must never happen"
            )
            raise _error_with_output(message, first_fix_failure)

        def fails(first: int, last: int) -> bool:
            part = self._part(start=times[first], end=times[last])
            return self._fails(part, stage=f"{moment(times[first])} to {moment(times[last])}")

        first, last = shortest_stretch(len(times), fails)
        if first == 0 and last == len(times) - 1:
            raise InputError("nothing can be cut, since the test fails only on the whole journey")
        self._confirm_best()
        self._repeat(first_fix, expected=first_fix_failure, stage="the first fix alone")
        self.result = replace(self.result, start=times[first], end=times[last])

    def _take_changes_away(self, run: FaultedRun, seed: int) -> None:
        def fails(kept: Kept) -> bool:
            return self._fails(run.recording(kept), stage=count(len(kept), "change"))

        self._confirm_best()
        kept = fewest_changes([change.channel for change in run.changes], fails)
        self._confirm_best()
        # A test that has stopped working blames any change.
        self._repeat(self._clean, expected=None, stage="without faults")
        self.result = replace(self.result, seed=seed, stretches=list(run.stretches(kept).values()))

    def _fails(self, recording: bytes, *, stage: str) -> bool:
        """After the first failure, only one of the same kind counts."""
        failure = self._run(recording, stage=stage)
        first_failure = self.result.failure
        if failure is None or (first_failure and failure != first_failure):
            return False
        self.best = recording
        self.result = replace(self.result, failure=failure)
        return True

    def _confirm_best(self) -> None:
        assert self.best
        self._repeat(self.best, expected=self.result.failure, stage="the failing run")

    def _repeat(self, recording: bytes, *, expected: TestFailure | None, stage: str) -> None:
        failure = self._run(recording, stage=f"{stage} again")
        if failure != expected:
            message = f"the test is flaky: on one file it {_outcome(expected)}, and then {_outcome(failure)}"
            raise _error_with_output(message, failure or expected)

    def _run(self, recording: bytes, *, stage: str) -> TestFailure | None:
        number = self.result.runs + 1
        self.result = replace(self.result, runs=number)
        path = self._folder / f"run-{number}.jsonl"
        with atomic_output(path) as file:
            file.write(recording)
        os.utime(path, (0, path.stat().st_mtime))  # Reading the file moves its access time on.

        failure = self._run_test(path)

        if not path.exists() or path.stat().st_atime > 0:
            self._was_read = True
        path.unlink(missing_ok=True)
        log.info("run %d, %s: %s", number, stage, _outcome(failure))
        return failure

    def _moments(self) -> list[float]:
        """The times at which the journey can be cut: those of its injections, and its end."""
        start, end = self._source.span
        times = {command.t for command in self._source.commands(start, end) if command.channel}
        return sorted(times | {end})

    def _part(self, *, start: float, end: float) -> bytes:
        options = replace(self._source.options, start=start, end=end)
        return self._recording_of(self._source.with_options(options))

    def _recording_of(self, source: Source, faults: Faults | None = None) -> bytes:
        path = self._folder / "draft.jsonl"
        write_commands(source, path, FaultSetup(faults))
        return path.read_bytes()


def _outcome(failure: TestFailure | None) -> str:
    return f"failed by {failure.how}" if failure else "passed"


def _error_with_output(message: str, failure: TestFailure | None) -> InputError:
    output = failure.output if failure else []
    return InputError("\n  ".join([message, *output]))
