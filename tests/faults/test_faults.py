"""The engine, file to file: statistics, scheduling, determinism and plans."""

import json
import math
import statistics
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pytest

import scproxy
from scproxy import Faults
from scproxy.faults.plan_files import presets
from tests import agents, oracle
from tests.support import (
    LOSS,
    PING,
    ROOT,
    delivered,
    fix,
    plan,
    played,
    read_events,
    reading,
    run,
    write_recording,
    write_scenario,
)  # fmt: skip

SOURCE, PLAN, OUTPUT = Path("source.json"), Path("plan.yaml"), Path("out.jsonl")
TUNNEL = ROOT / "scenarios/tunnel-multi-sensor.json"


def standing(seconds, lat=48.0, **baseline):
    return write_scenario(SOURCE, duration=seconds, location={"lat": lat, "lng": 180, "accuracy_m": 5}, **baseline)


def climbing(seconds=10):
    """The latitude of each fix is its time."""
    return write_scenario(
        SOURCE, [{"at_s": 0, "location": {"lat": 0}}, {"at_s": seconds, "location": {"lat": seconds}}], seconds
    )


def north_and_east(commands, lat):
    """Metres from (lat, 180) on the tangent plane."""
    phi, lng = np.radians([[message["lat"], message["lng"] - 180] for _, message in commands]).T
    north = np.sin(phi) * math.cos(math.radians(lat)) - np.cos(phi) * np.cos(lng) * math.sin(math.radians(lat))
    return north * 6_371_000, np.cos(phi) * np.sin(lng) * 6_371_000


def windows(faults, seconds=100):
    scproxy.mutate(standing(seconds), OUTPUT, faults, force=True)
    return [event["t"] for event in read_events(OUTPUT, "fault")]


@pytest.mark.parametrize("lat", [0, 60, 89.9, 90])
def test_noise_has_the_asked_sigma_in_metres(lat):
    commands = played(standing(6000, lat), Faults(noise=5, seed=1))
    north, east = north_and_east(commands, lat)
    assert [north.std(), east.std()] == pytest.approx([5, 5], rel=0.04)
    assert [north.mean(), east.mean(), np.corrcoef(north, east)[0, 1]] == pytest.approx([0, 0, 0], abs=0.2)
    assert all(abs(message["lat"]) <= 90 and abs(message["lng"]) <= 180 for _, message in commands)


@pytest.mark.parametrize("tick_ms", [1000, 500])
def test_noise_has_the_asked_correlation_time(tick_ms):
    source = standing(15_000, update_intervals_ms={"location": tick_ms})
    north, _ = north_and_east(played(source, plan({"noise": {"std": 8, "tau": 4}})), 48)
    lag = 4000 // tick_ms
    assert np.corrcoef(north[:-lag], north[lag:])[0, 1] == pytest.approx(1 / math.e, abs=0.04)
    assert north.std() == pytest.approx(8, rel=0.06)


def test_an_honest_accuracy_holds_68_percent_of_fixes():
    commands = played(standing(6000), plan({"noise": {"std": 50, "honest": True}}))
    inside = [oracle.metres(message, fix(48, 180)) <= message["accuracy_m"] for _, message in commands]
    assert statistics.mean(inside) == pytest.approx(0.68, abs=0.02)
    assert commands[0][1]["accuracy_m"] == pytest.approx(math.hypot(5, 1.51 * 50))


@pytest.mark.parametrize(("settings", "mean_burst"), [({}, 1.25), ({"burst": 5}, 5), ({"burst": 1}, 1)])
def test_drops_have_the_asked_rate_and_burst(settings, mean_burst):
    scproxy.mutate(standing(30_000), OUTPUT, plan({"drop": {"probability": 0.2, **settings}}))
    dropped = ["sent" in event for event in read_events(OUTPUT, "command")]
    assert statistics.mean(dropped) == pytest.approx(0.2, abs=0.02)
    assert statistics.mean(len(list(run)) for lost, run in groupby(dropped) if lost) == pytest.approx(
        mean_burst, rel=0.08
    )


def test_probability_0_changes_no_byte():
    source = ROOT / "recordings/manual-test.jsonl"
    idle = plan({"duplicate": {"probability": 0}}, {"noise": {"std": 0, "honest": True}}).plan
    scproxy.mutate(source, OUTPUT, Faults(noise=0, drop=0, plan=idle))
    assert [
        line for line in OUTPUT.read_bytes().splitlines()[1:] if b'"fault"' not in line
    ] == source.read_bytes().splitlines()[1:]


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
    assert (event["msg"], event["sent"]["accuracy_m"]) == (fix(), 25)
    assert OUTPUT.read_text().count('"sent"') == 1


def test_changed_commands_stay_valid():
    wild = [
        {"noise": {"target": target, "std": 1e12}}
        for target in ("position", "accuracy", "satellites", "speed", "bearing", "barometer")
    ]
    assert scproxy.replay(TUNNEL, to="sim", speed="max", faults=plan(*wild)).refusals == 0


@pytest.mark.parametrize("recorded", [False, True], ids=["scenario", "recording"])
def test_one_seed_gives_the_same_values_from_mutate_and_any_speed(recorded):
    source = write_scenario(
        SOURCE,
        [{"at_s": 0.5, "location": {"lat": 48.001}}],
        0.5,
        gyroscope=[0, 0, 0],
        update_intervals_ms={"location": 10},
    )
    if recorded:
        source = scproxy.convert(source, "run.jsonl").output
    entries = {
        "wander": {"actions": [{"noise": {"std": 3, "tau": 0.1}}, {"noise": {"target": "gyroscope", "std": 1}}]},
        "outage": {"period": 0.15, "jitter": 0.05, "duration": 0.03, "actions": ["loss"]},
        "spoof": {
            "start": 0.2,
            "duration": 0.155,
            "actions": [{"drift": {"north": 100}}, {"duplicate": {"probability": 0.3}}],
        },
    }
    faults = Faults(plan={"scenarios": entries}, noise=2, drop=0.2, seed=9)
    expected = [message for _, message in played(source, faults)]
    assert LOSS in expected
    for speed in (1, 10, "max"):
        with agents.spy() as (port, received):
            scproxy.replay(source, to=port, speed=speed, faults=faults)
        assert [json.loads(line) for line in received] == expected


def test_adding_a_fault_leaves_the_draws_of_another_alone():
    noise = {"actions": [{"noise": {"std": 5, "tau": 3}}]}
    alone = dict(played(standing(200), Faults(plan={"scenarios": {"noise": noise}}, seed=4)))
    crowded = {
        "first": {"actions": [{"drop": {"probability": 0.5}}]},
        "noise": {"actions": [{"drop": {"probability": 0.1}}, *noise["actions"]]},
    }
    together = dict(played(SOURCE, Faults(plan={"scenarios": crowded}, drop=0.2, seed=4)))
    assert 30 < len(together) < 120
    assert together.items() <= alone.items()
    assert alone != dict(played(SOURCE, Faults(plan={"scenarios": {"noise": noise}}, seed=5)))


@pytest.mark.parametrize(
    ("timing", "switches"),
    [
        ({}, [0]),
        ({"enabled": False}, []),
        ({"start": "manual"}, []),
        ({"start": "1:05", "duration": "2500ms"}, [65, 67.5]),
        ({"period": 40}, [40, 41, 80, 81]),
        ({"schedule": {"period": 10, "run_limit": 2}, "start": 0, "duration": 3}, [0, 3, 10, 13]),
        ({"period": 30, "duration": 45}, [30, 75, 90]),
        ({"period": 30, "duration": None}, [30]),
        ({"duration": -1}, [0]),
        ({"run_limit": 0}, []),
    ],
)
def test_scheduling(timing, switches):
    assert windows(plan("loss", **timing)) == switches


def test_jitter_is_uniform_around_the_period():
    gaps = [b - a for a, b in pairwise(windows(plan("loss", period=10, jitter=4), 5000)[::2])]
    assert 6 <= min(gaps) < 6.2 < 13.8 < max(gaps) <= 14
    assert statistics.mean(gaps) == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize(
    ("action", "during"),
    [
        ("loss", [(2.5, None)]),
        ("freeze", [(3, 2), (4, 2)]),
        ({"override": {"target": "#attr(lat)", "value": 9}}, [(2.5, 9), (3, 9), (4, 9)]),
        ({"offset": {"north": 111_195}}, [(2.5, 3), (3, 4), (4, 5)]),
        ({"drift": {"north": 111_195}}, [(3, 3.5), (4, 5.5)]),
    ],
)
def test_stateful_actions_start_and_are_undone_between_fixes(action, during):
    commands = played(climbing(6), plan(action, start=2.5, duration=2))
    latitudes = [(t, message["lat"] and round(message["lat"], 3)) for t, message in commands]
    assert latitudes == [(0, 0), (1, 1), (2, 2), *during, (4.5, 4), (5, 5), (6, 6)]


def test_a_fault_that_starts_on_a_tick_adds_nothing_and_none_is_undone_after_the_end():
    commands = played(climbing(4), plan("loss", start=1, period=2, duration=1.5))
    assert [(t, message["lat"]) for t, message in commands] == [(0, 0), (1, None), (2.5, 2), (3, None)]


def test_delay_shifts_times_and_keeps_order():
    commands = played(climbing(50), plan({"delay": {"latency": 2, "jitter": 1.5}}))
    assert [message["lat"] for _, message in commands] == pytest.approx(list(range(51)))
    assert all(a[0] <= b[0] for a, b in pairwise(commands))
    assert all(0.5 <= t - message["lat"] <= 3.5 for t, message in commands)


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


@pytest.mark.parametrize("preset", presets())
def test_every_preset_changes_a_run_and_can_be_copied(preset):
    PLAN.write_text(presets()[preset].read_text())
    source = standing(60, gyroscope=[0, 0, 0])
    scproxy.mutate(source, OUTPUT, Faults(plan=preset, seed=1))
    assert played(source) != delivered(OUTPUT) == played(source, Faults(plan=PLAN, seed=1))
    assert scproxy.lint(OUTPUT) == []


def test_the_faults_command():
    assert len(run("faults").stdout.splitlines()) == len(presets()) >= 7
    assert run("faults", "tunnel").stdout == presets()["tunnel"].read_text()


ALIAS_BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        (
            "{actions: [nois]}",
            "scenarios.x.actions[0]: unknown action 'nois' (did you mean 'noise'?); the choices are noise, drop",
        ),
        (
            "{actions: [{noise: {std: 1, target: voltage}}]}",
            "scenarios.x.actions[0].noise.target: unknown target 'voltage'; the choices",
        ),
        ("{actions: [{noise: {sigma: 1}}]}", "actions[0].noise: unknown key 'sigma' (did you mean 'std'?)"),
        ("{actions: [loss], perod: 3}", "scenarios.x: unknown key 'perod'"),
        ("{actions: [{drop: {probability: true}}]}", "drop.probability: must be a number"),
        ("{actions: [{drop: {probability: 0.9, burst: 2}}]}", "needs a burst of 9"),
        ("{actions: [{noise: {std: .nan}}]}", "noise.std: must"),
        ("{actions: [{offset: {target: gyroscope, value: [1, x]}}]}", "offset.value"),
        ("{overrides: {lat: 91}}", "overrides.lat: lat must be from -90 to 90"),
        ("{actions: [loss], jitter: 1}", "needs a period"),
        ("{actions: [loss], period: 0}", "period: must be greater"),
        ("{call: {path: os.system}}", "call.path: unknown operation 'os.system'"),
        ("!!python/object/apply:os.mkdir [ran]", "not valid YAML"),
        ("{start: 1}", "nothing to do"),
        ("{actions: [loss]}\n  x: {actions: [loss]}", "line 3: the key 'x' appears twice"),
        ("&loop [*loop]", "aliases expand"),
        ("{}\n" + ALIAS_BOMB, "aliases expand"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_plan_names_the_place_and_the_choices(entry, problem):
    PLAN.write_text(f"scenarios:\n  x: {entry}\n")
    assert problem in "\n".join(scproxy.validate(PLAN).errors)
    assert not Path("ran").exists()


def test_yaml_and_json_as_people_type_them():
    PLAN.write_text(
        "scenarios:\n  off:\n    actions:\n      - noise: {target: Position, std: 5e0}\n      - freeze:\n",
        "utf-8-sig",
        newline="\r\n",
    )
    Path("plan.json").write_text(
        json.dumps({"scenarios": {"off": {"actions": [{"noise": {"std": 5}}, "freeze"]}}}, indent="\t")
    )
    assert (
        played(climbing(), Faults(plan=PLAN, seed=1))
        == played(SOURCE, Faults(plan="plan.json", seed=1))
        != played(SOURCE)
    )


@pytest.mark.parametrize(
    "faults", [Faults(plan=["cheap-imu", "city"], drop=0.2, seed=3), plan("loss", start=9, duration=30)]
)
def test_a_long_recording_is_copied_with_the_values_that_playing_it_gives(faults):
    """Stretches in which no fault starts or stops are taken a channel at a time."""
    commands = [[fix(48 + n / 1e5), reading("gyroscope", 0, n, 1e12), PING, fix(), LOSS][n % 5] for n in range(3000)]
    source = write_recording(Path("long.jsonl"), [(n / 50, command) for n, command in enumerate(commands)])
    assert played(source, faults) == played(source, faults, end=999)


def test_a_preset_in_the_place_of_faults_is_told_where_it_goes():
    with pytest.raises(scproxy.InputError, match=r'Faults\(plan="tunnel"\), not a str'):
        scproxy.mutate(standing(1), OUTPUT, "tunnel")
