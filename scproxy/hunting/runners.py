"""Runs the user's test once, be it a function or a command, and says how it failed."""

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
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from scproxy.errors import InputError
from scproxy.net.processes import OWN_GROUP
from scproxy.sources.source import Source

# Without --timeout, the first run gets the source's length and this much more.
_FIRST_RUN_SPARE_S = 600
# Later runs get this many times what the first took, since a busy machine is slower, and no less than the shortest.
_LATER_RUN_FACTOR = 5
_SHORTEST_LIMIT_S = 30
_TIME_TO_CLEAN_UP_S = 3
# How much of the end of a command's output is kept.
_OUTPUT_BYTES = 8192
_OUTPUT_LINES = 12


@dataclass(frozen=True)
class TestFailure:
    """Two failures are the same if they have one exit code, or one type of exception."""

    how: str
    # The last lines that the command printed, or the exception's message.
    output: list[str] = field(compare=False, default_factory=list)


# Runs the test on a recording.
Runner = Callable[[Path], TestFailure | None]


class FunctionRunner:
    """For a function that gets a source, and fails by raising."""

    def __init__(self, test: Callable[[Source], object], load: Callable[[Path], Source]) -> None:
        self._test = test
        self._load = load

    def __call__(self, recording: Path) -> TestFailure | None:
        source = self._load(recording)
        try:
            returned = self._test(source)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # What pytest.fail raises is no Exception.
            message = "".join(traceback.format_exception_only(error))
            return TestFailure(how=type(error).__qualname__, output=message.splitlines())

        if isinstance(returned, Coroutine | Generator):
            returned.close()
            raise InputError(
                "the test is async or a generator, so calling it runs nothing; use trio.run or asyncio.run"
            )
        if returned is False:
            raise InputError("the test returned False, but it must fail by raising; use assert")
        return None


class CommandRunner:
    """For a command that gets the path of a recording, and fails by its exit code."""

    def __init__(
        self, command: Sequence[str | os.PathLike[str]], *, timeout_s: float | None, source_duration_s: float
    ) -> None:
        if isinstance(command, str) or not command:
            raise InputError('the test is a function, or a command as a list of words such as ["pytest", "-x"]')
        self._words = [os.fspath(word) for word in command]
        self._limit_s = timeout_s or source_duration_s + _FIRST_RUN_SPARE_S
        self._is_limit_settled = bool(timeout_s)

    def __call__(self, recording: Path) -> TestFailure | None:
        began = time.monotonic()
        with tempfile.TemporaryFile() as output:
            process = self._start(recording, output)
            how = self._wait(process)
            last_lines = _last_lines(output)

        if not self._is_limit_settled:
            took_s = time.monotonic() - began
            ample_s = max(_SHORTEST_LIMIT_S, round(_LATER_RUN_FACTOR * took_s))
            self._limit_s = min(self._limit_s, ample_s)
            self._is_limit_settled = True
        return TestFailure(how, last_lines) if how else None

    def _start(self, recording: Path, output: IO[bytes]) -> "subprocess.Popen[bytes]":
        program, *arguments = [word.replace("{}", str(recording)) for word in self._words]
        try:
            return subprocess.Popen(
                [shutil.which(program) or program, *arguments],  # Windows would not find npx.cmd by itself.
                env=os.environ | {"SCPROXY_SOURCE": str(recording)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **OWN_GROUP,
            )
        except OSError as error:
            raise InputError(f"cannot run the test '{program}': {error.strerror}; it is run without a shell") from None

    def _wait(self, process: "subprocess.Popen[bytes]") -> str | None:
        """Returns how it failed, if it did."""
        try:
            code = process.wait(self._limit_s)
        except subprocess.TimeoutExpired:
            return "passing its time limit"
        finally:
            if process.returncode is None:
                _end_with_children(process)

        if code > 0:
            return f"exit code {code}"
        if code < 0:
            return f"signal {-code}"
        return None


def _last_lines(output: IO[bytes]) -> list[str]:
    size = output.seek(0, os.SEEK_END)
    output.seek(max(0, size - _OUTPUT_BYTES))
    lines = output.read().decode(errors="replace").strip().splitlines()
    return lines[-_OUTPUT_LINES:]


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
