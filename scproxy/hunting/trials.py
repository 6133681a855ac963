"""Runs the test on one recording after another, counts the runs, and notices when the test contradicts itself."""

import logging
from pathlib import Path

from scproxy.files.access import atomic_output
from scproxy.hunting.runners import Runner, TestFailure

log = logging.getLogger(__name__)

# One other outcome may be the flake itself, so a failure is given up only after this many.
_CONTRADICTIONS = 2
# A failure on a harmless file ends the hunt if it comes this often again, before this many other outcomes. A test that
# flakes in one run of twenty gets that far once in 3,000 checks, and one that fails every other run mostly does.
_HARMLESS_REPEATS = 3
_HARMLESS_CONTRADICTIONS = 6


class Trials:
    """Each `stage` is a few words for the log, on what a run of the test plays."""

    def __init__(self, run_test: Runner, *, folder: Path) -> None:
        self._run_test = run_test
        self._folder = folder
        self.runs = 0
        # The latest failure that did not come again on the same file.
        self.flake: TestFailure | None = None

    def run(self, recording: bytes, *, stage: str) -> TestFailure | None:
        path = self._next_path()
        with atomic_output(path) as file:
            file.write(recording)
        failure = self._run_on(path, stage)
        path.unlink(missing_ok=True)
        return failure

    def fails_again(
        self, recording: bytes, failure: TestFailure, *, times: int, stage: str, contradictions: int = _CONTRADICTIONS
    ) -> bool:
        """Whether the failure comes so many `times`, before so many `contradictions`."""
        while times > 0 and contradictions > 0:
            if self.run(recording, stage=f"{stage} again") == failure:
                times -= 1
            else:
                contradictions -= 1
                self.flake = failure
        return times == 0

    def steady_failure(self, recording: bytes, *, stage: str) -> TestFailure | None:
        """One that comes twice."""
        failure = self.run(recording, stage=stage)
        if failure and self.fails_again(recording, failure, times=1, stage=stage):
            return failure
        return None

    def failure_on_harmless(self, recording: bytes, *, stage: str) -> TestFailure | None:
        """For a file that should pass. A failure there ends the hunt, so two flakes in a row must not count as one."""
        failure = self.run(recording, stage=stage)
        if failure is None:
            return None
        is_real = self.fails_again(
            recording, failure, times=_HARMLESS_REPEATS, contradictions=_HARMLESS_CONTRADICTIONS, stage=stage
        )
        return failure if is_real else None

    def passes_without_a_recording(self) -> bool:
        path = self._next_path()
        path.mkdir()  # No program can read that as a file, not even one that passes over a missing file.
        return self._run_on(path, "an unreadable file, which must fail") is None

    def _next_path(self) -> Path:
        self.runs += 1
        return self._folder / f"run-{self.runs}.jsonl"

    def _run_on(self, path: Path, stage: str) -> TestFailure | None:
        failure = self._run_test(path)
        outcome = f"failed by {failure.how}" if failure else "passed"
        log.info("run %d, %s: %s", self.runs, stage, outcome)
        return failure
