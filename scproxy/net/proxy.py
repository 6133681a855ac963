"""The recording proxy: accepts clients, gives each its own agent connection, and ends cleanly."""

import itertools
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import trio

from scproxy.errors import NetworkError
from scproxy.net.address import Address
from scproxy.net.connection import Connection
from scproxy.net.control import dispatch, no_plan
from scproxy.net.conversation import Conversation
from scproxy.net.outlet import Outlet
from scproxy.net.sockets import accept_forever, connect, linger
from scproxy.net.tasks import task_group
from scproxy.recording.writer import RecordingWriter
from scproxy.text import printable

if TYPE_CHECKING:
    from scproxy.faults.engine import Engine

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 10_000
_HOUSEKEEPING_S = 0.25
_HANG_S = 1
_SYNC_S = 1
_WIND_DOWN_S = 2
_REPEAT_WARNING_S = 5
_DETACHED = {"by": "fault"}


class Relay:
    def __init__(self, agent: Address, writer: RecordingWriter, engine: "Engine | None") -> None:
        self._agent, self._writer = agent, writer
        self._numbers = itertools.count(1)
        self._open: dict[Connection, trio.CancelScope] = {}
        self._clients = self._past_commands = 0
        self._accepting = trio.CancelScope()
        self._warned_at: dict[str, float] = {}
        self._faults = None
        if engine:
            from scproxy.net.live_faults import LiveFaults

            self._faults = LiveFaults(engine, writer, agent, self._apply_link)

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        """Relay while the body runs. However it ends, faults are undone and replies are collected."""
        running = trio.CancelScope(shield=True)
        async with task_group() as nursery:
            nursery.start_soon(self._run, listener, running)
            try:
                yield
            finally:
                with trio.CancelScope(shield=True, relative_deadline=_WIND_DOWN_S):
                    try:
                        await self._wind_down()
                    finally:
                        running.cancel()

    def control(self, action: str, argument: str = "") -> dict[str, Any]:
        faults = self._faults
        switches = {"start": faults.start, "stop": faults.stop} if faults else dict.fromkeys(["start", "stop"], no_plan)
        dispatch({"note": lambda text: self._writer.event("note", text=text), **switches}, action, argument)
        return {
            "mode": "record",
            "recording": printable(str(self._writer.path)),
            "elapsed_s": round(self._writer.now(), 3),
            "connections": len(self._open),
            "commands": self._past_commands + sum(each.conversation.command_count for each in self._open),
            "faults": faults.engine.status() if faults else {},
        }

    def report_hangs(self, patience: float) -> None:
        for connection in self._open:
            connection.conversation.report_hangs(patience)

    async def _run(self, listener: socket.socket, running: trio.CancelScope) -> None:
        with running:
            try:
                async with task_group() as nursery:
                    nursery.start_soon(self._keep_house)
                    nursery.start_soon(self._keep_syncing)
                    if self._faults:
                        nursery.start_soon(self._faults.keep_time)
                        nursery.start_soon(self._faults.send_own_lines)
                    with self._accepting:
                        # Numbered as they are accepted, because trio starts their tasks in any order.
                        await accept_forever(listener, lambda sock: self._serve(next(self._numbers), sock), nursery)
                    await trio.sleep_forever()
            finally:
                self._faults = None

    async def _wind_down(self) -> None:
        self._accepting.cancel()
        if faults := self._faults:
            faults.undo_all()
        async with trio.open_nursery() as nursery:
            for connection in self._open:
                nursery.start_soon(connection.settle)
            if faults:
                nursery.start_soon(faults.settle)

    async def _serve(self, conn: int, client: socket.socket) -> None:
        closing: dict[str, Any] = {"by": "proxy"}
        with client:
            self._writer.event("open", conn)
            self._clients += 1
            try:
                closing = await self._relay(conn, client)
            except NetworkError as failure:
                closing["error"] = str(failure)
            finally:
                self._clients -= 1
                self._writer.event("close", conn, **closing)
            if "error" in closing:
                self._warn(conn, closing["error"])
            if "error" in closing or closing == _DETACHED:
                await linger(client)

    async def _relay(self, conn: int, client: socket.socket) -> dict[str, Any]:
        """The details for the `close` event."""
        if self._clients > MAX_CONNECTIONS:
            raise NetworkError(f"there are more connections than the limit of {MAX_CONNECTIONS:,}")
        if self._is_detached:
            return _DETACHED
        with await connect(self._agent) as agent:
            async with task_group() as nursery:
                outlets, faults = (Outlet(agent, nursery), Outlet(client, nursery)), self._faults
                conversation = (
                    faults.conversation(conn, *outlets) if faults else Conversation(conn, self._writer, *outlets)
                )
                connection = Connection(conversation, client, agent, partial(self._warn, conn))
                try:
                    with trio.CancelScope() as self._open[connection]:
                        if not self._is_detached:
                            return await connection.run()
                finally:
                    del self._open[connection]
                    self._past_commands += conversation.command_count
                    conversation.close()
        return _DETACHED

    @property
    def _is_detached(self) -> bool:
        return self._faults is not None and self._faults.engine.link.detached

    def _apply_link(self) -> None:
        assert self._faults
        link = self._faults.engine.link
        for connection, scope in self._open.items():
            if link.detached:
                connection.conversation.close()
                scope.cancel()
            else:
                connection.conversation.shape(link)

    def _warn(self, conn: int, error: str) -> None:
        """A client that retries in a loop would otherwise flood the terminal."""
        now = self._writer.now()
        if now - self._warned_at.get(error, -_REPEAT_WARNING_S) >= _REPEAT_WARNING_S:
            self._warned_at[error] = now
            log.warning("connection %d: %s", conn, error)

    async def _keep_house(self) -> None:
        while True:
            await trio.sleep(_HOUSEKEEPING_S)
            self.report_hangs(_HANG_S)

    async def _keep_syncing(self) -> None:
        while True:
            await trio.sleep(_SYNC_S)
            await trio.to_thread.run_sync(self._writer.sync)
