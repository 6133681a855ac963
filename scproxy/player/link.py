"""Keeps one target open and connected for a whole replay. Its states, with the ways out of each:

    opening      the first connection is being made      ──► connected, waiting or failed
    connected    the handshake is done                   ──► detached, waiting or failed
    detached     a fault has closed the connection       ──► connected, waiting or failed
    waiting      it is away, and --reconnect waits       ──► connected or failed
    failed       it gets no more of this source          ──► connecting or failed, when the next source begins
    connecting   its one try for that source             ──► connected or failed

`_enter` alone changes the state, and tells the account.
"""

import math
import socket
from collections.abc import Callable, Collection
from typing import Literal

import trio

from scproxy.bridges.bridge import Endpoint
from scproxy.bridges.targets import has_app_log, open_target
from scproxy.errors import NetworkError
from scproxy.faults.outcomes import ConnectionState
from scproxy.net.sockets import connect
from scproxy.net.tasks import Signal, task_group
from scproxy.player.account import Account, Connected, Disconnected, Due, NotSent, WhyNotSent
from scproxy.player.app_log_timing import AppLogTiming
from scproxy.player.conversation import Conversation
from scproxy.player.handshake import CAPABILITIES, Capabilities, UnfitTargetError, check_version, read_capabilities
from scproxy.player.lockstep import no_clock
from scproxy.player.pending import Pending, Request
from scproxy.player.settings import Settings
from scproxy.protocol.device import clock_line
from scproxy.protocol.fields import CHANNELS
from scproxy.protocol.lines import PING
from scproxy.protocol.stream import Pace

_RETRY_S = 0.2

LinkState = Literal["opening", "connected", "detached", "waiting", "failed", "connecting"]
_WAYS_OUT: dict[LinkState, set[LinkState]] = {
    "opening": {"connected", "waiting", "failed"},
    "connected": {"detached", "waiting", "failed"},
    "detached": {"connected", "waiting", "failed"},
    "waiting": {"connected", "failed"},
    "failed": {"connecting", "failed"},
    "connecting": {"connected", "failed"},
}


class Link:
    def __init__(
        self, number: int, name: str, settings: Settings, account: Account, changed: Signal, now: Callable[[], float]
    ) -> None:
        """`changed` is notified at each reply and each change of state."""
        self.number = number
        self.name = name
        self._settings = settings
        self._account = account
        self._changed = changed
        self._now = now
        self.pending = Pending(
            account,
            number,
            name,
            asks_status=settings.max_position_error_km is not None,
            is_bridge=bool(settings.targets[number].bridge),
        )
        self._app_log: AppLogTiming | None = None
        if settings.app_log and has_app_log(settings.targets[number]):
            date = settings.date if settings.lockstep else None
            self._app_log = AppLogTiming(account, self.pending, number, lockstep_date=date)
        self.state: LinkState = "opening"
        # Why it is waiting or has failed, and since when it is waited for.
        self.error: str | None = None
        self._away_since = 0.0
        self.endpoint: Endpoint | None = None
        self._capabilities = Capabilities()
        # The present connection, or else the last.
        self._conversation: Conversation | None = None
        # What the faults ask of the connection.
        self._pace = Pace()
        self._is_detached = False
        # What the source holds, as `Endpoint.expect` takes it.
        self._contents: Collection[str] = ()
        self._wanted = Signal()
        # Shielded, so that faults can still be undone after the run was cancelled.
        self._lifetime = trio.CancelScope(shield=True)
        self._attempt = trio.CancelScope()

    @property
    def is_present(self) -> bool:
        return self.state in ("connected", "detached")

    @property
    def is_paced(self) -> bool:
        """Whether a fault slows its bytes."""
        return self._pace != Pace()

    @property
    def has_only_a_clock(self) -> bool:
        """Such a target follows the time of a run whose values go to another."""
        return self._settings.lockstep and len(self._settings.targets) > 1 and self._capabilities.has_only_a_clock

    @property
    def silent_for(self) -> float:
        return self._conversation.silent_for if self._conversation else 0

    @property
    def held_back_at(self) -> float:
        return self._conversation.held_back_at if self._conversation else -math.inf

    # Its life

    async def run(self) -> None:
        """Until `close`."""
        target = self._settings.targets[self.number]
        on_log = self._app_log.take if self._app_log else None
        with self._lifetime:
            try:
                async with open_target(target, for_replay=True, on_log=on_log) as endpoint:
                    self.endpoint = endpoint
                    endpoint.expect(self._contents)
                    await self._stay_connected(endpoint, patience=self._settings.reconnect_for)
                    while True:
                        while self.state != "connecting":
                            await self._wanted.wait()
                        await self._stay_connected(endpoint, patience=0)
            except NetworkError as error:
                self.endpoint = None
                self.fail(str(error))
        if self._app_log:
            self._app_log.finish()

    def close(self) -> None:
        self._lifetime.cancel()

    def begin_source(self, contents: Collection[str], *, others_are_well: bool) -> None:
        """A target that has failed gets one more try, unless its silence would hold up the others again."""
        self._contents = contents
        if self.endpoint:
            self.endpoint.expect(contents)
        if self.state != "failed":
            if self.is_present and self._lacks_everything:
                self.fail(self._nothing_to_deliver())
        elif not self.endpoint or (others_are_well and self.silent_for > self._timeout(self.endpoint)):
            self.fail(str(self.error))
        else:
            self.pending.rewind()
            self._enter("connecting")
            self._wanted.notify()

    def fail(self, cause: str, *, dropped: bool = False) -> None:
        self._attempt.cancel()
        self._settings.date.hear(self.number)
        self._enter("failed", cause, dropped=dropped)
        self._give_up()

    def hang_up(self) -> None:
        """Close the connection, and settle all that the target has not answered."""
        self._attempt.cancel()
        self._give_up()

    async def check_heard(self) -> None:
        """At the end. What the target does from here on is no failure of the run."""
        self._attempt.cancel()
        if self.endpoint and self.is_present:
            try:
                await self.endpoint.check_heard()
            except NetworkError as error:
                self.fail(str(error))

    # What it is to send

    def put(self, due: Due) -> None:
        if self.has_only_a_clock:
            self.skip(due, "clock-only")
        elif self.state == "failed":
            self.skip(due, "ended")
        elif self._is_detached:
            self.skip(due, "detached")
        else:
            self.pending.put(due)

    def skip(self, due: Due, cause: WhyNotSent) -> None:
        self._account.add(NotSent(self.number, due, "clock-only" if self.has_only_a_clock else cause))

    def set_clock(self, unix_ms: float, *, running: bool, frame_rate: float) -> None:
        line = clock_line(unix_ms, running, frame_rate if self._capabilities.draws_frames else None)
        self._ask(Request(line, "clock"))

    def put_true_values(self, lines: dict[str, bytes]) -> None:
        for channel, line in lines.items():
            self._ask(Request(line, "restore", channel))

    def ping(self) -> None:
        """Its reply proves that the target has all before it."""
        self._ask(Request(PING, "ping"))

    def ping_unless_faulted(self) -> None:
        """A fault that keeps lines back would keep a ping back too."""
        if not (self._is_detached or self.is_paced):
            self.ping()

    def follow(self, faults: ConnectionState) -> None:
        """Set the pace, and detach or attach. A stall is left to the `Wire`, which goes by the source's time."""
        if self.has_only_a_clock:
            return
        self.flush()
        self._pace = faults.pace._replace(stalled=False)
        if self._conversation and self.state == "connected":
            self._conversation.set_pace(self._pace)
        # In lockstep the run's clock needs the connection, so only the values stay away.
        if faults.detached and not (self._is_detached or self._settings.lockstep):
            self._ask(Request(b"", "detach"))
        self._is_detached = faults.detached

    def flush(self) -> None:
        if self.pending.queued and self._conversation and self.state == "connected":
            self._conversation.send_pending()
        if self.pending.queued:
            self._wanted.notify()

    def _ask(self, request: Request) -> None:
        if self.state != "failed":
            self.pending.ask(request)

    def _give_up(self) -> None:
        self.pending.rewind()
        self.pending.give_up()

    # Its connections

    def _enter(self, state: LinkState, cause: str = "", *, dropped: bool = False) -> None:
        assert state in _WAYS_OUT[self.state], f"a link cannot go from {self.state} to {state}"
        outage_s = round(self._now() - self._away_since, 3) if self.state == "waiting" else None
        self.state = state
        self.error = cause if state in ("waiting", "failed") else None
        if state == "waiting":
            self._away_since = self._now() - self.silent_for
        moment = self.pending.moment()
        if state == "connected":
            self._account.add(Connected(*moment, self.number, self.has_only_a_clock, outage_s=outage_s))
        elif state != "opening" and state != "connecting":
            self._account.add(Disconnected(*moment, self.number, state, cause, dropped=dropped, outage_s=outage_s))
        self._changed.notify()

    async def _stay_connected(self, endpoint: Endpoint, *, patience: float) -> None:
        """Until it fails. `patience` is for the first connection."""
        give_up_at = self._now() + patience
        self.pending.made_progress = True
        with trio.CancelScope() as self._attempt:
            while True:
                try:
                    await self._talk_until_wanted_again(endpoint)
                except UnfitTargetError as error:
                    self.fail(str(error))
                    return
                except NetworkError as error:
                    cause = endpoint.failure or str(error)
                    dropped = self.is_present
                    # Only progress earns more time, or an agent that one command kills would be waited for without end.
                    if dropped and self.pending.made_progress:
                        give_up_at = self._now() + self._settings.reconnect_for
                        self.pending.made_progress = False
                    if self._attempt.cancel_called:
                        return
                    if self._now() >= give_up_at:
                        self.fail(cause, dropped=dropped)
                        return
                    self.pending.rewind()
                    if self.state != "waiting":
                        self._enter("waiting", cause, dropped=dropped)
                    await trio.sleep(_RETRY_S)

    async def _talk_until_wanted_again(self, endpoint: Endpoint) -> None:
        with await connect(endpoint.address) as sock:
            await self._talk(endpoint, sock)
        self._enter("detached", "a fault has detached it")
        while not self.pending.queued:
            await self._wanted.wait()

    async def _talk(self, endpoint: Endpoint, sock: socket.socket) -> None:
        """Returns when a fault detaches the connection."""
        self.pending.begin_connection()
        async with task_group() as nursery:
            conversation = Conversation(
                sock,
                nursery,
                self.pending,
                name=self.name,
                timeout=self._timeout(endpoint),
                probes=self._settings.reconnect_for > 0,
                now=self._now,
                on_replies=self._after_replies,
            )
            self._conversation = conversation
            await self._greet(conversation)
            if self.state == "opening":
                await endpoint.ready()
            await trio.lowlevel.checkpoint_if_cancelled()  # It may have failed meanwhile.
            self._enter("connected")
            conversation.set_pace(self._pace)
            self.flush()
            while not self.pending.take_detachment():
                await self._wanted.wait()
            self._conversation = None

    def _after_replies(self) -> None:
        if self._app_log:
            self._app_log.hear_replies()
        self.flush()
        self._changed.notify()

    async def _greet(self, conversation: Conversation) -> None:
        greeting = await conversation.ask(PING)
        check_version(greeting, self.name)
        offered = await conversation.ask(CAPABILITIES)
        self._capabilities = read_capabilities(offered)
        self.pending.lacks = self._capabilities.lacks
        self.pending.greeting = None if offered == greeting else greeting
        if self._lacks_everything:
            raise UnfitTargetError(self._nothing_to_deliver())
        if self._settings.lockstep:
            await self._set_date(conversation)

    async def _set_date(self, conversation: Conversation) -> None:
        if not self._capabilities.has_clock:
            raise no_clock(self.name)
        date = self._settings.date
        date.hear(self.number, self._capabilities.unix_ms)
        await date.wait_until_settled()
        await conversation.ask(self.pending.clock or clock_line(date.unix_ms(0), False))

    def _timeout(self, endpoint: Endpoint) -> float:
        return self._settings.timeout or endpoint.timeout_s

    @property
    def _lacks_everything(self) -> bool:
        return self._capabilities.lacks.issuperset(self._channels) and not self.has_only_a_clock

    @property
    def _channels(self) -> list[str]:
        return [name for name in CHANNELS if name in self._contents]

    def _nothing_to_deliver(self) -> str:
        if self._capabilities.has_only_a_clock:
            need = "another target beside it" if self._settings.lockstep else "--lockstep, and another target beside it"
            return f"nothing can be delivered: the agent at {self.name} has only a clock, so it needs {need}"
        return f"nothing can be delivered: the agent at {self.name} has no {' or '.join(self._channels)}"
