"""Accepts the proxy's clients, gives each its own connection to the agent, and ends cleanly."""

import itertools
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import trio

from scproxy.bridges.bridge import Endpoint
from scproxy.errors import NetworkError
from scproxy.faults.setup import FaultSetup
from scproxy.net.control import Handler, dispatch
from scproxy.net.outlet import Outlet
from scproxy.net.restoring import LONGEST_WIND_DOWN_S, saying_why_it_waits
from scproxy.net.sockets import UnreachableError, accept_forever, connect, linger
from scproxy.net.tasks import task_group
from scproxy.proxy.connection import AGENT_MUTE, PATIENCE_S, Closing, Connection
from scproxy.proxy.fault_actions import FaultActions
from scproxy.proxy.hand_client import HandClient
from scproxy.proxy.live_faults import LiveFaults
from scproxy.proxy.outages import Outages
from scproxy.proxy.traffic import Traffic
from scproxy.recording.writer import RecordingWriter
from scproxy.text import printable

MAX_CONNECTIONS = 10_000
# How often the connections are looked at, and after how long a client that is stuck is reported.
_CHECK_S = 0.25
_STUCK_CLIENT_S = 1
# How often the recording is flushed to the drive.
_SYNC_S = 1
# At the end, how long the hand's last fixes are waited for.
_LAST_HAND_FIX_S = 0.5
_DETACHED = Closing("fault")


class Relay:
    def __init__(self, listener: socket.socket, agent: Endpoint, writer: RecordingWriter, setup: FaultSetup) -> None:
        self.engine = setup.engine()
        self._listener = listener
        self._agent = agent
        self._writer = writer
        self._outages = Outages(writer)
        self._faults = LiveFaults(self.engine, writer, agent.address, on_fix=self._notice_fix, on_detach=self._detach)
        self._hand = HandClient(record=writer.event, hold_back=self._hold_back_fixes)
        self._fault_actions = FaultActions(setup, self._faults, self._hand)

        self._numbers = itertools.count(1)
        self._hand_conn = 0
        self._open: dict[Connection, trio.CancelScope] = {}
        self._clients = 0
        self._past_commands = 0
        self._accepting = trio.CancelScope()
        self._disk_failed = trio.Event()
        writer.on_failure = self._fall_silent

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Relay while the body runs. However it ends, replies are collected and the agent is left with true values."""
        running = trio.CancelScope(shield=True)
        try:
            async with task_group() as nursery:
                nursery.start_soon(self._run, running)
                nursery.start_soon(self._fail_with_disk)
                try:
                    yield
                finally:
                    with trio.CancelScope(shield=True):
                        try:
                            await self._wind_down()
                        finally:
                            running.cancel()
                            self._outages.end()
        finally:
            with trio.CancelScope(shield=True):
                await self._faults.restore()

    def handlers(self, argument: object = "") -> dict[str, Handler]:
        return self._fault_actions.handlers(argument) | self._hand.actions

    def control(self, action: str, argument: object = "") -> dict[str, Any]:
        dispatch(self.handlers(argument), action, argument)
        return {
            "mode": "record",
            "recording": printable(str(self._writer.path)),
            "elapsed_s": round(self._writer.now(), 3),
            "connections": len(self._open),
            "commands": self._past_commands + sum(each.traffic.command_count for each in self._open),
            "target": self._outages.status(),
            "faults": self.engine.status(),
            **self._hand.status(action),
        }

    def report_hangs(self, patience: float) -> None:
        for connection in self._open:
            connection.traffic.report_hangs(patience)

    # Running and ending

    async def _run(self, running: trio.CancelScope) -> None:
        with running:
            async with task_group() as nursery:
                nursery.start_soon(self._keep_checking)
                nursery.start_soon(self._keep_syncing)
                nursery.start_soon(self._faults.keep_time)
                nursery.start_soon(self._faults.send_for_gone_clients)
                nursery.start_soon(self._hand.run, partial(self._connect_hand, nursery))
                with self._accepting:
                    # Numbered as they are accepted, because trio starts their tasks in any order.
                    await accept_forever(self._listener, lambda sock: self._serve(next(self._numbers), sock), nursery)
                await trio.sleep_forever()

    async def _keep_checking(self) -> None:
        while True:
            await trio.sleep(_CHECK_S)
            self.report_hangs(_STUCK_CLIENT_S)
            for connection in self._open:
                connection.check_on_client()
            self._check_on_agent()

    async def _keep_syncing(self) -> None:
        while True:
            await trio.sleep(_SYNC_S)
            try:
                await trio.to_thread.run_sync(self._writer.sync)
            except OSError as error:
                self._writer.fail(error)

    async def _wind_down(self) -> None:
        with trio.move_on_after(_LAST_HAND_FIX_S):
            await self._hand.settle()
        self._accepting.cancel()
        for connection in self._open:
            connection.stop_reading()
        self._faults.act(self.engine.stop_all)
        with trio.move_on_after(LONGEST_WIND_DOWN_S if self._faults.leftovers.lines else PATIENCE_S):
            async with saying_why_it_waits(), trio.open_nursery() as nursery:
                nursery.start_soon(self._faults.settle)
                for connection in self._open:
                    nursery.start_soon(connection.settle)
        self._faults.restore_behind_unanswered()

    def _fall_silent(self) -> None:
        """A command that is not in the file gets no reply."""
        self._accepting.cancel()
        for connection in self._open:
            connection.stop_reading()
            connection.traffic.to_client.abandon(last_words=False)
        self._disk_failed.set()

    async def _fail_with_disk(self) -> None:
        await self._disk_failed.wait()
        assert self._writer.failure
        raise self._writer.failure

    # One client

    async def _serve(self, conn: int, client: socket.socket) -> None:
        closing = Closing("proxy")
        with client:
            details = {"hand": True} if conn == self._hand_conn else {}
            self._writer.event("open", conn, **details)
            self._clients += 1
            try:
                closing = await self._relay(conn, client)
            finally:
                self._clients -= 1
                self._writer.event("close", conn, **{key: value for key, value in closing._asdict().items() if value})
            if closing.error or closing is _DETACHED:
                await linger(client)

    async def _relay(self, conn: int, client: socket.socket) -> Closing:
        if self._is_turning_away:
            return _DETACHED
        try:
            if self._clients > MAX_CONNECTIONS:
                raise NetworkError(f"there are more connections than the limit of {MAX_CONNECTIONS:,}")
            agent = await connect(self._agent.address)
        except UnreachableError as error:
            self._lose_agent(conn, error.cause, suggests_setup=True)
            return Closing("proxy", error.cause)
        except NetworkError as error:
            self._outages.warn(conn, str(error))
            return Closing("proxy", str(error))

        with agent:
            closing = await self._run_connection(conn, client, agent)
        if closing.by == "agent" and self._agent.failure:
            return closing._replace(error=self._agent.failure)
        if closing.by == "proxy" and closing.error:
            self._outages.warn(conn, closing.error)
        return closing

    async def _run_connection(self, conn: int, client: socket.socket, agent: socket.socket) -> Closing:
        async with task_group() as nursery:
            to_agent = Outlet(agent, nursery)
            to_client = Outlet(client, nursery)
            traffic = Traffic(conn, self._writer, self._faults.leftovers, to_agent=to_agent, to_client=to_client)
            connection = Connection(traffic, self._faults, self._writer.now, on_agent_heard=self._outages.heard)
            self._faults.add(traffic)
            try:
                with trio.CancelScope() as self._open[connection]:
                    if not self._is_turning_away:
                        return await connection.run(on_agent_lost=partial(self._agent_closed, conn))
            finally:
                del self._open[connection]
                self._past_commands += traffic.command_count
                self._faults.remove(traffic)
                traffic.close(self._writer.now())
        return _DETACHED

    @property
    def _is_turning_away(self) -> bool:
        return self.engine.connection.detached or self._accepting.cancel_called

    def _detach(self, t: float) -> None:
        for connection, scope in self._open.items():
            connection.traffic.close(t)
            scope.cancel()

    # The agent

    def _agent_closed(self, conn: int, closing: Closing) -> None:
        error = self._agent.failure or closing.error or "the agent closed its side; did the app stop?"
        self._lose_agent(conn, error, suggests_setup=closing is AGENT_MUTE and not self._agent.failure)

    def _lose_agent(self, conn: int, error: str, *, suggests_setup: bool) -> None:
        if any(connection.has_agent for connection in self._open):
            self._outages.warn(conn, error, suggests_setup=suggests_setup)
        else:
            self._outages.gone(conn, error, suggests_setup=suggests_setup)

    def _check_on_agent(self) -> None:
        for connection in self._open:
            traffic = connection.traffic
            is_heard = connection.has_agent and not traffic.to_client.full  # Else its replies are not being read.
            if is_heard and traffic.agent_silent_since is not None:
                self._outages.silent_since(traffic.agent_silent_since)

    # The hand

    def _connect_hand(self, nursery: trio.Nursery) -> socket.socket:
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        theirs.setblocking(False)
        self._hand_conn = next(self._numbers)
        nursery.start_soon(self._serve, self._hand_conn, ours)
        return theirs

    def _notice_fix(self, traffic: Traffic, line: bytes) -> None:
        if traffic.conn != self._hand_conn:
            self._hand.client_sent(line)

    def _hold_back_fixes(self, lost: bool) -> None:
        self._faults.act(partial(self.engine.lose, lost))
