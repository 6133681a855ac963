"""What differs on Windows: who expands patterns, how pipes are encoded, and the words of its errors."""

import sys
from pathlib import Path

import pytest

from scproxy import InputError
from scproxy.bridges.chrome.own_browser import _flags_for_this_machine
from scproxy.cli.convert import convert
from scproxy.cli.ctl import ctl
from scproxy.cli.diff import diff
from scproxy.cli.hunt import hunt
from scproxy.cli.patterns import expand_file_names
from tests.bridges.bridged import free_port
from tests.support import fix, read_events, run, started, write_recording

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


@pytest.fixture
def _two_recordings():
    for name in ("b[1].jsonl", "a.jsonl"):
        write_recording(Path(name), [(0, fix()), (1, fix())])


@pytest.mark.usefixtures("_two_recordings")
@pytest.mark.parametrize(
    ("command", "typed", "expected"),
    [
        (convert, "*.jsonl -o all.json", "a.jsonl b[1].jsonl -o all.json"),
        (convert, "--start a* b[1].json? --output=x.json", "--start a* b[1].jsonl --output=x.json"),
        (convert, "--no-such-option", "--no-such-option"),
        (diff, "*.jsonl", "a.jsonl b[1].jsonl"),
        (hunt, "a.* -- test a.* $HOME ~/x", "a.jsonl -- test a.* $HOME ~/x"),
        (ctl, "19850 note *", "19850 note *"),
    ],
)
def test_only_the_names_of_sources_are_patterns(command, typed, expected):
    assert expand_file_names(command, typed.split()) == expected.split()


def test_a_file_may_be_in_the_home_folder():
    expanded = expand_file_names(convert, ["~/a.gpx", "-o", "~\\b.json"])
    assert expanded == [str(Path.home() / "a.gpx"), "-o", str(Path.home() / "b.json")]


def test_a_pattern_that_matches_nothing_says_so():
    with pytest.raises(InputError, match=r"no file matches \*\.gpx"):
        expand_file_names(convert, ["*.gpx"])


@windows_only
@pytest.mark.usefixtures("_two_recordings")
def test_the_command_expands_a_pattern_itself():
    listed = run("info", "*.jsonl")
    assert "a.jsonl" in listed.stdout
    assert "b[1].jsonl" in listed.stdout


@windows_only
def test_a_note_is_recorded_and_shown_as_it_was_typed():
    notes = ["*", "$$5, 100%%", "%PATH% ~", "Тоннель 東京"]
    with started("record", "--to", "sim", "--listen", 0, "--control", 0, "-o", "run.jsonl") as record:
        for note in notes:
            run("ctl", record.control_port, "note", note)
        assert record.stop() == 0
    assert [event["text"] for event in read_events(Path("run.jsonl"), "note")] == notes
    assert notes[-1] in run("show", "run.jsonl").stdout


@windows_only
def test_a_refused_connection_is_called_so():
    assert "refused" in run("ctl", free_port(), "status", code=3).stderr


@windows_only
def test_the_browsers_flags_keep_their_backslashes(monkeypatch):
    monkeypatch.setenv("SCPROXY_CHROME_FLAGS", r'--load-extension=C:\dev\ext --log-file="C:\My Logs\#1.txt"')
    expected = [r"--load-extension=C:\dev\ext", r"--log-file=C:\My Logs\#1.txt", "--do-not-de-elevate"]
    assert _flags_for_this_machine() == expected
