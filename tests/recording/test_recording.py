"""Reading recordings, including those that other tools and earlier releases wrote."""

import gzip
import json
from pathlib import Path

import pytest

import scproxy
from tests.support import LOSS, OK, PING, ROOT, encode, fix, played, reading, run, write_recording

RECORDING = Path("run.jsonl")


def exchange(t, message, reply=OK, conn=1, **more):
    command = {"t": t, "conn": conn, "kind": "command", "msg": message, **more}
    return [command, {"t": t, "conn": conn, "kind": "response", "msg": reply}] if reply else [command]


def write(*groups):
    RECORDING.write_bytes(encode({"scproxy": 1}, *(event for group in groups for event in group)))
    return RECORDING


def test_format_version_1_opens_whole():
    summary = scproxy.info(ROOT / "recordings/manual-test.jsonl")
    assert summary["commands"] == 14
    assert summary["fixes"] == 10
    assert summary["losses"] == 1
    assert summary["notes"] == 3
    assert summary["complete"]


@pytest.mark.parametrize(
    "resave",
    [
        gzip.compress,
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n\n"),
        bytes.rstrip,
    ],
    ids=["gzip", "bom", "crlf", "empty lines", "no last newline"],
)
def test_other_ways_of_saving_read_the_same(resave):
    clean = write_recording(RECORDING, [(1, fix()), (2, LOSS), (3, reading("barometer", 1000))])
    Path("other.log").write_bytes(resave(clean.read_bytes()))
    assert scproxy.info("other.log") == scproxy.info(clean)
    assert played("other.log") == played(clean)


def test_unknown_keys_and_kinds_are_ignored():
    write([{"kind": "future"}], exchange(1, fix(), colour="red"))
    assert played(RECORDING) == [(0, fix())]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"scproxy":2}\n', "format version 2"),
        (b'{"cmd":"ping"}\n', "not a recording"),
        (b'{"scproxy":1}\n{"t":\n{"t":1,"kind":"end"}\n', "line 2 is not JSON"),
        (b'{"scproxy":1}\n{"t":"1","kind":"open"}\n', "line 2 needs a time"),
        (b'{"scproxy":1}\n{"scproxy":1}\n', "second header"),
        (b'{"scproxy":1}\n{"sent":' + b"[" * 400 + b"]" * 400 + b"}\n", "nested deeper"),
        (gzip.compress(b"\n" * 5_000_000), "empty lines"),
        (b'{"scproxy":1}\n' + b" " * 9_000_000, "line 2 is longer than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_recording_names_its_cause(content, cause):
    RECORDING.write_bytes(content)
    with pytest.raises(scproxy.InputError, match=f"run.jsonl.*{cause}"):
        scproxy.info(RECORDING)


def test_convert_takes_what_the_agent_accepted_and_reports_the_rest():
    write(
        exchange(1, PING),
        exchange(2, fix(1), conn=2),
        exchange(3, fix(2), reply={"ok": False, "error": "no"}),
        exchange(4, fix(3), sent=None),
        exchange(5, fix(4), sent=fix(5)),
        exchange(6.0001, fix(6)),
        exchange(6.0004, fix(7)),
        exchange(7, {"cmd": "wifi", "results": []}),
        exchange(8, reading("gyroscope", 0, 0, 0) | {"accuracy": 1}),
        exchange(9, fix(8), reply=None),
        exchange(9.5, fix(9), reply=None, eol=""),
        [{"t": 10, "kind": "note", "text": "done"}, {"t": 12, "kind": "end"}],
    )
    result = json.loads(run("convert", RECORDING, "-o", "out.json", "--json").stdout)
    assert result["left_out"] == {
        "refused command": 1,
        "command without a newline": 1,
        "dropped command": 1,
        "superseded command": 1,
        "wifi command": 1,
        "sensor accuracy value": 1,
    }
    scenario = json.loads(Path("out.json").read_text())
    assert scenario["duration_s"] == 10
    assert result["samples"] == 5
    assert [(frame["at_s"], frame["note"]) for frame in scenario["timeline"] if "note" in frame] == [(8, "done")]

    def latitudes(**read):
        return scproxy.load(RECORDING, **read).timeline.channels["location"].values[:, 0].tolist()

    assert latitudes() == [1, 5, 7, 8]
    assert latitudes(original=True) == [1, 3, 4, 7, 8]


def test_a_recording_without_injections_says_so():
    with pytest.raises(scproxy.InputError, match="nothing to replay"):
        scproxy.convert(write(exchange(1, PING)), "out.json")
    assert scproxy.info(RECORDING)["commands"] == 1
