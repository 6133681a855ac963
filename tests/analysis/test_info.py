"""`info`."""

import json
from pathlib import Path

import pytest

import scproxy
from tests import agents
from tests.support import LOSS, OK, ROOT, Client, encode, fix, run, write_recording

RECORDING = Path("run.jsonl")
JAMMING = ROOT / "scenarios/jamming.json"


def test_a_recording():
    samples = [(5 + n / 10, LOSS if 100 <= n < 130 else fix(n / 111_195, 0)) for n in range(30_000)]

    summary = json.loads(run("info", write_recording(RECORDING, samples), "--json").stdout)

    assert summary["kind"] == "recording"
    assert summary["duration_s"] == 2999.9
    assert summary["commands"] == 30_000
    assert summary["fixes"] == 29_970
    assert summary["losses"] == 1
    assert summary["lost_s"] == 3
    assert summary["channels"]["location"]["rate_hz"] == 10
    assert summary["distance_m"] == pytest.approx(29_968, abs=1)


def test_a_scenario():
    assert "3, 43 s in all" in run("info", JAMMING).stdout


def test_it_is_the_same_whether_or_not_a_recording_is_streamed():
    def message(n):
        return LOSS if 19_000 < n % 22_000 < 21_500 else fix(n / 1e7)

    write_recording(RECORDING, [(n / 5000, message(n)) for n in range(43_000)])
    streamed = scproxy.info(RECORDING)

    assert streamed == scproxy.info(scproxy.load(RECORDING, end=999))
    assert streamed["commands"] == 43_000
    assert streamed["fixes"] == 7700
    assert streamed["losses"] == 2


def test_each_command_has_one_fate():
    replies = iter([OK, OK, {"ok": False, "error": "busy"}, None])
    with (
        agents.answering(lambda line: next(replies)) as port,
        scproxy.Proxy(RECORDING, to=port) as proxy,
        Client(proxy.port) as client,
    ):
        for _ in range(3):
            client.ask(fix())
        client.finish(encode(fix()))

    summary = scproxy.info(RECORDING)
    assert [summary[key] for key in ("accepted", "refused", "unanswered", "skipped")] == [2, 1, 1, 0]


def test_several_files():
    write_recording(RECORDING, [(0, fix()), (7, fix())])

    summaries = json.loads(run("info", RECORDING, JAMMING, "--json").stdout)

    assert summaries == [{"file": str(path), **scproxy.info(path)} for path in (RECORDING, JAMMING)]
    assert run("info", RECORDING, JAMMING).stdout.count("\n\nfile ") == 1
