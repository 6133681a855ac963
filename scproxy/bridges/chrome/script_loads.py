"""Tells a tab's pages of the scripts and styles that they are loading, which they cannot see for themselves.

`in_page/scripts.js` has time wait for them.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

from scproxy.bridges.chrome.context import Context
from scproxy.bridges.chrome.devtools import DevTools, DevToolsCall, Json

# A bundler's loader often waits for a style before it imports the script.
_AWAITED_TYPES = ("Script", "Stylesheet")
_IMPORT = {"query": r"\bimport\s*\(", "isRegex": True, "caseSensitive": True}
# The browser keeps bodies for us to search, and need keep no more than the largest script.
_BUFFERS = {"maxTotalBufferSize": 64_000_000, "maxResourceBufferSize": 32_000_000, "maxPostDataSize": 1}
# For frames that have no document of ours, which may stay so.
_MOST_UNTOLD = 500


class ScriptLoads:
    def __init__(self, devtools: DevTools, session: str, context_of: Callable[[str], Context | None]) -> None:
        """`context_of` finds the document of a frame by the frame's id."""
        self._devtools = devtools
        self._session = session
        self._context_of = context_of
        self._is_watching = False
        # The frame of each load that is under way, by the id of its request.
        self._frames: dict[str, str] = {}
        # News for frames that had no document yet, each with its frame.
        self._untold: deque[tuple[str, Json]] = deque(maxlen=_MOST_UNTOLD)
        # Some script of this tab has had `import(` in it.
        self._has_import = False

    def watch(self) -> None:
        if not self._is_watching:
            self._is_watching = True
            self._devtools.send("Network.enable", _BUFFERS, self._session)

    def welcome(self, context: Context) -> None:
        """The browser asks for a document's first scripts before it tells us of the document."""
        untold = list(self._untold)
        self._untold.clear()
        for frame_id, news in untold:
            self._tell(frame_id, news)
        if self._has_import:
            context.call("script", {"hasImport": True})

    def on_event(self, name: str, params: Json) -> None:
        request = params.get("requestId", "")
        if name == "Network.requestWillBeSent":
            self._begin(request, params)
        elif request not in self._frames:
            return
        elif name == "Network.loadingFinished" and not self._has_import:
            search = {"requestId": request} | _IMPORT
            self._devtools.send("Network.searchInResponseBody", search, self._session, partial(self._searched, request))
        elif name in ("Network.loadingFinished", "Network.loadingFailed"):
            self._end(request)

    def _begin(self, request: str, params: Json) -> None:
        is_for_worker = not params["loaderId"]  # Its end is told to the worker's session.
        if params.get("type") in _AWAITED_TYPES and not is_for_worker:
            self._frames[request] = params.get("frameId", "")
            self._tell(self._frames[request], {"id": request, "url": params["request"]["url"]})

    def _searched(self, request: str, search: DevToolsCall) -> None:
        if search.result.get("result"):
            self._has_import = True
        self._end(request)

    def _end(self, request: str) -> None:
        self._tell(self._frames.pop(request, ""), {"id": request})

    def _tell(self, frame_id: str, news: Json) -> None:
        if context := self._context_of(frame_id):
            context.call("script", news | {"hasImport": self._has_import})
        else:
            self._untold.append((frame_id, news))
