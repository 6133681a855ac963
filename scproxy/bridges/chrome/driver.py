"""The bridge to Chromium and Chrome: one that is running already, or one that we start."""

import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import groupby
from typing import NoReturn

import trio

from scproxy.bridges.chrome.devtools import Json, open_devtools
from scproxy.bridges.chrome.own_browser import start_browser
from scproxy.bridges.chrome.tabs import Context, Step, Tabs
from scproxy.bridges.driver import ANSWER_TIMEOUT_S, Driver, Fix, Reading, RunningBrowser, Value
from scproxy.errors import NetworkError
from scproxy.protocol.device import CLOCK, ClockTime
from scproxy.protocol.fields import LOCATION

log = logging.getLogger(__name__)

_LOAD_TIMEOUT_S = 30
# How long a page that we opened has, once loaded, to ask for a location or a sensor.
_ASKING_TIMEOUT_S = 5
# For a page that may be blocked.
_ANSWER_S = 1
# A page that hears nothing for twice as long checks whether we have died.
_HEARTBEAT_S = 1
# Lets a page act on the last value before its browser closes.
_LAST_LOOK_S = 0.5
_POLL_S = 0.1
# For how long we wait for a page that is behind a dialog, and for one that is blocked and has asked for nothing.
_DIALOG_PATIENCE_S, _BYSTANDER_PATIENCE_S = 1, 3


class Chrome(Driver):
    lacks = frozenset({"barometer"})
    batch_size = 1024
    has_clock = True

    def __init__(self, where: RunningBrowser | str | None) -> None:
        """A text is the page for a new browser to open."""
        self._address = where.address if isinstance(where, RunningBrowser) else None
        self._tab_name = where.tab if isinstance(where, RunningBrowser) else None
        self._url = where if isinstance(where, str) else None
        self._was_asked = False

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        # What a new document is given: each channel's last step that the others have played, and those under way.
        self._played: dict[str, Step] = {}
        self._playing: list[tuple[str, Step]] = []
        # The run's time at the last value that was given to us.
        self._unix_ms: float | None = None
        async with AsyncExitStack() as stack:
            address = self._address or await stack.enter_async_context(start_browser())
            self._devtools = await stack.enter_async_context(open_devtools(address))
            self._tabs = Tabs(self._devtools, self._tab_name, self._welcome, self._count_played)
            self.gaps = self._tabs.gaps
            stack.push_async_callback(self._take_down)
            await self._tabs.attach()
            if self._url and not self.is_for_replay:  # A replay may first set the clock.
                await self._open_page()
            yield

    async def _open_page(self) -> None:
        if not await self._devtools.wait(lambda: bool(self._tabs.sessions), _LOAD_TIMEOUT_S):
            raise NetworkError("the browser started, but opened no tab")
        call = self._devtools.send("Page.navigate", {"url": self._url}, self._tabs.sessions[0])
        answered = await self._devtools.answered([call], _LOAD_TIMEOUT_S)
        if cause := call.error or call.result.get("errorText") if answered else f"no answer in {_LOAD_TIMEOUT_S} s":
            raise NetworkError(f"the browser cannot open the page ({cause}); check the URL, and that its server is up")

    async def _take_down(self) -> None:
        """The browser drops our script and our permissions itself when we disconnect."""
        self._was_asked |= "asked" in self._tabs.findings
        self._devtools.on_event = None
        with trio.CancelScope(shield=True), suppress(NetworkError):
            if self._address:
                for session in self._tabs.sessions:  # Or the watches that we hand over would hear it again.
                    self._devtools.send("Emulation.clearGeolocationOverride", {}, session)
                await self._devtools.answered([each.call("detach") for each in self._tabs.contexts], _ANSWER_S)
            else:
                await trio.sleep(_LAST_LOOK_S)

    async def ready(self) -> None:
        found = self._tabs.findings
        if self._url:
            await self._open_page()
            await self._devtools.wait(lambda: "asked" in found or "loaded" in found, _LOAD_TIMEOUT_S)
            if not await self._devtools.wait(lambda: "asked" in found, _ASKING_TIMEOUT_S):
                log.warning("the page has not asked for a location or a sensor yet; the run starts without it")
        elif self._was_asked:  # The run goes on once the page is back.
            await self._devtools.wait(lambda: "asked" in found)

    async def check_heard(self) -> None:
        def blocked() -> list[str]:
            return [each.origin for each in self._tabs.contexts if each.is_listening and each.steps_left]

        # Whatever a page has reported comes before its answer.
        await self._devtools.answered([each.play([]) for each in self._tabs.contexts], _ANSWER_S)
        if not await self._devtools.wait(lambda: not blocked(), ANSWER_TIMEOUT_S):
            raise NetworkError(f"{blocked()[0]} is busy or shows a dialog, and has not heard the end of the run")
        if "asked" not in self._tabs.findings:
            if self._tab_name and not self._tabs.sessions:
                raise NetworkError("no tab has that id, or has had that text in its URL, so none got the run")
            raise NetworkError("no page asked for a position, a sensor or a motion event, so none got the run")

    async def watch(self) -> NoReturn:
        while True:
            await self._devtools.wait(lambda: False, _HEARTBEAT_S)
            for context in self._tabs.contexts:
                if not context.unanswered:
                    context.play([])

    async def deliver(self, values: list[Value], taken: Callable[[int], None]) -> None:
        if "earlierWatch" in self._tabs.findings:  # It hears only the browser's override, which merges quick fixes.
            for value in values:
                if isinstance(value, Fix | None):
                    for session in self._tabs.sessions:
                        self._devtools.send("Emulation.setGeolocationOverride", _coordinates(value), session)
                await self._play([value], taken)
        elif self._tabs.has_frames:  # They talk to each other, so all reach a moment before any hears its values.
            for _, moment in groupby(values, key=lambda value: value if isinstance(value, ClockTime) else None):
                await self._play(list(moment), taken)
        else:
            await self._play(values, taken)

    async def _play(self, values: list[Value], taken: Callable[[int], None]) -> None:
        def is_done() -> bool:
            is_answered = all(each.is_behind or not each.unanswered for each in self._tabs.contexts)
            return is_answered and not self._tabs.is_between_documents

        self._playing, self._taken = [self._step(value) for value in values], taken
        for context in self._tabs.contexts:
            context.play([step for _, step in self._playing])
        while not await self._devtools.wait(is_done, _POLL_S):
            self._pass_over_blocked_pages()
            await self._devtools.check_alive()
        if self.is_for_replay and "asked" in self._tabs.findings and not self._tabs.sessions:
            raise NetworkError("the browser's last tab has closed")
        self._count_played()

    def _step(self, value: Value) -> tuple[str, Step]:
        """The channel that a value writes to, and the step that does it."""
        if isinstance(value, Reading):
            return value.sensor, ("reading", *value)
        if isinstance(value, ClockTime):
            if self._unix_ms is None:
                self._tabs.set_time(value.unix_ms)
            self._unix_ms = value.unix_ms
            return CLOCK, (CLOCK, *value)
        unix_ms = time.time() * 1000 if self._unix_ms is None else self._unix_ms
        return LOCATION, ("fix", _coordinates(value) or None, unix_ms)

    def _count_played(self) -> None:
        steps_left = max((each.steps_left for each in self._tabs.contexts if not each.is_behind), default=0)
        if (count := len(self._playing) - steps_left) > 0 and not self._tabs.is_between_documents:
            self._played.update(self._playing[:count])
            del self._playing[:count]
            if CLOCK in self._played:
                self._tabs.set_time(self._played[CLOCK][1])
            self._taken(count)

    def _pass_over_blocked_pages(self) -> None:
        for context in self._tabs.contexts:
            blocked_s = trio.current_time() - context.heard_at if context.unanswered else 0
            is_bystander = blocked_s > _BYSTANDER_PATIENCE_S and not context.is_listening
            if is_bystander or (blocked_s > _DIALOG_PATIENCE_S and self._tabs.shows_dialog):
                context.is_behind = True
                self._tabs.note("blocked", context)

    def _welcome(self, context: Context) -> None:
        context.play([("state", list(self._played.values())), *(step for _, step in self._playing)])


def _coordinates(fix: Fix | None) -> Json:
    if fix is None:
        return {}
    optional = {"altitude": fix.altitude_m, "speed": fix.speed_mps, "heading": fix.bearing_deg}
    given = {name: value for name, value in optional.items() if value is not None}
    return {"latitude": fix.lat, "longitude": fix.lng, "accuracy": fix.accuracy_m} | given
