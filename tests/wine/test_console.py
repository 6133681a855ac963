"""Ctrl-C and typing in a console, with Windows' Python under Wine. `.ci/windows` sets that up and runs these.

They run in Linux's Python, since Wine gives a program a console when it is started on a pseudo-terminal.
"""

import os
from contextlib import suppress
from pathlib import Path

import pytest

from tests.bridges.bridged import free_port
from tests.cli.terminal import CTRL_C, ENTER, in_terminal
from tests.support import OK, STATUS, Client, fix, read_events, wait_until, write_scenario

SCPROXY_EXE = os.environ.get("SCPROXY_IN_WINE")
RECORDING = Path("run.jsonl")

pytestmark = pytest.mark.skipif(not SCPROXY_EXE, reason="needs Wine, as .ci/windows sets it up")


def in_console(*arguments):
    return in_terminal("wine", SCPROXY_EXE, *arguments)


def has_reached(position_s, control_port):
    with suppress(ConnectionRefusedError), Client(control_port) as control:
        status = control.ask(STATUS)["status"]
        return status["position_s"] >= position_s and not status["seeking"]
    return False


def test_record_takes_a_typed_note_and_ends_well_on_ctrl_c():
    with in_console("record", "--to", "sim", "--listen", 0, "-o", RECORDING) as console:
        port = console.port()
        console.expect_prompt()
        console.type("tapped the ")
        console.expect_prompt("tapped the")
        with Client(port) as client:
            assert client.ask(fix(48.25)) == OK
            console.expect(r"48\.25")
            console.type("café")
            console.expect_prompt("tapped the café")
            console.type(ENTER)
            console.expect_prompt()
            console.type(CTRL_C)
            assert console.wait() == 0
    assert [event["text"] for event in read_events(RECORDING, "note")] == ["tapped the café"]
    assert read_events(RECORDING)[-1]["kind"] == "end"


def test_replay_takes_typed_actions_and_is_interrupted_by_ctrl_c():
    source = write_scenario(Path("long.json"), duration=3600)
    port = free_port()
    with in_console("replay", source, "--to", "sim", "-o", RECORDING, "--control", port) as console:
        console.expect_prompt()
        console.type("seek 30:00" + ENTER)
        # Wine garbles a line that is drawn again and again, so the progress bar cannot tell.
        wait_until(lambda: has_reached(1800, port))
        console.type(CTRL_C)
        assert console.wait() == 130
    assert read_events(RECORDING, "seek")[-1]["to"] == 1800
    assert read_events(RECORDING)[-1]["kind"] == "end"


def test_a_command_without_a_prompt_ends_on_ctrl_c():
    with in_console("agent", "--listen", 0) as console:
        port = console.port()
        with Client(port) as client:
            assert client.ask(fix()) == OK
        console.type(CTRL_C)
        assert console.wait() == 0
