"""A report holds no place that its options moved or left out, however closely it is taken apart."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import scproxy
from tests.page.unpacking import numbers_in, unpacked
from tests.support import LOSS, OK, PING, STATUS, encode, fix, reading, write_recording

LENGTH_S = 60
# The latitude tells the second. No time, distance or other number of a report comes near it.
HOME = 83.123
DEGREES_PER_S = 0.0001


def latitude_at(second):
    return round(HOME + second * DEGREES_PER_S, 7)


def mishap(chance, lat):
    """The keys of a command and of its reply, one of which gives the place away."""
    refusal = {"ok": False, "error": f"cannot go to {lat}"}
    with_comma = str(lat).replace(".", ",")
    return chance.choice(
        [
            ({"msg": {"cmd": "location", "lat": lat, "lon": 11, "accuracy_m": 5}}, {"msg": refusal}),
            ({"msg": fix(lat)}, {"msg": refusal}),
            ({"msg": fix(str(lat))}, {"msg": refusal}),
            ({"msg": fix(lat, origin=lat)}, {"msg": OK}),
            ({"msg": STATUS}, {"msg": {"ok": True, "location": {"lat": lat}}}),
            ({"msg": fix(lat)}, {"text": f"at {lat}"}),
            ({"text": f'{{"cmd":"location","lat":{with_comma},"lng":11,"accuracy_m":5}}'}, {"msg": refusal}),
            ({"text": f"{{'lat': {lat}}}"}, {"msg": refusal}),
        ]
    )


def messy_recording(chance):
    events = [{"scproxy": 1, "started": "2027-01-02T10:00:00Z"}, {"t": 0, "conn": 1, "kind": "open"}]

    def exchange(t, command, reply):
        events.append({"t": t, "conn": 1, "kind": "command", **command})
        events.append({"t": t + 0.001, "conn": 1, "kind": "response", **reply})

    exchange(0, {"msg": PING}, {"msg": OK})
    lost_from = chance.randrange(5, 40)
    for second in range(LENGTH_S):
        lat = latitude_at(second)
        is_lost = lost_from <= second < lost_from + 8
        exchange(second, {"msg": LOSS if is_lost else fix(lat)}, {"msg": OK})
        if chance.random() < 0.3:
            exchange(second + 0.1, *mishap(chance, lat))
        if chance.random() < 0.2:
            events.append({"t": second + 0.15, "kind": "log", "level": "error", "text": f"too far: {lat}"})
        if chance.random() < 0.2:
            events.append({"t": second + 0.2, "kind": "note", "text": f"now at {lat}"})
    Path("run.jsonl").write_bytes(encode(*events, {"t": LENGTH_S, "kind": "end"}))
    return Path("run.jsonl")


def with_faults(chance, recording):
    area = {"lat": latitude_at(chance.randrange(LENGTH_S)), "lng": 11, "radius_m": 50}
    offset = {"offset": {"target": "position", "east": 20}}
    entries = {
        "area": {"within": area, "actions": [offset]},
        "early": {"start": 1, "duration": 30, "actions": [offset]},
    }
    faults = scproxy.Faults(plan={"scenarios": entries}, seed=1)
    return scproxy.mutate(recording, "faulted.jsonl", faults, force=True).output


def replayed(chance, recording):
    scproxy.replay(with_faults(chance, recording), to="sim", speed="max", output="replayed.jsonl", force=True)
    return Path("replayed.jsonl")


def converted(_chance, recording):
    return scproxy.convert(recording, "run.json", force=True).output


def seconds_given_away(paths, **options):
    first, *others = (scproxy.load(path, **options) for path in paths)
    other = others[0].beside(first) if others else None
    report = scproxy.report(first, "report.html", other=other, force=True)
    seconds = (numbers_in(unpacked(report)) - HOME) / DEGREES_PER_S
    return np.unique(seconds[(seconds > -1) & (seconds < LENGTH_S + 1)].round(1))


def sources(seed):
    """A recording or something made from it, alone or beside the recording."""
    chance = random.Random(seed)
    recording = messy_recording(chance)
    makers = [lambda _chance, same: same, with_faults, replayed, converted]
    made = makers[seed % len(makers)](chance, recording)
    return [made, recording] if seed >= len(makers) else [made]


@pytest.mark.parametrize("seed", range(8))
def test_a_moved_report_holds_no_true_place(seed):
    paths = sources(seed)
    assert len(seconds_given_away(paths)) > 2
    assert seconds_given_away(paths, move_to=(48.1, 11.5)).tolist() == []


@pytest.mark.parametrize("seed", range(8))
def test_a_part_holds_no_place_from_outside_it(seed):
    paths = sources(seed)
    start = random.Random(seed).randrange(5, 40)
    end = start + 15
    seconds = seconds_given_away(paths, start=start, end=end)
    assert len(seconds) > 0
    assert seconds.min() >= start
    assert seconds.max() <= end


@pytest.mark.parametrize("seed", range(8))
def test_a_cut_report_holds_no_place_from_the_cut(seed):
    more = [{}, {"max_stop": 1}, {"reverse": True}][seed % 3]
    paths = sources(seed)
    start = random.Random(seed).randrange(5, 40)
    end = start + 15
    seconds = seconds_given_away(paths, cut=[(start, end)], **more)
    assert len(seconds) > 0
    assert seconds[(seconds > start) & (seconds < end)].tolist() == []


def test_a_moved_report_still_names_its_findings():
    recording = messy_recording(random.Random(1))
    report = scproxy.report(scproxy.load(recording, move_to=(48.1, 11.5)), "report.html")
    listed = json.dumps(unpacked(report)["events"])
    findings = scproxy.lint(recording)
    assert len(findings) > 3
    for finding in findings:
        assert finding.rule in listed


def test_a_source_without_a_fix_tells_no_place_beside_a_moved_one():
    recording = messy_recording(random.Random(1))
    commands = [(0, reading("gyroscope", 0, 0, 1) | {"origin": HOME}), (1, {"cmd": "cell", "towers": [], "lat": HOME})]
    without_fix = write_recording(Path("sensors.jsonl"), commands)
    assert seconds_given_away([recording, without_fix], move_to=(48.1, 11.5)).tolist() == []
