"""A recording's two sides: what the client sent and got back, and what the agent got and answered."""

import base64
from pathlib import Path

import pytest

from scproxy.recording.reader import Follower, Recording
from scproxy.recording.tally import Fate, RecordingTally, fate_of, tally_recording
from scproxy.recording.time_zero import encode_time_zero
from tests.support import OK, PING, ROOT, encode, fix, reading

BUSY = {"ok": False, "error": "busy"}
SUPERSEDED = {"ok": True, "superseded": True}
CLOCK = {"cmd": "clock", "unix_ms": 5, "running": True}


def line(kind, t, message, **marks):
    return {"t": t, "conn": 1, "kind": kind, "msg": message, **marks}


def exchange(t, message, reply=OK, **marks):
    return [line("command", t, message, **marks), line("response", t, reply)]


def recording(*events, **header):
    path = Path("run.jsonl")
    path.write_bytes(encode({"scproxy": 1, **header}, *events, {"t": 99, "kind": "end"}))
    return Recording(path)


def fixes(source, *, original):
    """The time and the latitude of each fix that took effect."""
    found = []
    for block in source.blocks():
        for _, exchanges, values in block.injections(original=original):
            times = block.times(exchanges, original=original)
            found += [(t, value.lat) for t, value in zip(times, values, strict=True)]
    return found


def exchanges_of(source):
    return [each for block in source.blocks() for each in block.exchanges]


def damaged(message):
    return base64.b64encode(encode(message).rstrip()).decode()


DELAYED = [
    line("command", 1, fix(1), held=True, sent=fix(10)),
    line("command", 2, fix(2), held=True),
    line("command", 3, fix(3), held=True),
    line("released", 4, fix(1), sent=fix(10)),
    line("response", 4.25, OK),
    line("released", 5, fix(2)),
    line("response", 5.25, BUSY),
]


def test_a_held_command_has_the_time_of_each_side():
    source = recording(*DELAYED)
    assert fixes(source, original=False) == [(4, 10)]
    assert fixes(source, original=True) == [(1, 1), (3, 3)]
    assert source.origin == 1

    first, _, never_sent = exchanges_of(source)
    assert (first.asked_t, first.sent_t) == (1, 4)
    assert (first.latency, first.client_wait) == (0.25, 3.25)
    assert never_sent.sent_t is None
    assert str(tally_recording(source)) == "1 accepted, 1 refused, 1 skipped"


def test_a_command_that_was_written_after_its_delay_states_the_time_of_its_client():
    source = recording(line("command", 4, fix(1), asked_t=1), source="a.route")
    assert fixes(source, original=False) == [(4, 1)]
    assert fixes(source, original=True) == [(1, 1)]
    assert source.origin == 1


def test_a_held_reply_is_withheld_until_it_is_delivered():
    late, withheld = exchanges_of(
        recording(
            line("command", 1, fix(1)),
            line("response", 1.25, OK, held=True),
            line("command", 2, fix(2)),
            line("response", 2.25, OK, held=True),
            {"t": 6, "conn": 1, "kind": "delivered", "count": 1},
        )
    )
    assert (late.latency, late.client_wait) == (0.25, 5)
    assert late.reply.as_received == late.reply.body
    assert withheld.reply.withheld
    assert withheld.client_wait is None
    assert withheld.reply.as_received is None


def test_a_damaged_command_has_the_value_that_the_agent_took():
    source = recording(
        *exchange(1, fix(1), BUSY, damaged=damaged("rubbish")),
        *exchange(2, fix(2), damaged=damaged(fix(7))),
    )
    assert fixes(source, original=False) == [(2, 7)]
    assert fixes(source, original=True) == [(1, 1), (2, 2)]
    assert str(tally_recording(source)) == "1 accepted, 1 refused (1 by faults)"


def test_each_command_has_one_fate():
    tally = tally_recording(
        recording(
            *exchange(1, PING),
            *exchange(2, CLOCK),
            *exchange(3, fix()),
            *exchange(4, fix(), resent=True),
            *exchange(5, fix(), by="proxy", restores=True),
            *exchange(6, fix(), BUSY),
            *exchange(7, fix(), "malformed"),
            *exchange(8, fix(), BUSY, sent=None),
            *exchange(9, fix(), sent=None),
            *exchange(10, reading("gyroscope", 0, 0, 0), SUPERSEDED),
            {"t": 11, "kind": "skipped", "channel": "barometer", "cause": "lacking"},
            line("command", 12, fix()),
        )
    )
    assert tally.as_json() == {"accepted": 2, "refused": 3, "refused_by_faults": 1, "unanswered": 1, "skipped": 3}
    assert tally.accepted_values == 1
    assert tally.channels == {"location", "gyroscope", "barometer"}
    assert str(tally.of("gyroscope")) == "0 accepted, 1 skipped"


@pytest.mark.parametrize(
    ("reply", "marks", "fate"),
    [
        (b'{"ok": true}', {}, Fate.ACCEPTED),
        (b'{"ok":true,"superseded":true}', {}, Fate.SKIPPED),
        (b'{"ok":false}', {}, Fate.REFUSED),
        (b"\xff", {}, Fate.REFUSED),
        (b'{"ok":false}', {"damaged": True}, Fate.REFUSED_BY_FAULT),
        (b'{"ok":false}', {"dropped": True}, Fate.REFUSED_BY_FAULT),
        (None, {"dropped": True}, Fate.SKIPPED),
        (None, {}, Fate.UNANSWERED),
    ],
)
def test_a_live_reply_is_judged_like_a_recorded_one(reply, marks, fate):
    assert fate_of(reply, **marks) is fate


def test_a_file_that_was_never_played_has_no_unanswered_commands():
    commands = [line("command", t, fix()) for t in range(3)]
    assert str(tally_recording(recording(*commands, source="a.route"))) == "3 never played"
    assert tally_recording(recording(*commands, source="a.route", agent="sim")).unanswered == 3


def test_a_growing_recording_ends_with_the_tally_of_the_whole():
    follower = Follower()
    tally = RecordingTally(was_played=True)
    for event in [*DELAYED, {"t": 99, "kind": "end"}]:
        for block in follower.feed(encode(event)):
            tally.add_block(block)
    assert tally.as_json() == tally_recording(recording(*DELAYED)).as_json()


def test_a_note_does_not_wait_for_the_replies_of_a_target_that_hangs():
    follower = Follower()
    follower.feed(encode(line("command", 1, fix()), {"t": 3, "kind": "outage", "state": "hanging"}))
    [block] = follower.feed(encode(line("command", 4, fix()), {"t": 4, "kind": "note", "text": "frozen"}))
    assert [event.text for event in block.others] == ["frozen"]


def test_the_line_that_keeps_time_0_waits_for_no_reply():
    assert len(Follower().feed(encode_time_zero(0))) == 1


def test_a_replay_of_an_earlier_release_counts_a_resent_command_once():
    source = Recording(ROOT / "tests/released/0.3.0/replayed.jsonl")
    assert tally_recording(source).accepted == len(exchanges_of(source)) - 1
