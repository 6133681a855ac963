"""Driving by hand, as an ordinary client of the proxy: faults act on its fixes, and they are recorded."""

import logging
import math
import socket
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import orjson
import trio

from scproxy.net.control import Handler
from scproxy.net.outlet import Outlet
from scproxy.net.sockets import receive
from scproxy.net.tasks import Signal, task_group
from scproxy.protocol.fields import SIGNAL_LOSS, Message
from scproxy.protocol.lines import PING
from scproxy.proxy.hand import Hand, parse_hand_action
from scproxy.proxy.journey import warm_up
from scproxy.routes.actions import ACTIONS

log = logging.getLogger(__name__)

_TICK_S = 1
_SETTLE_STEP_S = 0.005


class _Unsent(NamedTuple):
    line: bytes
    is_jump: bool = False


class HandClient:
    def __init__(self, record: Callable[..., None], hold_back: Callable[[bool], None]) -> None:
        """`record` writes an event of the given kind. `hold_back` stops the fixes of all clients, or lets them go."""
        self._record = record
        self._hold_back = hold_back
        self._hand = Hand(send=self._send, note=lambda text: record("note", text=text))
        # A client's latest fix, which is parsed only when the hand needs it.
        self._client_line: bytes | None = None
        self._outbox: deque[_Unsent] = deque()
        self._unanswered = 0
        self._is_used = False
        self._loss_is_sent = False
        self._holds_back = False
        self._next_tick = math.inf
        self._ended_at = math.inf
        self._changed = Signal()
        self.actions = {
            **{name: Handler(partial(self._act, name), usage) for name, usage in ACTIONS.items()},
            "then": Handler(partial(self._act, queued=True), "ACTION"),
            "pace": Handler(lambda speed: self._change(lambda hand: hand.set_pace(speed)), "SPEED"),
            "undo": Handler(partial(self._change, Hand.undo)),
            "route": Handler(lambda: None),
        }

    def status(self, action: str) -> dict[str, Any]:
        """Its part of the answer to an action."""
        hand = self._caught_up()
        status: dict[str, Any] = {"hand": hand.status() if self._is_used else None}
        if action == "route":
            status["route"] = hand.route()
        return status

    def client_sent(self, fix: bytes) -> None:
        self._client_line = fix
        self._loss_is_sent = False
        if self._hand.drives:
            log.warning("%s", self._caught_up().notice)
            self._outbox.clear()

    def fault_switched(self, words: str, take_back: Callable[[], None]) -> None:
        self._change(lambda hand: hand.remark(words, take_back))

    def faults_changed(self, words: str, *, replaces_plans: bool) -> None:
        hand = self._caught_up()
        hand.remark(words)
        if replaces_plans:
            hand.forget_fault_switches()

    async def run(self, connect: Callable[[], socket.socket]) -> None:
        while True:
            while not self._outbox:
                await self._tick()
            with connect() as sock:
                await self._talk(sock)
            # The agent is down or a fault has detached it. The proxy has said so, and the next tick tries again.
            self._unanswered = 0
            self._loss_is_sent = False
            self._outbox.clear()

    async def settle(self) -> None:
        """Stop the phone where it is, and wait until the proxy has answered what was asked for so far."""
        self._ended_at = time.monotonic()
        self._caught_up().stop()
        self._next_tick = math.inf
        while self._outbox or self._unanswered:
            await trio.sleep(_SETTLE_STEP_S)

    def _act(self, *words: str, queued: bool = False) -> None:
        action = parse_hand_action(" ".join(words))
        if action.places:
            warm_up()
        self._change(lambda hand: hand.act(action, queued=queued))

    def _change(self, change: Callable[[Hand], None]) -> None:
        change(self._caught_up())
        self._is_used = True
        self._follow_loss()
        self._changed.notify()

    def _caught_up(self) -> Hand:
        self._hand.advance(min(time.monotonic(), self._ended_at))
        if self._client_line:
            self._hand.give_way(orjson.loads(self._client_line))
            self._client_line = None
        return self._hand

    def _send(self, fix: Message, jumped: bool) -> None:
        is_loss = fix is SIGNAL_LOSS
        if is_loss and self._loss_is_sent:
            return
        self._loss_is_sent = is_loss
        self._next_tick = time.monotonic() + _TICK_S
        self._outbox.append(_Unsent(orjson.dumps(fix), is_jump=jumped))
        self._changed.notify()

    def _follow_loss(self) -> None:
        """The hand's own fixes would be held back too, so those from before the loss go first."""
        lost = self._hand.lost
        has_earlier_fixes = bool(self._outbox or self._unanswered)
        if lost == self._holds_back or (lost and has_earlier_fixes):
            return
        self._holds_back = lost
        self._hold_back(lost)

    async def _tick(self) -> None:
        """Wait for an action, an arrival or the next second."""
        has_ended = self._ended_at < math.inf
        due = math.inf if has_ended else min(self._next_tick, self._hand.next_change)
        await self._changed.wait(trio.current_time() + due - time.monotonic())
        hand = self._caught_up()
        tick = self._next_tick
        lateness = time.monotonic() - tick
        if lateness >= 0:
            hand.report()
            self._next_tick = tick + (lateness // _TICK_S + 1) * _TICK_S  # Lateness does not add up.
        self._follow_loss()

    async def _talk(self, sock: socket.socket) -> None:
        """Until the proxy closes the connection."""
        async with task_group() as nursery:
            nursery.start_soon(self._keep_sending, Outlet(sock, nursery))
            while chunk := await receive(sock):
                self._unanswered = max(self._unanswered - chunk.count(b"\n"), 0)
                self._follow_loss()

    async def _keep_sending(self, outlet: Outlet) -> None:
        self._outbox.appendleft(_Unsent(PING))
        while True:
            self._follow_loss()
            while self._outbox:
                unsent = self._outbox.popleft()
                if unsent.is_jump:
                    self._record("jump")
                outlet.put(unsent.line + b"\n")
                self._unanswered += 1
            await self._tick()
