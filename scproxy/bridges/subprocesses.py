"""Running the tools that bridges depend on, such as adb and xcrun."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from subprocess import PIPE, STDOUT
from typing import NamedTuple

import trio

from scproxy.errors import NetworkError
from scproxy.net.process_group import OWN_GROUP
from scproxy.net.tasks import move_on_after_awake
from scproxy.text import shorten

# The first call of adb or xcrun starts a background service.
_PROGRAM_TIMEOUT_S = 30


@asynccontextmanager
async def running(command: list[str], *, grace_s: float = 0) -> AsyncIterator[trio.Process]:
    """Run a program during the body. Then its input ends, and it has `grace_s` to exit before it is killed."""
    try:
        process = await trio.lowlevel.open_process(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, **OWN_GROUP)
    except OSError as error:
        raise NetworkError(f"cannot run {command[0]}: {error.strerror}") from None
    assert process.stdin and process.stdout
    try:
        yield process
    finally:
        with trio.CancelScope(shield=True):
            await process.stdin.aclose()
            with trio.move_on_after(grace_s):
                await process.wait()
            process.kill()
            await process.wait()
            await process.stdout.aclose()


class Completed(NamedTuple):
    """The exit code and the output of a command."""

    code: int
    lines: list[str]

    @property
    def summary(self) -> str:
        """The start of what the program said, on one line."""
        words = " ".join(self.lines[:3]).split()
        return shorten(" ".join(words), 200) or f"exit code {self.code}"


async def run(command: list[str]) -> Completed:
    """Run a program to its end. The lines are its output, or if it failed its errors first."""
    async with move_on_after_awake(_PROGRAM_TIMEOUT_S):
        try:
            done = await trio.run_process(command, capture_stdout=True, capture_stderr=True, check=False, **OWN_GROUP)
        except OSError as error:
            raise NetworkError(f"cannot run {command[0]}: {error.strerror}") from None
        output = done.stderr + done.stdout if done.returncode else done.stdout
        return Completed(done.returncode, output.decode(errors="replace").strip().splitlines())
    raise NetworkError(f"`{' '.join(command)}` has not finished in {_PROGRAM_TIMEOUT_S} s")
