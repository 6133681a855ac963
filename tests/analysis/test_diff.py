"""`diff`."""

import json
from pathlib import Path

import pytest

import scproxy
from scproxy.analysis.comparison import track_distances
from tests.support import LOSS, OK, encode, fix, plan, reading, run, write_recording, write_scenario

RECORDING = Path("run.jsonl")
METRE = 1 / 111_195
REFUSAL = {"ok": False, "error": "no"}


def test_diff_finds_a_spike_a_loss_and_a_missing_field():
    def variant(name, changes):
        return write_recording(Path(name), [(t, changes.get(t, fix())) for t in range(10)])

    clean = variant("clean.jsonl", {})
    assert "the same" in run("diff", clean, variant("near.jsonl", {4: fix(48.00001)})).stdout

    printed = run("diff", clean, variant("spike.jsonl", {4: fix(48.0001)}), "--json", code=1).stdout
    spike = json.loads(printed)["fields"]["position"]
    assert round(spike["max_error"], 1) == 11.1
    assert spike["max_error_at_s"] == 4
    assert spike["exceeding"] == 1
    assert scproxy.diff(clean, "spike.jsonl", tolerance=12).same

    assert scproxy.diff(clean, variant("loss.jsonl", {4: LOSS})).fields["position"].one_sided == 1

    extra = variant("extra.jsonl", {4: fix(speed_mps=1)})
    assert [name for name, field in scproxy.diff(clean, extra).fields.items() if not field.same] == ["speed"]
    assert scproxy.diff(clean, extra, only="position").same


def test_a_replay_s_recording_is_the_same_as_its_source_and_plays_each_command_once():
    """The step and the corner lie between ticks."""
    places = {0: {}, 2.499: {}, 2.5: {"lat": 48.0005}, 4.5: {"lng": 11.0005}, 6: {"lat": 48.001}}
    keyframes = [{"at_s": t, "location": place} for t, place in places.items()]
    source = write_scenario(Path("s.json"), keyframes, duration=6)

    assert scproxy.replay(source, to="sim", speed="max", output=RECORDING).commands_sent == 8
    assert scproxy.diff(source, RECORDING).same
    assert scproxy.diff(RECORDING, source).same
    assert scproxy.replay(RECORDING, to="sim", speed="max").commands_sent == 8

    scproxy.replay(source, to="sim", speed="max", output="noisy.jsonl", faults=scproxy.Faults(noise=20, seed=1))
    assert not scproxy.diff(source, "noisy.jsonl").same


def test_diff_forgives_a_step_that_is_a_moment_late():
    def stepping_at(t):
        return write_recording(Path(f"{t}.jsonl"), [(0, fix(1)), (t, fix(2)), (t + 5, LOSS)])

    assert scproxy.diff(stepping_at(5), stepping_at(5.003)).same


def test_diff_forgives_a_delay_of_several_samples_but_no_more_than_10_ms():
    def shaking(delay, spike=0):
        metres = [0, 40, 10, 70, 30 + spike, 90, 20, 50]
        fixes = [(1 + delay + n * 0.002, fix(48 + each * METRE)) for n, each in enumerate(metres)]
        return write_recording(Path(f"{delay}-{spike}.jsonl"), [(0, fix(48)), (0.9, fix(48)), *fixes])

    assert scproxy.diff(shaking(0), shaking(0.007)).same
    assert not scproxy.diff(shaking(0), shaking(0.012)).fields["position"].same
    assert not scproxy.diff(shaking(0), shaking(0, spike=30)).same


def test_a_steep_glide_may_come_a_moment_late():
    def shaken(delay):
        readings = [(n / 20 + delay * (n > 0), reading("accelerometer", 9 * (n % 2), 0, 9.8)) for n in range(20)]
        return write_recording(Path(f"{delay}.jsonl"), readings)

    assert scproxy.diff(shaken(0), shaken(0.003)).same
    assert not scproxy.diff(shaken(0), shaken(0.015)).fields["accelerometer"].same


def test_diff_takes_a_glide_of_a_millisecond_for_a_step():
    def arriving(name, leaves, arrives):
        places = {0: 48, leaves: 48, arrives: 48.001}
        return write_scenario(Path(name), [{"at_s": t, "location": {"lat": lat}} for t, lat in places.items()])

    route = scproxy.route("goto 48,11\nwait 2\ngoto 48.001,11\nwait 8")
    assert scproxy.diff(arriving("quick.json", 1.9993, 2.0005), route, only="position").same
    assert not scproxy.diff(arriving("slow.json", 1.95, 2.05), route, only="position").same


def write_run(name, exchanges, **header):
    """Each exchange is a time, a command, its reply or None, and any further keys of the command's line."""
    events = [{"scproxy": 1, **header}]
    for t, message, reply, *marks in exchanges:
        events.append({"t": t, "conn": 1, "kind": "command", "msg": message, **dict(*marks)})
        if reply:
            events.append({"t": t, "conn": 1, "kind": "response", "msg": reply})
    Path(name).write_bytes(encode(*events, {"t": t, "kind": "end"}))
    return name


def standing(times):
    return [(t, fix(), OK) for t in times]


def differing(a, b):
    return {channel: each.differing for channel, each in scproxy.diff(a, b).traffic.items() if not each.same}


def test_two_recordings_differ_in_their_number_of_values_beyond_a_tenth():
    good = write_run("good.jsonl", standing(range(41)))
    nearly = write_run("nearly.jsonl", standing(t for t in range(41) if t % 10 != 5))
    quarter = write_run("quarter.jsonl", standing(range(0, 41, 4)))
    assert scproxy.diff(good, nearly).same
    assert differing(good, quarter) == {"location": ["values"]}
    assert "41 and 11" in run("diff", good, quarter, code=1).stdout
    assert "the same" in run("diff", good, quarter, "--only", "position").stdout


@pytest.mark.parametrize(
    ("message", "channel"), [(fix(), "location"), (fix(lat=99), "location"), ({"cmd": "pong"}, "other")]
)
def test_two_recordings_differ_in_a_refusal(message, channel):
    good = write_run("good.jsonl", standing(range(40)))
    refused = write_run("refused.jsonl", [*standing(range(20)), (20, message, REFUSAL), *standing(range(21, 40))])
    assert differing(good, refused) == {channel: ["refused"]}
    assert scproxy.diff(refused, refused).same
    assert scproxy.diff(scproxy.load(good, end=15), scproxy.load(refused, end=15)).same


def test_two_recordings_differ_in_a_silence_that_only_one_has():
    def silent(start, end):
        return write_run(f"{start}-{end}.jsonl", standing(t for t in range(200) if not start < t < end))

    difference = scproxy.diff(silent(50, 60), silent(90, 100))
    assert difference.traffic["location"].differing == ["silences"]
    assert difference.traffic["location"].lone_silence_s == 50
    assert scproxy.diff(silent(50, 60), silent(51, 60)).same
    assert scproxy.diff(silent(50, 56), silent(50, 55)).same


def test_what_a_replay_left_unanswered_is_missing_beside_any_source():
    exchanges = [*standing(range(9)), *((t, fix(), None) for t in range(9, 11))]
    source = write_scenario(Path("still.json"), duration=10)
    replayed = write_run("replayed.jsonl", exchanges, source="still.json", agent="sim")
    position = scproxy.diff(source, replayed, only="position").fields["position"]
    assert position.one_sided == 2
    assert position.first_difference_s == 9
    assert scproxy.diff(replayed, replayed).same

    captured = write_run("captured.jsonl", exchanges)
    assert scproxy.diff(source, captured).same
    assert scproxy.diff(captured, captured).same
    assert differing(captured, write_run("whole.jsonl", standing(range(11)))) == {"location": ["unanswered"]}


def test_a_loss_and_a_recovery_may_be_a_moment_apart_but_not_elsewhere():
    def moving(name, *around_the_loss):
        fixes = [(t, fix(48 + 20 * t * METRE)) for t in (0, 1, 4, 5)]
        return write_recording(Path(name), sorted([*fixes, *around_the_loss], key=lambda each: each[0]))

    old = fix(48 + 40 * METRE)
    new = fix(48 + 60 * METRE)
    exact = moving("exact.jsonl", (2, LOSS), (3, new))
    assert scproxy.diff(exact, moving("live.jsonl", (2.004, LOSS), (2.999, old), (3.001, new)), only="all").same
    assert not scproxy.diff(exact, moving("late.jsonl", (2, LOSS), (3.02, new))).same
    assert not scproxy.diff(exact, moving("wrong.jsonl", (2, LOSS), (3.001, old))).same


def test_the_true_value_that_ends_a_faulted_run_is_no_difference():
    faulted = [(t, fix(), OK, {"sent": fix(48.001)}) for t in range(5)]
    live = write_run("live.jsonl", [*faulted, (20, fix(), OK, {"by": "proxy", "restores": True})])
    assert scproxy.diff(live, write_run("repeat.jsonl", faulted)).same
    assert scproxy.diff(live, scproxy.convert(live, "live.json").output).same
    assert not scproxy.diff(live, write_run("clean.jsonl", standing(range(5)))).same


def test_a_short_faulted_run_is_the_same_as_its_copy_and_its_replay():
    faulted = [(t, fix(), OK, {"sent": fix(48.001)}) for t in range(3)]
    live = write_run("live.jsonl", [*faulted, (4, fix(), OK, {"by": "proxy", "restores": True})])
    scproxy.convert(live, "copy.jsonl")
    scproxy.replay(live, to="sim", speed=1000, output="replayed.jsonl")
    assert scproxy.diff(live, "copy.jsonl").same
    assert scproxy.diff("replayed.jsonl", live).same
    assert differing(live, write_run("more.jsonl", [*faulted, (3, fix(48.001), OK)])) == {"location": ["values"]}


def test_a_true_value_between_two_sources_does_not_end_the_comparison():
    def going_on_to(lat):
        restored = (1, fix(), OK, {"by": "proxy", "restores": True})
        return write_run(f"{lat}.jsonl", [(0, fix(), OK, {"sent": fix(48.001)}), restored, (2, fix(lat), OK)])

    assert not scproxy.diff(going_on_to(48), going_on_to(49)).same


def test_the_worst_distance_may_be_at_the_end_of_a_hold():
    source = scproxy.route("goto 48,11\ntravel 300m@0 10m/s")
    scproxy.mutate(source, RECORDING, plan({"drop": {"probability": 1}}, start=10.5, duration=9))
    position = scproxy.diff(source, RECORDING).fields["position"]
    next_fix = scproxy.load(RECORDING).timeline.track.t[11]
    assert position.max_error == pytest.approx(10 * (next_fix - 10), abs=0.01)
    assert position.max_error_at_s == pytest.approx(next_fix)
    assert track_distances(source, scproxy.load(RECORDING)).worst == (position.max_error, position.max_error_at_s)


def test_a_slow_source_is_the_same_as_the_recording_of_its_ticks():
    keyframes = [{"at_s": 0}, {"at_s": 30, "location": {"lat": 48.01}}]
    source = write_scenario(Path("slow.json"), keyframes, duration=30, update_intervals_ms={"location": 5000})
    assert scproxy.diff(source, scproxy.convert(source, RECORDING).output).same


def test_recordings_that_are_cut_compare_as_the_files_that_convert_would_write():
    good = write_run("good.jsonl", standing(range(41)))
    quarter = write_run("quarter.jsonl", standing(range(0, 41, 4)))
    assert "the same" in run("diff", good, good, "--cut", "8..20").stdout
    assert "29 and 8" in run("diff", good, quarter, "--cut", "8..20", code=1).stdout


def test_noisy_fixes_that_come_a_millisecond_later_are_the_same():
    def delayed_by(seconds):
        events = [{"scproxy": 1}, {"t": 0, "conn": 1, "kind": "command", "msg": fix(48), "sent": None}]
        for index in range(5):
            t = 0.4 + index * 0.05 + seconds
            events.append({"t": t, "conn": 1, "kind": "command", "msg": fix(48 + index % 2 * 25 * METRE)})
        path = Path(f"{seconds}.jsonl")
        path.write_bytes(encode(*events, {"t": 0.7, "kind": "end"}))
        return path

    assert scproxy.diff(delayed_by(0), delayed_by(0.001)).same
    assert not scproxy.diff(delayed_by(0), delayed_by(0.02)).same


def test_the_closing_value_of_an_earlier_release_is_no_difference():
    header = {"scproxy": 1, "writer": "scproxy 0.3.0", "source": "drive.json"}
    faulted = [{"t": t, "conn": 1, "kind": "command", "msg": fix(48), "sent": fix(48.001)} for t in range(3)]
    closing = [
        {"t": 3, "conn": 0, "kind": "open", "by": "proxy"},
        {"t": 3, "conn": 0, "kind": "command", "msg": fix(48), "by": "proxy"},
        {"t": 3, "conn": 0, "kind": "close", "by": "proxy"},
    ]
    end = {"t": 3, "kind": "end"}
    Path("live.jsonl").write_bytes(encode(header, *faulted, *closing, end))
    Path("repeat.jsonl").write_bytes(encode(header, *faulted, end))
    assert scproxy.diff("live.jsonl", "repeat.jsonl").same
