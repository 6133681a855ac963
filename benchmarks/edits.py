"""Each edit of a long capture, beside the plain `convert` of the same file."""

import math
import random

from benchmarks import inputs
from benchmarks.processes import command_seconds, writing

AT_REST = {"accelerometer": [0, 0, 9.81], "gyroscope": [0, 0, 0], "magnetometer": [0, 20, -44]}
# The phone drives, and then stands at a light. Short stops leave the most to write, so they are the hardest case.
DRIVE_S = 100
STOP_S = 20
EDITS = (["--cut", "1m..2m", "--cut", "30m..31m"], ["--max-stop", "10"], ["--reverse"])
HOURS = (1, 10)
AT_MOST = 1.5


def stop_and_go(seconds):
    """Fixes at 1 Hz that jitter by half a metre, and three sensors."""
    generator = random.Random(1)
    metres = 0
    for second in range(seconds):
        speed = 12 if second % (DRIVE_S + STOP_S) < DRIVE_S else 0
        yield second, inputs.fix(generator.gauss(metres, 0.5), generator.gauss(0, 0.5), speed_mps=speed)
        metres += speed
        for tick in range(inputs.SENSOR_HZ):
            t = second + tick / inputs.SENSOR_HZ
            for sensor, at_rest in AT_REST.items():
                values = [round(value + 0.3 * math.sin(t / 3), 5) for value in at_rest]
                yield t, {"cmd": "sensor", "type": sensor, "values": values}


def run(table, folder):
    for hours in HOURS:
        capture = inputs.write_recording(folder / "capture.jsonl", stop_and_go(hours * 3600))
        for suffix in (".json", ".jsonl"):
            convert = ["convert", capture, *writing(folder / f"out{suffix}")]
            plain_s = command_seconds(*convert)
            for edit in EDITS:
                seconds = command_seconds(*convert, *edit)
                what = f"`convert {edit[0]}` to `{suffix}`, {hours} h with three sensors"
                table.compare(what, seconds, "plain `convert`", plain_s, "s", at_most=AT_MOST)
