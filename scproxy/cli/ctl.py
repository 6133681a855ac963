import os
from pathlib import Path

import click
import trio

from scproxy.cli import console
from scproxy.net.address import parse_address
from scproxy.net.control import send_control


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("address", metavar="ADDR")
@click.argument("action")
@click.argument("argument", metavar="[ARG]", nargs=-1)
def ctl(address: str, action: str, argument: tuple[str, ...]) -> int:
    """Steer a running record or replay.

    It must have been started with --control. This prints its status as JSON, or after finish and quit its result.

    \b
    Both take:       status, note TEXT, start NAME, stop NAME,
                     noise METRES, drop PROBABILITY, faults PLAN|PRESET|none
    A replay takes:  pause, resume, seek TIME|NOTE (or +30, -30), speed N,
                     and, waiting for the target: play_until TIME|NOTE, wait, finish, quit
    A record takes:  goto PLACE, travel PLACE... [SPEED], wait TIME, halt, lose, recover,
                     accuracy M, pace SPEED, then ACTION, undo, route

    \b
    Example:
      scproxy ctl 19850 note "entering the tunnel"
      scproxy ctl 19850 seek 1:30
      scproxy ctl 19850 goto -33.9,151.2
    """
    words = argument[1:] if argument[:1] == ("--",) else argument
    text = " ".join(words)
    if action == "faults" and os.path.isfile(text):  # noqa: PTH113 (a Path raises for a name that is too long)
        text = str(Path(text).absolute())  # The run may have been started in another folder.
    reply = trio.run(send_control, parse_address(address), action, text)

    if action == "route":
        for line in reply["status"]["route"].splitlines():
            console.result(line)
    else:
        console.result_json(reply.get("result") or reply["status"])

    if action == "finish":
        return int(reply["result"]["exit_code"])
    return 0
