import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from scproxy.api.loading import route
from scproxy.api.proxying import Proxy
from scproxy.api.replaying import Replay
from scproxy.cli import console, flags
from scproxy.cli.console import Styled
from scproxy.errors import DiskError, InputError, ScproxyError
from scproxy.files.access import claim_fresh

_DRIVE = """goto 46.5592,8.5618
travel 25m@80 25m@110 25m@135 25m@105 40m/s
note tunnel
lose
travel 30m@60 40m/s
recover
travel 35m@25 35m@60 40m/s"""
_STEPS = {
    "Turn the recording into a compact scenario": "convert drive.jsonl -o drive.json",
    "Replay it at 10× with 3 m of noise": "replay drive.json --to sim --speed 10 --noise 3 --seed 7",
    "Keep a noisy copy that also drops fixes": "mutate drive.jsonl -o noisy.jsonl --noise 3 --drop 0.1 --seed 7",
    "Check the client against the protocol": "lint drive.jsonl",
    "Draw it all on one page": "report noisy.jsonl drive.json -o report.html",
}


@click.command()
@click.argument("folder", type=flags.PATH, required=False)
def demo(folder: Path | None) -> None:
    """Try it all on a short drive, with no device.

    It records, converts, replays and mutates. The files go to FOLDER, or else to a new scproxy-demo folder here.

    \b
    Example:
      scproxy demo
    """
    folder = _make_folder(folder)
    _announce(1, "Record a client that drives for 5 s", "record --to sim --listen 0 -o drive.jsonl")
    _record_drive(folder / "drive.jsonl")
    for number, (title, command) in enumerate(_STEPS.items(), start=2):
        _announce(number, title, command)
        _run_step(command, folder)

    console.result()
    console.result(f"The files are in {folder.resolve()}")
    console.result("Open report.html there in a browser.")


def _record_drive(recording: Path) -> None:
    """A replay plays the part of the client."""
    logging.getLogger("scproxy").setLevel(logging.WARNING)  # What that replay does is no part of the step.
    with Proxy(recording, to="sim") as proxy:
        with Replay(route(_DRIVE), to=proxy.address, rate=20) as client:
            client.play_until("tunnel")
            proxy.control("note", "into the tunnel")
            client.finish()
        commands = proxy.control("status")["commands"]
        console.result(f"recorded {commands} commands on {proxy.address}")


def _run_step(command: str, folder: Path) -> None:
    arguments = [sys.executable, "-m", "scproxy", *command.split()]
    # A step is over before anyone could steer it, so it gets no keyboard.
    step = subprocess.run(arguments, cwd=folder, stdin=subprocess.DEVNULL, check=False)
    if step.returncode:
        raise ScproxyError(f"the demo stopped, because `scproxy {command}` ended with code {step.returncode}")


def _make_folder(chosen: Path | None) -> Path:
    try:
        if chosen:
            folder = chosen
            folder.mkdir(parents=True, exist_ok=True)
        else:
            folder, _ = claim_fresh(Path("scproxy-demo"), Path.mkdir)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty; name a new folder")
    except OSError as error:
        if chosen:
            raise DiskError(f"cannot make {chosen}: {error.strerror}") from None
        return Path(tempfile.mkdtemp(prefix="scproxy-demo-"))
    return folder


def _announce(number: int, title: str, command: str) -> None:
    console.result()
    console.result([Styled(f"{number}. {title}", "bold")])
    console.result([Styled(f"$ scproxy {command}", "cyan")], flush=True)
