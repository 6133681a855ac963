"""Follows the tabs of a browser, present and future, and puts our script into each frame of those that are ours."""

import re
from collections.abc import Callable
from contextlib import suppress

import trio

from scproxy.bridges.chrome import log_entries, script
from scproxy.bridges.chrome.context import Context
from scproxy.bridges.chrome.devtools import DevTools, DevToolsCall, Json
from scproxy.bridges.chrome.notices import Notices
from scproxy.bridges.chrome.session import Session
from scproxy.errors import NetworkError
from scproxy.recording.app_log import LogEntry

# How long we wait for a page to take our script, since a blocked one never answers.
_ATTACH_PATIENCE_S = 3
# We deny this permission as a mark. When the mark has gone, the script knows that a test has cleared the permissions.
_MARK = {"permission": {"name": "local-fonts"}, "setting": "denied"}
# Of a tab or of a browser context.
_ID = re.compile("[0-9A-F]{32}")
_PROGRESS = re.compile(r"(?:progress|entryAt) (\d{1,9}) (\d+\.?\d*)")
_OUT_OF_STEP = re.compile(r"outOfStep (request|socket) (\d{1,9}) (.+)", re.DOTALL)


class Tabs:
    def __init__(
        self,
        devtools: DevTools,
        name: str | None,
        notices: Notices,
        nursery: trio.Nursery,
        *,
        welcome: Callable[[Context], None],
        on_progress: Callable[[], None],
        on_log: Callable[[LogEntry, float | None], None] | None,
    ) -> None:
        """Without a `name`, every tab is ours. `welcome` is called for each new context, to bring it up to date.

        `on_log` gets each entry of the app's log, and in lockstep the page's time.
        """
        self._devtools = devtools
        self._name = name
        self._url_part = name if name and not _ID.fullmatch(name) else None
        self._notices = notices
        self._nursery = nursery
        self._welcome = welcome
        self._on_progress = on_progress
        self._on_log = on_log
        self._sessions: dict[str, Session] = {}
        # The browser contexts that have our mark among their permissions.
        self._marked: set[str | None] = set()
        self._unix_ms: float | None = None
        self._handlers: dict[str, Callable[[Session, Json], None]] = {
            "Runtime.bindingCalled": self._on_report,
            "Runtime.executionContextCreated": self._on_new_context,
            "Runtime.executionContextDestroyed": self._on_context_destroyed,
            "Runtime.executionContextsCleared": self._on_contexts_cleared,
            "Runtime.consoleAPICalled": self._on_console_call,
            "Runtime.exceptionThrown": self._on_uncaught_error,
            "Page.frameNavigated": self._on_navigated,
            "Page.navigatedWithinDocument": self._on_navigated_within_document,
            "Page.javascriptDialogOpening": self._on_dialog_opening,
            "Page.javascriptDialogClosed": self._on_dialog_closed,
            "Debugger.paused": self._on_worker_starting,
            "Inspector.targetCrashed": self._on_crash,
        }
        devtools.on_event = self._on_event

    @property
    def ours(self) -> list[Session]:
        """The session of each of our tabs."""
        return [session for session in self._sessions.values() if session.is_tab and session.is_ours]

    @property
    def contexts(self) -> list[Context]:
        return [context for session in self._sessions.values() for context in session.contexts.values()]

    @property
    def shows_dialog(self) -> bool:
        return any(session.shows_dialog for session in self._sessions.values())

    @property
    def is_between_documents(self) -> bool:
        return any(session.is_between_documents for session in self._sessions.values())

    def is_top_frame(self, context: Context) -> bool:
        return any(tab.target_id == context.frame_id for tab in self.ours)

    async def attach(self) -> None:
        with trio.move_on_after(_ATTACH_PATIENCE_S):
            await self._devtools.answered([self._attach_to(["page"], session=None)])
            await self._devtools.answered([each.announcing for each in self._sessions.values() if each.announcing])
            for context in self.contexts:
                context.call("adopt")
            await self._devtools.wait(lambda: not any(context.unanswered for context in self.contexts))

    def set_time(self, unix_ms: float | None) -> None:
        """For the documents and workers that start from now on."""
        if unix_ms != self._unix_ms:
            self._unix_ms = unix_ms
            for session in self._sessions.values():
                self._prepare(session)

    # Setting sessions up

    def _attach_to(self, kinds: list[str], session: str | None) -> DevToolsCall:
        params = {
            "autoAttach": True,
            "waitForDebuggerOnStart": True,
            "flatten": True,
            "filter": [{"type": kind} for kind in kinds],
        }
        return self._devtools.send("Target.setAutoAttach", params, session)

    def _set_up(self, attached: Json, parent: Session | None) -> None:
        session = Session(self._devtools, attached["sessionId"], attached["targetInfo"])
        self._sessions[session.name] = session
        self._attach_to(["iframe", "worker"], session.name)
        url = attached["targetInfo"]["url"]
        if not session.is_worker:
            self._set_up_page(session, parent, url)
        elif parent and attached["waitingForDebugger"]:
            self._set_up_worker(session, parent)
        if session.is_tab and url == "about:blank":
            self._nursery.start_soon(self._resume_once_set_up, session)
        else:  # It is on its way to a page already, and may answer nothing until it is resumed.
            session.resume()

    async def _resume_once_set_up(self, session: Session) -> None:
        """A navigation that begins after `resume` can overtake the commands that the tab has yet to answer."""
        last_call = session.send("Page.getFrameTree")
        with suppress(NetworkError):  # The driver learns of it too.
            await self._devtools.answered([last_call], _ATTACH_PATIENCE_S)
        session.resume()

    def _set_up_page(self, session: Session, parent: Session | None, url: str) -> None:
        session.send("Page.enable")
        is_named = self._name in (None, session.target_id, session.browser_context)
        is_ours = parent.is_ours if parent else is_named
        if is_ours:
            self._take(session)
        else:
            self._prepare(session)
            self._take_if_named(session, url)

    def _set_up_worker(self, session: Session, parent: Session) -> None:
        """It has no timers to replace until it is about to run its first line, so it is stopped there."""
        if self._on_log and parent.is_ours:
            session.announcing = session.send("Runtime.enable")
            session.worker_of = parent
        parent_follows_run = parent.is_ours or parent.unix_ms > 0
        if parent_follows_run and self._unix_ms is not None:
            session.unix_ms = max(self._unix_ms, parent.unix_ms)
            session.send("Debugger.enable")
            session.send("Debugger.setInstrumentationBreakpoint", {"instrumentation": "beforeScriptExecution"})

    def _take_if_named(self, session: Session, url: str) -> None:
        if session.is_tab and not session.is_ours and self._url_part and self._url_part in url:
            self._take(session)

    def _take(self, session: Session) -> None:
        session.is_ours = True
        if self._is_marked(session) and session.browser_context not in self._marked:
            self._mark(session.browser_context)
        if session.is_tab:  # A hidden tab's timers are slow, and it draws no frames.
            session.send("Emulation.setFocusEmulationEnabled", {"enabled": True})
        session.send("Inspector.enable")
        session.send("Page.addScriptToEvaluateOnNewDocument", {"source": script.IN_FRAME, "runImmediately": True})
        if self._on_log:
            marking = {"source": script.MARKING_THE_LOG, "runImmediately": True}
            session.send("Page.addScriptToEvaluateOnNewDocument", marking)
        self._prepare(session)
        session.announcing = session.send("Runtime.enable")
        # Last, because a document that starts before `Runtime.enable` does not get an earlier binding.
        session.send("Runtime.addBinding", {"name": script.BINDING})

    def _prepare(self, session: Session) -> None:
        """Tell the session's next document the settings, if it may be ours."""
        may_become_ours = session.is_tab and self._url_part
        if not (session.is_ours or may_become_ours):
            return
        url_part = None if session.is_ours else self._url_part
        source = script.preparing(is_marked=self._is_marked(session), unix_ms=self._unix_ms, url_part=url_part)
        session.prepare_next_document(source)
        if self._unix_ms is not None:
            session.script_loads.watch()

    def _is_marked(self, session: Session) -> bool:
        """Only in a browser context that is all ours, since a run that leaves takes every run's mark with it."""
        return self._name in (None, session.browser_context)

    def _mark(self, browser_context: str | None) -> None:
        def retry_in_default_context(call: DevToolsCall) -> None:
            if call.error:
                self._devtools.send("Browser.setPermission", _MARK)

        self._marked.add(browser_context)
        setting = _MARK | {"browserContextId": browser_context}
        self._devtools.send("Browser.setPermission", setting, then=retry_in_default_context)

    # The browser's events

    def _on_event(self, name: str, params: Json, session_name: str) -> None:
        session = self._sessions.get(session_name)
        if name == "Target.attachedToTarget":
            self._set_up(params, parent=session)
        elif name == "Target.detachedFromTarget":
            self._sessions.pop(params["sessionId"], None)
        elif session and name.startswith("Network."):
            session.script_loads.on_event(name, params)
        elif session and name in self._handlers:
            self._handlers[name](session, params)

    def _on_new_context(self, session: Session, params: Json) -> None:
        description = params["context"]
        if not description.get("auxData", {}).get("isDefault"):  # An extension's, or a test tool's.
            return
        context = Context(self._devtools, session.name, description)
        session.contexts[description["id"]] = context
        context.greet(is_marked=self._is_marked(session))
        session.script_loads.welcome(context)
        self._welcome(context)

    def _on_context_destroyed(self, session: Session, params: Json) -> None:
        session.lose_documents([params["executionContextId"]])

    def _on_contexts_cleared(self, session: Session, _: Json) -> None:
        session.lose_documents(list(session.contexts))

    def _on_console_call(self, session: Session, params: Json) -> None:
        if self._wants_log_of(session, params["executionContextId"]):
            self._log(session, log_entries.console_entry(params))

    def _on_uncaught_error(self, session: Session, params: Json) -> None:
        if self._wants_log_of(session, params["exceptionDetails"].get("executionContextId")):
            self._log(session, log_entries.uncaught_entry(params))

    def _wants_log_of(self, session: Session, context_id: int | None) -> bool:
        """While it announces a session, the browser repeats what was logged before we came."""
        is_new = session.announcing is not None and session.announcing.done
        is_the_apps = context_id is None or context_id in session.contexts or session.is_worker
        return bool(self._on_log) and is_new and is_the_apps

    def _log(self, session: Session, entry: LogEntry | None) -> None:
        page = session.worker_of or session
        unix_ms = None if self._unix_ms is None else max(self._unix_ms, page.unix_ms)
        if entry and self._on_log:
            self._on_log(entry, unix_ms)

    def _on_navigated(self, session: Session, params: Json) -> None:
        frame = params["frame"]
        if "parentId" not in frame:
            self._take_if_named(session, frame["url"] + frame.get("urlFragment", ""))

    def _on_navigated_within_document(self, session: Session, params: Json) -> None:
        if params["frameId"] == session.target_id:
            self._take_if_named(session, params["url"])

    def _on_dialog_opening(self, session: Session, _: Json) -> None:
        session.shows_dialog = True

    def _on_dialog_closed(self, session: Session, _: Json) -> None:
        session.shows_dialog = False

    def _on_worker_starting(self, session: Session, _: Json) -> None:
        session.send("Runtime.evaluate", {"expression": script.for_worker(session.unix_ms)})
        session.send("Debugger.disable")

    def _on_crash(self, session: Session, _: Json) -> None:
        for context in session.contexts.values():
            if context.is_listening:
                self._devtools.fail(f"the browser's tab with {context.origin} has crashed")
        session.contexts.clear()
        if session.announcing:
            session.announcing.done = True

    def _on_report(self, session: Session, params: Json) -> None:
        """What `in_page/link.js` sends: a word, and its details."""
        context = session.contexts.get(params["executionContextId"])
        if not context or params["name"] != script.BINDING:
            return
        context.heard_at = trio.current_time()
        report = params["payload"]
        word, _, details = report.partition(" ")
        if word == "echo":
            context.call("echo")
        elif progress := _PROGRESS.fullmatch(report):
            context.steps_played = int(progress[1])
            session.unix_ms = float(progress[2])
            # The reply to a value must not overtake the entries that it causes.
            if word == "progress":
                self._on_progress()
        elif out_of_step := _OUT_OF_STEP.fullmatch(report):
            kind, count, url = out_of_step.groups()
            self._notices.note_out_of_step(kind, url, int(count))
        elif word == "finding":
            if details == "asked":
                context.is_listening = True
            self._notices.note(details, context.origin)
        elif word == "failure":
            context.fail(details)
        elif word == "noApp":
            del session.contexts[params["executionContextId"]]
