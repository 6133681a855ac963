"""The commands that read a large recording, and how their time grows."""

import sys

from benchmarks import inputs
from benchmarks.processes import SCPROXY, measure

BARE_LOOP = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"


def run(table, folder):
    small, large = (
        inputs.write_recording(folder / f"{size}.jsonl", inputs.drive(size)) for size in (100_000, 1_000_000)
    )
    bare, _ = measure(sys.executable, "-c", BARE_LOOP, large, rounds=3)
    to_scenario = ["-o", folder / "out.json", "--force"]
    commands = {
        "convert": to_scenario,
        "mutate": ["-o", folder / "out.jsonl", "--force", "--noise", 5, "--drop", 0.1],
        "lint": [],
        "info": [],
    }
    for name, options in commands.items():
        (tenth_s, tenth_mb), (seconds, megabytes) = (
            measure(*SCPROXY, name, path, *options, rounds=3) for path in (small, large)
        )
        table.compare(f"`{name}`, a million commands", seconds, "bare `orjson.loads` loop", bare, "s", at_most=6)
        table.compare(f"`{name}`, growth in time", seconds, "a tenth of the size", tenth_s, "s", at_most=12)
        if name == "convert":
            table.state("`convert`, peak memory", megabytes, "MB", at_most=400)
        else:
            table.compare(f"`{name}`, peak memory", megabytes, "a tenth of the size", tenth_mb, "MB", at_most=1.2)

    cases = {name: lambda size, name=name: inputs.shape(name, size) for name in inputs.SHAPES}
    cases["sensors noisier than their tolerance"] = lambda size: inputs.drive(size, sensor_noise=2)
    for name, make in cases.items():
        paths = (inputs.write_recording(folder / "shape.jsonl", make(size)) for size in (50_000, 500_000))
        tenth_s, seconds = (measure(*SCPROXY, "convert", path, *to_scenario)[0] for path in paths)
        table.compare(f"`convert`, 500,000 samples, {name}", seconds, "a tenth of the size", tenth_s, "s", at_most=12)
