"""The control port of `record` and `replay`, and its client.

A request is `{"cmd": ACTION, "arg": TEXT}`. The first line that is not JSON closes the connection,
so a web page cannot drive the port with an HTTP request.
"""

import math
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
# Waits until an action has had its effect, and gives any further keys of the reply.
Settle = Callable[[str], Awaitable[dict[str, Any]]]
WAITING_ACTIONS = ("play_until", "wait", "finish", "quit")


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
    address: Address | None, control: Control, settle: Settle | None = None
) -> AsyncIterator[Address | None]:
    """A connection's requests are carried out in turn, each once the one before it has been answered."""
    unanswered = 0
    answered = Signal()

    async def carry_out(action: str, argument: str) -> bytes:
        nonlocal unanswered
        unanswered += 1
        try:
            control(action, argument)
            further_keys = await settle(action) if settle else {}
            reply = {"ok": True, **further_keys}
        except ScproxyError as error:
            reply = {"ok": False, "error": str(error), "exit_code": error.exit_code}
        finally:
            unanswered -= 1
            answered.notify()
        return orjson.dumps(reply | {"status": control("status", "")})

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


async def send_control(address: Address, action: str, argument: str) -> dict[str, Any]:
    """Run an action in another process, and return its reply."""
    hint = "use the address from the `control on` line of a record or replay started with --control"
    request = orjson.dumps({"cmd": _as_text(action), "arg": _as_text(argument)})
    timeout = math.inf if action in WAITING_ACTIONS else _TIMEOUT_S
    with await connect(address, peer="a control port", hint=hint) as sock:
        replies = await ask(sock, [request], timeout)
    reply: dict[str, Any] = parse(replies[0]) if replies else {}
    if not _is_control_reply(reply):
        raise NetworkError(f"{address} does not answer as a control port; {hint}")
    if not reply.get("ok"):
        kind = NetworkError if reply.get("exit_code") == NetworkError.exit_code else InputError
        raise kind(str(reply.get("error")))
    return reply


def _is_control_reply(reply: object) -> bool:
    status = reply.get("status") if isinstance(reply, dict) else None
    return isinstance(status, dict) and "mode" in status
