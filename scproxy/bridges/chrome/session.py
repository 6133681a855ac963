"""One DevTools session, and the documents in it.

A tab has a session, and so has each worker in it, and each frame that comes from another site.
"""

import math

import trio

from scproxy.bridges.chrome.context import Context
from scproxy.bridges.chrome.devtools import DevTools, DevToolsCall, Json
from scproxy.bridges.chrome.script_loads import ScriptLoads

# A tab that has lost its document gets the next, or closes, within this time.
_NEXT_DOCUMENT_S = 1


class Session:
    def __init__(self, devtools: DevTools, name: str, target: Json) -> None:
        self._devtools = devtools
        self.name = name
        self.is_tab: bool = target["type"] == "page"
        self.is_worker: bool = target["type"] == "worker"
        self.target_id: str = target["targetId"]
        self.browser_context: str | None = target.get("browserContextId")
        # For a worker whose log we read: the session of its page.
        self.worker_of: Session | None = None
        # It gets the run.
        self.is_ours = False
        self.contexts: dict[int, Context] = {}
        # Its answer comes after the browser has announced the frames that it had.
        self.announcing: DevToolsCall | None = None
        self.shows_dialog = False
        # The run's time as it last reported it, which may be ahead of what all have played.
        self.unix_ms = 0.0
        self.script_loads = ScriptLoads(devtools, name, self._context_of)
        self._lost_document_at = -math.inf
        # The id of the script that prepares its next document.
        self._preparing: str | None = None

    @property
    def is_between_documents(self) -> bool:
        return not self.contexts and trio.current_time() - self._lost_document_at < _NEXT_DOCUMENT_S

    def send(self, method: str, params: Json | None = None) -> DevToolsCall:
        return self._devtools.send(method, params or {}, self.name)

    def resume(self) -> None:
        """The browser holds a new tab, frame or worker until we say so."""
        self.send("Runtime.runIfWaitingForDebugger")

    def lose_documents(self, context_ids: list[int]) -> None:
        for context_id in context_ids:
            self.contexts.pop(context_id, None)
        self._lost_document_at = trio.current_time()

    def prepare_next_document(self, source: str) -> None:
        """Have it run before the document's own scripts, in place of the last such source."""
        self._devtools.send("Page.addScriptToEvaluateOnNewDocument", {"source": source}, self.name, self._on_prepared)

    def _on_prepared(self, call: DevToolsCall) -> None:
        if self._preparing:
            self.send("Page.removeScriptToEvaluateOnNewDocument", {"identifier": self._preparing})
        self._preparing = call.result.get("identifier")

    def _context_of(self, frame_id: str) -> Context | None:
        return next((context for context in self.contexts.values() if context.frame_id == frame_id), None)
