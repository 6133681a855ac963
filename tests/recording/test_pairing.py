"""Which reply answers which command, where order alone does not say."""

import gzip
import json
import random
from pathlib import Path

import pytest

import scproxy
from scproxy.protocol.injections import decode
from scproxy.protocol.lines import parse
from scproxy.protocol.validation import find_problems
from scproxy.recording.reader import Recording
from tests.support import OK, encode, fix, played, run

RECORDING = Path("run.jsonl")
BUSY = {"ok": False, "error": "busy"}


def write(commands, replies, closed=True, by="client"):
    """Commands are `(t, latitude)`, and replies `(t, reply)`."""
    events = [{"t": t, "conn": 1, "kind": "command", "msg": fix(lat)} for t, lat in commands]
    events += [{"t": t, "conn": 1, "kind": "response", "msg": reply} for t, reply in replies]
    events.sort(key=lambda event: event["t"])
    end = events[-1]["t"] + 1
    if closed:
        events += [{"t": end, "conn": 1, "kind": "close", "by": by}, {"t": end, "kind": "end"}]
    RECORDING.write_bytes(encode({"scproxy": 1}, *events))
    return RECORDING


def set_header(**keys):
    body = RECORDING.read_bytes().partition(b"\n")[2]
    RECORDING.write_bytes(encode({"scproxy": 1, **keys}) + body)


def latitudes():
    return [message["lat"] for _, message in played(RECORDING)]


@pytest.mark.parametrize("unanswered", [0, 1, 4, 8])
@pytest.mark.parametrize("closed", [True, False])
def test_after_a_missing_reply_the_times_show_which_command_was_refused(unanswered, closed):
    replies = [(n + 0.002, BUSY if n == 6 else OK) for n in range(9) if n != unanswered]
    write([(n, n) for n in range(9)], replies, closed)
    assert latitudes() == [0, 1, 2, 3, 4, 5, 7, 8]
    lines = RECORDING.read_text().splitlines()
    found = {
        each.rule: json.loads(lines[each.line - 1])["msg"]["lat"] for each in scproxy.lint(RECORDING, ignore="no-ping")
    }
    assert found["refused"] == 6
    if closed:
        assert found["missing-reply"] == unanswered


def test_the_same_holds_far_into_a_long_recording():
    commands = [(n / 10, n / 1000) for n in range(30_000)]
    write(commands, [(n / 10 + 0.001, BUSY if n % 7000 == 6999 else OK) for n in range(30_000) if n != 50])
    assert sorted({lat for _, lat in commands} - set(latitudes())) == [6.999, 13.999, 20.999, 27.999]


@pytest.mark.parametrize(("count", "delay"), [(12, 0), (12, 0.03), (11_000, 0)])
def test_a_doubled_reply_does_not_make_up_for_a_missing_one(count, delay):
    replies = [(n / 10 + 0.001, BUSY if n == 5 else OK) for n in range(count) if n != 2]
    write([(n / 10, n / 1000) for n in range(count)], [*replies, ((count - 3) / 10 + 0.001 + delay, OK)])
    assert sorted({n / 1000 for n in range(count)} - set(latitudes())) == [0.005]
    assert {each.rule for each in scproxy.lint(RECORDING)} >= {"refused", "extra-reply"}


def test_an_agent_that_stalls_and_catches_up_goes_by_order():
    answered_at = [0, 0.1, 0.5, 0.5, 0.5, 0.5, 0.6, 0.7]
    replies = [(t + 0.001, BUSY if n == 3 else OK) for n, t in enumerate(answered_at)]
    write([(n / 10, n) for n in range(8)], replies)
    assert latitudes() == [0, 1, 2, 4, 5, 6, 7]


def test_a_slow_agent_that_answers_everything_goes_by_order():
    """Each reply comes just after the next command, so matching by time would be wrong."""
    commands = [(0, 0), *((n, n / 1000) for n in range(1, 12_000))]
    write(commands, [(0.001, OK), *((n + 1.001, BUSY if n == 5 else OK) for n in range(1, 12_000))])
    assert {lat for _, lat in commands} - set(latitudes()) == {0.005}


@pytest.mark.parametrize("replies", [[OK, BUSY], [OK, OK, BUSY, OK]], ids=["missing", "extra"])
def test_where_the_times_do_not_tell_the_commands_are_kept_and_that_is_said(replies):
    write([(0, 0), (1, 1), (1, 2), (1, 3)], [(0.001, OK), *((1.001, reply) for reply in replies)])
    assert "1 refusal cannot be matched" in run("convert", RECORDING, "-o", "out.jsonl").stderr
    assert latitudes() == [0, 1, 2, 3]


def test_commands_in_flight_at_a_cut_cast_no_doubt():
    write(
        [(n / 100, n) for n in range(20)], [(n / 100 + 0.055, BUSY if n == 3 else OK) for n in range(14)], closed=False
    )
    assert latitudes() == [n for n in range(20) if n != 3]


def test_a_recording_that_grows_while_it_is_read_gives_no_refused_command():
    source = scproxy.load(write([(0, 0), (1, 1)], [(0.001, OK), (1.001, OK)], closed=False))
    assert source.span[1] > 1
    with RECORDING.open("ab") as file:
        file.write(encode({"t": 1.001, "conn": 1, "kind": "command", "msg": fix(2)}))
        file.write(encode({"t": 1.001, "conn": 1, "kind": "response", "msg": BUSY}))
    scproxy.convert(source, "out.json")
    assert scproxy.info("out.json")["last"][0] == 1


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_any_part_of_a_long_recording_opens_with_the_state_of_that_moment(pack):
    generator = random.Random(1)
    events = [{"scproxy": 1}]
    for n in range(6000):
        rare = {"cmd": "sensor", "type": "barometer", "values": [n]}
        message = rare if generator.random() < 0.001 or n == 0 else fix(n / 1000)
        events.append({"t": n / 4, "conn": 1, "kind": "command", "msg": message})
    RECORDING.write_bytes(pack(encode(*events)))
    whole = [(event["t"], event["msg"]) for event in events[1:]]
    for start in (generator.randrange(1400) + 0.1 for _ in range(8)):
        state = {message["cmd"]: message for t, message in whole if t < start}
        part = [message for _, message in played(RECORDING, start=start, end=start + 1)]
        assert sorted(map(str, part[:2])) == sorted(map(str, state.values()))
        assert part[2:] == [message for t, message in whole if start <= t <= start + 1]


def test_the_quick_check_of_a_command_agrees_with_the_one_that_explains():
    generator = random.Random(2)
    values = [0, 1, -1, 2.5, 3.0, 91, 181, 361, 1e12, 2e12, None, True, "1", [], [1], [1, 2, 3], [1, 2, "3"], {}]
    values += ["location", "sensor", "gyroscope", "barometer"]
    bases = [fix(satellites=3, speed_mps=1), {"cmd": "sensor", "type": "gyroscope", "values": [1, 2, 3], "accuracy": 3}]
    verdicts = set()
    for _ in range(1500):
        message = dict(generator.choice(bases))
        key = generator.choice([*message, "bearing_deg", "other"])
        message[key] = generator.choice(values)
        if generator.random() < 0.2:
            del message[key]
        line = encode(message)[:-1]
        RECORDING.write_bytes(b'{"scproxy":1}\n{"t":0,"kind":"command","msg":%b}\n{"t":0,"kind":"end"}\n' % line)
        (stored,) = next(Recording(RECORDING).blocks()).exchanges
        valid = not find_problems(parse(line))
        assert bool(decode([line])[0].channel) == valid, message
        assert bool(stored.asked.channel) == valid, message
        verdicts.add(valid)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("lag", "header"), [(2.4, {}), (2.001, {"faults": {"plan": {"scenarios": {"slow": {"actions": [{"delay": {}}]}}}}})]
)
def test_replies_that_lag_where_a_recording_is_cut_go_by_order(lag, header):
    write(
        [(n, n) for n in range(12)],
        [(0.001, OK), *((n + lag, BUSY if n == 4 else OK) for n in range(1, 10))],
        closed=False,
    )
    set_header(**header)
    assert latitudes() == [n for n in range(12) if n != 4]


@pytest.mark.parametrize("name", ["wander", "delay"])
def test_the_name_of_a_fault_does_not_change_the_pairs(name):
    write([(n, n) for n in range(9)], [(n + 0.002, BUSY if n == 6 else OK) for n in range(9) if n != 1])
    set_header(faults={"plan": {"scenarios": {name: {"actions": [{"noise": {"std": 1}}]}}}})
    assert latitudes() == [0, 1, 2, 3, 4, 5, 7, 8]


def test_an_agent_that_was_late_and_then_died_left_the_last_commands_unanswered():
    write([(n, n) for n in range(4)], [(1.001, BUSY), (1.002, OK)], by="agent")
    assert latitudes() == [1, 2, 3]


def test_an_agent_that_passed_over_a_command_long_before_it_died_is_matched_by_time():
    write([(n, n) for n in range(9)], [(n + 0.002, BUSY if n == 6 else OK) for n in range(8) if n != 1], by="agent")
    assert latitudes() == [0, 1, 2, 3, 4, 5, 7, 8]


def test_an_agent_whose_replies_come_unevenly_goes_by_order():
    write([(0, 0), (1, 1), (2, 2)], [(1.001, BUSY), (2.001, OK), (2.002, OK)])
    assert latitudes() == [1, 2]


def test_a_last_line_without_its_newline_takes_no_reply_from_a_slow_agent():
    write([(0, 1), (0, 2), (0.05, 3)], [(0.09, OK), (0.09, BUSY)])
    RECORDING.write_bytes(RECORDING.read_bytes().replace(b'{"t": 0.05,', b'{"t": 0.05, "eol": "",'))
    assert latitudes() == [1]
    assert [each.rule for each in scproxy.lint(RECORDING, ignore="no-ping")] == ["refused", "missing-newline"]
