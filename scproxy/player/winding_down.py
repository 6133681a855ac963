"""Ends a source that was cut short, or has failed, on one target: undoes what faults left, and settles the rest."""

import trio

from scproxy.faults.outcomes import ConnectionState
from scproxy.net import restoring
from scproxy.net.address import Address
from scproxy.net.tasks import Signal, awake_step
from scproxy.player.account import Account, Restated
from scproxy.player.link import Link

# How long replies are waited for, where there is no fault to undo.
_LAST_REPLIES_S = 2


async def wind_down(link: Link, true_lines: dict[str, bytes], account: Account, changed: Signal) -> None:
    """`true_lines` has the last value of each channel, free of faults. `changed` is notified at each reply."""
    link.pending.give_up()
    left = link.pending.faulted_lines()
    if link.endpoint and left:
        lines = {channel: true_lines[channel] for channel in left if channel in true_lines}
        if link.state == "connected":
            await _restore_in_turn(link, lines)
        if link.pending.faulted_lines():
            await _restore_on_a_new_connection(link, link.endpoint.address, lines, left, account)
    else:
        await _hear_last_replies(link, changed)
    link.hang_up()


async def _hear_last_replies(link: Link, changed: Signal) -> None:
    """The target is going to take what is on its way, so that should not count as unanswered."""
    link.follow(ConnectionState())
    with trio.move_on_after(_LAST_REPLIES_S):
        while _is_working_off(link):
            await changed.wait()


async def _restore_in_turn(link: Link, lines: dict[str, bytes]) -> None:
    """Behind whatever is still on its way."""
    link.follow(ConnectionState())
    link.put_true_values(lines)
    link.flush()
    with trio.move_on_after(restoring.LONGEST_WIND_DOWN_S):
        async with restoring.saying_why_it_waits():
            while _is_working_off(link):
                await awake_step()


async def _restore_on_a_new_connection(
    link: Link, address: Address, lines: dict[str, bytes], left: dict[str, bytes], account: Account
) -> None:
    is_behind = link.pending.has_values_in_flight
    link.hang_up()
    if await restoring.restore(address, [*lines.values()], left, name=link.name, behind=is_behind):
        for channel, line in lines.items():
            account.add(Restated(*account.now(), link.number, channel, line, "restore"))
    link.pending.forget_faults(lines)


def _is_working_off(link: Link) -> bool:
    is_answering = link.state == "connected" and link.silent_for <= restoring.REPLY_TIMEOUT_S
    return is_answering and not link.pending.is_empty
