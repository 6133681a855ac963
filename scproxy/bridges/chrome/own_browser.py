"""Finds a Chromium or Chrome, and runs it with a throwaway profile."""

import logging
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from scproxy.bridges.subprocesses import running
from scproxy.errors import InputError, NetworkError
from scproxy.net.address import LOOPBACK, Address
from scproxy.net.tasks import task_group
from scproxy.text import shorten

log = logging.getLogger(__name__)

_START_TIMEOUT_S = 30
_EXIT_TIMEOUT_S = 10
_ON_PATH = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "chrome", "microsoft-edge")
_MAC_APPS = ("Google Chrome", "Chromium", "Microsoft Edge")
_WINDOWS_APPS = {"Google/Chrome": "chrome.exe", "Chromium": "chrome.exe", "Microsoft/Edge": "msedge.exe"}
_FLAGS = (
    "--remote-debugging-port=0",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--password-store=basic",  # These two keep it from asking for the user's keyring.
    "--use-mock-keychain",
    "--allow-insecure-localhost",  # A new profile trusts no development certificate.
    "--enable-features=GenericSensorExtraClasses",  # Gives pages the Magnetometer class.
)


def _places_on_mac() -> list[str]:
    folders = ("/Applications", Path.home() / "Applications")
    return [f"{folder}/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS for folder in folders]


def _places_on_windows() -> list[str]:
    roots = [os.environ[name] for name in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA") if name in os.environ]
    return [str(Path(root, app, "Application", name)) for app, name in _WINDOWS_APPS.items() for root in roots]


def find_browser() -> str:
    if named := os.environ.get("SCPROXY_CHROME"):
        if found := shutil.which(named):
            return found
        raise NetworkError(f"SCPROXY_CHROME is '{named}', which is not a program; correct it or unset it")
    for candidate in (*_ON_PATH, *_places_on_mac(), *_places_on_windows()):
        if found := shutil.which(candidate):
            return found
    raise NetworkError(
        "found no Chrome or Chromium; install one, name its program in SCPROXY_CHROME, "
        "or start one with --remote-debugging-port=9222 and use --to chrome=9222"
    )


def _users_flags() -> list[str]:
    words = shlex.shlex(os.environ.get("SCPROXY_CHROME_FLAGS", ""), posix=True)
    words.whitespace_split = True
    words.commenters = ""
    if sys.platform == "win32":
        words.escape = ""  # A backslash is part of a path there.
    try:
        return list(words)
    except ValueError as error:
        raise InputError(f"SCPROXY_CHROME_FLAGS cannot be read: {str(error).lower()}") from None


def _flags_for_this_machine() -> list[str]:
    flags = _users_flags()
    if sys.platform == "win32":
        # From an administrator's terminal, Chrome would otherwise start itself again as a plain user, and exit.
        flags.append("--do-not-de-elevate")
    if sys.platform == "linux":
        if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            log.info("there is no display, so the browser runs without a window")
            flags.append("--headless")
        if os.geteuid() == 0:
            log.warning("the browser runs without its sandbox, which it cannot use as root; open only pages you trust")
            flags.append("--no-sandbox")
    return flags


@asynccontextmanager
async def start_browser() -> AsyncIterator[Address]:
    """Yields the debugging port of a new browser with one empty tab."""
    program = find_browser()
    keeper = str(Path(__file__).with_name("browser_keeper.py"))
    command = [sys.executable, "-I", keeper, program, *_FLAGS, *_flags_for_this_machine(), "about:blank"]
    async with running(command, grace_s=_EXIT_TIMEOUT_S) as process, task_group() as nursery:
        yield await nursery.start(_read_output, program, process.stdout)


async def _read_output(program: str, output: trio.abc.ReceiveStream, task_status: trio.TaskStatus[Address]) -> None:
    text = ""
    with trio.move_on_after(_START_TIMEOUT_S) as starting:
        async for chunk in output:
            text += chunk.decode(errors="replace")
            if found := re.search(r"DevTools listening on ws://[^/]+:(\d+)/", text):
                starting.deadline = math.inf
                task_status.started(Address(LOOPBACK, int(found[1])))
                async for _ in output:
                    pass  # A full pipe would stop the browser.
                return
    raise NetworkError(
        f"{program} did not start ({shorten(_cause_in(text), 200)}); "
        "name another browser in SCPROXY_CHROME, or give it flags in SCPROXY_CHROME_FLAGS"
    )


def _cause_in(output: str) -> str:
    """The first error that a browser printed, or else its last line, without the log's prefix."""
    lines = output.strip().splitlines() or ["it printed nothing"]
    errors = [line for line in lines if re.search("FATAL|ERROR", line)]
    line = errors[0] if errors else lines[-1]
    return line.rpartition("] ")[2]
