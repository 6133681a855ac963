"""`hunt`: find a run that breaks the user's test, and make it small."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from scproxy.api.converting import check_medium
from scproxy.api.loading import SourceLike, StrPath, load
from scproxy.errors import InputError
from scproxy.faults.setup import Faults, FaultSetup
from scproxy.files.access import atomic_output, check_output
from scproxy.hunting.changes import FaultedRun, Stretch
from scproxy.hunting.search import Kept, fewest_changes, shortest_stretch
from scproxy.net.processes import OWN_GROUP
from scproxy.outputs.writing import RECORDING, write_commands
from scproxy.sources.source import Source
from scproxy.text import count, moment
from scproxy.units import parse_time

log = logging.getLogger(__name__)

# Without --timeout, the first run gets the source's length and this much more. Later ones go by how long it took.
_FIRST_RUN_SPARE_S = 600
_LATER_RUN_FACTOR, _SHORTEST_LIMIT_S = 5, 30
_TIME_TO_CLEAN_UP_S = 3
_OUTPUT_BYTES, _OUTPUT_LINES = 8192, 12


@dataclass(frozen=True)
class Failure:
    """Two failures are the same if they have one exit code, or one type of exception."""

    how: str
    # The last lines that the command printed, or the exception's message.
    output: list[str] = field(compare=False, default_factory=list)


@dataclass(frozen=True)
class HuntResult:
    runs: int
    # The part of the source that the run holds.
    start: float
    end: float
    # The rest is set only if a breaking run was found. The times of the stretches are those of `output`.
    output: Path | None = None
    failure: Failure | None = None
    seed: int | None = None
    stretches: Sequence[Stretch] = ()

    @property
    def found(self) -> bool:
        return self.output is not None


def hunt(
    source: SourceLike,
    faults: Faults | None,
    test: Callable[[Source], object] | Sequence[StrPath],
    *,
    output: StrPath | None = None,
    seeds: int = 20,
    timeout: float | str | None = None,
    force: bool = False,
) -> HuntResult:
    """Try `seeds` seeds until `test` fails, then take away the faults that the failure does not need.

    `test` is a function that gets a source and fails by raising, or a command that fails by its exit code. Without
    faults it must fail on the source itself, which is then cut short. Without `output`, a temporary file is made.
    """
    setup = FaultSetup(faults)
    check_medium(setup, RECORDING)
    if seeds < 1:
        raise InputError(f"--seeds is how many seeds to try, 1 or more, not {seeds}")
    if timeout is not None and callable(test):
        raise InputError("a function cannot be stopped from outside, so timeout is only for a command")
    if (limit := None if timeout is None else parse_time(timeout)) == 0:
        raise InputError("--timeout must be longer than 0")
    loaded = load(source)
    if output is not None:
        if Path(output).suffix.lower() != ".jsonl":
            raise InputError(f"hunt writes a recording, so {output} must end in .jsonl")
        check_output(Path(output), inputs=[*loaded.paths, *setup.files], force=force)
    start, end = loaded.span
    run_test = partial(_call_test, test) if callable(test) else _CommandTest(test, limit, end - start)
    with tempfile.TemporaryDirectory(prefix="scproxy-hunt-") as folder:
        search = _Hunt(loaded, run_test, Path(folder))
        try:
            if faults and setup.summary:
                first = 1 if faults.seed is None else faults.seed
                search.with_faults(faults, range(first, first + seeds))
            else:
                search.without_faults()
        except KeyboardInterrupt:
            if search.best:
                log.warning("kept the smallest failing run so far in %s", _write(search.best, output))
            raise
    return replace(search.result, runs=search.runs, output=_write(search.best, output) if search.best else None)


def _write(recording: bytes, output: StrPath | None) -> Path:
    path = Path(output or Path(tempfile.mkdtemp(prefix="scproxy-found-"), "found.jsonl"))
    with atomic_output(path) as file:
        file.write(recording)
    return path


class _Hunt:
    def __init__(self, source: Source, test: Callable[[Path], Failure | None], folder: Path) -> None:
        self._source, self._test, self._folder = source, test, folder
        self._clean = self._recording(source)
        self._was_read = False
        self.runs = 0
        self.result = HuntResult(0, *source.span)
        # The smallest recording that has failed in the way of the first.
        self.best: bytes | None = None

    def with_faults(self, faults: Faults, seeds: range) -> None:
        if failure := self._run(self._clean, "without faults"):
            raise _error(f"the test fails without faults, by {failure.how}, so they are not to blame", failure)
        tried = set()
        for seed in seeds:
            run = FaultedRun(self._clean, self._recording(self._source, replace(faults, seed=seed)))
            recording = run.recording(range(len(run.changes)))
            if run.changes and (digest := hash(recording.partition(b"\n")[2])) not in tried:
                tried.add(digest)
                if self._fails(recording, f"seed {seed}, {count(len(run.changes), 'change')}"):
                    self._take_faults_away(run, seed)
                    return
        if not tried:
            raise InputError(f"the faults change no command of {self._source}, so there was nothing to try")
        if not self._was_read:
            log.warning("the test may not have read its recording: it must play {} or the file in SCPROXY_SOURCE")

    def _take_faults_away(self, run: FaultedRun, seed: int) -> None:
        def fails(kept: Kept) -> bool:
            return self._fails(run.recording(kept), count(len(kept), "change"))

        self._confirm()
        kept = fewest_changes([change.channel for change in run.changes], fails)
        self._confirm()
        self._expect(None, self._clean, "without faults")  # A test that has stopped working blames any change.
        self.result = replace(self.result, seed=seed, stretches=list(run.stretches(kept).values()))

    def without_faults(self) -> None:
        if not self._fails(self._clean, "the whole source"):
            raise InputError(f"the test passes on {self._source} as it is; give --noise, --drop or --faults")
        self._confirm()
        start, end = self._source.span
        times = sorted({command.t for command in self._source.commands(start, end) if command.channel} | {end})

        def part(first: int, last: int) -> bytes:
            options = replace(self._source.options, start=times[first], end=times[last])
            return self._recording(self._source.with_options(options))

        def fails(first: int, last: int) -> bool:
            return self._fails(part(first, last), f"{moment(times[first])} to {moment(times[last])}")

        alone = self._run(part(0, 0), "the first fix alone")
        if alone == self.result.failure:
            advice = "cutting suits a test of something that must never happen"
            raise _error(f"nothing can be cut, since the test fails on a single fix too; {advice}", alone)
        first, last = shortest_stretch(len(times), fails)
        if (first, last) == (0, len(times) - 1):
            raise InputError("nothing can be cut, since the test fails only on the whole journey")
        self._confirm()
        self._expect(alone, part(0, 0), "the first fix alone")
        self.result = replace(self.result, start=times[first], end=times[last])

    def _fails(self, recording: bytes, stage: str) -> bool:
        """After the first failure, only one of the same kind counts."""
        failure = self._run(recording, stage)
        if not failure or self.result.failure not in (None, failure):
            return False
        self.best, self.result = recording, replace(self.result, failure=failure)
        return True

    def _confirm(self) -> None:
        assert self.best
        self._expect(self.result.failure, self.best, "the failing run")

    def _expect(self, earlier: Failure | None, recording: bytes, stage: str) -> None:
        if (now := self._run(recording, f"{stage} again")) != earlier:
            first, second = (f"failed by {each.how}" if each else "passed" for each in (earlier, now))
            raise _error(f"the test is flaky: on one file it {first}, and then {second}", now or earlier)

    def _run(self, recording: bytes, stage: str) -> Failure | None:
        self.runs += 1
        path = _write(recording, self._folder / f"run-{self.runs}.jsonl")
        os.utime(path, (0, path.stat().st_mtime))  # Reading the file moves its access time on.
        failure = self._test(path)
        self._was_read |= not path.exists() or path.stat().st_atime > 0
        path.unlink(missing_ok=True)
        log.info("run %d, %s: %s", self.runs, stage, f"failed by {failure.how}" if failure else "passed")
        return failure

    def _recording(self, source: Source, faults: Faults | None = None) -> bytes:
        path = self._folder / "draft.jsonl"
        write_commands(source, path, FaultSetup(faults))
        return path.read_bytes()


def _error(message: str, failure: Failure | None) -> InputError:
    return InputError("\n  ".join([message, *(failure.output if failure else [])]))


def _call_test(test: Callable[[Source], object], recording: Path) -> Failure | None:
    source = load(recording)
    try:
        returned = test(source)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # What pytest.fail raises is no Exception.
        return Failure(type(error).__qualname__, "".join(traceback.format_exception_only(error)).splitlines())
    if isinstance(returned, Coroutine | Generator):
        returned.close()
        raise InputError("the test is async or a generator, so calling it runs nothing; use trio.run or asyncio.run")
    if returned is False:
        raise InputError("the test returned False, but it must fail by raising; use assert")
    return None


class _CommandTest:
    def __init__(self, command: Sequence[StrPath], timeout: float | None, duration: float) -> None:
        if isinstance(command, str) or not command:
            raise InputError('the test is a function, or a command as a list of words such as ["pytest", "-x"]')
        self._words = [os.fspath(word) for word in command]
        self._limit, self._is_limit_settled = timeout or duration + _FIRST_RUN_SPARE_S, bool(timeout)

    def __call__(self, recording: Path) -> Failure | None:
        began = time.monotonic()
        with tempfile.TemporaryFile() as output:
            how = self._run(recording, output.fileno())
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
            printed = output.read().decode(errors="replace").strip().splitlines()
        if not self._is_limit_settled:
            ample = max(_SHORTEST_LIMIT_S, round(_LATER_RUN_FACTOR * (time.monotonic() - began)))
            self._limit, self._is_limit_settled = min(self._limit, ample), True
        return Failure(how, printed[-_OUTPUT_LINES:]) if how else None

    def _run(self, recording: Path, output: int) -> str | None:
        program, *arguments = (word.replace("{}", str(recording)) for word in self._words)
        try:
            process = subprocess.Popen(
                [shutil.which(program) or program, *arguments],  # Windows would not find npx.cmd by itself.
                env=os.environ | {"SCPROXY_SOURCE": str(recording)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **OWN_GROUP,
            )
        except OSError as error:
            raise InputError(f"cannot run the test '{program}': {error.strerror}; it is run without a shell") from None
        try:
            code = process.wait(self._limit)
        except subprocess.TimeoutExpired:
            return "passing its time limit"
        finally:
            if process.returncode is None:
                _end_with_children(process)
        return None if code == 0 else f"exit code {code}" if code > 0 else f"signal {-code}"


def _end_with_children(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_TIME_TO_CLEAN_UP_S)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
