"""The commands that read a large recording, and how their time grows."""

import socket
import subprocess
import sys
import time
from functools import partial

import scproxy
from benchmarks import inputs
from benchmarks.processes import SCPROXY, best_in_turns, command_seconds, measure, timed, writing

BARE_LOOP = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"
COMMANDS = 1_000_000
SAMPLES = 500_000
# Near the end of the large recording, near its start, and half way.
SEEKS_S = (6600, 10, 3300)
# Ten times the input may take this many times as long.
MOST_GROWTH = 12
TENTH = "a tenth of the size"
# These hold all the samples. The others stream.
HOLD_THE_RUN = ("convert", "report")


def run(table, folder):
    small = inputs.write_recording(folder / "small.jsonl", inputs.drive(COMMANDS // 10))
    large = inputs.write_recording(folder / "large.jsonl", inputs.drive(COMMANDS))

    time_command = partial(_time_command, table, small, large)
    time_command("info", at_most=2.5)
    time_command("lint", at_most=2)
    time_command("convert", *writing(folder / "out.json"), at_most=3.1)
    time_command("mutate", *writing(folder / "out.jsonl"), "--noise", 5, "--drop", 0.1, at_most=2.5)
    time_command("report", *writing(folder / "out.html"), at_most=4)
    time_command("show", "--end", 1, at_most=0.25)

    for options in ([], ["--start", str(SEEKS_S[0])]):
        what = f"`{' '.join(['replay', *options])}` until its first command, a million commands"
        beside_bare_loop(table, what, large, partial(_until_first_command, large, options), at_most=2.15)
    _time_seeks(table, large, "without faults", faults=None, at_most=0.15)
    _time_seeks(table, large, "with `--noise`", faults=scproxy.Faults(noise=5), at_most=None)

    for name in inputs.SHAPES:
        _time_growth(table, folder, name, partial(inputs.shape, name))
    _time_growth(table, folder, "sensors noisier than their tolerance", partial(inputs.drive, sensor_noise=2))


def beside_bare_loop(table, what, path, take_seconds, *, at_most=None, rounds=3):
    def bare_loop_seconds():
        return measure(sys.executable, "-c", BARE_LOOP, path).seconds

    bare, ours = best_in_turns(bare_loop_seconds, take_seconds, rounds=rounds)
    table.compare(what, ours, "bare `orjson.loads` loop", bare, "s", at_most=at_most)


def _time_command(table, small, large, name, *options, at_most):
    take_seconds = partial(command_seconds, name, large, *options)
    beside_bare_loop(table, f"`{name}`, a million commands", large, take_seconds, at_most=at_most)

    tenth = measure(*SCPROXY, name, small, *options)
    whole = measure(*SCPROXY, name, large, *options)
    table.compare(f"`{name}`, growth in time", whole.seconds, TENTH, tenth.seconds, "s", at_most=MOST_GROWTH)
    if name in HOLD_THE_RUN:
        table.state(f"`{name}`, peak memory", whole.peak_megabytes, "MB", at_most=400)
    else:
        table.compare(f"`{name}`, peak memory", whole.peak_megabytes, TENTH, tenth.peak_megabytes, "MB", at_most=1.2)


def _until_first_command(path, options):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [*SCPROXY, "replay", path, "--to", str(server.getsockname()[1]), *options]
        began = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as replay, server.accept()[0] as client:
            while not _holds_a_value(client.recv(999)):
                client.sendall(b'{"ok":true,"version":"0.1.0"}\n')
            replay.kill()
            return time.perf_counter() - began


def _holds_a_value(data):
    return b"lat" in data or b"values" in data


def _time_seeks(table, path, how, *, faults, at_most):
    with scproxy.Replay(path, to="sim", faults=faults) as replay:

        def slowest_seek():
            return max(timed(replay.seek, to) for to in SEEKS_S)

        what = f"The slowest of three seeks {how}, a million commands"
        beside_bare_loop(table, what, path, slowest_seek, at_most=at_most)


def _time_growth(table, folder, name, make_commands):
    def convert_seconds(size):
        path = inputs.write_recording(folder / "shape.jsonl", make_commands(size))
        return command_seconds("convert", path, *writing(folder / "out.json"))

    tenth = convert_seconds(SAMPLES // 10)
    whole = convert_seconds(SAMPLES)
    table.compare(f"`convert`, {SAMPLES:,} samples, {name}", whole, TENTH, tenth, "s", at_most=MOST_GROWTH)
