"""A connection to a browser's DevTools protocol.

It uses the protocol layer of `websockets` on our own socket, so that sending needs no await. Commands
therefore leave in the order in which they are written, which setting up a waiting tab depends on.
"""

import http.client
import itertools
import json
import math
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import orjson
import trio
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from scproxy.bridges.driver import ANSWER_TIMEOUT_S
from scproxy.errors import NetworkError
from scproxy.net.address import Address
from scproxy.net.outlet import Outlet
from scproxy.net.sockets import CHUNK_BYTES, CONNECT_TIMEOUT_S, connect, receive
from scproxy.net.tasks import Signal, move_on_after_awake, task_group

Json = dict[str, Any]
_Then = Callable[["DevToolsCall"], None]

_PEER = "a browser's debugging port"


@dataclass
class DevToolsCall:
    """A command on its way. Once `done`, it has a `result` or an `error`."""

    session: str | None
    then: _Then | None
    done: bool = False
    result: Json = field(default_factory=dict)
    error: str | None = None


class DevTools:
    """Sends commands to a browser, and passes on its answers and events."""

    def __init__(self, address: Address, protocol: ClientProtocol, outlet: Outlet) -> None:
        self._address = address
        self._protocol = protocol
        self._outlet = outlet
        self._ids = itertools.count(1)
        self._calls: dict[int, DevToolsCall] = {}
        self._changed = Signal()
        # Why nothing more can be played. Whoever waits gets it as an error.
        self._failure: str | None = None
        # Takes an event's name, its parameters and its session, which is "" for the browser's own.
        self.on_event: Callable[[str, Json, str], None] | None = None

    def send(self, method: str, params: Json, session: str | None = None, then: _Then | None = None) -> DevToolsCall:
        """Send a command now. `then` is called with its outcome."""
        number = next(self._ids)
        call = DevToolsCall(session, then)
        command = {"id": number, "method": method, "params": params}
        if session:
            command["sessionId"] = session
        if self._protocol.state is State.OPEN:
            self._calls[number] = call
            self._protocol.send_text(orjson.dumps(command))
            self._flush()
        return call

    def fail(self, cause: str) -> None:
        """Nothing more can be played. The first cause is the one that is told."""
        self._failure = self._failure or cause
        self._changed.notify()

    async def answered(self, calls: list[DevToolsCall], seconds: float = math.inf) -> bool:
        return await self.wait(lambda: all(call.done for call in calls), seconds)

    async def check_alive(self) -> None:
        """The browser answers this itself, however busy its pages are."""
        async with move_on_after_awake(ANSWER_TIMEOUT_S):
            await self.answered([self.send("Browser.getVersion", {})])
            return
        raise NetworkError(f"the browser at {self._address} has not answered for {ANSWER_TIMEOUT_S} s")

    async def wait(self, condition: Callable[[], bool], seconds: float = math.inf) -> bool:
        """Whether the browser's messages make `condition` true in time."""
        deadline = trio.current_time() + seconds
        while not self._failure:
            if condition():
                return True
            if trio.current_time() >= deadline:
                return False
            await self._changed.wait(deadline)
        raise NetworkError(self._failure)

    async def read(self, sock: socket.socket, lifetime: trio.CancelScope) -> None:
        self._flush()
        with lifetime:
            while not self._protocol.handshake_exc:
                chunk = await receive(sock)
                if not chunk:
                    break
                self._take(chunk)
        self.fail(f"the browser at {self._address} has closed")

    def _take(self, chunk: bytes) -> None:
        self._protocol.receive_data(chunk)
        for event in self._protocol.events_received():
            if isinstance(event, Frame) and event.opcode is Opcode.TEXT:  # The browser splits no message.
                # Not orjson: a page's title or console line may hold half a surrogate pair.
                self._dispatch(json.loads(bytes(event.data).decode(errors="replace")))
        self._flush()
        self._changed.notify()

    def _flush(self) -> None:
        self._outlet.put(b"".join(self._protocol.data_to_send()))

    def _dispatch(self, message: Json) -> None:
        if "id" in message:
            self._conclude(message["id"], message)
            return
        if message["method"] == "Target.detachedFromTarget":  # That session will never answer.
            for number, call in list(self._calls.items()):
                if call.session == message["params"]["sessionId"]:
                    self._conclude(number, {})
        if self.on_event:
            self.on_event(message["method"], message.get("params", {}), message.get("sessionId", ""))

    def _conclude(self, number: int, reply: Json) -> None:
        if call := self._calls.pop(number, None):
            call.done = True
            call.result = reply.get("result", {})
            call.error = reply.get("error", {}).get("message")
            if call.then:
                call.then(call)


def _socket_path(address: Address, host: str) -> str | None:
    """Ask a debugging port where its WebSocket is. None if something else has the port."""
    with closing(http.client.HTTPConnection(*address, timeout=CONNECT_TIMEOUT_S)) as connection:
        try:
            connection.request("GET", "/json/version", headers={"Host": host})
            version = orjson.loads(connection.getresponse().read(CHUNK_BYTES))
            path = urlsplit(version["webSocketDebuggerUrl"]).path
        except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError, AttributeError):
            return None
    return str(path) if path.startswith("/devtools/browser") else None


@asynccontextmanager
async def open_devtools(address: Address) -> AsyncIterator[DevTools]:
    """The connection outlasts a cancelled body, which can then still take down what it set up."""
    hint = (
        f"start Chrome with --remote-debugging-port={address.port} and a --user-data-dir of its own, "
        "or let scproxy start one with --to chrome=URL"
    )
    host = f"localhost:{address.port}"  # The browser turns away any other name, whatever route led to it.
    with await connect(address, _PEER, hint) as sock:
        path = await trio.to_thread.run_sync(_socket_path, address, host, abandon_on_cancel=True)
        if not path:
            raise NetworkError(f"{address} does not answer as {_PEER}; {hint}")
        protocol = ClientProtocol(parse_uri(f"ws://{host}{path}"), max_size=None)
        protocol.send_request(protocol.connect())
        async with task_group() as nursery:
            devtools = DevTools(address, protocol, Outlet(sock, nursery))
            reading = trio.CancelScope(shield=True)
            nursery.start_soon(devtools.read, sock, reading)
            try:
                with suppress(NetworkError):
                    await devtools.wait(lambda: protocol.state is State.OPEN, CONNECT_TIMEOUT_S)
                if protocol.state is not State.OPEN:
                    raise NetworkError(f"the browser at {address} did not let us attach; {hint}")
                yield devtools
            finally:
                reading.cancel()
