"""Runs the user's test once, be it a function or a command, and says how it failed."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Coroutine, Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from scproxy.errors import InputError
from scproxy.hunting import standing_in
from scproxy.hunting.process_tree import ending_with_children
from scproxy.net.process_group import OWN_GROUP
from scproxy.shell_words import powershell_text
from scproxy.sources.source import Source

# Without --timeout, the first run gets the source's length and this much more.
_FIRST_RUN_SPARE_S = 600
# Later runs get this many times what the first took, since a busy machine is slower, and no less than the shortest.
_LATER_RUN_FACTOR = 5
_SHORTEST_LIMIT_S = 30
# How much of the end of a command's output is kept.
_OUTPUT_BYTES = 65_536
_OUTPUT_LINES = 12


@dataclass(frozen=True)
class TestFailure:
    """Two failures are the same if they have one exit code, or one type of exception."""

    how: str
    # The last lines that the command printed, or the exception's message.
    output: list[str] = field(compare=False, default_factory=list)


# The words of a command, in which {} stands for the recording.
Command = Sequence[str | os.PathLike[str]]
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
    """For a command that is told of a recording, and fails by its exit code."""

    def __init__(self, command: Command, source: Source, *, timeout_s: float | None) -> None:
        if isinstance(command, str) or not command:
            raise InputError('the test is a function, or a command as a list of words such as ["pytest", "-x"]')
        self._command = command
        self._hunted = source.paths
        start, end = source.span
        self._limit_s = timeout_s or end - start + _FIRST_RUN_SPARE_S
        self._is_limit_settled = bool(timeout_s)

    def __call__(self, recording: Path) -> TestFailure | None:
        began = time.monotonic()
        with tempfile.TemporaryFile() as output:
            process = self._start(recording, output)
            with ending_with_children(process):
                how = self._wait(process)
            lines = _end_of(output)

        if not self._is_limit_settled:
            took_s = time.monotonic() - began
            ample_s = max(_SHORTEST_LIMIT_S, round(_LATER_RUN_FACTOR * took_s))
            self._limit_s = min(self._limit_s, ample_s)
            self._is_limit_settled = True

        if how is None:
            return None
        _raise_fixtures_refusal(lines)
        return TestFailure(how, output=lines[-_OUTPUT_LINES:])

    def _start(self, recording: Path, output: IO[bytes]) -> "subprocess.Popen[bytes]":
        program, *arguments = _words_for(self._command, recording)
        try:
            return subprocess.Popen(
                [shutil.which(program) or program, *arguments],  # Windows would not find npx.cmd by itself.
                env=os.environ | standing_in.variables(recording, self._hunted),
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
        if code > 0:
            return f"exit code {code}"
        if code < 0:
            return f"signal {-code}"
        return None


def command_line(command: Command, recording: Path, hunted: Sequence[Path]) -> str:
    """What a user types to run the test on a recording: in PowerShell on Windows, and in a POSIX shell elsewhere."""
    recording = recording.resolve()
    variables = standing_in.variables(recording, hunted)
    words = _words_for(command, recording)
    if sys.platform == "win32":
        settings = [f"$env:{name} = {powershell_text(value)};" for name, value in variables.items()]
        return " ".join([*settings, "&", *map(powershell_text, words)])
    settings = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    return " ".join([*settings, shlex.join(words)])


def _words_for(command: Command, recording: Path) -> list[str]:
    return [os.fspath(word).replace("{}", str(recording)) for word in command]


def _end_of(output: IO[bytes]) -> list[str]:
    size = output.seek(0, os.SEEK_END)
    output.seek(max(0, size - _OUTPUT_BYTES))
    return output.read().decode(errors="replace").strip().splitlines()


def _raise_fixtures_refusal(lines: list[str]) -> None:
    """That is no failure of the app, and the user must see it, wherever in the output it stands."""
    for line in lines:
        _, refusal, rest = line.partition(standing_in.REFUSAL)
        if refusal:
            raise InputError(refusal + rest)
