"""record, replay and mutate drive one engine, so they deliver the same commands."""

import json
import math
import random
from pathlib import Path

import pytest

import scproxy
from scproxy.faults.setup import FaultSetup
from scproxy.player.account import Due
from scproxy.player.playback import Playback
from scproxy.sources.program import Program
from tests.proxy.without_sockets import ProxiedConnection
from tests.support import LOSS, encode, fix, plan, played, reading, run, write_recording, write_scenario

LENGTH_S = 20
ACTIONS = [
    "loss",
    "freeze",
    {"noise": {"std": 5, "tau": 3}},
    {"noise": {"target": "gyroscope", "std": 0.1}},
    {"drop": {"target": "all", "probability": 0.3, "burst": 2}},
    {"offset": {"north": 40}},
    {"drift": {"east": 3}},
    {"override": {"target": "accuracy_m", "value": 1}},
    {"duplicate": {"probability": 0.4}},
]
DELAY = {"delay": {"latency": 1.3, "jitter": 1}}


def random_timing(generator):
    return generator.choice(
        [
            {},
            {"start": generator.randrange(30) / 2, "duration": generator.randrange(1, 16) / 2},
            {"start": generator.uniform(0, 9), "duration": 1.5, "period": 4, "jitter": 1},
            {"within": {"lat": 48.0005, "lng": 11, "radius_m": generator.uniform(10, 50)}},
        ]
    )


def random_faults(generator, actions):
    entries = {}
    for number in range(generator.randint(1, 3)):
        timing = random_timing(generator)
        entries[f"entry-{number}"] = {"actions": generator.sample(actions, generator.randint(1, 2)), **timing}
    return scproxy.Faults(plan={"scenarios": entries}, noise=generator.choice([None, 2]), seed=generator.randrange(99))


def random_recording(generator):
    def random_message(t):
        messages = [fix(48 + t / 20_000), reading("gyroscope", 0, 0, t), LOSS]
        return generator.choices(messages, weights=[8, 4, 1])[0]

    eighths = [0, *sorted(generator.sample(range(1, 8 * LENGTH_S), 50))]
    commands = [(n / 8, random_message(n / 8)) for n in eighths]
    return write_recording(Path("source.jsonl"), commands, end=LENGTH_S)


def random_scenario(generator):
    keyframes = [
        {"at_s": 0},
        {"at_s": 9, "location": {"lat": 48.0009}, "gyroscope": [0, 1, 2]},
        {"at_s": 11.3, "location": None},
        {"at_s": 13.1, "location": {"lat": 48.0009, "lng": 11}},
        {"at_s": LENGTH_S, "location": {"lat": 48}},
    ]
    ticks = {"location": generator.choice([500, 1000]), "sensors": 750}
    return write_scenario(Path("source.json"), keyframes, LENGTH_S, gyroscope=[0, 0, 0], update_intervals_ms=ticks)


def random_source(generator):
    return random_recording(generator) if generator.random() < 0.5 else random_scenario(generator)


def by_replay(source, faults, speed=1, seek=None, **read):
    """`(t, message)` from the player's state machine, on a fake clock."""
    now = 0.0
    program = Program(scproxy.load(source, **read))
    playback = Playback([program], FaultSetup(faults), speed, lambda: now)
    if seek is not None:
        playback.move_to(seek)
    steps = playback.finish_seek(playback.seek, playback.prepare_seek(playback.seek))
    playback.set_waiting(False)
    while not playback.ended:
        now = max(now, playback.deadline)
        steps += playback.poll(3)
    start = program.start if seek is None else seek
    return [(round(start + step.t, 6), json.loads(step.line)) for step in steps if type(step) is Due and step.line]


def by_record(source, faults):
    connection = ProxiedConnection(FaultSetup(faults).engine())
    for t, message in played(source):
        connection.from_client(encode(message), t)
    connection.faults.carry_out(LENGTH_S, connection.faults.engine.finish(LENGTH_S))
    return connection.agent.messages()


@pytest.mark.parametrize("seed", range(60))
def test_all_three_deliver_the_same_commands(seed):
    generator = random.Random(seed)
    source = random_source(generator)
    faults = random_faults(generator, [*ACTIONS, DELAY])
    mutated = played(source, faults)
    assert by_replay(source, faults) == mutated
    assert by_replay(source, faults, speed=10) == mutated
    assert by_replay(source, faults, speed=math.inf) == mutated
    assert by_record(source, faults) == [message for _, message in mutated]


@pytest.mark.parametrize("seed", range(60))
def test_a_run_from_the_middle_matches_the_rest_of_a_run_from_the_start(seed):
    generator = random.Random(seed)
    source = random_source(generator)
    faults = random_faults(generator, ACTIONS)
    start = generator.randrange(1, 4 * LENGTH_S) / 4
    moments = {t for t, _ in played(source)}

    def rest(timed, shift=0):
        # A value that is sent again between samples may be the state at the start, and so no news.
        shifted = [(round(t + shift, 6), message) for t, message in timed]
        return [(t, message) for t, message in shifted if t > start and t in moments]

    expected = rest(by_replay(source, faults))
    assert rest(by_replay(source, faults, start=start)) == expected
    assert rest(by_replay(source, faults, seek=start)) == expected
    assert rest(played(source, faults, start=start), shift=start) == expected


@pytest.mark.parametrize(
    "entry",
    [
        {"actions": [{"drift": {"east": 3}}]},
        {"actions": [{"drift": {"east": 3}}, {"offset": {"north": 40}}], "start": 4.5},
        {"actions": [{"noise": {"std": 5}}], "start": 4.5},
        {"actions": [{"noise": {"std": 5}}], "duration": 4.5},
    ],
)
def test_a_seek_between_two_fixes_gives_the_value_that_a_run_from_the_start_has_there(entry):
    source = write_recording(Path("source.jsonl"), [(t, fix(48 + t / 10_000)) for t in (0, 4, 8)])
    faults = scproxy.Faults(plan={"scenarios": {"fault": entry}}, seed=1)
    *_, (_, expected), _ = by_replay(source, faults)
    assert by_replay(source, faults, seek=6)[0] == (6, expected)
    assert by_replay(source, faults, start=6)[0] == (6, expected)
    assert played(source, faults, start=6)[0] == (0, expected)


@pytest.mark.parametrize("seed", range(20))
def test_after_a_seek_a_delay_delivers_what_it_would_have_in_a_run_from_the_start(seed):
    generator = random.Random(seed)
    source = random_source(generator)
    faults = plan(DELAY, {"noise": {"std": 5}}, seed=seed)
    start = generator.randrange(1, 4 * LENGTH_S) / 4
    whole = by_replay(source, faults)
    sought = by_replay(source, faults, seek=start)
    assert [each for each in sought if each[0] > start] == [each for each in whole if each[0] > start]
    state = {message["cmd"]: message for t, message in whole if t <= start}
    assert {message["cmd"]: message for t, message in sought if t <= start} == state


def there_and_back(lat, lng):
    """East at 0.0001° a second for 10 s, and back."""
    east = (lng + 0.001 + 180) % 360 - 180
    keyframes = [{"at_s": 0}, {"at_s": 10, "location": {"lng": east}}, {"at_s": 20, "location": {"lng": lng}}]
    return write_scenario(Path("source.json"), keyframes, 20, location={"lat": lat, "lng": lng, "accuracy_m": 5})


@pytest.mark.parametrize(
    ("lng", "area"),
    [
        (11, {"lat": 0, "lng": 11.0005, "radius_m": 17}),
        (11, {"polygon": [[-1, 11.00035], [1, 11.00035], [1, 11.00065], [-1, 11.00065]]}),
        (179.9995, {"lat": 0, "lng": -180, "radius_m": 17}),
        (179.9995, {"polygon": [[-1, -179.99985], [-1, 179.99985], [1, 179.99985], [1, -179.99985]]}),
    ],
)
def test_an_area_goes_by_the_true_position(lng, area):
    entries = {"away": {"actions": [{"offset": {"north": 9000}}]}, "tunnel": {"within": area, "actions": ["loss"]}}
    sent = played(there_and_back(0, lng), scproxy.Faults(plan={"scenarios": entries}))
    assert [t for t, message in sent if message["lat"] is None] == [4, 14]
    assert [t for t, message in sent if message["lat"]] == [0, 1, 2, 3, *range(7, 14), 17, 18, 19, 20]


def test_an_area_counts_its_visits_and_keeps_to_its_times():
    area = {"lat": 0, "lng": 11.0005, "radius_m": 17}
    for timing, losses in (({"run_limit": 1}, [4]), ({"start": 15}, [15])):
        sent = played(there_and_back(0, 11), plan("loss", within=area, **timing))
        assert [t for t, message in sent if message["lat"] is None] == losses


@pytest.mark.parametrize(
    ("area", "cause"),
    [
        ({"polygon": [[0, 0], [1, 1]]}, "needs from 3 .* not 2"),
        ({"polygon": [[0, 0], [1, 1], [2, 2]]}, "on one line"),
        ({"polygon": [[0, 0], [1, 1], [95, 2]]}, r"polygon\[2\]\[0\]: .*90"),
        ({"polygon": [[80, 0], [80, 120], [80, -120]]}, "pole"),
        ({"lat": 1, "lng": 2}, "radius_m"),
        ({"lat": 1, "lon": 2, "radius_m": 3}, "did you mean 'lng'"),
    ],
)
def test_a_bad_area_names_its_cause(area, cause):
    with pytest.raises(scproxy.InputError, match=cause) as refusal:
        played(there_and_back(0, 11), plan("loss", within=area))
    assert "\n" not in str(refusal.value)


def test_a_delay_that_stops_releases_what_it_holds():
    sent = played(there_and_back(0, 11), plan({"delay": {"latency": 9}}, start=3, duration=2.5))
    assert [t for t, _ in sent[2:8]] == [2, 5.5, 5.5, 5.5, 6, 7]


def test_several_plans_all_run_and_an_entry_that_never_comes_due_is_named():
    Path("a.json").write_text(json.dumps({"scenarios": {"same": {"overrides": {"accuracy_m": 1}}}}))
    later = {"same": {"overrides": {"satellites": 2}}, "later": {"start": 99, "actions": ["loss"]}}
    Path("b.json").write_text(json.dumps({"scenarios": later}))
    source = there_and_back(0, 11)
    plans = ["--faults", "a.json", "--faults", "b.json"]
    for command in (["mutate", "-o", "out.jsonl"], ["replay", "--to", "sim", "--speed", "max"]):
        assert run(*command, source, *plans).stderr.count("never came due") == 1
    assert {(message["accuracy_m"], message["satellites"]) for _, message in played("out.jsonl")} == {(1, 2)}
