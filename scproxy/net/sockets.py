"""Listening, connecting and reading, with every errno turned into a message here.

Sockets are the standard library's, non-blocking, and waited on through trio. That saves a trip through
the scheduler for each read and write, which is most of what a relay costs.
"""

import errno
import ipaddress
import logging
import os
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn

import trio

from scproxy.errors import NetworkError
from scproxy.net.address import Address
from scproxy.net.tasks import first_failure
from scproxy.protocol.lines import Framer, is_blank, join

log = logging.getLogger(__name__)

CHUNK_BYTES = 64 * 1024
CONNECT_TIMEOUT_S = 5
_BACKLOG = 4096
_ACCEPT_RETRY_S = 0.1
_LINGER_S = 2
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)

AGENT_HINT = "is the app running, and for Android, is `adb forward tcp:19847 tcp:19847` set up?"


class UnreachableError(NetworkError):
    """Nothing answers at an address. `cause` is the message without its hint."""

    def __init__(self, cause: str, hint: str) -> None:
        super().__init__(f"{cause}; {hint}")
        self.cause = cause


def _resolve(address: Address) -> list[tuple[socket.AddressFamily, Any]]:
    """IPv4 first, because that is where clients look for `localhost`."""
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    places = [(family, where) for family, _, _, _, where in found]
    return sorted(places, key=lambda place: place[0] != socket.AF_INET)


def _try_binding(family: socket.AddressFamily, host: str, port: int) -> None:
    with socket.socket(family) as probe:
        if os.name == "posix":
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((host, port))


def listen(address: Address) -> socket.socket:
    try:
        family, where = _resolve(address)[0]
        if sys.platform != "linux":
            # Elsewhere a loopback bind silently hides another program's wildcard bind on that port.
            _try_binding(family, "", address.port)
        listener = socket.create_server(where, family=family, backlog=_BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cause = "the port is already in use; stop the program that has it, or choose another port"
        else:
            cause = f"{_reason(error)}; choose another address"
        raise NetworkError(f"cannot listen on {address}: {cause}") from None
    listener.setblocking(False)
    if not bound_address(listener).is_loopback:
        log.warning("%s is open beyond loopback, and the protocol has no authentication", bound_address(listener))
    return listener


def bound_address(listener: socket.socket) -> Address:
    return Address(*listener.getsockname()[:2])


def would_reach(target: Address, listener: Address) -> bool:
    """Whether connecting to `target` arrives at a listener on `listener`."""
    if target.port != listener.port or not target.port:
        return False
    with suppress(OSError):
        _, bound_to = _resolve(listener)[0]
        own = ipaddress.ip_address(bound_to[0])
        for family, where in _resolve(target):
            host = ipaddress.ip_address(where[0])
            host = getattr(host, "ipv4_mapped", None) or host
            if host == own or (host.is_unspecified and own.is_loopback):
                return True
            if own.is_unspecified and own.version == host.version:
                _try_binding(family, where[0], 0)  # Succeeds only for an address of this machine.
                return True
    return False


async def accept_forever(
    listener: socket.socket, handle: Callable[[socket.socket], Awaitable[None]], nursery: trio.Nursery
) -> NoReturn:
    warned = False
    while True:
        await trio.lowlevel.wait_readable(listener)
        try:
            while True:
                sock, _ = listener.accept()
                nursery.start_soon(handle, _prepared(sock))
        except OSError as error:  # Nobody else is waiting, or that client has already gone.
            if error.errno in _OUT_OF_RESOURCES:
                if not warned:
                    log.warning("new connections have to wait: %s", _reason(error))
                warned = True
                await trio.sleep(_ACCEPT_RETRY_S)


async def connect(address: Address, peer: str = "the agent", hint: str = AGENT_HINT) -> socket.socket:
    cause = f"no answer in {CONNECT_TIMEOUT_S} s"
    try:
        with trio.move_on_after(CONNECT_TIMEOUT_S):
            stream = await trio.open_tcp_stream(address.host, address.port)
            return _prepared(socket.socket(fileno=stream.socket.detach()))
    except OSError as error:
        first = first_failure(error.__cause__ or error)
        cause = _reason(first)
        if getattr(first, "errno", None) in _OUT_OF_RESOURCES:
            remedy = "close some connections, or raise the limit with `ulimit -n`"
            raise NetworkError(f"cannot connect to {peer} at {address} ({cause}); {remedy}") from None
    raise UnreachableError(f"cannot connect to {peer} at {address} ({cause})", hint)


def _prepared(sock: socket.socket) -> socket.socket:
    sock.setblocking(False)
    with suppress(OSError):  # A peer that has already gone shows at the first read.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def _reason(error: BaseException) -> str:
    number = getattr(error, "errno", None) or 0
    if sys.platform == "win32" and errno.errorcode.get(number, "").startswith("WSA"):
        import ctypes  # Python has no text for the errors of Windows' sockets.

        return ctypes.FormatError(number).strip().removesuffix(".").lower()
    text = getattr(error, "strerror", None) or str(error)
    return text.rpartition(": ")[2].lower()  # trio puts the address in front.


async def receive(sock: socket.socket) -> bytes | None:
    """The next bytes; empty at the end of input, and None when the connection broke."""
    while True:
        await trio.lowlevel.wait_readable(sock)
        try:
            return sock.recv(CHUNK_BYTES)
        except BlockingIOError:
            continue
        except OSError:
            return None


def acknowledge_at_once(sock: socket.socket) -> None:
    """Until our next write, where the system can.

    A peer without TCP_NODELAY keeps each reply back until the one before it is acknowledged, which may take 40 ms.
    If it crashes meanwhile, those replies are lost, and it seems to have crashed at an earlier command.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def has_failed(sock: socket.socket) -> bool:
    return bool(sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))


async def linger(sock: socket.socket) -> None:
    """Say goodbye and read on for a moment: closing on unread input would discard our last bytes."""
    with suppress(OSError), trio.move_on_after(_LINGER_S):
        sock.shutdown(socket.SHUT_WR)
        while await receive(sock):
            pass


async def ask(sock: socket.socket, lines: list[bytes], timeout: float) -> list[bytes]:
    """Send a few lines and return their replies; fewer if the peer closes or takes too long."""
    framer = Framer()
    replies: list[bytes] = []
    unsent = join(lines)
    with suppress(OSError), trio.move_on_after(timeout):
        while unsent:
            await trio.lowlevel.wait_writable(sock)
            unsent = unsent[sock.send(unsent) :]
        while len(replies) < len(lines) and not framer.overflowed:
            chunk = await receive(sock)
            if not chunk:
                break
            replies += [line for line in framer.feed(chunk) if not is_blank(line)]
    return replies
