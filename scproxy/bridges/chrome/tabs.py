"""Follows the tabs of a browser, present and future, and puts our script into each frame of those that are ours.

A tab has a DevTools session, and so has each worker in it, and each frame that comes from another site.
"""

import logging
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import orjson
import trio

from scproxy.bridges.chrome.devtools import Call, DevTools, Json

log = logging.getLogger(__name__)

_ATTACH_PATIENCE_S = 3
_NEXT_DOCUMENT_S = 1
# The script sees from this whether a test has cleared the permissions.
_MARK = {"permission": {"name": "local-fonts"}, "setting": "denied"}
_GRANT = {"permission": {"name": "geolocation"}, "setting": "granted"}
_AT_FIRST_LINE = {"instrumentation": "beforeScriptExecution"}
_MAGNETOMETER_REMEDY = "for the magnetometer, start the browser with --enable-features=GenericSensorExtraClasses"
# By the name under which the script reports them.
_WARNINGS = {
    "insecure": "the browser gives {} no location or sensors; serve it by HTTPS or from localhost",
    "denied": "{} may not have the location: the permission was denied or cleared, or a test granted others without it",
    "overruled": "{} was denied the location before scproxy attached, and now has it; to test a denial, deny it later",
    "earlierWatch": "{} called watchPosition before scproxy attached, so the browser gives that watch a false "
    "error before each fix, or nothing if it was refused; reload the page, or open it after scproxy starts",
    "earlierSensors": "{} was open before scproxy attached; if one of its sensors stays silent, reload it",
    "earlierTimers": "{} was open before the run, so the timers and workers that it had keep real time; reload it",
    "slowRequest": "{} made a request that took over 2 s; time has gone on without the reply",
    "blocked": "a page is busy or shows a dialog ({}); it will get its values later",
}


def _program(parts: str, last_line: str) -> str:
    """The files of `in_page/` share one scope."""
    folder = files("scproxy.bridges.chrome") / "in_page"
    source = "".join((folder / f"{name}.js").read_text("utf-8") for name in parts.split())
    return f'(() => {{"use strict";\n{source}\nreturn {last_line};\n}})()'


_CLOCK = "patching clock time requests workers"
_IN_FRAME = _program(f"{_CLOCK} lockstep permissions geolocation sensors attitude motion receiver", "createReceiver()")
_RECEIVER = 'globalThis[Symbol.for("scproxy")]'
_SCRIPT = f"({_RECEIVER} ??= {_IN_FRAME})"
# A function of the run's time.
_WORKER_SCRIPT = _program(_CLOCK, "followParent")
# The function through which the script reports to us.
_BINDING = "scproxyReport"

# The name of one of the receiver's actions, and its arguments.
Step = tuple[Any, ...]


class Context:
    """Our side of the scripts in `in_page/`: one JavaScript context, which is the document of one frame."""

    def __init__(self, devtools: DevTools, session: str, description: Json) -> None:
        self._devtools, self._session, self._id = devtools, session, description["id"]
        self.origin: str = description["origin"]
        # It has asked for the location or a sensor.
        self.is_listening = False
        self.unanswered = self.steps_given = self.steps_played = 0
        self.heard_at = trio.current_time()
        # We have stopped waiting for it, until it has answered everything. It misses nothing meanwhile.
        self.is_behind = False

    @property
    def steps_left(self) -> int:
        return max(self.steps_given - self.steps_played, 0)

    def greet(self, *, is_marked: bool) -> None:
        """Install the script unless it is there. It reports what it has found so far."""
        self._evaluate(f"{_SCRIPT}.greet({int(is_marked)}, getEventListeners(globalThis))")

    async def adopt(self) -> None:
        """For a document from before we came. Its sensors have failed, and only a search of the heap finds them."""
        await self._devtools.answered([prototype := self._evaluate("globalThis.Sensor?.prototype")])
        if reference := prototype.result.get("result", {}).get("objectId"):
            found = self._send("Runtime.queryObjects", {"prototypeObjectId": reference})
            await self._devtools.answered([found])
            if reference := found.result.get("objects", {}).get("objectId"):
                self.call("adopt", {"objectId": reference})

    def play(self, steps: list[Step]) -> Call:
        """The answer comes after the page's callbacks have run."""
        self.steps_given += len(steps)
        return self.call("play", {"value": steps})

    def call(self, function: str, *arguments: Json) -> Call:
        """Values travel as data beside the code, which the browser therefore compiles only once."""
        code = f"argument => {_RECEIVER}.{function}(argument)"
        params = {"functionDeclaration": code, "arguments": arguments, "executionContextId": self._id}
        return self._send("Runtime.callFunctionOn", params | {"awaitPromise": True, "silent": True})

    def _evaluate(self, expression: str) -> Call:
        options = {"includeCommandLineAPI": True, "awaitPromise": True, "silent": True}
        return self._send("Runtime.evaluate", {"expression": expression, "contextId": self._id} | options)

    def _send(self, method: str, params: Json) -> Call:
        if not self.unanswered:
            self.heard_at = trio.current_time()
        self.unanswered += 1
        return self._devtools.send(method, params, self._session, self._on_answer)

    def _on_answer(self, call: Call) -> None:
        if call.error:  # Its document is going, and what it has not played is for the next.
            self.is_listening = False
            return
        self.unanswered -= 1
        if not self.unanswered:
            self.is_behind, self.steps_played = False, self.steps_given


@dataclass
class _Session:
    name: str
    is_tab: bool
    target_id: str
    browser_context: str | None
    is_ours: bool = False
    # Its answer comes after the browser has announced the frames that it had.
    announcing: Call | None = None
    shows_dialog: bool = False
    # When it last lost a document.
    emptied_at: float = -math.inf
    # The run's time as it last reported it, which may be ahead of what all have played.
    unix_ms: float = 0
    # The id of the script that prepares its next document.
    preparing: str | None = None
    contexts: dict[int, Context] = field(default_factory=dict)


class Tabs:
    def __init__(
        self, devtools: DevTools, name: str | None, welcome: Callable[[Context], None], on_progress: Callable[[], None]
    ) -> None:
        """Without a `name`, every tab is ours. `welcome` is called for each new context, to bring it up to date."""
        self._devtools, self._name, self._welcome, self._on_progress = devtools, name, welcome, on_progress
        self._url_part = name if name and not re.fullmatch("[0-9A-F]{32}", name) else None
        self._sessions: dict[str, _Session] = {}
        self._marked: set[str | None] = set()
        self._said: set[str] = set()
        self._unix_ms: float | None = None
        # Whatever any context has reported so far, such as "asked".
        self.findings: set[str] = set()
        self.gaps = {"satellites": ""}
        devtools.on_event = self._on_event

    @property
    def sessions(self) -> list[str]:
        """One for each of our tabs."""
        return [name for name, session in self._sessions.items() if session.is_tab and session.is_ours]

    @property
    def contexts(self) -> list[Context]:
        return [context for session in self._sessions.values() for context in session.contexts.values()]

    @property
    def has_frames(self) -> bool:
        return any(len(session.contexts) > session.is_tab for session in self._sessions.values())

    @property
    def shows_dialog(self) -> bool:
        return any(session.shows_dialog for session in self._sessions.values())

    @property
    def is_between_documents(self) -> bool:
        """A tab has just lost its document, so it is about to get another, or to close."""
        since = trio.current_time() - _NEXT_DOCUMENT_S
        return any(not each.contexts and each.emptied_at > since for each in self._sessions.values())

    async def attach(self) -> None:
        with trio.move_on_after(_ATTACH_PATIENCE_S):  # A page may be blocked.
            await self._devtools.answered([self._attach_to(["page"], None)])
            await self._devtools.answered([each.announcing for each in self._sessions.values() if each.announcing])
            for context in self.contexts:
                await context.adopt()
            await self._devtools.wait(lambda: not any(context.unanswered for context in self.contexts))

    def set_time(self, unix_ms: float | None) -> None:
        """For the documents and workers that start from now on."""
        if unix_ms != self._unix_ms:
            self._unix_ms = unix_ms
            for session in self._sessions.values():
                self._prepare(session)

    def note(self, finding: str, context: Context) -> None:
        self.findings.add(finding)
        context.is_listening |= finding == "asked"
        if finding == "noMagnetometer":
            self.gaps["magnetometer"] = _MAGNETOMETER_REMEDY
        if finding in _WARNINGS and (message := _WARNINGS[finding].format(context.origin)) not in self._said:
            self._said.add(message)
            log.warning("%s", message)

    def _on_event(self, name: str, params: Json, session_name: str) -> None:
        session = self._sessions.get(session_name)
        if name == "Target.attachedToTarget":
            self._set_up(params, parent=session)
        elif name == "Target.detachedFromTarget":
            self._sessions.pop(params["sessionId"], None)
        elif not session:
            return
        elif name == "Runtime.bindingCalled" and (context := session.contexts.get(params["executionContextId"])):
            self._on_report(session, context, params["payload"])
        elif name == "Runtime.executionContextCreated" and params["context"].get("auxData", {}).get("isDefault"):
            context = Context(self._devtools, session_name, params["context"])
            session.contexts[params["context"]["id"]] = context
            context.greet(is_marked=self._is_marked(session))
            self._welcome(context)
        elif name in ("Runtime.executionContextDestroyed", "Runtime.executionContextsCleared"):
            for number in [params["executionContextId"]] if params else list(session.contexts):
                session.contexts.pop(number, None)
            session.emptied_at = trio.current_time()
        elif name == "Page.frameNavigated" and "parentId" not in (frame := params["frame"]):
            self._take_if_named(session, frame["url"] + frame.get("urlFragment", ""))
        elif name == "Page.navigatedWithinDocument" and params["frameId"] == session.target_id:
            self._take_if_named(session, params["url"])
        elif name in ("Page.javascriptDialogOpening", "Page.javascriptDialogClosed"):
            session.shows_dialog = name.endswith("Opening")
        elif name == "Debugger.paused":
            self._devtools.send(
                "Runtime.evaluate", {"expression": f"{_WORKER_SCRIPT}({session.unix_ms})"}, session_name
            )
            self._devtools.send("Debugger.disable", {}, session_name)
        elif name == "Inspector.targetCrashed":
            if origins := [context.origin for context in session.contexts.values() if context.is_listening]:
                self._devtools.failure = f"the browser's tab with {origins[0]} has crashed"
            session.contexts.clear()
            if session.announcing:
                session.announcing.done = True

    def _on_report(self, session: _Session, context: Context, report: str) -> None:
        context.heard_at = trio.current_time()
        if progress := re.fullmatch(r"(\d{1,9}) (\d+\.?\d*)", report):
            context.steps_played, session.unix_ms = int(progress[1]), float(progress[2])
            self._on_progress()
        elif report == "call":
            context.play([])
        elif report == "ownPage":
            session.contexts.clear()
        elif report == "needsGrant":  # The page has met the browser's own prompt, or its refusal.
            self._devtools.send("Emulation.setGeolocationOverride", {}, session.name)  # Or it would see the real place.
            self._set_permission(_GRANT | {"origin": context.origin}, session)
        else:
            self.note(report, context)

    def _set_up(self, attached: Json, parent: _Session | None) -> None:
        name, target = attached["sessionId"], attached["targetInfo"]
        session = _Session(name, target["type"] == "page", target["targetId"], target.get("browserContextId"))
        self._sessions[name] = session
        self._attach_to(["iframe", "worker"], name)
        if target["type"] != "worker":
            self._devtools.send("Page.enable", {}, name)
            if parent.is_ours if parent else self._name in (None, session.target_id, session.browser_context):
                self._take(session)
            else:
                self._prepare(session)
                self._take_if_named(session, target["url"])
        elif parent and (parent.is_ours or parent.unix_ms) and self._unix_ms and attached["waitingForDebugger"]:
            # It has no timers to replace until it is about to run its first line.
            session.unix_ms = max(self._unix_ms, parent.unix_ms)
            self._devtools.send("Debugger.enable", {}, name)
            self._devtools.send("Debugger.setInstrumentationBreakpoint", _AT_FIRST_LINE, name)
        self._devtools.send("Runtime.runIfWaitingForDebugger", {}, name)

    def _take_if_named(self, session: _Session, url: str) -> None:
        if session.is_tab and not session.is_ours and self._url_part and self._url_part in url:
            self._take(session)

    def _take(self, session: _Session) -> None:
        session.is_ours, send = True, self._devtools.send
        if self._is_marked(session) and session.browser_context not in self._marked:
            self._marked.add(session.browser_context)
            self._set_permission(_MARK, session)
        if session.is_tab:  # A hidden tab's timers are slow, and it draws no frames.
            send("Emulation.setFocusEmulationEnabled", {"enabled": True}, session.name)
        send("Inspector.enable", {}, session.name)
        send("Page.addScriptToEvaluateOnNewDocument", {"source": _SCRIPT, "runImmediately": True}, session.name)
        self._prepare(session)
        send("Runtime.addBinding", {"name": _BINDING}, session.name)  # After the script, which may make a context.
        session.announcing = send("Runtime.enable", {}, session.name)

    def _prepare(self, session: _Session) -> None:
        """Tell the session's next document the settings, before its own scripts run."""

        def replace_earlier(call: Call) -> None:
            if session.preparing:
                earlier = {"identifier": session.preparing}
                self._devtools.send("Page.removeScriptToEvaluateOnNewDocument", earlier, session.name)
            session.preparing = call.result.get("identifier")

        settings = orjson.dumps({"isMarked": self._is_marked(session), "unixMs": self._unix_ms}).decode()
        if session.is_ours:
            source = f"{_RECEIVER}.prepare({settings})"
        elif session.is_tab and self._url_part:  # Only a document whose URL has it gets the receiver.
            # As numbers, so that no text of the user's stands in a script.
            text = f"String.fromCodePoint(...{list(map(ord, self._url_part))})"
            source = f"if (window === top && location.href.includes({text})) {_SCRIPT}.prepare({settings})"
        else:
            return
        self._devtools.send("Page.addScriptToEvaluateOnNewDocument", {"source": source}, session.name, replace_earlier)

    def _is_marked(self, session: _Session) -> bool:
        """Only in a browser context that is all ours, since a run that leaves takes every run's mark with it."""
        return self._name in (None, session.browser_context)

    def _set_permission(self, setting: Json, session: _Session) -> None:
        def retry_in_default_context(call: Call) -> None:
            if call.error:
                self._devtools.send("Browser.setPermission", setting)

        scope = {"browserContextId": session.browser_context}
        self._devtools.send("Browser.setPermission", setting | scope, None, retry_in_default_context)

    def _attach_to(self, kinds: list[str], session: str | None) -> Call:
        params = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
        kind_filter = {"filter": [{"type": kind} for kind in kinds]}
        return self._devtools.send("Target.setAutoAttach", params | kind_filter, session)
