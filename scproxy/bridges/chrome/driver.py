"""The bridge to Chromium and Chrome: one that is running already, or one that we start."""

import logging
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import NoReturn

import trio

from scproxy.bridges.chrome.context import Context, Step
from scproxy.bridges.chrome.devtools import Json, open_devtools
from scproxy.bridges.chrome.notices import Notices
from scproxy.bridges.chrome.own_browser import start_browser
from scproxy.bridges.chrome.tabs import Tabs
from scproxy.bridges.driver import ANSWER_TIMEOUT_S, Driver, Fix, Reading, RunningBrowser, Value
from scproxy.errors import NetworkError
from scproxy.net.tasks import task_group
from scproxy.protocol.device import ClockTime
from scproxy.protocol.fields import CLOCK, LOCATION

log = logging.getLogger(__name__)

_LOAD_TIMEOUT_S = 30
# How long a page that we opened has, once loaded, to ask for a location or a sensor.
_ASKING_TIMEOUT_S = 5
# How long we wait for an answer that we can do without, since a blocked page gives none.
_ANSWER_S = 1
# A page that hears nothing for twice as long checks whether we have died.
_HEARTBEAT_S = 1
# Lets a page act on the last value before its browser closes.
_LAST_LOOK_S = 0.5
_POLL_S = 0.1
# While the clock runs, the time at which new documents start is renewed only this often. Renewing it takes the
# browser longer than playing a second of the run.
_NEW_DOCUMENTS_TIME_S = 0.1
# For how long we wait for a page that is behind a dialog.
_DIALOG_PATIENCE_S = 1
# For how long we wait for a page that is blocked and has asked for nothing.
_BYSTANDER_PATIENCE_S = 3


class Chrome(Driver):
    lacks = frozenset({"barometer"})
    batch_size = 1024
    has_clock = True
    draws_frames = True
    has_app_log = True
    # Longer than a page may wait for its requests, and than we wait for a dialog, so that the real cause is named.
    timeout_s = 15

    def __init__(self, where: RunningBrowser | str | None) -> None:
        """A text is the page for a new browser to open."""
        self._address = where.address if isinstance(where, RunningBrowser) else None
        self._tab_name = where.tab if isinstance(where, RunningBrowser) else None
        self._url = where if isinstance(where, str) else None
        self._notices = Notices()
        self.gaps = self._notices.gaps
        # A page asked for the run before the connection was lost.
        self._was_asked_earlier = False

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        # What a new document is given: each channel's last step that the others have played, and those under way.
        self._played: dict[str, Step] = {}
        self._playing: list[tuple[str, Step]] = []
        self._played_count = 0
        self._told_new_documents_at = -math.inf
        # The run's time at the last value that was given to us. None outside lockstep.
        self._unix_ms: float | None = None
        self._notices.found.clear()
        async with AsyncExitStack() as stack:
            address = self._address or await stack.enter_async_context(start_browser())
            self._devtools = await stack.enter_async_context(open_devtools(address))
            nursery = await stack.enter_async_context(task_group())
            self._tabs = Tabs(
                self._devtools,
                self._tab_name,
                self._notices,
                nursery,
                welcome=self._welcome,
                on_progress=self._count_played,
                on_log=self.on_log,
            )
            stack.push_async_callback(self._take_down)
            await self._tabs.attach()
            if self._url and not self.is_for_replay:  # A replay may first set the clock.
                await self._open_page()
            yield

    def _is_asked(self) -> bool:
        return "asked" in self._notices.found

    async def _open_page(self) -> None:
        if not await self._devtools.wait(lambda: bool(self._tabs.ours), _LOAD_TIMEOUT_S):
            raise NetworkError("the browser started, but opened no tab")
        call = self._tabs.ours[0].send("Page.navigate", {"url": self._url})
        if await self._devtools.answered([call], _LOAD_TIMEOUT_S):
            cause = call.error or call.result.get("errorText")
        else:
            cause = f"no answer in {_LOAD_TIMEOUT_S} s"
        if cause:
            raise NetworkError(f"the browser cannot open the page ({cause}); check the URL, and that its server is up")

    async def _take_down(self) -> None:
        """The browser drops our script and our permissions itself when we disconnect."""
        self._was_asked_earlier |= self._is_asked()
        self._devtools.on_event = None
        with trio.CancelScope(shield=True), suppress(NetworkError):
            if not self._address:
                await trio.sleep(_LAST_LOOK_S)
                return
            for tab in self._tabs.ours:  # Or the watches that we hand over would hear it again.
                tab.send("Emulation.clearGeolocationOverride")
            await self._devtools.answered([context.call("detach") for context in self._tabs.contexts], _ANSWER_S)

    async def ready(self) -> None:
        if self._url:
            await self._open_page()
            await self._devtools.wait(lambda: self._is_asked() or "loaded" in self._notices.found, _LOAD_TIMEOUT_S)
            if not await self._devtools.wait(self._is_asked, _ASKING_TIMEOUT_S):
                log.warning("the page has not asked for a location or a sensor yet; the run starts without it")
        elif self._was_asked_earlier:  # The run goes on once the page is back.
            await self._devtools.wait(self._is_asked)

    async def present_unix_ms(self) -> float:
        """The latest of the pages' clocks, which an earlier run may have left ahead."""
        calls = [context.call("time") for context in self._tabs.contexts]
        await self._devtools.answered(calls, _ANSWER_S)
        answers = [call.result.get("result", {}) for call in calls]
        times: list[float] = [answer["value"] for answer in answers if "value" in answer]
        return math.ceil(max(times, default=self._unix_ms or time.time() * 1000))

    def take_out_of_step(self) -> Counter[tuple[str, str]]:
        counts = self._notices.out_of_step
        self._notices.out_of_step = Counter()
        return counts

    async def check_heard(self) -> None:
        def blocked() -> list[Context]:
            return [context for context in self._tabs.contexts if context.is_listening and context.steps_left]

        # Whatever a page has reported comes before its answer.
        await self._devtools.answered([context.play([]) for context in self._tabs.contexts], _ANSWER_S)
        if not await self._devtools.wait(lambda: not blocked(), ANSWER_TIMEOUT_S):
            raise NetworkError(f"{blocked()[0].origin} is busy or shows a dialog, and has not heard the end of the run")
        if not self._is_asked():
            raise NetworkError(self._why_nobody_asked())

    def _why_nobody_asked(self) -> str:
        if self._tab_name and not self._tabs.ours:
            return "no tab has that id, or has had that text in its URL, so none got the run"
        cause = "no page asked for a position, a sensor or a motion event, so none got the run"
        if "wasOpen" in self._notices.found:
            return f"{cause}; a page that asked before scproxy attached needs a reload"
        return cause

    async def watch(self) -> NoReturn:
        while True:
            await self._devtools.wait(lambda: False, _HEARTBEAT_S)
            for context in self._tabs.contexts:
                if not context.unanswered:
                    context.play([])

    async def deliver(self, values: list[Value], taken: Callable[[int], None]) -> None:
        self._taken = taken
        if "earlierWatch" not in self._notices.found:
            await self._play(values)
            return
        for value in values:  # Such a watch hears only the browser's override, which merges quick fixes.
            if isinstance(value, Fix | None):
                for tab in self._tabs.ours:
                    tab.send("Emulation.setGeolocationOverride", _coordinates(value))
            await self._play([value])

    async def _play(self, values: list[Value]) -> None:
        self._playing = [self._step(value) for value in values]
        for context in self._tabs.contexts:
            self._give_steps(context)
        while not await self._devtools.wait(self._have_all_played, _POLL_S):
            for context in self._tabs.contexts:
                self._check_for_block(context)
            await self._devtools.check_alive()
        if self.is_for_replay and self._is_asked() and not self._tabs.ours:
            raise NetworkError("the browser's last tab has closed")
        self._count_played()

    def _step(self, value: Value) -> tuple[str, Step]:
        """The channel that a value writes to, and the step that does it."""
        if isinstance(value, Reading):
            return value.sensor, ("reading", value.sensor, value.values)
        if isinstance(value, ClockTime):
            if self._unix_ms is None:
                self._tabs.set_time(value.unix_ms)
            self._unix_ms = value.unix_ms
            return CLOCK, (CLOCK, *value)
        unix_ms = time.time() * 1000 if self._unix_ms is None else self._unix_ms
        return LOCATION, ("fix", _coordinates(value) or None, unix_ms)

    def _give_steps(self, context: Context) -> None:
        context.play([step for _, step in self._playing], first_number=self._played_count)

    def _welcome(self, context: Context) -> None:
        context.play([("state", list(self._played.values()))])
        if self._playing:
            self._give_steps(context)

    def _have_all_played(self) -> bool:
        if self._tabs.is_between_documents:
            return False
        return all(context.is_behind or not context.unanswered for context in self._tabs.contexts)

    def values_in_hand(self) -> int:
        if self._tabs.is_between_documents:
            return 0
        steps_left = max((context.steps_left for context in self._tabs.contexts if not context.is_behind), default=0)
        return max(len(self._playing) - steps_left, 0)

    def _count_played(self) -> None:
        """Tell the bridge of the values that every page has by now."""
        count = self.values_in_hand()
        if not count:
            return
        self._played.update(self._playing[:count])
        self._played_count += count
        del self._playing[:count]
        if CLOCK in self._played:
            self._tell_new_documents(ClockTime(*self._played[CLOCK][1:]))
        self._taken(count)

    def _tell_new_documents(self, clock: ClockTime) -> None:
        now = trio.current_time()
        is_stopped = not clock.running or clock.unix_ms is None
        if is_stopped or now - self._told_new_documents_at >= _NEW_DOCUMENTS_TIME_S:
            self._told_new_documents_at = now
            self._tabs.set_time(clock.unix_ms)

    def _check_for_block(self, context: Context) -> None:
        """Go on without a page that is blocked. In lockstep, time never goes on without the app itself."""
        if context.is_behind:
            return
        in_lockstep = self._unix_ms is not None
        is_behind_dialog = self._tabs.shows_dialog and context.blocked_s > _DIALOG_PATIENCE_S
        is_busy_bystander = not context.is_listening and context.blocked_s > _BYSTANDER_PATIENCE_S
        if in_lockstep and self._may_be_the_app(context):
            if is_behind_dialog:
                self._wait_for_dialog(context)
        elif is_behind_dialog or is_busy_bystander:
            context.is_behind = True
            if in_lockstep:
                self._notices.note_out_of_step("page", context.origin)
            else:
                self._notices.note("blocked", context.origin)

    def _may_be_the_app(self, context: Context) -> bool:
        return context.is_listening or (not self._is_asked() and self._tabs.is_top_frame(context))

    def _wait_for_dialog(self, context: Context) -> None:
        self._notices.note("dialog", context.origin)
        if context.blocked_s > ANSWER_TIMEOUT_S:
            raise NetworkError(
                f"{context.origin} has shown a dialog for {ANSWER_TIMEOUT_S} s, and its time cannot go on; "
                "have the test answer dialogs as they open"
            )


def _coordinates(fix: Fix | None) -> Json:
    if fix is None:
        return {}
    optional = {"altitude": fix.altitude_m, "speed": fix.speed_mps, "heading": fix.bearing_deg}
    given = {name: value for name, value in optional.items() if value is not None}
    return {"latitude": fix.lat, "longitude": fix.lng, "accuracy": fix.accuracy_m} | given
