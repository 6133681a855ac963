"""The control port of `record` and `replay`, and its client.

A request is `{"cmd": ACTION, "arg": TEXT}`. The first line that is not JSON closes the connection,
so a web page cannot drive the port with an HTTP request.
"""

import math
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

import orjson
import trio

from scproxy.errors import InputError, NetworkError, ScproxyError
from scproxy.net.address import Address
from scproxy.net.server import LineReply, open_line_server
from scproxy.net.sockets import ask, connect
from scproxy.net.tasks import Signal
from scproxy.protocol.lines import UNREADABLE, parse, refusal
from scproxy.text import unicode_text, unknown_choice

_TIMEOUT_S = 5

Control = Callable[[str, str], dict[str, Any]]
# Runs an action, waits until it has had its effect, and gives any further keys of the reply.
WaitingControl = Callable[[str, str], Awaitable[dict[str, Any]]]
_WAITING_ACTIONS = ("play_until", "wait", "finish", "quit", "together")
_HINT = "use the address from the `control on` line of a record or replay started with --control"


class UnknownActionError(InputError):
    """The first word is no action at all."""


class Handler(NamedTuple):
    """What carries out one action."""

    run: Callable[..., object]
    # How usage names its argument; empty if it takes none.
    argument: str = ""


def _as_text(argument: object) -> str:
    return "" if argument is None else unicode_text(str(argument))


def dispatch(actions: Mapping[str, Handler], name: str, argument: object) -> None:
    """Run one action. `status` is always there, and changes nothing."""
    actions = {"status": Handler(lambda: None), **actions}
    if name not in actions:
        raise UnknownActionError(unknown_choice("action", name, actions))
    run, usage = actions[name]
    text = _as_text(argument).strip()
    if usage and not text:
        raise InputError(f"{name} needs {usage} after it")
    if text and not usage:
        raise InputError(f"{name} takes nothing after it")
    if usage:
        run(text)
    else:
        run()


@asynccontextmanager
async def open_control_port(
    address: Address | None, control: Control, waiting_control: WaitingControl | None = None
) -> AsyncIterator[Address | None]:
    """A connection's requests are carried out in turn, each once the one before it has been answered."""
    unanswered = 0
    answered = Signal()

    async def carry_out(action: str, argument: str) -> bytes:
        nonlocal unanswered
        unanswered += 1
        status = None
        try:
            reply: dict[str, Any] = {"ok": True}
            if waiting_control:
                reply |= await waiting_control(action, argument)
            else:
                status = control(action, argument)  # It may hold more than `status` gives, such as a route.
        except ScproxyError as error:
            reply = {"ok": False, "error": str(error), "exit_code": error.exit_code}
        finally:
            unanswered -= 1
            answered.notify()
        return orjson.dumps(reply | {"status": status or control("status", "")})

    def answer(line: bytes) -> LineReply | None:
        request = parse(line)
        if request is UNREADABLE:
            return None
        if not isinstance(request, dict):
            return refusal('a request is {"cmd": ACTION, "arg": TEXT}')
        return partial(carry_out, str(request.get("cmd")), _as_text(request.get("arg")))

    if address is None:
        yield None
        return
    if not address.is_loopback:
        raise InputError(f"the control port stays on loopback, so it cannot use {address}; give a bare port")
    async with open_line_server(address, answer) as bound:
        try:
            yield bound
        finally:
            with trio.move_on_after(_TIMEOUT_S):  # Whoever waits for the end of the run gets to hear of it.
                while unanswered:
                    await answered.wait()


class ControlClient:
    """A connection to the control port of another process."""

    def __init__(self, sock: socket.socket, address: Address) -> None:
        self._socket = sock
        self._address = address

    async def ask(self, action: str, argument: str, *, timeout: float = math.inf) -> dict[str, Any]:
        """Run an action there, and return its reply."""
        request = orjson.dumps({"cmd": _as_text(action), "arg": _as_text(argument)})
        replies = await ask(self._socket, [request], timeout)
        reply: dict[str, Any] = parse(replies[0]) if replies else {}
        if not _is_control_reply(reply):
            raise NetworkError(f"{self._address} does not answer as a control port; {_HINT}")
        if not reply.get("ok"):
            kind = NetworkError if reply.get("exit_code") == NetworkError.exit_code else InputError
            raise kind(str(reply.get("error")))
        return reply


@asynccontextmanager
async def connect_to_control(address: Address) -> AsyncIterator[ControlClient]:
    with await connect(address, peer="a control port", hint=_HINT) as sock:
        yield ControlClient(sock, address)


async def send_control(address: Address, action: str, argument: str) -> dict[str, Any]:
    """Run one action in another process, and return its reply."""
    async with connect_to_control(address) as client:
        return await client.ask(action, argument, timeout=math.inf if action in _WAITING_ACTIONS else _TIMEOUT_S)


def _is_control_reply(reply: object) -> bool:
    status = reply.get("status") if isinstance(reply, dict) else None
    return isinstance(status, dict) and "mode" in status
