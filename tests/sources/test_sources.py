"""What a source plays: its ticks and steps, what it leaves out, and that it stays the file that was loaded."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import scproxy
from scproxy.timeline.samples import usual_gap
from tests.support import OK, encode, fix, plan, played, run, write_recording

RECORDING = Path("run.jsonl")
SCENARIO = Path("run.json")
METRE = 1 / 111_195


def write_events(*events):
    RECORDING.write_bytes(encode({"scproxy": 1}, *events))
    return RECORDING


def command(t, message, conn=1, **marks):
    return {"t": t, "conn": conn, "kind": "command", "msg": message, **marks}


def bursts(period, size, apart, count=6):
    return np.array([n * period + k * apart for n in range(count) for k in range(size)])


@pytest.mark.parametrize(
    ("times", "gap"),
    [
        (bursts(1, 2, 0.003), 1),
        (bursts(1, 2, 0.1), 1),
        (bursts(1, 2, 0.003, count=2), 1),
        (bursts(10, 3, 0.02), 10),
        (bursts(1, 25, 0.001), 1),
        (np.append(bursts(0.05, 2, 0.003, count=50), 60), 0.05),
        (bursts(30, 4, 1), 1),
        (bursts(10, 12, 0.02), 0.02),
        (bursts(1, 3, 0.01, count=1), 0.01),
    ],
)
def test_the_usual_gap_counts_only_a_short_burst_as_one(times, gap):
    assert usual_gap(times) == pytest.approx(gap)


def test_fixes_in_pairs_make_no_flood():
    write_recording(RECORDING, [(t, fix(48 + 10 * t * METRE)) for t in bursts(1, 2, 0.003).tolist()])
    scproxy.convert(RECORDING, SCENARIO)
    scproxy.convert(SCENARIO, "run.csv")
    assert len(played(SCENARIO)) == scproxy.info("run.csv")["fixes"] == 7
    assert scproxy.replay(RECORDING, to="sim", natural=True, speed=5).commands_sent <= 3


@pytest.mark.parametrize(("gap", "tick"), [(0.997, 1000), (1.001, 1000), (0.98, 980), (0.002, 2)])
def test_a_second_that_jitters_is_a_tick_of_a_second(gap, tick):
    write_recording(RECORDING, [(n * gap, fix()) for n in range(5)])
    assert scproxy.load(RECORDING).timeline.ticks_ms == {"location": tick}


def test_a_trace_in_pairs_keeps_its_losses():
    """A gap of 40 s is a loss by the median gap, and would be none by the usual gap of 10 s."""
    times = [*bursts(10, 3, 0.003).tolist(), 90]
    Path("run.csv").write_text("time_s,lat,lng\n" + "".join(f"{t},{48 + 10 * t * METRE},11\n" for t in times))
    assert [t for t, message in played("run.csv") if message["lat"] is None] == [50.009]
    assert len(played("run.csv")) < 60


@pytest.mark.parametrize("conn", [0, 1])
def test_the_true_value_after_a_fault_is_a_step(conn):
    moved = fix(48 + 80 * METRE)
    faulted = [command(t, fix(), sent=moved) for t in range(3)]
    write_events(*faulted, command(3.7, fix(), conn, by="proxy"), {"t": 3.7, "kind": "end"})
    scproxy.convert(RECORDING, SCENARIO)
    assert [round((message["lat"] - 48) / METRE) for _, message in played(SCENARIO)] == [80, 80, 80, 80, 0]


def test_a_duplicate_is_no_step():
    write_recording(RECORDING, [(t, fix(48 + 10 * t * METRE)) for t in range(20)])
    scproxy.mutate(RECORDING, "twice.jsonl", plan({"duplicate": {"probability": 0.5}}))
    assert scproxy.info("twice.jsonl")["faults"]["added"] > 2
    assert scproxy.convert("twice.jsonl", SCENARIO).keyframes == 2


def test_a_fault_that_starts_with_a_fix_is_a_step():
    start = {"t": 1.5, "kind": "fault", "name": "offset", "state": "start"}
    write_events(command(0, fix()), start, command(1.5, fix(), sent=fix(48 + 80 * METRE)))
    assert scproxy.load(RECORDING).timeline.track.steps.tolist() == [True]
    assert not scproxy.load(RECORDING, original=True).timeline.track.held.any()


def test_an_oversized_line_and_a_command_sent_again_are_not_played():
    oversized = {"t": 1, "conn": 1, "kind": "command", "text": '{"cmd":"location","lat":1', "truncated": True}
    refusal = {"t": 1, "conn": 1, "kind": "response", "msg": {"ok": False, "error": "too long"}, "by": "proxy"}
    accepted = {"t": 0, "conn": 1, "kind": "response", "msg": OK}
    write_events(command(0, fix()), accepted, oversized, refusal, command(2, fix(), 2, resent=True))
    result = scproxy.replay(RECORDING, to="sim", speed="max")
    assert result.ok
    assert result.commands_sent == 1
    assert scproxy.convert(RECORDING, SCENARIO).left_out == {"oversized line": 1}


@pytest.mark.parametrize("when", [0, 50])
def test_a_recording_that_is_cut_while_it_is_read_is_an_error(when):
    source = scproxy.load(write_recording(RECORDING, [(t, fix()) for t in range(300)]))
    commands = source.commands(*source.span)
    with pytest.raises(scproxy.DiskError, match="cut"):
        for number, _ in enumerate(commands):
            if number == when:
                os.truncate(RECORDING, RECORDING.stat().st_size // 2)


@pytest.mark.parametrize(
    ("written", "saved", "cause"),
    [(b"\n", b"\r", "carriage return alone"), (b'"command"', b'"Command"', 'line 3 .* spelled "command"')],
)
def test_a_recording_that_was_saved_wrongly_is_not_read_as_empty(written, saved, cause):
    write_recording(RECORDING, [(0, fix())])
    RECORDING.write_bytes(RECORDING.read_bytes().replace(written, saved))
    with pytest.raises(scproxy.InputError, match=cause):
        scproxy.info(RECORDING)


def test_a_source_stays_the_file_that_was_loaded(monkeypatch):
    source = scproxy.load(write_recording(RECORDING, [(0, fix(1))]))
    Path("other").mkdir()
    monkeypatch.chdir("other")
    write_recording(RECORDING, [(0, fix(2))])
    for each in (source, pickle.loads(pickle.dumps(source))):
        assert [json.loads(sent.line)["lat"] for sent in each.commands(0, 0)] == [1]
    with pytest.raises(scproxy.InputError, match="is an input"):
        scproxy.convert(source, ".." / RECORDING, force=True)


def test_two_sources_are_moved_alike():
    a = write_recording(Path("a.jsonl"), [(0, fix(48))])
    b = write_recording(Path("b.jsonl"), [(0, fix(48 + 80 * METRE))])
    difference = json.loads(run("diff", a, b, "--move-to", "10,20", "--json", code=1).stdout)
    assert difference["fields"]["position"]["max_error"] == pytest.approx(80, abs=0.1)


def test_a_turn_to_north_is_never_written_as_360():
    bearings = [270, 300, 330, 0, 0, 0, 330, 300, 359.99, 359.99, 359.99, 0]
    write_recording(RECORDING, [(t, fix(bearing_deg=each)) for t, each in enumerate(bearings)])
    scproxy.convert(RECORDING, SCENARIO)
    written = [keyframe["location"].get("bearing_deg") for keyframe in json.loads(SCENARIO.read_text())["timeline"]]
    assert 360 not in written
    assert 360 not in [message["bearing_deg"] for _, message in played(SCENARIO)]


def test_show_tells_what_happened_in_a_replay():
    write_events(
        {"t": 0, "kind": "seek", "cause": "pass", "name": "a.json", "pass": 2, "to": 3},
        command(0, fix(), resent=True),
        command(0, fix(), sent=None),
        {"t": 1, "kind": "skipped", "channel": "barometer", "cause": "lacking"},
        {"t": 1, "kind": "end", "exit_code": 3, "error": "the agent left"},
    )
    shown = run("show", RECORDING).stdout
    for words in ("a.json from 3 s, pass 2", "(sent again)", "(dropped)", "barometer skipped", "end: the agent left"):
        assert words in shown


@pytest.mark.parametrize("bad", [b'"\xff"', b"1e999"])
@pytest.mark.parametrize("event", [command(0, fix(note="MARK")), command(0, fix(), sent=fix(note="MARK"))])
def test_a_value_of_an_unknown_key_that_is_not_json_names_its_line(event, bad):
    write_events(event)
    RECORDING.write_bytes(RECORDING.read_bytes().replace(b'"MARK"', bad))
    with pytest.raises(scproxy.InputError, match="line 2 is not JSON"):
        scproxy.mutate(RECORDING, "again.jsonl", scproxy.Faults(noise=1))


@pytest.mark.parametrize("value", ["fused", {"nested": [{}]}])
def test_unknown_keys_are_played_counted_and_linted(value):
    write_events(command(0, fix(provider=value)), command(1, fix()), command(2, fix(provider=value)))
    assert [message.get("provider") for _, message in played(RECORDING)] == [value, None, value]
    assert scproxy.convert(RECORDING, "out.json").left_out == {"unknown field": 2}
    assert [(each.line, each.count) for each in scproxy.lint(RECORDING) if each.rule == "unknown-field"] == [(2, 2)]
