"""What all commands share, and the small ones."""

import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import scproxy
from scproxy import cli
from tests.cli.terminal import CTRL_C, in_terminal
from tests.support import ROOT, SCPROXY, posix_only, run


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_help_has_an_example(name):
    printed = CliRunner().invoke(cli.scproxy, [name, "--help"]).output
    _, _, examples = printed.partition("Example")
    assert f"  scproxy {name}" in examples


def test_a_mistyped_command_gets_a_suggestion():
    assert "did you mean 'record'" in run("recrod", code=2).stderr


def test_shell_completion():
    environment = os.environ | {
        "_SCPROXY_COMPLETE": "bash_complete",
        "COMP_WORDS": "scproxy faults ur",
        "COMP_CWORD": "2",
    }
    assert subprocess.check_output(SCPROXY, env=environment, text=True).split() == ["plain,urban-canyon"]


def test_the_demo_runs_the_loop_beside_an_earlier_one():
    Path("scproxy-demo").mkdir()
    folder = Path("scproxy-demo-2")

    done = run("demo")

    assert str(folder.resolve()) in done.stdout
    assert done.stdout.count("$ scproxy ") == 6
    assert "replaying route" not in done.stderr
    assert {path.name for path in folder.iterdir()} == {"drive.jsonl", "drive.json", "noisy.jsonl", "report.html"}
    assert scproxy.diff(folder / "drive.jsonl", folder / "drive.json").same


def test_validate_keeps_its_verdict_when_nobody_reads():
    Path("bad.json").write_text("{}")
    reader, writer = os.pipe()
    os.close(reader)

    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run([*SCPROXY, "validate", *["bad.json"] * 300], stdout=closed, stderr=subprocess.PIPE)

    assert done.stderr == b""
    assert done.returncode == 1


def test_validate_names_the_command_for_another_kind_of_file():
    scproxy.convert(ROOT / "scenarios/jamming.json", "drive.gpx")
    assert "is a field trace" in run("validate", "drive.gpx", code=2).stderr


@posix_only
def test_long_work_shows_progress_on_a_terminal():
    Path("long.json").write_text('{"duration_s": 2e6, "baseline": {"barometer": [1000]}}')
    with in_terminal(*SCPROXY, "convert", "long.json", "-o", "long.jsonl") as terminal:
        terminal.expect(r"\] writing, ")
        terminal.type(CTRL_C)
        assert terminal.wait() == 130
