"""The options of a replay, its assertions and its reports."""

import json
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

import scproxy
from tests.player.helpers import SOURCE, climbing, climbing_slowly, slow_climb
from tests.support import ROOT, posix_only, run, started, wait_until


@pytest.mark.parametrize(("scenario", "code"), [("degrade-and-loss", 0), ("spoofing-drift", 1)])
def test_assertions_for_ci(scenario, code):
    source = ROOT / f"scenarios/{scenario}.json"
    assertions = "--assert-max-position-error-km", 0.5, "--assert-no-crash", "--exit-code-on-fail"
    reports = "--junit", "junit.xml", "--report", "report.json"
    for _ in range(2):  # The second run replaces the reports of the first.
        run("replay", source, "--to", "sim", "--speed", "max", *assertions, *reports, code=code)
    report = json.loads(Path("report.json").read_text())
    assert report["assertions"][0]["value"] == pytest.approx(1.14 if code else 0.111, abs=0.01)
    assert set(report["reply_time_ms"]) == {"p50", "p95", "p99", "max"}
    suite = ElementTree.parse("junit.xml").getroot()
    assert len(suite.findall(".//testcase")) == 3
    assert len(suite.findall(".//failure")) == code


def test_a_report_never_replaces_another_file():
    Path("mine.json").write_text("{}")
    for report in ("mine.json", climbing(1)):
        with pytest.raises(scproxy.InputError):
            scproxy.replay(SOURCE, to="sim", report=report)


@posix_only
def test_an_interrupted_replay_exits_130_with_its_report(agent):
    with started("replay", climbing(5), "--to", agent.port, "--report", "report.json", "--loop") as process:
        wait_until(lambda: agent.status()["injecting"])
        assert process.stop(signal.SIGINT) == 130
    assert json.loads(Path("report.json").read_text())["interrupted"]


@pytest.mark.parametrize(
    "mistake", [["absent.json"], [SOURCE, "--sped", 2], [SOURCE, "--start", "soon"], [SOURCE, "--noise", -1]]
)
def test_an_earlier_report_does_not_outlive_bad_input(mistake):
    scproxy.replay(climbing_slowly(0), to="sim", report="report.json", junit="junit.xml")
    run("replay", *mistake, "--to", "sim", "--report", "report.json", "--junit=junit.xml", code=2)
    assert [path.name for path in Path().iterdir()] == [SOURCE.name]


def test_expect_is_listed_as_skipped():
    source = json.loads(climbing_slowly(0).read_text()) | {"expect": {"anything": 1}}
    SOURCE.write_text(json.dumps(source))
    done = run(
        "replay", SOURCE, "--to", "sim", "--report", "report.json", "--junit", "junit.xml", "--loop", 2, "--speed", 99
    )
    assert done.stderr.count("expect") == 1
    assert json.loads(Path("report.json").read_text())["skipped"] == ["expect"]
    assert "<skipped" in Path("junit.xml").read_text()


@pytest.mark.parametrize("mistake", [{"ui": True, "tiles": "junk"}, {"speed": "fast"}, {"control": "192.0.2.1:0"}])
def test_a_bad_option_touches_no_output(mistake):
    Path("keep.jsonl").write_text("mine")
    with pytest.raises(scproxy.InputError):
        scproxy.replay(slow_climb(1), to="sim", output="keep.jsonl", force=True, **mistake)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_the_help_lists_each_option_under_its_topic():
    topics = {part.split(":")[0]: part for part in run("replay", "--help").stdout.split("\n\n")}
    assert "--lockstep" in topics["Pace"]
    assert "--faults" in topics["Faults"]
    assert "--move-to" in topics["Reading the sources"]
    assert "--help" not in topics["Reading the sources"]


def test_a_url_in_the_place_of_a_source_is_not_shown():
    said = run("replay", "appium=http://me:secret@127.0.0.1:1/session/1", "--to", "sim", code=2).stderr
    assert "--to" in said
    assert "secret" not in said
