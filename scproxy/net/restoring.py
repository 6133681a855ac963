"""Putting true values back on an agent, for a proxy that ends and a replay that is cut short."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import trio

from scproxy.errors import NetworkError
from scproxy.net.address import Address
from scproxy.net.sockets import ask, connect
from scproxy.net.tasks import task_group
from scproxy.protocol.lines import is_success, parse
from scproxy.recording import encoding
from scproxy.recording.encoding import encode_line, wire_prefix
from scproxy.recording.writer import RecordingWriter
from scproxy.text import shorten

log = logging.getLogger(__name__)

REPLY_TIMEOUT_S = 2
# An agent that is slow, but answers, gets this long to work off what was sent before the true values.
LONGEST_WIND_DOWN_S = 30
# By now a silent agent has been given up on, so this is a slow one.
_EXPLAIN_AFTER_S = REPLY_TIMEOUT_S + 0.5


class Leftovers:
    """The faulted values that an agent has, or may yet take. No I/O.

    A channel is free of them once the agent has accepted a true value that went out after the last faulted one.
    """

    def __init__(self) -> None:
        # The last faulted value of each channel that is not free.
        self.lines: dict[str, bytes] = {}
        # The command whose acceptance will free the channel.
        self._undoing: dict[str, object] = {}

    def sent_faulted(self, channel: str, line: bytes) -> None:
        self.lines[channel] = line
        self._undoing.pop(channel, None)

    def sent_true(self, channel: str, command: object) -> None:
        """`command` is whatever `accepted` will be given. Leave out one that a faulted value may still overtake."""
        if channel in self.lines:
            self._undoing[channel] = command

    def accepted(self, channel: str, command: object) -> None:
        if self._undoing.get(channel) is command:
            del self._undoing[channel]
            del self.lines[channel]

    def clear(self) -> None:
        self.lines.clear()
        self._undoing.clear()


async def restore(
    agent: Address,
    true_lines: list[bytes],
    left: Mapping[str, bytes],
    *,
    name: str = "",
    behind: bool = False,
    writer: RecordingWriter | None = None,
) -> bool:
    """Deliver the true values, or warn of what is `left`: each channel's faulted value.

    An agent that is `behind` has still to answer earlier commands, which may yet overwrite the true values.
    Returns whether it accepted them.
    """
    try:
        await deliver(agent, true_lines, writer, mark=encoding.RESTORES)
    except NetworkError as error:
        _warn_of(left, name or str(agent), cause=str(error))
        return False
    if behind and left:
        _warn_of(left, name or str(agent), cause="it has still to answer earlier commands")
    return True


def _warn_of(left: Mapping[str, bytes], agent: str, *, cause: str) -> None:
    values = "; ".join(f"{channel} at {shorten(line.decode(errors='replace'), 200)}" for channel, line in left.items())
    log.warning("a fault may be left on %s: %s. It could not be undone: %s", agent, values, cause)


async def deliver(agent: Address, lines: list[bytes], writer: RecordingWriter | None, *, mark: bytes) -> None:
    """Send a few lines on a connection of their own. Raises NetworkError unless the agent accepts them all."""
    if not lines:
        return
    with await connect(agent) as sock:
        if writer:
            writer.event("open", encoding.OWN_CONNECTION, by="proxy")
            _record(writer, encoding.COMMAND, lines, mark)
        replies = await ask(sock, lines, REPLY_TIMEOUT_S)
        if writer:
            _record(writer, encoding.RESPONSE, replies, encoding.SWALLOWED)
            writer.event("close", encoding.OWN_CONNECTION, by="proxy")
    if len(replies) < len(lines):
        raise NetworkError(f"the agent at {agent} did not answer")
    if not all(is_success(parse(reply)) for reply in replies):
        raise NetworkError(f"the agent at {agent} refused the true value")


def _record(writer: RecordingWriter, kind: bytes, lines: list[bytes], mark: bytes) -> None:
    prefix = wire_prefix(writer.now(), encoding.OWN_CONNECTION, kind)
    writer.write(b"".join(encode_line(prefix, line, mark) for line in lines))


@asynccontextmanager
async def saying_why_it_waits() -> AsyncIterator[None]:
    """For the wait before faults can be undone, which would otherwise look like a hang."""

    async def say() -> None:
        await trio.sleep(_EXPLAIN_AFTER_S)
        log.info("waiting up to %d s for the agent to catch up, so that no fault is left on it", LONGEST_WIND_DOWN_S)

    async with task_group() as nursery:
        nursery.start_soon(say)
        yield
