"""The life of one proxied connection: reading both sides, their half-closes, and the ways in which it ends.

    client   SENDING ── its input ends ──► WAITING ── its replies have come, or the agent is silent ──► DONE
             SENDING or WAITING ── an error, or the proxy is ending ──► STOPPED
    agent    SILENT ── its first bytes ──► HEARD,  and either ── its input ends ──► GONE

The connection is over once the client is DONE or STOPPED, and the agent is GONE.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import trio

from scproxy.net.sockets import receive
from scproxy.protocol.lines import MAX_LINE_BYTES
from scproxy.proxy.live_faults import LiveFaults
from scproxy.proxy.traffic import Traffic

# How long a silent agent is waited for, once the client has finished or the proxy is ending.
PATIENCE_S = 2
# At the end, a client that has taken nothing for this long is not waited for.
_NOT_READING_S = 0.5
# Each probe lets a byte through a stall, so they soon become rare.
_FIRST_PROBE_S = 0.5
_PROBE_GAP_GROWTH = 4


class ClientState(Enum):
    SENDING = auto()
    WAITING = auto()
    DONE = auto()
    STOPPED = auto()


class AgentState(Enum):
    SILENT = auto()
    HEARD = auto()
    GONE = auto()


class Closing(NamedTuple):
    """Who closed a connection, and the error if there was one."""

    by: str
    error: str | None = None
    # The client left replies unread. Lint judges whether a fault gave it reason to.
    unread: bool = False


CLIENT_LEFT = Closing("client")
AGENT_LEFT = Closing("agent")
AGENT_MUTE = Closing("agent", "the agent accepted the connection and closed it without a word")
AGENT_RESET = Closing("agent", "the agent reset the connection")
AGENT_DEAF = Closing("agent", "the agent closed the connection")
LONG_COMMAND = Closing("proxy", f"the client sent a line longer than the limit of {MAX_LINE_BYTES:,} bytes")
LONG_REPLY = Closing("proxy", f"the agent sent a line longer than the limit of {MAX_LINE_BYTES:,} bytes")


class Connection:
    def __init__(
        self, traffic: Traffic, faults: LiveFaults, now: Callable[[], float], on_agent_heard: Callable[[float], None]
    ) -> None:
        self.traffic = traffic
        self._faults = faults
        self._now = now
        self._on_agent_heard = on_agent_heard
        self._client = ClientState.SENDING
        self._agent = AgentState.SILENT
        self._closing = CLIENT_LEFT
        self._reading_client = trio.CancelScope()
        self._reading_agent = trio.CancelScope()
        self._probe_at = math.inf
        self._probe_gap = _FIRST_PROBE_S

    @property
    def has_agent(self) -> bool:
        return self._agent is not AgentState.GONE

    async def run(self, on_agent_lost: Callable[[Closing], None]) -> Closing:
        """Relay until both sides are done."""
        traffic = self.traffic
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._serve_client)
            with self._reading_agent:
                await self._read_replies()
            was_heard = self._agent is AgentState.HEARD
            self._agent = AgentState.GONE
            traffic.end_replies(self._now())
            if self._closing is LONG_COMMAND:
                traffic.refuse_oversized_line(self._now())
            if self._closing.by == "agent":
                on_agent_lost(self._closing)
            if self._closing.error:
                self.stop_reading()
            await traffic.to_client.drain()
            traffic.to_client.finish()
        # Closing a socket that holds unread input resets it, which is how a client that never reads shows.
        may_be_unread = self._closing is CLIENT_LEFT and was_heard
        return self._closing._replace(unread=may_be_unread and traffic.to_client.check_for_reset())

    def stop_reading(self) -> None:
        self._client = ClientState.STOPPED
        self._reading_client.cancel()

    async def settle(self) -> None:
        """Wait until the commands that were taken have been answered."""
        await self._wait_for_replies()
        with trio.move_on_after(_NOT_READING_S):
            await self.traffic.to_client.drain()

    def check_on_client(self) -> None:
        to_client = self.traffic.to_client
        is_proxy_ending = self._client is ClientState.STOPPED and not self._closing.error
        if is_proxy_ending and to_client.blocked_for > _NOT_READING_S:
            to_client.abandon()  # Or the agent's replies could not be read.
        is_not_read_from = self._client is not ClientState.SENDING or self.traffic.is_congested
        if to_client.stalled and is_not_read_from:
            self._probe_client()
        else:
            self._probe_at = math.inf

    def _probe_client(self) -> None:
        """Under a stall, a client that has left looks like one that has finished sending, until it is sent a byte."""
        to_client = self.traffic.to_client
        now = trio.current_time()
        if to_client.check_for_reset():
            to_client.abandon(last_words=False)
            self.stop_reading()
            self._give_up_on_agent_soon()
        elif self._probe_at == math.inf:
            self._probe_at = now + self._probe_gap
        elif self._probe_at <= now:
            to_client.probe()
            self._probe_at = math.inf
            self._probe_gap *= _PROBE_GAP_GROWTH

    async def _serve_client(self) -> None:
        with self._reading_client:
            await self._read_commands()
            self._client = ClientState.WAITING
            await self._pass_on_end_of_input()
            self._client = ClientState.DONE
            if self.traffic.to_client.broken:
                self._give_up_on_agent_soon()

    async def _read_commands(self) -> None:
        traffic = self.traffic
        client = traffic.to_client.socket
        while chunk := await receive(client):
            self._faults.from_client(traffic, chunk)
            if traffic.commands.overflowed:
                self._end(LONG_COMMAND)
                return
            if traffic.to_agent.broken:
                self._end(AGENT_DEAF)
                return
            if traffic.is_congested:
                await self._wait_for_room()
        if chunk is None:
            traffic.to_client.broken = True
        traffic.client_finished()

    async def _pass_on_end_of_input(self) -> None:
        traffic = self.traffic
        while traffic.delayed_bytes and self.has_agent:
            await traffic.changed.wait()
        self._faults.end_of_client(traffic)
        # `adb forward` takes a half-close for a close, and would lose the commands or their replies.
        await self._wait_for_replies()
        traffic.to_agent.finish()
        if traffic.commands.overflowed and not traffic.owed:
            self._reading_agent.cancel()
        await traffic.to_agent.drain()

    async def _read_replies(self) -> None:
        traffic = self.traffic
        agent = traffic.to_agent.socket
        while chunk := await receive(agent):
            self._agent = AgentState.HEARD
            t = self._now()
            traffic.from_agent(t, chunk)
            self._on_agent_heard(t)
            if traffic.replies.overflowed:
                self._end(LONG_REPLY)
                return
            if traffic.commands.overflowed and not traffic.owed:
                return
            if traffic.to_client.full:
                await traffic.to_client.wait_for_room()
            if traffic.to_client.broken and self._client is ClientState.DONE:
                self._give_up_on_agent_soon()
        self._judge_end_of_replies(was_reset=chunk is None)

    def _judge_end_of_replies(self, *, was_reset: bool) -> None:
        was_expected = self._client is not ClientState.SENDING and not self.traffic.owed
        if self._agent is AgentState.SILENT and (was_reset or not was_expected):
            self._end(AGENT_MUTE)
        elif not was_expected:
            self._end(AGENT_RESET if was_reset else AGENT_LEFT)

    async def _wait_for_replies(self) -> None:
        """Until none is owed, or the agent has been silent for too long while no fault kept its commands back."""
        traffic = self.traffic
        while traffic.owed and self.has_agent:
            owed = traffic.owed
            is_throttled = traffic.to_agent.paced and traffic.to_agent.queued_bytes
            is_kept_back = traffic.delayed_bytes or is_throttled
            with trio.move_on_after(PATIENCE_S) as patience:
                while traffic.owed == owed and self.has_agent:
                    await traffic.changed.wait()
            if patience.cancelled_caught and not is_kept_back:
                return

    async def _wait_for_room(self) -> None:
        traffic = self.traffic
        while traffic.is_backlogged and self.has_agent:
            await traffic.changed.wait()
        await traffic.to_agent.wait_for_room()
        await traffic.to_client.wait_for_room()
        traffic.client_spoke_at = self._now()

    def _end(self, closing: Closing) -> None:
        """The first error is the one that counts."""
        if not self._closing.error:
            self._closing = closing

    def _give_up_on_agent_soon(self) -> None:
        self._reading_agent.deadline = min(self._reading_agent.deadline, trio.current_time() + PATIENCE_S)
