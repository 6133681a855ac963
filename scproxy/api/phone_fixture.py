"""What the pytest fixture `phone` gives a test."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

from scproxy.api.hunting import as_hunt_has_it
from scproxy.api.inspecting import report
from scproxy.api.replaying import Replay, Sources
from scproxy.errors import InputError, ScproxyError

# A flag and its value in a browser's command line, where a value may hold spaces and may be quoted.
_FLAG = re.compile(r'--([\w-]+)="?(.*?)"?(?= "?--|$)')


class _StartedReplay(Replay):
    """It is under way from the start, so `with` around it is optional."""

    def start(self) -> None:
        super().__enter__()

    def __enter__(self) -> Self:
        return self


class EndedReplays(NamedTuple):
    # Where each replay was, in words.
    states: list[str]
    # Why a test that relied on them cannot have passed.
    failures: list[str]


class Phone:
    """Starts the replays of one test, ends them with it, and keeps their evidence."""

    def __init__(self, make_folder: Callable[[], Path]) -> None:
        self._make_folder = make_folder
        self._runs: list[_StartedReplay] = []

    def __call__(self, source: Sources, *, to: Any, **options: Any) -> Replay:
        """A connected `Replay` that waits at its start. A target may also be a Playwright page."""
        given = to if isinstance(to, list) else [to]
        targets = [_target_of_page(target) if _is_page(target) else target for target in given]
        options.setdefault("output", self._make_folder() / "replay.jsonl")

        source = as_hunt_has_it(source, faults=options.get("faults"))
        run = _StartedReplay(source, to=targets, **options)
        run.start()
        self._runs.append(run)
        return run

    def end(self) -> EndedReplays:
        ended = EndedReplays(states=[], failures=[])
        for run in self._runs:
            try:
                ended.states.append(run.describe())
                run.__exit__()
            except Exception as error:  # Such as a custom action's. In pytest's hook it would end the whole session.
                ended.failures.append(f"the replay failed: {error!r}")
            if failure := _failure_of(run):
                ended.failures.append(failure)
        return ended

    def evidence(self) -> list[str]:
        """For replays that have ended: where each recording is, and its page, which is written now."""
        recordings = [path for run in self._runs for path in run.outputs if path.exists()]
        lines = []
        for recording in recordings:
            lines.append(f"recording: {recording}")
            try:
                page = report(recording, self._make_folder() / "replay.html")
                lines.append(f"page: {page.as_uri()}")
            except ScproxyError as error:
                lines.append(f"no page: {error}")
        return lines


def _failure_of(run: Replay) -> str | None:
    result = run.result
    if not result:
        return None
    if result.cause and not result.interrupted:
        return f"the replay failed: {result.cause}"
    if not result.commands_sent:
        return "the replay was never played: call its play_until or finish"
    return None


def _is_page(target: Any) -> bool:
    """Playwright is not imported for this, since it need not be installed."""
    return hasattr(target, "context")


def _target_of_page(page: Any) -> str:
    """The page's own context, in its own browser."""
    port = _debugging_port(page.context.browser)
    tab = page.context.new_cdp_session(page).send("Target.getTargetInfo")["targetInfo"]
    return f"chrome={port},tab={tab['browserContextId']}"


def _debugging_port(browser: Any) -> str:
    command_line = browser.new_browser_cdp_session().send("SystemInfo.getInfo")["commandLine"]
    flags: dict[str, str] = dict(_FLAG.findall(command_line))
    port = flags.get("remote-debugging-port")
    if port is None:
        raise InputError("that browser has no debugging port; launch it with args=['--remote-debugging-port=0']")
    if port == "0":  # The browser chose one, and wrote it down.
        return Path(flags["user-data-dir"], "DevToolsActivePort").read_text("utf-8").split()[0]
    return port
