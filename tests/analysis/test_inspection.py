"""show, info and diff, and that users' text stays text wherever it is written."""

import csv
import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import scproxy
from tests import agents
from tests.support import (
    HOSTILE,
    LOSS,
    PING,
    ROOT,
    SCPROXY,
    Client,
    encode,
    fix,
    reading,
    run,
    started,
    write_recording,
    write_scenario,
)  # fmt: skip

RECORDING = Path("run.jsonl")


def test_show_pairs_and_filters(proxy):
    with Client(proxy.port) as first, Client(proxy.port) as second:
        first.ask(PING)
        second.finish(encode(fix(), fix(lat=99), reading("gyroscope", 0, 0, 1)))

    def shown(*filters):
        return [json.loads(line) for line in run("show", proxy.path, "--json", *filters).stdout.splitlines()]

    (refused,) = shown("--errors")
    assert (refused["msg"]["lat"], refused["reply"]["ok"], refused["latency_ms"] > 0) == (99, False, True)
    assert [item["msg"]["cmd"] for item in shown("--cmd", "gyroscope", "--cmd", "ping")] == ["ping", "sensor"]
    assert {item["conn"] for item in shown("--conn", 2)} == {2}
    assert shown("--start", "1:00") == []
    assert "location lat=99 lng=11.0 accuracy_m=5  -> refused: lat must be" in run("show", proxy.path).stdout


def test_show_follows_to_the_end_mark_with_an_empty_line_after_it():
    RECORDING.write_bytes(write_recording(RECORDING, [(1, fix())]).read_bytes() + b"\n")
    with started("show", RECORDING, "--follow") as process:
        assert process.wait() == 0


def test_show_follows_a_live_recording_to_its_end():
    with scproxy.Proxy(RECORDING, to="sim") as proxy:
        follower = started("show", RECORDING, "--follow")
        process = follower.__enter__()
        with Client(proxy.port) as client:
            client.ask(PING)
            process.expect("ping +-> ok")
    assert process.wait() == 0
    follower.__exit__(None, None, None)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_show_ends_quietly_when_its_reader_does(options):
    command = [*SCPROXY, "show", str(ROOT / "scenarios/tunnel-multi-sensor.json"), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"location" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_validate_keeps_its_verdict_when_nobody_reads():
    Path("bad.json").write_text("{}")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run([*SCPROXY, "validate", *["bad.json"] * 300], stdout=closed, stderr=subprocess.PIPE)
    assert (done.stderr, done.returncode) == (b"", 1)


def test_info():
    samples = [(5 + n / 10, LOSS if 100 <= n < 130 else fix(n / 111_195, 0)) for n in range(30_000)]
    summary = json.loads(run("info", write_recording(RECORDING, samples), "--json").stdout)
    assert (
        summary.items()
        >= {
            "kind": "recording",
            "duration_s": 2999.9,
            "fixes": 29_970,
            "losses": 1,
            "lost_s": 3,
            "commands": 30_000,
        }.items()
    )
    assert (summary["channels"]["location"]["rate_hz"], summary["distance_m"]) == (10, pytest.approx(29_968, abs=1))
    assert "3, 43 s in all" in run("info", ROOT / "scenarios/jamming.json").stdout


def test_info_is_the_same_whether_or_not_a_recording_is_streamed():
    samples = [(n / 5000, LOSS if 19_000 < n % 22_000 < 21_500 else fix(n / 1e7)) for n in range(43_000)]
    streamed = scproxy.info(write_recording(RECORDING, samples))
    assert streamed == scproxy.info(scproxy.load(RECORDING, end=999))
    assert (streamed["commands"], streamed["fixes"], streamed["losses"]) == (43_000, 7700, 2)


def test_show_has_a_scenario_s_notes():
    scenario = write_scenario(Path("s.json"), [{"at_s": 1.5, "note": "at the gate"}, {"at_s": 5, "note": "late"}])
    lines = run("show", scenario, "--start", 1, "--end", 2).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["1.000", "1.500", "2.000"]
    assert lines[1].endswith("note: at the gate")


def test_diff_finds_a_spike_a_loss_and_a_missing_field():
    def variant(name, changes):
        return write_recording(Path(name), [(t, changes.get(t, fix())) for t in range(10)])

    clean = variant("clean.jsonl", {})
    assert "the same" in run("diff", clean, variant("near.jsonl", {4: fix(48.00001)})).stdout
    spike = json.loads(run("diff", clean, variant("spike.jsonl", {4: fix(48.0001)}), "--json", code=1).stdout)[
        "fields"
    ]["position"]
    assert (round(spike["max_error"], 1), spike["max_error_at_s"], spike["exceeding"]) == (11.1, 4, 1)
    assert scproxy.diff(clean, "spike.jsonl", tolerance=12).same
    assert scproxy.diff(clean, variant("loss.jsonl", {4: LOSS})).fields["position"].one_sided == 1
    extra = variant("extra.jsonl", {4: fix(speed_mps=1)})
    assert [name for name, field in scproxy.diff(clean, extra).fields.items() if not field.same] == ["speed"]
    assert scproxy.diff(clean, extra, only="position").same


def test_a_replay_s_recording_is_the_same_as_its_source_and_plays_each_command_once():
    """The step and the corner lie between ticks."""
    places = {0: {}, 2.499: {}, 2.5: {"lat": 48.0005}, 4.5: {"lng": 11.0005}, 6: {"lat": 48.001}}
    source = write_scenario(Path("s.json"), [{"at_s": t, "location": place} for t, place in places.items()], 6)
    sent = scproxy.replay(source, to="sim", speed="max", output=RECORDING).commands_sent
    assert scproxy.diff(source, RECORDING).same and scproxy.diff(RECORDING, source).same
    assert scproxy.replay(RECORDING, to="sim", speed="max").commands_sent == sent == 8
    scproxy.replay(source, to="sim", speed="max", output="noisy.jsonl", faults=scproxy.Faults(noise=20, seed=1))
    assert not scproxy.diff(source, "noisy.jsonl").same


def test_diff_forgives_a_step_that_is_a_moment_late():
    early, late = (write_recording(Path(f"{t}.jsonl"), [(0, fix(1)), (t, fix(2)), (t + 5, LOSS)]) for t in (5, 5.003))
    assert scproxy.diff(early, late).same


def test_hostile_text_stays_text():
    source = write_scenario(Path("source.json"), [{"at_s": 0.1, "note": HOSTILE}], duration=0.2)
    source.write_text(json.dumps(json.loads(source.read_text()) | {"name": HOSTILE}))
    visible = HOSTILE.replace("\x1b", "\\x1b").replace("\x9b", "\\x9b")
    for suffix in (".jsonl", ".csv", ".gpx"):
        scproxy.convert(source, f"out{suffix}")

    assert visible in run("show", "out.jsonl").stdout
    assert visible in run("info", source).stdout
    document = run("info", source, "--json").stdout
    assert document.isascii()
    assert json.loads(document)["name"] == HOSTILE
    assert [row["note"] for row in csv.DictReader(Path("out.csv").read_text().splitlines()) if row["note"]] == [
        "'" + visible
    ]
    assert [element.text for element in ElementTree.parse("out.gpx").iterfind(".//{*}name")] == [visible] * 2
    assert scproxy.load("out.csv").timeline.notes == scproxy.load("out.gpx").timeline.notes == [(0.1, visible)]

    with agents.answering(
        lambda line: {"ok": False, "error": HOSTILE} if b"location" in line else agents.GREETING
    ) as port:
        scproxy.replay(source, to=port, junit="junit.xml")
    assert ElementTree.parse("junit.xml").find(".//error").get("message").endswith(visible)
