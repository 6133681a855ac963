"""What the pytest fixture `recording_proxy` gives a test."""

import time
from collections.abc import Iterable
from typing import Any

from scproxy.analysis.lint.findings import Finding
from scproxy.analysis.lint.linter import Linter
from scproxy.api.agent import Agent
from scproxy.api.proxying import Proxy
from scproxy.protocol.lines import UNREADABLE
from scproxy.recording.blocks import Block
from scproxy.recording.reader import Follower
from scproxy.text import printable

# A client may return before its last bytes are relayed, so questions wait for this much silence.
_QUIET_S = 0.05
_LONGEST_WAIT_S = 2


class RecordingProxy:
    """A running proxy, which can be asked what its clients have sent."""

    def __init__(self, proxy: Proxy, agent: Agent) -> None:
        self.proxy = proxy
        self.agent = agent
        self.path = proxy.path
        self.address = proxy.address
        self.host, self.port = proxy.address

    def commands(self, name: str | None = None) -> list[Any]:
        """The JSON lines that clients have sent so far, parsed; with `name`, only those of that `cmd`."""
        messages: list[Any] = []
        for block in self._blocks():
            messages += [exchange.message for exchange in block.exchanges if not exchange.by]
        if name is None:
            return [message for message in messages if message is not UNREADABLE]
        return [message for message in messages if isinstance(message, dict) and message.get("cmd") == name]

    def findings(self, *, ignore: Iterable[str] = ()) -> list[Finding]:
        linter = Linter(ignore)
        for block in self._blocks():
            linter.feed(block)
        return linter.finish()

    def assert_lint_clean(self, *, strict: bool = True, ignore: Iterable[str] = ()) -> None:
        """Fail on any finding; with `strict=False`, on errors only. That no command came is an error."""
        __tracebackhide__ = True
        lines = [
            printable(f"{finding.severity} {finding.rule}: {finding.message}. {finding.remedy}")
            for finding in self.findings(ignore=ignore)
            if strict or finding.severity == "error"
        ]
        if lines:
            raise AssertionError("\n".join([f"the client breaks the protocol (see {self.path}):", *lines]))

    def _blocks(self) -> list[Block]:
        self._wait_for_quiet()
        self.proxy.report_hangs()

        data = self.path.read_bytes()
        after_header = data.index(b"\n") + 1
        after_last_whole_line = data.rindex(b"\n") + 1
        follower = Follower()
        return follower.feed(data[after_header:after_last_whole_line]) + follower.finish()

    def _wait_for_quiet(self) -> None:
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while time.monotonic() < deadline:
            size_before = self.path.stat().st_size
            time.sleep(_QUIET_S)
            if self.path.stat().st_size == size_before:
                return
