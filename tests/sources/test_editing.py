"""--cut, --max-stop, --reverse and notes as times, on every kind of source and in every command."""

import json
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest

import scproxy
from scproxy.errors import InputError
from scproxy.timeline.samples import SPEED
from tests.page.unpacking import numbers_in, unpacked
from tests.support import (
    LOSS,
    OK,
    PING,
    delivered,
    encode,
    fix,
    plan,
    played,
    read_events,
    reading,
    run,
    write_recording,
)

DEGREES_A_METRE = 1 / 111_195
WIFI = b'{"cmd": "wifi",  "results": [], "note": 1.50}'
ROUTE = "goto 48,11\ntravel 200m@0 36km/h\nnote break\nwait 20m\nnote back\ntravel 200m@90 36km/h\n"
EDITS = [
    {"cut": "10..30.25"},
    {"cut": [(0, 5), ("break", "back")], "end": 150},
    {"max_stop": 8},
    {"start": 3.5, "cut": "40..50", "max_stop": "10s", "move_to": (10, 20), "derive_motion": True},
    {"reverse": True},
    {"reverse": True, "max_stop": 5, "derive_sensors": True},
]


def metres_at(t):
    """20 s of driving, a break until 140 s, and 20 s more."""
    return 10 * (min(t, 20) + max(t - 140, 0))


@pytest.fixture
def capture():
    """With a barometer whose reading tells its time, a command that is no injection, and notes."""
    lines = []
    for t in range(161):
        commands = [fix(round(48 + metres_at(t) * DEGREES_A_METRE, 7), bearing_deg=0), reading("barometer", 900 + t)]
        for command in commands:
            lines.append(encode({"t": t, "conn": 1, "kind": "command", "msg": command}))
            lines.append(encode({"t": t, "conn": 1, "kind": "response", "msg": OK}))
        if t in (5, 80, 150):
            lines.append(b'{"t":%d,"conn":1,"kind":"command","msg":%b}\n' % (t, WIFI))
            lines.append(encode({"t": t, "conn": 1, "kind": "response", "msg": OK}))
        if note := {7: "stop", 20: "break", 80: "secret", 140: "back", 155: "stop", 158: "90"}.get(t):
            lines.append(encode({"t": t, "kind": "note", "text": note}))
    path = Path("capture.jsonl")
    path.write_bytes(encode({"scproxy": 1}) + b"".join(lines) + encode({"t": 160, "kind": "end"}))
    return path


def readings_sent(commands):
    return [(t, message["values"][0] - 900) for t, message in commands if message["cmd"] == "sensor"]


def notes_of(source):
    return [(note.t, note.text) for note in source.timeline.notes]


def test_a_cut_moves_up_what_follows_and_keeps_the_other_commands_as_they_are(capture):
    run("convert", capture, "-o", "short.jsonl", "--cut", "break..back", "--cut", "2..3.5")

    short = Path("short.jsonl")
    assert readings_sent(delivered(short))[:5] == [(0, 0), (1, 1), (2, 3), (2.5, 4), (3.5, 5)]
    assert readings_sent(delivered(short))[18:21] == [(17.5, 19), (18.5, 140), (19.5, 141)]
    assert short.read_bytes().count(WIFI) == 2
    assert read_events(short, "end")[0]["t"] == 38.5


@pytest.mark.parametrize("edits", EDITS, ids=str)
def test_an_edited_recording_is_the_file_that_convert_writes(capture, edits):
    scproxy.convert(scproxy.load(capture, **edits), "converted.jsonl")
    edited = scproxy.load(capture, **edits)
    converted = scproxy.load("converted.jsonl")

    assert edited.span == converted.span
    assert notes_of(edited) == notes_of(converted)
    assert scproxy.diff(edited, converted, only="position,barometer").same
    for start in (0, 2, 10, 12.3):
        assert list(edited.commands(start, 30, ["location"])) == list(converted.commands(start, 30, ["location"]))
    faults = scproxy.Faults(noise=3, drop=0.2, seed=4)
    assert played(edited, faults) == played(converted, faults)
    for key in ("duration_s", "fixes", "distance_m", "longest_stops"):
        assert scproxy.info(edited)[key] == scproxy.info(converted)[key]


@pytest.mark.parametrize("edits", EDITS, ids=str)
@pytest.mark.parametrize("suffix", [".route", ".json", ".gpx"])
def test_any_other_source_plays_as_the_scenario_that_convert_writes(suffix, edits):
    source = Path("trip.route")
    source.write_text(ROUTE)
    if suffix != ".route":
        source = scproxy.convert(source, "trip" + suffix).output
    if suffix == ".gpx" and "break" in str(edits):
        edits = {"cut": [(0, 5), (20, 1220)]}
    edited = scproxy.load(source, **edits)

    scproxy.convert(edited, "converted.json")

    assert edited.span[0] == 0
    assert scproxy.diff(edited, "converted.json").same
    assert [t for t, _ in played(edited)][:3] == [t for t, _ in played("converted.json")][:3]


def test_nothing_that_was_cut_is_in_any_output():
    fixes = [(t, fix(round(48 + t / 1e4, 4))) for t in range(30)]
    fixes[10:20] = [(t, fix(49.7654321, 12.3456789)) for t in range(10, 20)]
    source = scproxy.load(write_recording(Path("run.jsonl"), [(0, PING), *fixes]), cut="9.5..20")

    outputs = [scproxy.convert(source, f"out.{suffix}").output for suffix in ("json", "jsonl", "gpx", "csv", "geojson")]
    outputs.append(scproxy.mutate(source, "noisy.jsonl", scproxy.Faults(noise=1)).output)
    scproxy.replay(source, to="sim", speed="max", output="replayed.jsonl")
    texts = [path.read_text() for path in (*outputs, Path("replayed.jsonl"))]
    texts.append(str(numbers_in(unpacked(scproxy.report(source, "report.html"))).tolist()))

    for text in texts:
        assert "49.76" not in text
        assert "12.345" not in text
    assert np.nanmax(source.timeline.track.values[:, 0]) < 48.01


def test_a_cut_in_a_silence_leaves_it_silent():
    path = write_recording(Path("run.jsonl"), [(t, fix(48 + t / 1e4)) for t in (0, 1, 2, 60, 61)])
    assert [t for t, _ in played(path, cut="10..50")] == [0, 1, 2, 20, 21]


def test_a_stop_is_shortened_and_keeps_its_notes(capture):
    short = scproxy.load(capture, max_stop=10)
    assert short.span == (0, 50)
    assert notes_of(short)[1:4] == [(20, "break"), (25, "secret"), (30, "back")]
    assert readings_sent(played(short))[24:26] == [(24, 24), (25, 135)]


def test_the_rest_of_a_stop_that_is_partly_cut_is_shortened(capture):
    assert scproxy.load(capture, cut="10..100", max_stop=10).span == (0, 40)


def test_a_replay_of_an_edit_loops_and_times_its_faults_from_zero(capture):
    source = scproxy.load(capture, cut="break..back")
    faults = plan("loss", start=25, duration=2)

    result = scproxy.replay(source, to="sim", speed="max", loop=2, faults=faults, output="run.jsonl")

    assert result.ok
    commands = delivered(Path("run.jsonl"))
    assert [t for t, message in commands if message.get("lat", 0) is None] == [25]
    assert [round(t) for t, value in readings_sent(commands) if value == 140] == [20, 60]


def test_a_reversed_recording_has_its_fixes_backwards_and_says_what_it_lacks(capture):
    done = run("convert", capture, "-o", "back.jsonl", "--reverse")

    assert "--derive-sensors" in done.stderr
    forwards = [message for _, message in delivered(capture) if message["cmd"] == "location"]
    turned = [message | {"bearing_deg": 180} for message in reversed(forwards)]
    assert delivered(Path("back.jsonl")) == list(enumerate(turned))
    assert notes_of(scproxy.load("back.jsonl"))[:3] == [(2, "90"), (5, "stop"), (20, "back")]


@pytest.mark.parametrize("edits", [{"reverse": True}, {"cut": "0..150"}], ids=str)
def test_it_is_the_edited_source_that_moves(capture, edits):
    (_, first), *_ = played(capture, move_to=(10, 20), **edits)
    assert (first["lat"], first["lng"]) == (10, 20)


def test_a_reversed_recording_keeps_the_length_of_a_loss_and_sends_it_once():
    path = write_recording(Path("run.jsonl"), [(0, fix(48)), (1, fix(48.0001)), (2, LOSS), (7, fix(48.0007))], end=7)
    sent = [(t, message["lat"]) for t, message in played(path, reverse=True)]
    assert sent == [(0, 48.0007), (0.001, None), (5, 48.0001), (6, 48.0001), (7, 48)]


def test_reversed_sensors_are_derived_from_the_way_back():
    turns = []
    for reverse in (False, True):
        source = scproxy.route(
            "goto 48,11\ntravel 99m@0 99m@90 30km/h", smooth=True, derive_sensors=True, reverse=reverse
        )
        turns.append(source.timeline.channels["gyroscope"].values[:, 2].sum())
    assert turns[0] < 0 < turns[1]


def test_joined_sources_are_edited_as_a_whole(capture):
    joined = scproxy.load([capture, capture], cut="10..310")
    assert joined.span == (0, 20)
    assert readings_sent(played(joined))[9:11] == [(9, 9), (10, 150)]


def test_the_copy_behind_an_edited_recording_does_not_stay(capture, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.setattr(tempfile, "tempdir", None)

    shown = run("show", capture, "--cut", "break..back", "--cmd", "barometer", "--json").stdout

    assert [json.loads(line)["t"] for line in shown.splitlines()] == list(range(41))
    assert list((tmp_path / "temp").iterdir()) == []


def test_an_edited_source_can_go_to_another_process(capture):
    source = scproxy.load(capture, max_stop=5)
    assert played(pickle.loads(pickle.dumps(source))) == played(source)


def test_start_and_end_take_notes_and_keep_the_times_of_the_file(capture):
    assert scproxy.load(capture, start="break", end="back").span == (20, 140)
    assert scproxy.load(capture, start="90").span == (90, 160)
    shown = run("show", capture, "--start", "back", "--end", 140, "--cmd", "barometer").stdout
    assert shown.split()[0] == "140.000"
    assert "ok" in shown


@pytest.mark.parametrize(
    ("cut", "seconds"),
    [
        ("0..loading...", 1),
        ("loading.....wait... a..b", 2),
        ("wait... a..b.....and on", 4),
        ("2.....and on", 5),
        (("loading...", 6), 5),
        (["0..loading...", "...and on..8"], 2),
    ],
    ids=str,
)
def test_the_ends_of_a_cut_may_be_notes_with_dots(cut, seconds):
    route = "goto 48,11\nwait 1\nnote loading...\nwait 2\nnote wait... a..b\nwait 4\nnote ...and on\nwait 3"
    assert scproxy.route(route, cut=cut).timeline.duration == 10 - seconds


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"start": "stop"}, "'stop' more than once, at 7 s, 155 s"),
        ({"cut": "stop..back"}, "'stop' more than once"),
        ({"end": "brake"}, "'brake' is not a time .* its notes are 'stop', 'break'"),
        ({"start": "back", "end": "break"}, "is before --start"),
        ({"cut": "back..break"}, "does not go forwards"),
        ({"cut": "break..loading..."}, r"'loading\.\.\.' is not a time"),
        ({"cut": "200..300"}, "is outside capture.jsonl"),
        ({"cut": "0..1h"}, "leaves nothing"),
        ({"cut": "10-20"}, "not a stretch A..B"),
        ({"cut": 5}, "not a stretch A..B"),
        ({"cut": [(1, 2, 3)]}, "not a stretch A..B"),
        ({"max_stop": -1}, "not a time"),
    ],
    ids=str,
)
def test_what_is_refused(capture, edits, cause):
    with pytest.raises(InputError, match=cause):
        scproxy.load(capture, **edits)


@pytest.mark.parametrize("option", [{"reverse": True}, {"max_stop": 5}, {"derive_motion": True}], ids=str)
def test_sensors_alone_have_no_track_to_edit(option):
    path = write_recording(Path("run.jsonl"), [(t, reading("barometer", 1000)) for t in range(3)])
    with pytest.raises(InputError, match="needs a track"):
        scproxy.load(path, **option)


def test_an_option_is_refused_only_if_it_fits_none_of_the_sources(capture):
    trace = scproxy.convert(capture, "trip.gpx").output
    for source, option, value in [
        (capture, "ground_speed", 10),
        (capture, "loss_after", 10),
        (trace, "hold_after", 10),
        (trace, "original", True),
    ]:
        with pytest.raises(InputError, match=f"--{option.replace('_', '-')} is for a"):
            scproxy.load(source, **{option: value})
        assert scproxy.load([capture, trace], **{option: value}).span[1] > 160


def test_ground_speed_says_that_it_retimes_a_trace(capture):
    trace = scproxy.convert(capture, "trip.gpx").output
    assert "takes 0:20 instead of 2:40" in "".join(scproxy.load(trace, ground_speed=19.9).notices)

    Path("untimed.csv").write_text("lat,lng\n48,11\n48.001,11\n")
    assert "instead" not in "".join(scproxy.load("untimed.csv", ground_speed=20).notices)


def test_info_lists_the_longest_stops_losses_and_silences():
    fixes = [(t, fix(48 + metres_at(t) * DEGREES_A_METRE)) for t in range(200) if not 150 < t < 160]
    fixes = [(t, LOSS if 170 <= t < 174 else message) for t, message in fixes]
    path = write_recording(Path("run.jsonl"), fixes)

    for part in ({}, {"start": 10}):
        summary = scproxy.info(scproxy.load(path, **part))
        assert summary["longest_stops"] == [{"start_s": 20, "end_s": 140, "duration_s": 120}]
        assert summary["longest_losses"] == [{"start_s": 170, "end_s": 174, "duration_s": 4}]
        assert summary["longest_silences"] == [{"channel": "location", "start_s": 150, "end_s": 160, "duration_s": 10}]
    assert "120 s at 20..140 (0:20 to 2:20)" in run("info", path).stdout


@pytest.mark.parametrize(("edits", "is_named"), [({}, True), ({"max_stop": 30}, False), ({"end": 300}, False)], ids=str)
def test_a_replay_names_max_stop_when_stops_take_most_of_a_long_run(edits, is_named, caplog):
    caplog.set_level("INFO")
    scproxy.replay(scproxy.route(ROUTE, **edits), to="sim", speed="max")
    assert ("stands still for 20:00 of 20:40; --max-stop" in caplog.text) == is_named
    assert ("--max-stop" in caplog.text) == is_named


def drive_at_ten_metres_a_second():
    return write_recording(Path("drive.jsonl"), [(t, fix(48 + 10 * t * DEGREES_A_METRE)) for t in range(12)])


def top_speed_as_a_route(source):
    scproxy.convert(source, "written.route", force=True)
    return np.nanmax(scproxy.load("written.route").timeline.track.values[:, SPEED])


@pytest.mark.parametrize(("cut_until", "jumps"), [(6, 1), (6.1, 1), (6.5, 2), (6.99, 2)])
def test_a_cut_between_two_fixes_makes_no_leg_much_quicker(cut_until, jumps):
    cut = scproxy.load(drive_at_ten_metres_a_second(), cut=(3, cut_until))
    scproxy.convert(cut, "cut.jsonl")
    assert len(read_events(Path("cut.jsonl"), "jump")) == jumps

    for source in (cut, "cut.jsonl"):
        assert 9 < top_speed_as_a_route(source) < 12.5
        assert scproxy.diff(source, "written.route", only="position").same


@pytest.mark.parametrize(("start", "jumps"), [(3, 0), (3.1, 0), (3.5, 1), (3.99, 1)])
def test_a_start_between_two_fixes_makes_no_leg_much_quicker(start, jumps):
    part = scproxy.load(drive_at_ten_metres_a_second(), start=start)
    scproxy.convert(part, "converted.jsonl")
    scproxy.replay(part, to="sim", speed="max", output="replayed.jsonl")
    for name in ("converted.jsonl", "replayed.jsonl"):
        assert len(read_events(Path(name), "jump")) == jumps
        assert 9 < top_speed_as_a_route(name) < 12.5


def test_a_seek_between_two_fixes_makes_no_leg_much_quicker():
    with scproxy.Replay(drive_at_ten_metres_a_second(), to="sim", speed="max", output="sought.jsonl") as replay:
        replay.play_until(2.5)
        replay.seek(6.95)
        replay.finish()
    assert 9 < top_speed_as_a_route("sought.jsonl") < 12.5


@pytest.mark.parametrize("start", [3.95, 14.95])
def test_a_start_between_two_fixes_of_a_join_makes_no_leg_much_quicker(start):
    drive = drive_at_ten_metres_a_second()
    run("convert", drive, drive, "--start", start, "-o", "joined.jsonl")
    assert 9 < top_speed_as_a_route("joined.jsonl") < 12.5


def test_a_cut_that_shortens_a_wait_keeps_the_jump_after_it():
    hop = write_recording(Path("hop.jsonl"), [(0, fix(48)), (60, fix(48 + 50 * DEGREES_A_METRE))])
    scproxy.convert(scproxy.load(hop, cut=(0, 59.5)), "cut.jsonl")
    assert top_speed_as_a_route("cut.jsonl") == 0
