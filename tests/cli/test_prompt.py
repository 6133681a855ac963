"""Typing into a command that is running, in a terminal of 80 columns."""

import shlex
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from scproxy.faults.plan_files import presets
from tests.cli.terminal import CTRL_C, CTRL_Z, ENTER, TAB, UP, in_terminal
from tests.support import OK, PING, SCPROXY, Client, fix, posix_only, read_events, wait_until

pytestmark = posix_only

RECORD = [*SCPROXY, "record", "--to", "sim", "--listen", "0", "-o", "run.jsonl"]
COUNTING_WHILE_THE_PROMPT_APPEARS = """
import sys, trio
from scproxy.cli.printer import background_messages
from scproxy.cli.typed_lines import typed_lines

async def main(printer):
    with typed_lines(print, printers=[printer], completions=dict):
        number = 0
        after_loading = 0
        while after_loading < 200:
            printer.print([str(number)])
            number += 1
            after_loading += hasattr(sys.modules.get("scproxy.cli.prompt"), "Prompt")
            await trio.sleep(0.002)
    printer.print([f"last {number}"])

with background_messages() as printer:
    trio.run(main, printer)
"""


def notes():
    return [event["text"] for event in read_events(Path("run.jsonl"), "note")]


@contextmanager
def recording():
    with in_terminal(*RECORD) as terminal, Client(terminal.port()) as client:
        client.ask(PING)
        terminal.expect_prompt()
        yield terminal, client


def test_a_note_stays_whole_while_traffic_flows():
    with recording() as (terminal, client):
        typed = ""
        for number, word in enumerate(["tapped ", "the ", "café ", "button"], start=1):
            terminal.type(word)
            typed += word
            client.ask(fix(lat=48 + number / 1e5))
            terminal.expect(rf"48\.0000{number}")
            terminal.expect_prompt(typed)

        terminal.type(ENTER)
        terminal.expect("note: tapped the café button")
        terminal.type(CTRL_C)

        assert terminal.wait() == 0
        terminal.expect(r"^recorded 5 commands.*\Z")
        assert terminal.mode() == terminal.first_mode
        assert not [line for line in terminal.lines() if line.startswith(">")]
    assert notes() == ["tapped the café button"]


def test_a_pipe_to_the_terminal_finds_no_prompt_to_write_over():
    with in_terminal("sh", "-c", f"{shlex.join(RECORD)} | cat") as terminal, Client(terminal.port()) as client:
        terminal.type("a note" + ENTER)
        assert wait_until(notes) == ["a note"]
        client.ask(fix(48.25))
        terminal.expect(r"48\.25")
        assert not any(line.startswith(">") for line in terminal.lines())
        terminal.type(CTRL_C)
        terminal.expect("recorded 1 command")


def test_tab_completes_and_the_arrow_recalls():
    with recording() as (terminal, _):
        terminal.type("got" + TAB)
        terminal.expect_prompt("goto")
        terminal.type(" 48,11" + ENTER)
        terminal.expect("done: goto 48,11")
        terminal.expect_prompt()

        terminal.type(UP)
        terminal.expect_prompt("goto 48,11")


def test_an_answer_is_broken_between_words_and_a_change_names_its_seed():
    with recording() as (terminal, _):
        terminal.type("faults no-such-preset" + ENTER + "noise 5" + ENTER)
        terminal.expect(r"^done: noise 5 \(seed \d+\)")

        words = {word.strip(",)") for word in " ".join(terminal.lines()).split()}
        assert set(presets()) <= words


def test_nothing_is_lost_or_mixed_up_while_the_prompt_appears():
    with in_terminal(sys.executable, "-c", COUNTING_WHILE_THE_PROMPT_APPEARS) as terminal:
        assert terminal.wait() == 0
        last = int(terminal.expect(r"^last (\d+)")[1])
        assert terminal.lines() == [*map(str, range(last)), f"last {last}"]


def test_a_terminal_that_takes_no_output_stops_neither_traffic_nor_ctrl_c():
    with recording() as (terminal, client):
        terminal.is_reading.clear()
        for number in range(2000):  # Refusals are shown in full, so these are more than a terminal holds.
            assert not client.ask({"cmd": f"wrong-{number}", "padding": "x" * 2000})["ok"]
        assert client.ask(fix()) == OK

        terminal.type(CTRL_C)

        assert terminal.wait() == 0
        assert terminal.mode() == terminal.first_mode


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_job_in_the_background_goes_on_and_leaves_the_keyboard_to_the_shell():
    with in_terminal("bash", "--norc", "--noprofile", "+o", "history", "-i") as terminal:
        terminal.type(shlex.join(RECORD) + ENTER)
        port = terminal.port()
        terminal.expect_prompt()

        terminal.type(CTRL_Z)
        terminal.expect("Stopped")
        terminal.type("bg; echo shell-$((6 * 7))" + ENTER)
        terminal.expect("shell-42")
        with Client(port) as client:
            assert client.ask(fix()) == OK
        terminal.expect("closed by the client")

        terminal.type("fg" + ENTER)
        terminal.expect_prompt()
        terminal.type("back again" + ENTER)
        assert wait_until(notes) == ["back again"]
        terminal.type(CTRL_C)
        terminal.expect("recorded 1 command")
