"""Our side of the script in one frame: it calls the frame's receiver, and knows how far that has played."""

from typing import Any

import trio

from scproxy.bridges.chrome import script
from scproxy.bridges.chrome.devtools import DevTools, DevToolsCall, Json
from scproxy.text import printable, shorten

# The name of one of the receiver's actions, and its arguments.
Step = tuple[Any, ...]


class Context:
    """One JavaScript context, which is the document of one frame."""

    def __init__(self, devtools: DevTools, session: str, description: Json) -> None:
        self._devtools = devtools
        self._session = session
        self._id = description["id"]
        self.origin: str = description["origin"]
        self.frame_id: str = description["auxData"]["frameId"]
        # It has asked for the location or a sensor.
        self.is_listening = False
        # We have stopped waiting for it, until it has answered everything. It misses nothing meanwhile.
        self.is_behind = False
        self.unanswered = 0
        self.steps_given = 0
        self.steps_played = 0
        self.heard_at = trio.current_time()

    @property
    def steps_left(self) -> int:
        return max(self.steps_given - self.steps_played, 0)

    @property
    def blocked_s(self) -> float:
        """For how long it has owed us an answer and said nothing."""
        return trio.current_time() - self.heard_at if self.unanswered else 0

    def greet(self, *, is_marked: bool) -> None:
        """Install the script unless it is there. It reports what it has found so far."""
        expression = f"{script.IN_FRAME}.greet({int(is_marked)}, getEventListeners(this))"
        self._send("Runtime.evaluate", {"expression": expression, "contextId": self._id, "includeCommandLineAPI": True})

    def play(self, steps: list[Step], first_number: int = 0) -> DevToolsCall:
        """The answer comes after the page's callbacks have run."""
        self.steps_given += len(steps)
        return self.call("play", {"steps": steps, "firstNumber": first_number})

    def call(self, function: str, argument: object = None) -> DevToolsCall:
        """The argument travels as data beside the code, which the browser therefore compiles only once."""
        params = {
            "functionDeclaration": f"argument => {script.RECEIVER}.{function}(argument)",
            "arguments": [{"value": argument}],
            "executionContextId": self._id,
        }
        return self._send("Runtime.callFunctionOn", params)

    def fail(self, error: str) -> None:
        """Our own script has thrown, so the page may have missed anything."""
        cause = printable(shorten(error.partition("\n")[0], 200))
        self._devtools.fail(f"scproxy's script failed in {self.origin} ({cause})")

    def _send(self, method: str, params: Json) -> DevToolsCall:
        if not self.unanswered:
            self.heard_at = trio.current_time()
        self.unanswered += 1
        # The option "silent" must stay off: it would hide the errors of the page's callbacks, which run in our calls.
        return self._devtools.send(method, params | {"awaitPromise": True}, self._session, then=self._on_answer)

    def _on_answer(self, call: DevToolsCall) -> None:
        if call.error:  # Its document is going, and what it has not played is for the next.
            self.is_listening = False
            return
        if thrown := call.result.get("exceptionDetails"):
            self.fail(thrown.get("exception", {}).get("description") or thrown["text"])
        self.unanswered -= 1
        if not self.unanswered:
            self.is_behind = False
            self.steps_played = self.steps_given
