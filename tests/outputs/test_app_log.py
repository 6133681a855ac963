"""A recording that is written from another keeps the app's log, or says that it does not."""

from pathlib import Path

import pytest

import scproxy
from tests.page.unpacking import unpacked
from tests.support import delivered, encode, fix, read_events

RECORDING = Path("run.jsonl")
OUTPUT = Path("out.jsonl")
SECONDS = 6


@pytest.fixture(autouse=True)
def recording():
    """The app logs each fix as it arrives, a second apart."""
    events = [{"scproxy": 1, "source": "test"}]
    for second in range(SECONDS):
        events.append({"t": second, "conn": 1, "kind": "command", "msg": fix(48 + second * 1e-4, 11)})
        events.append({"t": second, "kind": "log", "level": "error", "text": f"fix {second}", "origin": "app.js:3"})
    RECORDING.write_bytes(encode(*events, {"t": SECONDS, "kind": "end"}))


def written_log():
    return [(event["t"], event["text"]) for event in read_events(OUTPUT, "log")]


def test_convert_keeps_each_entry_after_the_fix_that_it_is_about():
    scproxy.convert(RECORDING, OUTPUT)
    assert read_events(OUTPUT, "log") == read_events(RECORDING, "log")
    assert b'"kind":"log"' in OUTPUT.read_bytes().splitlines()[2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"start": 2, "end": 3}, [(0, "fix 2"), (1, "fix 3")]),
        ({"cut": "1..4"}, [(0, "fix 0"), (1, "fix 4"), (2, "fix 5")]),
        ({"cut": "1..4", "derive_motion": True}, [(0, "fix 0"), (1, "fix 4"), (2, "fix 5")]),
    ],
)
def test_a_part_has_only_its_own_entries(options, expected):
    scproxy.convert(scproxy.load(RECORDING, **options), OUTPUT)
    assert written_log() == expected


def test_joined_recordings_keep_their_entries():
    scproxy.convert([RECORDING, RECORDING], OUTPUT)
    assert written_log() == [(second, f"fix {second % SECONDS}") for second in range(2 * SECONDS)]


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("options", [{"move_to": "1,2"}, {"move_to": "1,2", "cut": "1..2"}, {"reverse": True}])
def test_an_edit_that_leaves_the_log_out_says_so(options, copies, caplog):
    scproxy.convert(scproxy.load([RECORDING] * copies, **options), OUTPUT)
    assert written_log() == []
    assert "leaves out the app's log" in caplog.text


@pytest.mark.parametrize(("output", "only"), [("out.json", None), ("out.gpx", None), ("out.jsonl", "position")])
def test_an_output_with_no_place_for_the_log_counts_it(output, only):
    assert scproxy.convert(RECORDING, output, only=only).left_out["app log message"] == SECONDS


def test_a_report_of_joined_recordings_lists_their_entries():
    events = unpacked(scproxy.report([RECORDING, RECORDING], "report.html"))["events"]
    assert [event["kind"] for event in events] == ["app-error"] * 2 * SECONDS


@pytest.mark.parametrize("faults", [None, scproxy.Faults(noise=5)])
def test_a_hunt_leaves_out_the_log_of_the_run_that_it_began_with(faults):
    def breaks(source):
        fixes = [message for _, message in delivered(source.paths[0])]
        return any(each["lng"] != 11 if faults else each["lat"] > 48.00035 for each in fixes)

    def test(source):
        assert not breaks(source)

    assert scproxy.hunt(RECORDING, faults, test, output=OUTPUT).found
    assert written_log() == []
