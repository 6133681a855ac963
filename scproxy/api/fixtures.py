"""What the pytest fixtures `phone` and `recording_proxy` give a test."""

import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from scproxy.analysis.findings import Finding
from scproxy.analysis.linter import Linter
from scproxy.api.agent import Agent
from scproxy.api.inspecting import report
from scproxy.api.proxying import Proxy
from scproxy.api.replaying import Replay, Sources
from scproxy.errors import InputError, ScproxyError
from scproxy.protocol.lines import UNREADABLE
from scproxy.recording.blocks import Block
from scproxy.recording.reader import Follower
from scproxy.text import printable

# A client may return before its last bytes are relayed, so questions wait for this much silence.
_QUIET_S = 0.05
_LONGEST_WAIT_S = 2


class _StartedReplay(Replay):
    """It is under way from the start, so `with` around it is optional."""

    def __enter__(self) -> Self:
        return self


class Phone:
    def __init__(self, make_folder: Callable[[], Path]) -> None:
        self._make_folder, self._runs = make_folder, list[_StartedReplay]()

    def __call__(self, source: Sources, *, to: Any, **options: Any) -> Replay:
        """A connected `Replay` that waits at its start. A target may also be a Playwright page."""
        targets = to if isinstance(to, list) else [to]
        targets = [_target_of(each) if hasattr(each, "context") else each for each in targets]
        options.setdefault("output", self._make_folder() / "replay.jsonl")
        Replay.__enter__(run := _StartedReplay(source, to=targets, **options))
        self._runs.append(run)
        return run

    def end(self) -> tuple[list[str], list[str]]:
        """Ends every replay. Returns where each was, and why a test that relied on them cannot have passed."""
        states, failures = [], []
        for run in self._runs:
            try:
                states.append(run.describe())
                run.__exit__()
            except Exception as error:  # Such as a custom action's. In pytest's hook it would end the whole session.
                failures.append(f"the replay failed: {error!r}")
            if run.result and run.result.cause and not run.result.interrupted:
                failures.append(f"the replay failed: {run.result.cause}")
            elif run.result and not run.result.commands_sent:
                failures.append("the replay was never played: call its play_until or finish")
        return states, failures

    def evidence(self) -> list[str]:
        """For replays that have ended: where each recording is, and its page, which is written now."""
        lines = []
        for recording in (path for run in self._runs for path in run.outputs if path.exists()):
            lines.append(f"recording: {recording}")
            try:
                lines.append(f"page: {report(recording, self._make_folder() / 'replay.html').as_uri()}")
            except ScproxyError as error:
                lines.append(f"no page: {error}")
        return lines


def _target_of(page: Any) -> str:
    """The page's own context, in the browser whose debugging port is the one that it was asked for or chose."""
    command_line = page.context.browser.new_browser_cdp_session().send("SystemInfo.getInfo")["commandLine"]
    flags = dict(re.findall(r'--([\w-]+)="?(.*?)"?(?= "?--|$)', command_line))
    if (port := flags.get("remote-debugging-port")) is None:
        raise InputError("that browser has no debugging port; launch it with args=['--remote-debugging-port=0']")
    if port == "0":
        port = Path(flags["user-data-dir"], "DevToolsActivePort").read_text("utf-8").split()[0]
    tab = page.context.new_cdp_session(page).send("Target.getTargetInfo")["targetInfo"]
    return f"chrome={port},tab={tab['browserContextId']}"


class RecordingProxy:
    def __init__(self, proxy: Proxy, agent: Agent) -> None:
        self.proxy, self.agent = proxy, agent
        self.address, self.path = proxy.address, proxy.path
        self.host, self.port = proxy.address

    def commands(self, name: str | None = None) -> list[Any]:
        """The JSON lines that clients have sent so far, parsed; with `name`, only those of that `cmd`."""
        lines = (each.message for block in self._blocks() for each in block.exchanges if not each.by)
        messages = [message for message in lines if message is not UNREADABLE]
        return [each for each in messages if name is None or (isinstance(each, dict) and each.get("cmd") == name)]

    def findings(self, *, ignore: Iterable[str] = ()) -> list[Finding]:
        linter = Linter(ignore)
        for block in self._blocks():
            linter.feed(block)
        return linter.finish()

    def assert_lint_clean(self, *, strict: bool = True, ignore: Iterable[str] = ()) -> None:
        """Fail on any finding; with `strict=False`, on errors only. That no command came is an error."""
        __tracebackhide__ = True
        if found := [each for each in self.findings(ignore=ignore) if strict or each.severity == "error"]:
            lines = [printable(f"{each.severity} {each.rule}: {each.message}. {each.remedy}") for each in found]
            raise AssertionError("\n".join([f"the client breaks the protocol (see {self.path}):", *lines]))

    def _blocks(self) -> list[Block]:
        size, deadline = -1, time.monotonic() + _LONGEST_WAIT_S
        while size != (size := self.path.stat().st_size) and time.monotonic() < deadline:
            time.sleep(_QUIET_S)
        self.proxy.report_hangs()
        data, follower = self.path.read_bytes(), Follower()
        return follower.feed(data[data.index(b"\n") + 1 : data.rindex(b"\n") + 1]) + follower.finish()
