"""The command line. A command's module is imported only when it runs."""

import gc
import importlib
import os
import sys
from typing import NoReturn

import click

from scproxy import __version__
from scproxy.cli import console, windows
from scproxy.cli.patterns import expand_file_names
from scproxy.cli.repeated_options import refuse_repeated_options
from scproxy.cli.signals import end_like_ctrl_c
from scproxy.errors import INTERRUPTED, InputError, ScproxyError
from scproxy.text import unknown_choice

# Each is in the module of its name.
COMMANDS = (
    "record",
    "convert",
    "replay",
    "mutate",
    "hunt",
    "validate",
    "agent",
    "show",
    "lint",
    "info",
    "diff",
    "report",
    "faults",
    "ctl",
    "schema",
    "demo",
)
# Python looks for cycles after this many new objects. Readers make millions of small ones, and hardly any cycles.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"scproxy.cli.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        is_a_name = not name.startswith("-") and not ctx.resilient_parsing
        if is_a_name and name not in COMMANDS:
            raise InputError(unknown_choice("command", name, COMMANDS))
        resolved_name, command, own_args = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_repeated_options(command, own_args, parent=ctx)
            if sys.platform == "win32":
                own_args = expand_file_names(command, own_args)
        return resolved_name, command, own_args


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="scproxy")
def scproxy() -> None:
    """A proxy that records what a client sends to the SensorChaos agent, and then converts, replays and mutates it.

    It also drives a browser, gpsd or a phone without that agent.

    \b
    Example:
      scproxy record -o run.jsonl            # then point the client at port 19848
      scproxy convert run.jsonl -o run.json
      scproxy replay run.json --speed 10 --noise 5
    """


def main() -> NoReturn:
    _set_up_process()
    exit_code = _run_command()
    gc.freeze()  # Or Python looks for cycles in every module as it exits.
    sys.exit(exit_code)


def _set_up_process() -> None:
    # Nothing here multiplies large matrices, and starting a thread pool for that slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    console.set_up()
    if sys.platform == "win32":
        windows.set_up_console()
    end_like_ctrl_c()


def _run_command() -> int:
    """Returns the exit code. Every error that a user can act on is printed here."""
    try:
        exit_code: int | None = scproxy.main(prog_name="scproxy", standalone_mode=False, windows_expand_args=False)
        console.write_result("", flush=True)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except ScproxyError as error:
        console.error(str(error))
        return error.exit_code
    except MemoryError:
        console.error("out of memory; work on a smaller file, or allow this process more")
        return InputError.exit_code
    except (click.Abort, KeyboardInterrupt):
        console.error("interrupted")
        return INTERRUPTED
    return exit_code or 0
