"""Which channels need their true value again."""

from scproxy.net.restoring import Leftovers


def after_a_faulted_fix():
    leftovers = Leftovers()
    leftovers.sent_faulted("location", b"wrong fix")
    return leftovers


def test_a_channel_is_free_only_once_a_true_value_is_accepted():
    leftovers = after_a_faulted_fix()
    command = object()

    leftovers.sent_true("location", command)
    assert leftovers.lines == {"location": b"wrong fix"}

    leftovers.accepted("location", command)
    assert leftovers.lines == {}


def test_a_true_value_does_not_undo_a_fault_that_follows_it():
    leftovers = after_a_faulted_fix()
    command = object()

    leftovers.sent_true("location", command)
    leftovers.sent_faulted("location", b"another wrong fix")
    leftovers.accepted("location", command)

    assert leftovers.lines == {"location": b"another wrong fix"}
