"""Damaged input gives a result or a clear error, and nothing else. SCPROXY_FUZZ_ROUNDS makes it run longer."""

import os
import random
import re
import warnings
from contextlib import suppress
from pathlib import Path

import pytest

import scproxy
from scproxy.cli.transcript import event_json, event_line
from scproxy.faults.plan_files import presets
from scproxy.net.address import parse_address
from scproxy.protocol.device import Device
from scproxy.recording.reader import Recording
from scproxy.units import parse_ground_speed, parse_speed, parse_time
from tests.support import ROOT, encode, fix, reading
from tests.traces.samples import SAMPLES, zipped

ROUNDS = int(os.environ.get("SCPROXY_FUZZ_ROUNDS", "60"))
TOKENS = [
    b"",
    b"0",
    b"-1",
    b"1e308",
    b"-1e308",
    b"1e-320",
    b"9" * 30,
    b"9" * 5000,
    b"NaN",
    b"inf",
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'""',
    b'"x"',
    b"[[1]]",
    b"\\ud800",
    b"\xff",
    b"\0",
    b"\n",
    b"\r",
    b",",
    b";",
    b'"',
    b"<",
    b"*a",
    b"!!int x",
    b"90",
    b"180",
    b"360",
    b"0.0001",
    "²٣".encode(),
    b"9999-12-31T23:59:59Z",
    b"0001-01-01T00:00:00+23:00",
    b"[" * 400 + b"]" * 400,
]
WORD = re.compile(rb'"[^"\n]*"|[-\w.:]+|\[[^\[\]]*\]|\{[^{}]*\}')


def damaged(data, generator):
    for _ in range(generator.choice([1, 1, 2, 5])):
        start, end = stretch_to_replace(data, generator)
        data = data[:start] + replacement(data, generator) + data[end:]
    return data


def random_word(data, generator):
    return WORD.search(data, generator.randrange(len(data) + 1))


def stretch_to_replace(data, generator):
    word = random_word(data, generator)
    start = generator.randrange(len(data) + 1)
    if word and generator.random() < 0.8:
        return word.span()
    return start, start + generator.choice([0, 1, 40, 999])


def replacement(data, generator):
    """An awkward token or a random byte, or one time in four a word from elsewhere in the data."""
    found = random_word(data, generator)
    word = found[0] if found else b""
    return generator.choice([*TOKENS, generator.randbytes(1), *[word] * 12])


def survive(data, name, operations, seed=0):
    if isinstance(data, str):
        data = data.encode()
    generator = random.Random(f"{seed}{ROUNDS}")
    for _ in range(ROUNDS):
        Path(name).write_bytes(damaged(data, generator))
        for operation in operations:
            with warnings.catch_warnings(action="error"), suppress(scproxy.InputError):
                operation(name)


def converting(suffix):
    return lambda name: scproxy.convert(scproxy.load(name, end=200), f"out{suffix}", force=True)


def showing(name):
    blocks = Recording(Path(name)).blocks()
    return [(event_line(event, 0), event_json(event)) for block in blocks for event in block.listed()]


@pytest.mark.parametrize("format", SAMPLES)
def test_traces(format):
    survive(SAMPLES[format], "trace", [scproxy.info, converting(".json"), converting(".gpx")], seed=format)


def test_archives():
    archive = zipped({"Location.csv": SAMPLES["sensorlogger"], "Metadata.csv": "platform\nios"})
    survive(archive, "trace.zip", [scproxy.info])


@pytest.mark.parametrize("suffix", [".csv", ".gpx", ".geojson"])
def test_our_exports(suffix):
    source = scproxy.load(ROOT / "scenarios/tunnel-multi-sensor.json", start=15.9, end=16.1)
    data = scproxy.convert(source, f"export{suffix}").output.read_bytes()
    survive(data, "trace", [converting(".json"), converting(".csv")], seed=suffix)


def test_scenarios():
    data = (ROOT / "scenarios/tunnel-multi-sensor.json").read_bytes()
    survive(data, "scenario.json", [scproxy.validate, scproxy.info, converting(".json"), converting(".route")])


def test_recordings():
    faults = scproxy.Faults(plan="flaky-link", noise=3, seed=1)
    data = scproxy.mutate(ROOT / "recordings/manual-test.jsonl", "seed.jsonl", faults).output.read_bytes()

    def mutating(name):
        scproxy.mutate(name, "again.jsonl", faults, force=True)

    def moving(name):
        scproxy.convert(scproxy.load(name, move_to="10,20"), "moved.jsonl", force=True)

    def comparing(name):
        scproxy.diff(name, "seed.jsonl")

    operations = [scproxy.lint, scproxy.info, showing, mutating, moving, comparing]
    operations += [converting(".json"), converting(".jsonl"), converting(".route")]
    survive(data, "run.jsonl", operations)


@pytest.mark.parametrize("preset", ["urban-canyon", "cheap-imu", "flaky-link", "spoof-drift"])
def test_plans(preset):
    source = scproxy.load(ROOT / "scenarios/tunnel-multi-sensor.json", start=10, end=11)

    def mutating(name):
        scproxy.mutate(source, "out.jsonl", scproxy.Faults(plan=name, seed=1), force=True)

    survive(presets()[preset].read_bytes(), "plan.yaml", [mutating], seed=preset)


def test_commands_and_options():
    generator = random.Random(ROUNDS)
    device = Device()
    commands = [fix(satellites=3), reading("gyroscope", 1, 2, 3), {"cmd": "cell", "towers": []}]
    options = [b"1:30", b"250ms", b"[::1]:80", b"50km/h"]
    for _ in range(ROUNDS * 10):
        line = damaged(encode(generator.choice(commands)), generator)
        assert device.answer(line).startswith(b'{"ok":')

        text = damaged(generator.choice(options), generator).decode(errors="replace")
        for parser in (parse_time, parse_speed, parse_ground_speed, parse_address):
            with suppress(scproxy.InputError):
                parser(text)
