"""Which place a time or a note means to `play_until` and `seek`."""

import pytest

import scproxy
from tests.player.helpers import GATES


@pytest.fixture
def looped():
    with scproxy.Replay(GATES, to="sim", speed="max", loop=2) as replay:
        yield replay


def place(replay):
    status = replay.control("status")
    return status["pass"], status["position_s"]


def test_what_reads_as_a_time_is_never_a_note():
    with scproxy.Replay(scproxy.route("goto 1,1\nwait 8\nnote 2\nwait 1"), to="sim", speed="max") as replay:
        replay.play_until(2)
        assert place(replay) == (1, 2)
        replay.play_until(4)
        replay.seek("2")
        assert place(replay) == (1, 2)


def test_play_until_takes_the_next_note_also_in_a_later_pass(looped):
    for expected in [(1, 20), (1, 40), (2, 20), (2, 40), (2, 40)]:
        looped.play_until("gate")
        assert place(looped) == expected
    looped.play_until(41)
    with pytest.raises(scproxy.InputError, match="past 40 s"):
        looped.play_until("gate")


def test_after_a_seek_back_the_first_note_is_the_next_again(looped):
    looped.play_until("gate")
    looped.seek(0)
    looped.play_until("gate")
    assert place(looped) == (1, 20)


def test_seek_takes_the_next_note_and_then_starts_over(looped):
    for expected in [20, 40, 20]:
        looped.seek("gate")
        assert place(looped) == (1, expected)
    looped.play_until("gate")
    assert place(looped) == (1, 40)


def test_a_note_that_was_written_during_the_run_counts(looped):
    looped.play_until(7.5)
    looped.control("note", "odd")
    looped.play_until(30)
    looped.seek("odd")
    assert place(looped) == (1, 7.5)
    looped.play_until("odd")
    assert place(looped) == (2, 7.5)
