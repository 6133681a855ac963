from pathlib import Path

import click
import pytest

from scproxy.cli import COMMANDS, scproxy
from scproxy.errors import InputError
from tests.support import run


def test_start_twice_names_cut():
    Path("a.route").write_text("goto 48,11\nwait 2m\n")
    parts = ["--start", 0, "--end", 27, "--start", 67, "--end", 105]

    done = run("convert", "a.route", "-o", "a.json", *parts, code=2)

    assert "--start is given more than once" in done.stderr
    assert "--cut" in done.stderr
    assert not Path("a.json").exists()


def test_a_repeated_option_leaves_no_report_of_an_earlier_replay():
    Path("a.route").write_text("goto 48,11\n")
    replay = ["replay", "a.route", "--to", "sim", "--report", "result.json"]
    run(*replay)

    run(*replay, "--speed", 2, "--speed=3", code=2)

    assert not Path("result.json").exists()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_that_takes_one_value_is_refused_twice(name, monkeypatch):
    context = click.Context(scproxy)
    command = scproxy.get_command(context, name)
    # So that no other complaint about the arguments comes first.
    monkeypatch.setattr(command, "parse_args", lambda _context, _args: [])

    for option in command.params:
        twice = [name, option.opts[0], "1", option.opts[-1], "2"]
        if isinstance(option, click.Option) and not option.is_flag and not option.multiple:
            with pytest.raises(InputError, match=f"{option.opts[-1]} is given more than once"):
                scproxy.resolve_command(context, twice)
        else:
            assert scproxy.resolve_command(context, twice)[1] is command
