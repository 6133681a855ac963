"""No output holds a coordinate that its options moved away or left out."""

import base64
import json
import random
import re
from pathlib import Path

import pytest

import scproxy
from tests.support import OK, encode, fix, read_events, reading

RECORDING = Path("run.jsonl")
SUFFIXES = [".jsonl", ".json", ".route", ".gpx", ".geojson", ".csv"]
SECONDS = 30
# The tester is at home before the first time and from the second, and far from it between them.
LEAVES = 10
RETURNS = 20
HOME = (57.1234, 23.4567)
AWAY = (41.7654, 66.3219)
MOVED = {"move_to": "-33.9,151.2"}
TRIMMED = {"start": LEAVES + 0.5, "end": RETURNS - 1}
EDITS = {
    "moved": MOVED,
    "trimmed": TRIMMED,
    "both": MOVED | TRIMMED,
    "cut": {"cut": [(0, LEAVES + 0.5), (RETURNS - 1, SECONDS)]},
    "reversed": TRIMMED | {"reverse": True},
    "shortened": MOVED | {"max_stop": 2},
}
each_edit = pytest.mark.parametrize("options", EDITS.values(), ids=list(EDITS))


def awkward_lines(generator, lat, lng):
    """Every way in which a line may hold a place: its command, its further keys and its reply."""
    wrong = {"ok": False, "error": f"no accuracy at {lat},{lng}"}
    text = json.dumps(fix(lat, lng))[:-3]
    return generator.choice(
        [
            ({"msg": fix(lat, lng, raw={"latitude": lat}, provider="gps")}, OK),
            ({"msg": fix(lat, lng, latE7=round(lat * 1e7))}, OK),
            ({"msg": fix(lat, lng), "sent": fix(lat + 1e-5, lng)}, OK),
            ({"msg": fix(lat, lng), "sent": None}, OK),
            ({"msg": fix(None, lng)}, OK),
            ({"msg": {"cmd": "location", "lat": lat, "lng": lng}}, generator.choice([OK, wrong])),
            ({"msg": {"cmd": "status"}}, {"ok": True, "location": {"lat": lat, "lng": lng}}),
            ({"msg": {"cmd": "ping", "from": f"{lat},{lng}"}}, OK),
            ({"msg": {"cmd": "cell", "towers": [{"lat": lat, "lng": lng}]}}, OK),
            ({"msg": {"cmd": "sensor", "type": "barometer", "values": [990], "at": [lat, lng]}}, OK),
            ({"text": text}, OK),
            ({"base64": base64.b64encode(text.encode() + b"\xff").decode()}, OK),
        ]
    )


def write_capture(seed):
    generator = random.Random(seed)
    events = [{"scproxy": 1, "faults": {"plan": plan_with_places()}}]
    for second in range(SECONDS):
        lat, lng = AWAY if LEAVES <= second < RETURNS else HOME
        lat = round(lat + second * 1e-5, 6)
        lines = [({"msg": fix(lat, lng)}, OK), awkward_lines(generator, lat, lng)]
        for t, (command, reply) in zip((second, second + 0.25), lines, strict=True):
            events.append({"t": t, "conn": 1, "kind": "command", **command})
            events.append({"t": t, "conn": 1, "kind": "response", "msg": reply})
        events.append({"t": second + 0.3, "kind": "note", "text": f"now at {lat:.5f}, {lng}"})
    RECORDING.write_bytes(encode(*events, {"t": SECONDS, "kind": "end"}))
    return RECORDING


def plan_with_places():
    lat, lng = HOME
    triangle = [[lat - 0.001, lng - 0.001], [lat + 0.001, lng], [lat, lng + 0.001]]
    return {
        "scenarios": {
            "garage": {"within": {"lat": lat, "lng": lng, "radius_m": 50}, "actions": ["loss"]},
            "street": {"within": {"polygon": triangle}, "actions": [{"noise": {"std": 3}}]},
            "spoof": {"start": "manual", "overrides": {"lat": lat, "lng": lng}},
            "named": {"description": f"at {lat},{lng}", "start": "manual", "overrides": {"#attr(lat)": lat}},
            "again": {"start": "manual", "actions": [{"override": {"target": "lat", "value": lat}}]},
        }
    }


def places_told(path, places):
    """The numbers in a file, packed or not, that are near a coordinate of these places."""
    text = Path(path).read_text()
    for packed in re.findall(r'"(?:base64|damaged)":"(.*?)"', text):
        text += base64.b64decode(packed).decode(errors="replace")
    numbers = [float(each) for each in re.findall(r"(?<![\d:])\d\d\.\d{3,}|(?<=:)\d\d\.\d{3,}(?![\dZ])", text)]
    numbers += [int(each) / 1e7 for each in re.findall(r"(?<![\d.])\d{9}(?!\d)", text)]
    coordinates = [coordinate for place in places for coordinate in place]
    return [number for number in numbers if any(abs(number - each) < 0.002 for each in coordinates)]


def hidden_by(options):
    return [HOME, AWAY] if "move_to" in options else [HOME]


def test_the_search_finds_a_place_that_is_there():
    for suffix in SUFFIXES:
        assert places_told(scproxy.convert(write_capture(0), f"out{suffix}").output, [HOME])


@each_edit
@pytest.mark.parametrize("seed", range(3))
def test_convert_and_mutate_hold_no_such_place(seed, options):
    source = scproxy.load(write_capture(seed), original=seed % 2 == 1, **options)
    faults = scproxy.Faults(plan=plan_with_places(), noise=2, seed=seed)
    for suffix in SUFFIXES:
        assert places_told(scproxy.convert(source, f"plain{suffix}").output, hidden_by(options)) == []
        assert places_told(scproxy.mutate(source, f"faulted{suffix}", faults).output, hidden_by(options)) == []


@each_edit
def test_a_replays_recording_holds_no_such_place(options):
    source = scproxy.load(write_capture(3), **options)
    faults = scproxy.Faults(plan=plan_with_places(), noise=2, seed=1)
    scproxy.replay(source, to="sim", speed="max", faults=faults, output="out.jsonl")
    assert read_events(Path("out.jsonl"), "command")
    assert places_told("out.jsonl", hidden_by(options)) == []


@pytest.mark.parametrize("options", [MOVED, TRIMMED], ids=["moved", "trimmed"])
def test_a_hunt_holds_no_such_place(options):
    def fails_on_noise(source):
        assert not any(event.get("sent") for event in read_events(source.paths[0], "command"))

    faults = scproxy.Faults(plan=plan_with_places(), noise=2, seed=1)
    scproxy.hunt(scproxy.load(write_capture(4), **options), faults, fails_on_noise, output="out.jsonl")
    assert places_told("out.jsonl", hidden_by(options)) == []


def test_a_plan_that_is_changed_during_a_replay_holds_no_such_place():
    Path("plan.json").write_text(json.dumps(plan_with_places()))
    with scproxy.Replay(scproxy.load(write_capture(3), **MOVED), to="sim", speed="max", output="out.jsonl") as replay:
        replay.play_until(1)
        replay.control("faults", "plan.json")
        replay.finish()
    assert read_events(Path("out.jsonl"), "faults")
    assert places_told("out.jsonl", [HOME, AWAY]) == []


def test_a_joined_part_without_fixes_holds_no_such_place():
    commands = [reading("barometer", 990) | {"at": HOME}, {"cmd": "cell", "towers": [{"lat": HOME[0]}]}]
    events = [{"t": t, "conn": 1, "kind": "command", "msg": message} for t, message in enumerate(commands)]
    events += [{"t": 1, "kind": kind, "text": f"at {HOME[0]}"} for kind in ("note", "log")]
    Path("indoors.jsonl").write_bytes(encode({"scproxy": 1, "source": "test"}, *events, {"t": 2, "kind": "end"}))
    scproxy.convert(scproxy.load([write_capture(0), "indoors.jsonl"], **MOVED), "out.jsonl")
    assert read_events(Path("out.jsonl"), "command")[-1]["msg"] == reading("barometer", 990)
    assert places_told("out.jsonl", [HOME, AWAY]) == []


def test_an_output_of_the_whole_source_keeps_the_plans_areas():
    scproxy.mutate(write_capture(0), "out.jsonl", scproxy.Faults(plan=plan_with_places(), seed=1))
    header = json.loads(Path("out.jsonl").read_text().partition("\n")[0])
    assert header["faults"]["plan"]["scenarios"]["garage"]["within"]["lat"] == HOME[0]


def test_moving_says_what_it_leaves_out_and_keeps_what_tells_nothing():
    commands = [fix(*HOME, provider="gps"), {"cmd": "wifi", "results": []}, {"cmd": "ping"}]
    events = [{"t": t, "conn": 1, "kind": "command", "msg": message} for t, message in enumerate(commands)]
    RECORDING.write_bytes(encode({"scproxy": 1, "source": "test"}, *events, {"t": 3, "kind": "end"}))
    source = scproxy.load(RECORDING, move_to="1,2")
    scproxy.convert(source, "out.jsonl")
    written = [event["msg"] for event in read_events(Path("out.jsonl"), "command")]
    assert written == [fix(1, 2, provider="gps"), {"cmd": "ping"}]
    assert "leaves out 1 wifi, cell or invalid command" in source.notices[0]


@each_edit
def test_a_scenarios_own_words_hold_no_such_place(options):
    scenario = json.loads(scproxy.convert(write_capture(0), "source.json").output.read_text())
    scenario["description"] = f"From {HOME[0]}, {HOME[1]}"
    scenario["expect"] = {"ends_near": list(HOME)}
    scproxy.convert(scproxy.load(scenario, **options), "out.json")
    assert places_told("out.json", hidden_by(options)) == []

    scenario["expect"] = {"max_position_error_km": 0.005}
    scproxy.convert(scproxy.load(scenario, **options), "kept.json")
    assert json.loads(Path("kept.json").read_text())["expect"] == scenario["expect"]
