"""What a target has still to get and to answer."""

import pytest

from scproxy.player.account import Account, Due, Moment, NotSent, Sent
from scproxy.player.pending import Pending
from scproxy.protocol.lines import OK


def pending_with(fixes, *, is_bridge=False):
    """Returns it with the events of its account."""
    events = []
    account = Account(lambda: Moment(99, 99), on_failure=pytest.fail)
    account.readers.append(events.append)
    pending = Pending(account, 0, "target", asks_status=False, is_bridge=is_bridge)
    for t in range(fixes):
        pending.put(Due(t, t, "location", b"fix %d" % t, b"fix %d" % t))
    return pending, events


@pytest.mark.parametrize(("seconds", "is_bridge", "window"), [(0.1, True, 512), (2, True, 8), (2, False, 512)])
def test_only_a_slow_bridge_is_given_few_commands_at_a_time(seconds, is_bridge, window):
    pending, _ = pending_with(1200, is_bridge=is_bridge)
    for now in range(1, 600):
        pending.take(now, 0)
        pending.answer(OK, pending.oldest_in_flight.sent_at + seconds)
    pending.take(600, 0)
    assert pending.in_flight == window


def test_a_new_connection_gets_the_state_and_then_all_that_was_not_answered():
    pending, _ = pending_with(4)
    pending.take(0, 0)
    pending.answer(OK, 0)
    pending.answer(OK, 0)
    pending.rewind()
    assert pending.moment() == (2, 2)
    assert pending.take(0, 0) == b"fix 1\nfix 2\nfix 3\n"


def test_giving_up_tells_what_went_out_from_what_never_did():
    pending, events = pending_with(10, is_bridge=True)
    pending.take(0, 0)
    pending.rewind()
    pending.give_up()
    assert [type(event) for event in events] == [Sent] * 8 + [NotSent] * 2
    assert pending.moment() == (99, 99)
