"""What the pytest fixture `phone` gives a test."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Generator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from scproxy.api.hunting import as_hunt_has_it
from scproxy.api.inspecting import report
from scproxy.api.replaying import Replay, Sources
from scproxy.bridges.targets import has_app_log, parse_target
from scproxy.errors import InputError, ScproxyError

# A flag and its value in a browser's command line, where a value may hold spaces and may be quoted.
_FLAG = re.compile(r'--([\w-]+)="?(.*?)"?(?= "?--|$)')
_NOT_AWAITED = "with an async page, write `run = await phone(...)` and `await run.play_until(...)`"


class _StartedReplay(Replay):
    """It is under way from the start, so `with` around it is optional."""

    def start(self) -> None:
        super().__enter__()

    def __enter__(self) -> Self:
        return self


class AsyncRun:
    """A replay for a test with Playwright's async API. Await it to start it, and await whatever plays or waits."""

    _BLOCKING = ("play_until", "seek", "pause", "finish")

    def __init__(self, start: Callable[[], Awaitable[Replay]]) -> None:
        self._start = start
        self.replay: Replay | None = None

    def __await__(self) -> Generator[Any, None, Self]:
        self.replay = self.replay or (yield from self._start().__await__())
        return self

    def __getattr__(self, name: str) -> Any:
        if self.replay is None:
            raise InputError(_NOT_AWAITED)
        attribute = getattr(self.replay, name)
        # In a thread, so that the test's handlers run meanwhile.
        return partial(asyncio.to_thread, attribute) if name in self._BLOCKING else attribute


class EndedReplays(NamedTuple):
    # Where each replay was, in words.
    states: list[str]
    # Why a test that relied on them cannot have passed.
    failures: list[str]
    # What did not follow them in lockstep, in words.
    out_of_step: list[str]


class Phone:
    """Starts the replays of one test, ends them with it, and keeps their evidence."""

    def __init__(self, make_folder: Callable[[], Path]) -> None:
        self._make_folder = make_folder
        self._runs: list[_StartedReplay] = []
        self._async_runs: list[AsyncRun] = []

    def __call__(self, source: Sources, *, to: Any, **options: Any) -> Any:
        """A connected `Replay` that waits at its start. A target may also be a Playwright page.

        With an async page it is an `AsyncRun`.
        """
        given = to if isinstance(to, list) else [to]
        if any(_is_page(target) and inspect.iscoroutinefunction(target.goto) for target in given):
            self._async_runs.append(AsyncRun(partial(self._start_async, source, given, options)))
            return self._async_runs[-1]
        targets = [_target_of_page(target) if _is_page(target) else target for target in given]
        return self._start(source, targets, options)

    async def _start_async(self, source: Sources, given: list[Any], options: dict[str, Any]) -> Replay:
        targets = [await _target_of_async_page(target) if _is_page(target) else target for target in given]
        return await asyncio.to_thread(self._start, source, targets, options)

    def _start(self, source: Sources, targets: list[Any], options: dict[str, Any]) -> Replay:
        options.setdefault("output", self._make_folder() / "replay.jsonl")
        options.setdefault("app_log", any(has_app_log(parse_target(target)) for target in targets))

        source = as_hunt_has_it(source, faults=options.get("faults"))
        run = _StartedReplay(source, to=targets, **options)
        run.start()
        self._runs.append(run)
        return run

    def end(self) -> EndedReplays:
        ended = EndedReplays(states=[], failures=[], out_of_step=[])
        if any(run.replay is None for run in self._async_runs):
            ended.failures.append(f"the replay was never started: {_NOT_AWAITED}")
        for run in self._runs:
            try:
                ended.states.append(run.describe())
                run.__exit__()
            except Exception as error:  # Such as a custom action's. In pytest's hook it would end the whole session.
                ended.failures.append(f"the replay failed: {error!r}")
            if failure := _failure_of(run):
                ended.failures.append(failure)
            for each in run.result.out_of_step if run.result else ():
                ended.out_of_step.append(f"{each['kind']} {each['url']} ({each['count']}×)")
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
    browser_session = _chromium_of(page).new_browser_cdp_session()
    tab_session = page.context.new_cdp_session(page)
    return _target(browser_session.send("SystemInfo.getInfo"), tab_session.send("Target.getTargetInfo"))


async def _target_of_async_page(page: Any) -> str:
    browser_session = await _chromium_of(page).new_browser_cdp_session()
    tab_session = await page.context.new_cdp_session(page)
    return _target(await browser_session.send("SystemInfo.getInfo"), await tab_session.send("Target.getTargetInfo"))


def _chromium_of(page: Any) -> Any:
    browser = page.context.browser
    name = browser.browser_type.name
    if name != "chromium":
        raise InputError(f"a phone needs Chromium, not {name}; mark the test with pytest.mark.only_browser('chromium')")
    return browser


def _target(system: dict[str, Any], tab: dict[str, Any]) -> str:
    """The page's own context, in its own browser."""
    return f"chrome={_debugging_port(system['commandLine'])},tab={tab['targetInfo']['browserContextId']}"


def _debugging_port(command_line: str) -> str:
    flags: dict[str, str] = dict(_FLAG.findall(command_line))
    port = flags.get("remote-debugging-port")
    if port is None:
        raise InputError("that browser has no debugging port; launch it with args=['--remote-debugging-port=0']")
    if port == "0":  # The browser chose one, and wrote it down.
        return Path(flags["user-data-dir"], "DevToolsActivePort").read_text("utf-8").split()[0]
    return port
