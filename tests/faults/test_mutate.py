"""What faults leave alone in a file, and what `mutate` refuses."""

import math
from pathlib import Path

import pytest

import scproxy
from scproxy import Faults
from tests.faults.driving import climbing, standing
from tests.support import LOSS, PING, ROOT, fix, plan, played, read_events, reading, write_recording

SOURCE = Path("source.json")
OUTPUT = Path("out.jsonl")
TUNNEL = ROOT / "scenarios/tunnel-multi-sensor.json"


def test_probability_0_changes_no_byte():
    source = ROOT / "recordings/manual-test.jsonl"
    idle = plan({"duplicate": {"probability": 0}}, {"noise": {"std": 0, "honest": True}}).plan
    scproxy.mutate(source, OUTPUT, Faults(noise=0, drop=0, plan=idle))
    _header, *written = OUTPUT.read_bytes().splitlines()
    _header, *original = source.read_bytes().splitlines()
    assert [line for line in written if b'"fault"' not in line] == original


def test_noise_and_drop_touch_fixes_only_and_keep_unknown_fields():
    lines = [fix(provider="gps"), LOSS, PING, reading("gyroscope", 0, 0, 0), fix(lat="bad")]
    source = write_recording(Path("run.jsonl"), enumerate(lines))
    for faults in (Faults(drop=1), Faults(noise=5)):
        scproxy.mutate(source, OUTPUT, faults, force=True)
        events = read_events(OUTPUT, "command")
        assert [event["msg"] for event in events] == lines
        assert ["sent" in event for event in events] == [True, False, False, False, False]
    assert events[0]["sent"]["provider"] == "gps"


def test_mutate_works_on_top_of_sent():
    shift = plan({"offset": {"target": "accuracy_m", "value": 10}})
    scproxy.mutate(write_recording(Path("run.jsonl"), [(1, fix())]), "once.jsonl", shift)
    scproxy.mutate("once.jsonl", OUTPUT, shift)
    (event,) = read_events(OUTPUT, "command")
    assert event["msg"] == fix()
    assert event["sent"]["accuracy_m"] == 25
    assert OUTPUT.read_text().count('"sent"') == 1


def test_changed_commands_stay_valid():
    wild = [
        {"noise": {"target": target, "std": 1e12}}
        for target in ("position", "accuracy", "satellites", "speed", "bearing", "barometer")
    ]
    assert scproxy.replay(TUNNEL, to="sim", speed="max", faults=plan(*wild)).refusals == 0


def test_a_mutated_scenario_keeps_the_noise():
    faults = Faults(noise=0.5, plan=plan({"offset": {"east": 30}}, start=2.5, duration=3).plan, seed=2)
    scproxy.mutate(climbing(), "noisy.json", faults)
    assert played("noisy.json") == played(SOURCE, faults)


@pytest.mark.parametrize(
    ("faults", "output", "cause"),
    [
        (Faults(), OUTPUT, "needs a fault"),
        (Faults(drop=0.1), "out.json", r"\.jsonl.*loss"),
        (plan({"delay": {"latency": 1}}), "out.json", "ticks would undo"),
        (plan("stall"), OUTPUT, "live connection"),
        (plan(call={"path": "communication.a.detach"}), OUTPUT, "live connection"),
        (Faults(drop=10), OUTPUT, "from 0 to 1"),
        (Faults(noise=math.nan), OUTPUT, "--noise"),
        (Faults(plan="tunel"), OUTPUT, "did you mean 'tunnel'"),
    ],
)
def test_mutate_refuses(faults, output, cause):
    with pytest.raises(scproxy.InputError, match=cause):
        scproxy.mutate(TUNNEL, output, faults)
    assert not Path(output).exists()


@pytest.mark.parametrize(
    "faults", [Faults(plan=["cheap-imu", "city"], drop=0.2, seed=3), plan("loss", start=9, duration=30)]
)
def test_a_long_recording_is_copied_with_the_values_that_playing_it_gives(faults):
    """Stretches in which no fault starts or stops are taken a channel at a time."""
    commands = []
    for n in range(0, 3000, 5):
        commands += [fix(48 + n / 1e5), reading("gyroscope", 0, n, 1e12), PING, fix(), LOSS]
    source = write_recording(Path("long.jsonl"), [(n / 50, command) for n, command in enumerate(commands)])
    assert played(source, faults) == played(source, faults, end=999)


def test_a_preset_in_the_place_of_faults_is_told_where_it_goes():
    with pytest.raises(scproxy.InputError, match=r'Faults\(plan="tunnel"\), not a str'):
        scproxy.mutate(standing(1), OUTPUT, "tunnel")
