import click
import trio

from scproxy.cli import console
from scproxy.net.address import parse_address
from scproxy.net.control import send_control


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("address", metavar="ADDR")
@click.argument("action")
@click.argument("argument", metavar="[ARG]", nargs=-1)
def ctl(address: str, action: str, argument: list[str]) -> None:
    """Steer a record or replay that was started with --control, and print its status as JSON.

    Both take status, note TEXT, start NAME and stop NAME. A replay also takes pause, resume, seek TIME and speed N.

    \b
    Example:
      scproxy ctl 19850 note "entering the tunnel"
      scproxy ctl 19850 seek 1:30
    """
    console.result_json(trio.run(send_control, parse_address(address), action, " ".join(argument)))
