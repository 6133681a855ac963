"""A replay's connection to the agent: the handshake, and commands pipelined ahead of their replies."""

import re
import socket
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

import trio

from scproxy.errors import NetworkError
from scproxy.histogram import Histogram
from scproxy.net.address import Address
from scproxy.net.outlet import Outlet
from scproxy.net.sockets import AGENT_HINT, ask, connect, receive
from scproxy.net.tasks import Signal, task_group
from scproxy.protocol.fields import AGENT_VERSION, missing_channels
from scproxy.protocol.lines import OK, Framer, is_blank, is_refusal, is_success, parse
from scproxy.text import shorten

_PING = b'{"cmd":"ping"}'
_CAPABILITIES = b'{"cmd":"capabilities"}'
MAX_IN_FLIGHT = 512
# Commands that a fault holds back have not reached the agent, so more of them may wait.
_MAX_HELD_BACK = 65_536
_MAX_REFUSAL_KINDS = 20
_VERSION = re.compile(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(-)?", re.ASCII)

# Takes the parsed reply to a command that is not part of the run.
OnReply = Callable[[Any], None]


class ConnectionLostError(NetworkError):
    """The agent went away or fell silent, which --reconnect can outlast."""


@dataclass
class Replies:
    """What the agent said to the run's commands, over all connections."""

    times: Histogram = field(default_factory=Histogram)
    reasons: Counter[str] = field(default_factory=Counter)

    @property
    def refused(self) -> int:
        return self.reasons.total()

    def refuse(self, reply: Any, line: bytes) -> None:
        reason = str(reply.get("error")) if is_refusal(reply) else f"malformed reply: {line.decode(errors='replace')}"
        reason = shorten(reason, 200)
        self.reasons[reason if reason in self.reasons or len(self.reasons) < _MAX_REFUSAL_KINDS else "other"] += 1


class AgentLink:
    def __init__(self, outlet: Outlet, lacks: set[str], replies: Replies) -> None:
        self.outlet = outlet
        self.lacks = lacks
        self._replies = replies
        # When each unanswered command was sent, and who wants its reply.
        self._in_flight: deque[tuple[float, OnReply | None]] = deque()
        self._unsent: list[bytes] = []
        self._progress_at = 0.0
        self.replied = Signal()

    @property
    def has_room(self) -> bool:
        waiting = len(self._in_flight)
        return waiting < MAX_IN_FLIGHT or (waiting < _MAX_HELD_BACK and self.outlet.holding_back)

    def send(self, line: bytes, delay: float = 0, on_reply: OnReply | None = None) -> None:
        """Queue a whole line. Call `flush` before any await."""
        self._in_flight.append((time.perf_counter() + delay, on_reply))
        if delay:
            self.flush()
            self.outlet.put(line, trio.current_time() + delay)
        else:
            self._unsent.append(line)

    def flush(self) -> None:
        if self._unsent:
            self.outlet.put(b"".join(self._unsent))
            self._unsent.clear()

    async def drain(self) -> None:
        self.flush()
        while self._in_flight:
            await self.replied.wait()

    async def answers_ping(self) -> bool:
        answers: list[Any] = []
        self.send(_PING + b"\n", on_reply=answers.append)
        await self.drain()
        return is_success(answers[0])

    async def read_replies(self, sock: socket.socket, address: Address) -> NoReturn:
        framer = Framer()
        while not framer.overflowed and (chunk := await receive(sock)):
            now = time.perf_counter()
            for line in framer.feed(chunk):
                if self._in_flight and not is_blank(line):
                    self._progress_at = now
                    sent_at, on_reply = self._in_flight.popleft()
                    if on_reply:
                        on_reply(parse(line))
                        continue
                    self._replies.times.add(now - sent_at)
                    if line != OK and not is_success(reply := parse(line)):
                        self._replies.refuse(reply, line)
            self.replied.notify()
        raise ConnectionLostError(f"lost the connection to the agent at {address}; did the app crash or restart?")

    async def watch(self, timeout: float, address: Address) -> NoReturn:
        while True:
            await trio.sleep(min(timeout / 4, 0.25))
            now = time.perf_counter()
            if self.outlet.holding_back and self.outlet.paced:  # Under a pace, when a line leaves is not known.
                self._progress_at = now
            if self._in_flight and now - max(self._progress_at, self._in_flight[0][0]) > timeout:
                raise ConnectionLostError(
                    f"the agent at {address} sent no reply for {timeout:g} s; if it is only slow, raise --timeout"
                )


@asynccontextmanager
async def open_agent_link(address: Address, timeout: float, replies: Replies) -> AsyncIterator[AgentLink]:
    try:
        sock = await connect(address)
    except NetworkError as error:
        raise ConnectionLostError(str(error)) from None
    with sock:
        _check_greeting(await _ask_one(sock, _PING, timeout, address), address)
        lacks = missing_channels(await _ask_one(sock, _CAPABILITIES, timeout, address))
        async with task_group() as nursery:
            link = AgentLink(Outlet(sock, nursery), lacks, replies)
            nursery.start_soon(link.read_replies, sock, address)
            nursery.start_soon(link.watch, timeout, address)
            yield link


async def _ask_one(sock: socket.socket, line: bytes, timeout: float, address: Address) -> Any:
    if not (replies := await ask(sock, [line], timeout)):
        raise ConnectionLostError(f"the agent at {address} did not answer {parse(line)['cmd']}; {AGENT_HINT}")
    return parse(replies[0])


def _check_greeting(reply: Any, address: Address) -> None:
    version = str(reply.get("version")) if is_success(reply) else ""
    if not _rank(version):
        raise NetworkError(f"{address} did not answer ping with a version; is it a SensorChaos agent?")
    if _rank(version) < _rank(AGENT_VERSION):
        raise NetworkError(f"the agent at {address} is version {version}; upgrade it to {AGENT_VERSION} or later")


def _rank(version: str) -> tuple[int, ...]:
    """Semantic-version order, in which a pre-release comes before its release. Empty for junk."""
    match = _VERSION.match(version)
    return (*(int(part or 0) for part in match.groups()[:3]), not match[4]) if match else ()
