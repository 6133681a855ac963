"""The life of one proxied connection: two pumps, half-closes, and the ways in which it ends."""

import socket
from collections.abc import Callable
from typing import Any

import trio

from scproxy.net.conversation import Conversation
from scproxy.net.sockets import AGENT_HINT, has_failed, receive, take_ready
from scproxy.net.tasks import Signal, task_group
from scproxy.protocol.lines import MAX_LINE_BYTES

# How long the agent gets to finish once nobody is left to read its replies.
_ORPHAN_GRACE_S = 2


class Connection:
    def __init__(
        self, conversation: Conversation, client: socket.socket, agent: socket.socket, warn: Callable[[str], None]
    ) -> None:
        self.conversation = conversation
        self._client, self._agent, self._warn = client, agent, warn
        self._reading_client, self._reading_agent = trio.CancelScope(), trio.CancelScope()
        self._client_done = trio.Event()
        self._replied = Signal()
        self._closed_by = "client"
        self._heard = self._client_reset = False
        # Why the connection ended, unless the client simply finished.
        self._error: str | None = None

    async def run(self) -> dict[str, Any]:
        """Relay until both sides are done, and return the details for the `close` event."""
        async with task_group() as nursery:
            nursery.start_soon(self._pump_commands)
            with self._reading_agent:
                await self._pump_replies()
            self.conversation.agent_ended()
            if self.conversation.commands.overflowed:
                self.conversation.refuse_oversized_line()
            if self._error:
                self._reading_client.cancel()
            await self.conversation.to_client.drain()
            self.conversation.to_client.finish()
            await self._client_done.wait()
        details: dict[str, Any] = {"by": self._closed_by} | ({"error": self._error} if self._error else {})
        # Closing a socket that holds unread input resets it, which is how a client that never reads shows.
        reset = self._client_reset or self.conversation.to_client.broken or has_failed(self._client)
        return details | ({"unread": True} if reset and self._heard and self._closed_by == "client" else {})

    async def settle(self) -> None:
        """Take no more commands, and wait until those taken have been answered."""
        self._reading_client.cancel()
        while self.conversation.owed and not self.conversation.to_client.closed:
            await self._replied.wait(trio.current_time() + 0.05)
        await self.conversation.to_client.drain()

    async def _pump_commands(self) -> None:
        conversation = self.conversation
        with self._reading_client:
            while chunk := await receive(self._client):
                conversation.from_client(chunk)
                if conversation.commands.overflowed:
                    self._error = f"the client sent a line longer than the limit of {MAX_LINE_BYTES:,} bytes"
                    self._closed_by = "proxy"
                    break
                if conversation.to_agent.broken:
                    self._error = self._error or "the agent closed the connection"
                    break
                if conversation.is_congested:
                    await self._wait_for_room()
                elif conversation.owed == 1:
                    self._relay_prompt_reply()
            self._client_reset = chunk is None
            conversation.client_ended()
            conversation.to_agent.finish()
            if conversation.commands.overflowed and not conversation.owed:
                self._reading_agent.cancel()
            await conversation.to_agent.drain()
            if self._client_reset or conversation.to_client.broken:
                self._orphan()
        self._client_done.set()

    def _relay_prompt_reply(self) -> None:
        """A local agent has often answered already, and looking now saves a pass of the event loop."""
        conversation = self.conversation
        if not (conversation.replies.partial or conversation.to_client.full) and (chunk := take_ready(self._agent)):
            self._heard = True
            conversation.from_agent(chunk)

    async def _wait_for_room(self) -> None:
        conversation = self.conversation
        while conversation.is_congested and not conversation.to_client.closed:
            await conversation.to_agent.wait_for_room()
            await conversation.to_client.wait_for_room()
            if conversation.is_congested:
                await self._replied.wait(trio.current_time() + 1)
        await conversation.to_agent.wait_for_room()
        conversation.client_spoke_at = conversation.writer.now()

    async def _pump_replies(self) -> None:
        conversation = self.conversation
        while chunk := await receive(self._agent):
            self._heard = True
            conversation.from_agent(chunk)
            self._replied.notify()
            if conversation.replies.overflowed:
                self._error = f"the agent sent a line longer than the limit of {MAX_LINE_BYTES:,} bytes"
                return
            if conversation.commands.overflowed and not conversation.owed:
                return
            if conversation.to_client.full:
                await conversation.to_client.wait_for_room()
            if conversation.to_client.broken and self._client_done.is_set():
                self._orphan()
        if self._error or (
            conversation.to_agent.closed and not conversation.owed and (self._heard or chunk is not None)
        ):
            return
        self._closed_by = "agent"
        if not self._heard:
            self._error = f"the agent accepted the connection and closed it without a word; {AGENT_HINT}"
        elif chunk is None:
            self._error = "the agent reset the connection"
        else:
            self._warn("the agent closed its side; did the app stop?")

    def _orphan(self) -> None:
        self._reading_agent.deadline = min(self._reading_agent.deadline, trio.current_time() + _ORPHAN_GRACE_S)
