"""Times the remaining commands at two sizes, from the command line and from Python."""

from functools import partial

import scproxy
from benchmarks import inputs
from benchmarks.files import beside_bare_loop
from benchmarks.processes import command_seconds, timed, writing

SIZES = {"20 s": 3000, "one hour": inputs.COMMANDS_AN_HOUR}
SENSOR_NOISE = 0.3


def run(table, folder):
    for label, size in SIZES.items():
        recording = write_drive(folder, size)
        time_commands(table, commands(folder, recording), label)
        table.state(f"Size of the report, {label}", (folder / "out.html").stat().st_size / 1e6, "MB", at_most=10)
        _time_python(table, folder, recording, label)
    time_slowest(table, folder, recording, inputs.COMMANDS_AN_HOUR, "one hour", rounds=3)
    for fixes in (600, 6000, 60_000):
        _time_hunt(table, folder, fixes)


def write_drive(folder, size):
    return inputs.write_recording(folder / "run.jsonl", inputs.drive(size, SENSOR_NOISE))


def commands(folder, recording):
    """The arguments of each, by a name that begins with the command. Some read what an earlier one wrote."""

    def to(name):
        return writing(folder / name)

    scenario = folder / "out.json"
    quickly = ["--to", "sim", "--speed", "max"]
    area = folder / "area.yaml"
    area.write_text("scenarios: {tunnel: {within: {lat: 48.001, lng: 11, radius_m: 300}, actions: [loss]}}")
    return {
        "convert": [recording, *to("out.json")],
        "convert (to CSV)": [recording, *to("out.csv")],
        "convert (to GPX)": [recording, *to("out.gpx")],
        "convert (to a route)": [recording, *to("out.route")],
        "validate": [scenario],
        "replay (recording, max speed)": [recording, *quickly],
        "replay (scenario, max speed)": [scenario, *quickly],
        "replay (recording, `-o`)": [recording, *quickly, *to("out.jsonl")],
        "replay (recording, `--lockstep`)": [recording, *quickly, "--lockstep"],
        "convert (`--move-to`)": [scenario, *to("moved.json"), "--move-to", "70,20"],
        "convert (two joined)": [scenario, scenario, *to("joined.json")],
        "convert (`--derive-sensors`, to a recording)": [folder / "out.gpx", *to("out.jsonl"), "--derive-sensors"],
        "mutate (`within`)": [recording, *to("out.jsonl"), "--faults", area],
        "diff": [recording, scenario],
        "diff (two recordings)": [recording, recording],
        "report": [recording, *to("out.html")],
    }


def time_commands(table, chosen, label):
    for name, arguments in chosen.items():
        command = name.split()[0]
        table.state(f"{name}, {label} of three 50 Hz sensors", command_seconds(command, *arguments), "s")


def time_slowest(table, folder, recording, size, label, rounds):
    def compare(what, command, path, *options, at_most):
        take_seconds = partial(command_seconds, command, path, *options)
        beside_bare_loop(table, f"{what}, {label}", path, take_seconds, at_most=at_most, rounds=rounds)

    fixes = inputs.write_recording(folder / "fixes.jsonl", inputs.shape("straight line", size))
    output = writing(folder / "out.jsonl")
    compare("`show` of everything", "show", recording, at_most=7)
    compare("`mutate --faults cheap-imu`", "mutate", recording, *output, "--faults", "cheap-imu", at_most=7)
    compare("`mutate --noise` of as many fixes alone", "mutate", fixes, *output, "--noise", 5, at_most=5)


def _time_python(table, folder, recording, label):
    calls = {
        "`scproxy.load` of that CSV": lambda: scproxy.load(folder / "out.csv"),
        "`scproxy.convert`": lambda: scproxy.convert(recording, folder / "out.json", force=True),
        "`scproxy.replay`": lambda: scproxy.replay(recording, to="sim", speed="max"),
    }
    for name, call in calls.items():
        table.state(f"{name}, {label}", timed(call), "s")


def _time_hunt(table, folder, fixes):
    """The test only looks for one changed line, so the time is the hunt's own."""
    source = inputs.write_recording(folder / "hunted.jsonl", inputs.shape("straight line", fixes))
    start_of_guilty_line = b'{"t":%d.000000,"conn"' % (fixes // 3)
    results = []

    def test(run):
        _, _, after = run.paths[0].read_bytes().partition(start_of_guilty_line)
        guilty_line, _, _ = after.partition(b"\n")
        assert b'"sent"' not in guilty_line

    def hunt():
        results.append(scproxy.hunt(source, scproxy.Faults(noise=5), test, output=folder / "out.jsonl", force=True))

    table.state(f"`hunt` for one of {fixes:,} fixes, its own time", timed(hunt), "s")
    table.state(f"`hunt` for one of {fixes:,} fixes, in all", results[0].runs, "runs", at_most=40)
