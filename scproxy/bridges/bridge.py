"""An agent whose values go to a driver.

Every connection gets one reply for each command, in order, and `ok` only once the target has that value. No fix
is skipped, so a slow target makes the replies late. When the target goes away the connections are closed and its
state is forgotten, as when an app dies with its agent. The next connection tries the target again.
"""

import logging
import socket
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

import trio

from scproxy.bridges.driver import LOSS, Driver, Reading, RefusedError, Value, fix_of
from scproxy.errors import NetworkError, ScproxyError
from scproxy.net.address import Address
from scproxy.net.server import LineReply, answer_lines, open_server
from scproxy.net.tasks import Signal, task_group
from scproxy.protocol.device import SUPERSEDED, ClockTime, Device, clock_of
from scproxy.protocol.fields import CLOCK, LOCATION, LOCATION_FIELDS, SENSOR_ACCURACY, SENSORS, Message, is_loss
from scproxy.protocol.injections import typed
from scproxy.protocol.lines import OK, parse, refusal
from scproxy.recording.app_log import LogEntry

log = logging.getLogger(__name__)

_IGNORED = b'{"ok":true,"ignored":true}'
# How long the values that are still waiting at the end may take.
_LAST_VALUES_S = 3
# A reading that has waited longer gives way to a newer one.
_READING_PATIENCE_S = 0.1
# A target that has been busy for this long, almost without a break, is holding its client up.
_BUSY_S = 1
# An idle second makes up for this many busy ones.
_IDLE_WEIGHT = 4
# The name of a gap that every target has.
_READING_ACCURACY = "sensor_accuracy"
# Whatever a target may be unable to carry, in the order and the words of our messages.
_GAP_WORDS = {name: name for name in (*LOCATION_FIELDS, *SENSORS)} | {
    LOSS: "a signal loss",
    _READING_ACCURACY: "a sensor's accuracy",
}


class Endpoint:
    """Where a target speaks the protocol. A plain agent has nothing to add to its address."""

    timeout_s = Driver.timeout_s

    def __init__(self, address: Address) -> None:
        self.address = address
        self.not_carried: list[str] = []
        # Why the target is out of reach, while it is.
        self.failure: str | None = None

    def expect(self, contents: Collection[str]) -> None:
        """Hear what a source holds: its channels, its location fields by their wire keys, and "loss"."""

    async def ready(self) -> None:
        """Wait until a replay would be heard."""

    async def check_heard(self) -> None:
        """After a replay's last reply: raise NetworkError unless an app has got the run."""

    def take_out_of_step(self) -> Counter[tuple[str, str]]:
        """How often something has not followed the run since the last call, by its kind and its URL."""
        return Counter()


class AppMessage(NamedTuple):
    """An entry of the app's log, and how far the app had come when it made it."""

    entry: LogEntry
    # In lockstep, the app's own time.
    unix_ms: float | None
    # The last line of the client's connection that the app had got. The first is 1.
    after_line: int


@dataclass(slots=True)
class _QueuedValue:
    """A command on its way to the driver, and its reply once there is one."""

    line: bytes
    # None for a clock.
    channel: str | None
    value: Value
    since: float
    line_number: int
    reply: bytes | None = None


class Bridge(Endpoint):
    def __init__(
        self,
        name: str,
        driver: Driver,
        listen: Address,
        *,
        logs_outages: bool = False,
        on_log: Callable[[AppMessage], None] | None = None,
    ) -> None:
        """A replay or a proxy reports the bridge's `failure` itself. With other clients, `logs_outages` does."""
        super().__init__(listen)
        self.timeout_s = driver.timeout_s
        self._name = name
        self._driver = driver
        self._logs_outages = logs_outages
        self._connections: set[trio.CancelScope] = set()
        self._up = False
        self._stopping = False
        self._said_slow = False
        self._changed = Signal()
        # Shielded, so that the last values and the clean-up still happen when the caller is cancelled.
        self._lifetime = trio.CancelScope(shield=True)
        # Cancelled when there is something to send again.
        self._idling = trio.CancelScope()
        self._queue: deque[_QueuedValue] = deque()
        self._expected: set[str] = set()
        # The last time that a client has asked for, while in lockstep.
        self._unix_ms: float | None = None
        # On the newest connection: how many lines have come, and the number of the last whose value the target has.
        self._lines_heard = 0
        self._last_line_taken = 0
        if on_log:
            driver.on_log = lambda entry, unix_ms: on_log(AppMessage(entry, unix_ms, self._last_line_in_hand()))

    @asynccontextmanager
    async def open(self, delay: float = 0) -> AsyncIterator[Self]:
        async with open_server(self.address, partial(self._serve, delay)) as self.address, task_group() as nursery:
            nursery.start_soon(self._drive)
            try:
                await self._wait_until_up()
                yield self
            finally:
                self._stopping = True
                self._lifetime.deadline = trio.current_time() + (_LAST_VALUES_S if self._up else 0)
                self._idling.cancel()
                self._changed.notify()

    def expect(self, contents: Collection[str]) -> None:
        self._expected.update(contents)
        gaps = dict.fromkeys([*self._driver.lacks, _READING_ACCURACY], "") | dict(self._driver.gaps)
        missing = [name for name in _GAP_WORDS if name in contents and name in gaps]
        new = [name for name in missing if name not in self.not_carried]
        if not new:
            return
        self.not_carried += new
        *others, last = [_GAP_WORDS[name] for name in new]
        what = f"{', '.join(others)} or {last}" if others else last
        remedies = dict.fromkeys(gaps[name] for name in new if gaps[name])
        log.warning("%s", "; ".join([f"{self._name} cannot carry {what}", *remedies]))

    async def ready(self) -> None:
        await self._driver.ready()

    async def check_heard(self) -> None:
        if self.failure:
            raise NetworkError(self.failure)
        self.expect(self._expected)  # A page that opened during the run may have shown another gap.
        await self._driver.check_heard()

    def take_out_of_step(self) -> Counter[tuple[str, str]]:
        return self._driver.take_out_of_step()

    @property
    def _is_in_lockstep(self) -> bool:
        return self._unix_ms is not None

    async def _serve(self, delay: float, sock: socket.socket) -> None:
        with trio.CancelScope() as scope:
            self._connections.add(scope)
            self._lines_heard = 0
            self._last_line_taken = 0
            self._changed.notify()
            try:
                await self._wait_until_up()
                await answer_lines(sock, self._answer, delay)
            finally:
                self._connections.discard(scope)
                # A replay of our own keeps its time while it reconnects.
                if self._is_in_lockstep and not (self._connections or self._driver.is_for_replay):
                    self._unix_ms = None
                    self._enqueue(ClockTime(None))

    async def _wait_until_up(self) -> None:
        while not self._up:
            await self._changed.wait()

    async def _drive(self) -> None:
        """Keep the target set up and fed while we are open. Only a failure to reach it the first time is raised."""
        with self._lifetime:
            while not self._stopping:
                try:
                    await self._drive_until_gone()
                except ScproxyError as error:
                    if not self.failure:
                        raise
                    self._lose(error)
                while not self._connections and not self._stopping:
                    await self._changed.wait()

    async def _drive_until_gone(self) -> None:
        async with self._driver.connect():
            if self.failure and self._driver.is_for_replay:
                if self._is_in_lockstep:  # So that an app that starts again does so in the run's time.
                    await self._driver.deliver([ClockTime(self._unix_ms)], lambda _: None)
                await self._driver.ready()
            if self.failure and self._logs_outages:
                log.info("%s is back", self._name)
            lacks = self._driver.lacks if self._driver.has_clock else self._driver.lacks | {CLOCK}
            self.device = Device("any", lacks=lacks, draws_frames=self._driver.draws_frames)
            self._queue.clear()
            self._up = True
            self.failure = None
            self._changed.notify()
            try:
                await self._feed()
            except NetworkError as error:
                self._lose(error)  # Before the clean-up, which may be slow.

    def _lose(self, error: ScproxyError) -> None:
        if self._logs_outages and str(error) != self.failure:
            log.warning("%s", error)
        self._up = False
        self.failure = str(error)
        while self._connections:
            self._connections.pop().cancel()

    async def _feed(self) -> None:
        busy_s = 0.0
        while self._queue or not self._stopping:
            began = trio.current_time()
            if self._queue:
                self._supersede_readings(began)
                await self._deliver()
                busy_s += trio.current_time() - began
            else:
                with trio.CancelScope() as self._idling:
                    await self._driver.watch()
                busy_s = max(0, busy_s - _IDLE_WEIGHT * (trio.current_time() - began))
            if self._driver.is_for_replay or self._is_in_lockstep:
                busy_s = 0  # A replay's summary says it, and in lockstep the target is meant to set the pace.
            if busy_s > _BUSY_S and not self._said_slow:
                self._said_slow = True
                log.warning("%s is slower than its client, whose replies are late; send fewer values", self._name)

    def _supersede_readings(self, now: float) -> None:
        """If the readings before the next fix are late, keep only each sensor's last."""
        if self._is_in_lockstep or now - self._queue[0].since <= _READING_PATIENCE_S:
            return
        newest: dict[str, _QueuedValue] = {}
        while self._queue:
            reading = self._queue[0].value
            if not isinstance(reading, Reading):
                break
            if older := newest.pop(reading.sensor, None):
                older.reply = SUPERSEDED
            newest[reading.sensor] = self._queue.popleft()
        self._queue.extendleft(reversed(newest.values()))

    async def _deliver(self) -> None:
        batch = [queued.value for queued in islice(self._queue, self._driver.batch_size)]
        is_a_loss = batch[0] is None
        if is_a_loss and LOSS in self.not_carried:
            self._conclude(1, _IGNORED)
            return
        try:
            await self._driver.deliver(batch, self._conclude)
        except RefusedError as error:
            self._queue.popleft().reply = refusal(str(error))
            self._changed.notify()

    def _last_line_in_hand(self) -> int:
        in_hand = min(self._driver.values_in_hand(), len(self._queue))
        return self._queue[in_hand - 1].line_number if in_hand else self._last_line_taken

    def _conclude(self, count: int, reply: bytes = OK) -> None:
        for _ in range(count):
            queued = self._queue.popleft()
            queued.reply = reply
            self._last_line_taken = queued.line_number
            if queued.channel:
                self.device.remember(queued.channel, queued.line)
        self._changed.notify()

    def _answer(self, line: bytes) -> LineReply:
        self._lines_heard += 1
        message = parse(line)
        time = clock_of(message) if self._driver.has_clock else None
        if time:
            self._unix_ms = max(time.unix_ms or 0, self._unix_ms or 0)
            return self._enqueue(time._replace(unix_ms=self._unix_ms))

        channel = typed(message).channel
        if channel is None:
            asks_capabilities = isinstance(message, dict) and message.get("cmd") == "capabilities"
            return partial(self._answer_in_turn, line, asks_capabilities=asks_capabilities)
        contents = _contents(channel, message)
        if not self._expected.issuperset(contents):
            self.expect(contents)
        if channel in self._driver.lacks:
            return refusal(f"{self._name} has no {channel}")
        if channel == LOCATION:
            return self._enqueue(fix_of(message), line=line, channel=channel)
        return self._enqueue(Reading(channel, message["values"]), line=line, channel=channel)

    def _enqueue(self, value: Value, *, line: bytes = b"", channel: str | None = None) -> LineReply:
        queued = _QueuedValue(line, channel, value, since=trio.current_time(), line_number=self._lines_heard)
        self._queue.append(queued)
        self._idling.cancel()
        return partial(self._reply_to, queued)

    async def _answer_in_turn(self, line: bytes, *, asks_capabilities: bool) -> bytes:
        """It runs once the earlier commands have been answered, so that `status` tells of them."""
        if asks_capabilities:
            with suppress(NetworkError):  # `_drive` learns of it too, and closes the connection.
                self.device.unix_ms = await self._driver.present_unix_ms()
        return self.device.answer(line)

    async def _reply_to(self, queued: _QueuedValue) -> bytes:
        while queued.reply is None:
            await self._changed.wait()
        return queued.reply


def _contents(channel: str, injection: Message) -> Collection[str]:
    """What a target has to carry for this command, by the names in `_GAP_WORDS`."""
    if is_loss(injection):
        return [LOSS]
    if channel == LOCATION:
        return injection.keys() & LOCATION_FIELDS.keys()
    is_usual = injection.get("accuracy", SENSOR_ACCURACY.high) == SENSOR_ACCURACY.high
    return [channel] if is_usual else [channel, _READING_ACCURACY]
