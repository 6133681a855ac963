"""The scenario model and the interpolator, seen through the commands that they send."""

import json
import re
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import scproxy
from scproxy.faults.plan_files import presets
from scproxy.scenario.document import read_scenario
from tests.support import LOSS, ROOT, SHARED, needs_shared, played, run, write_scenario

SCENARIO = Path("scenario.json")


def at(t, **location):
    return {"at_s": t, "location": location}


def sent(*keyframes, field="lat", **settings):
    return [(t, message.get(field)) for t, message in played(write_scenario(SCENARIO, keyframes, **settings))]


def test_a_keyframe_is_a_whole_state():
    latitudes = sent(at(2, accuracy_m=9), at(4, lat=50), duration=5)
    assert latitudes == [(0, 48), (1, 48), (2, 48), (3, 49), (4, 50), (5, 50)]


def test_the_baseline_holds_until_the_first_keyframe_which_is_a_step():
    assert sent(at(2.5, lat=50), duration=4) == [(0, 48), (1, 48), (2, 48), (2.5, 50), (3, 50), (4, 50)]
    assert sent(at(0), at(2, lat=50), duration=2) == [(0, 48), (1, 49), (2, 50)]


def test_angles_go_the_short_way_and_satellites_are_whole():
    keyframes = [at(0, lng=179, bearing_deg=350, satellites=4), at(4, lng=-177, bearing_deg=30, satellites=9)]
    commands = played(write_scenario(SCENARIO, keyframes, duration=4))
    assert [message["lng"] for _, message in commands] == [179, 180, -179, -178, -177]
    assert [message["bearing_deg"] % 360 for _, message in commands] == [350, 0, 10, 20, 30]
    assert [repr(message["satellites"]) for _, message in commands] == ["4", "5", "7", "8", "9"]


def test_a_loss_is_sent_once_at_its_time_and_a_recovery_inherits_from_the_last_fix():
    keyframes = [at(0, satellites=9), at(1.5, lat=None, satellites=0), at(3, accuracy_m=99), at(4.25, lat=1, lng=2)]
    commands = played(write_scenario(SCENARIO, keyframes, duration=5.5))
    assert [t for t, _ in commands] == [0, 1, 1.5, 4.25, 5, 5.5]
    assert commands[1][1]["satellites"] == 9
    assert commands[2][1] == LOSS
    assert commands[3][1] == {"cmd": "location", "lat": 1, "lng": 2, "accuracy_m": 5, "satellites": 9}


@pytest.mark.parametrize("old_until", [1.5, 1.499])
def test_a_step_is_sent_at_its_time(old_until):
    assert sent(at(old_until), at(1.5, lat=50), duration=2) == [(0, 48), (1, 48), (1.5, 50), (2, 50)]


def test_a_tick_inside_a_step_sends_no_value_in_between():
    assert sent(at(0.9995), at(1.0005, lat=50), duration=2) == [(0, 48), (1, 48), (1.0005, 50), (2, 50)]


def test_an_optional_field_comes_and_goes_without_gliding():
    keyframes = at(1, speed_mps=2), at(3, speed_mps=4), at(5, speed_mps=None)
    assert [value for _, value in sent(*keyframes, field="speed_mps", duration=5)] == [None, 2, 3, 4, 4, None]


def test_a_channel_is_silent_until_its_first_keyframe():
    keyframe = {"at_s": 0.12, "barometer": [1000]}
    assert [t for t, _ in sent(keyframe, duration=0.2, location=None)] == [0.12, 0.15, 0.2]


def test_ticks_do_not_drift():
    times = [t for t, _ in sent(duration=300, update_intervals_ms={"location": 100})]
    assert times == [n / 10 for n in range(3001)]


@pytest.mark.parametrize(
    ("keyframes", "problem"),
    [
        ([at(5), at(4)], r"timeline\[1\].at_s: 4 is before"),
        ([at(11)], r"timeline\[0\].at_s: 11 is past duration_s"),
        ([at(1), at(2, lat=91)], r"timeline\[1\].location.lat: must be less than or equal to 90"),
        ([at(1, lat=float("nan"))], r"timeline\[0\].location.lat: must be a finite number"),
        ([at(1, lat="48")], "lat: must be a number"),
        ([at(1, lat=True)], "lat: must be a number"),
        ([at(1, satellites=2.5)], "satellites: must be a whole number"),
        ([at(1, lon=2)], r"timeline\[0\].location.lon: .*'lng'"),
        ([at(1, Accuracy=2)], "'accuracy_m'"),
        ([{"at_s": 1, "lat": 2}], "belongs inside 'location'"),
        ([{"at_s": 1, "gyroscope": [1, 2]}], "gyroscope: must have length 3"),
        ([{"note": "when?"}], r"timeline\[0\].at_s: is required"),
    ],
)
def test_errors_name_their_place(keyframes, problem):
    (error,) = scproxy.validate(write_scenario(SCENARIO, keyframes)).errors
    assert re.search(problem, error)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"duration_s": 1,\n x}', "line 2"),
        ('{"duration_s": 1, "duration_s": 2}', "appears twice"),
        ("[" * 100_000, "nested too deep"),
        ('{"duration_s": 1, "baseline": {}}', "nothing to replay"),
        ('{"duration_s": 1, "baseline": {"location": {"lat": 1, "lng": 2}}}', "accuracy_m: is required"),
        ('{"duration_s": 3e7, "baseline": {"barometer": [1]}}', "past the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_unusable_documents(text, problem):
    SCENARIO.write_text(text)
    assert problem in scproxy.validate(SCENARIO).errors[0]


def warnings(*keyframes, **head):
    baseline = {"location": {"lat": 48, "lng": 11, "accuracy_m": 5}}
    whole = {"name": "", "description": "", "version": "1.0", "duration_s": 10, "baseline": baseline}
    document = whole | {"timeline": keyframes} | head
    SCENARIO.write_text(json.dumps({key: value for key, value in document.items() if value is not None}))
    result = scproxy.validate(SCENARIO)
    assert result.errors == []
    return result.warnings


def test_other_unknown_keys_only_warn():
    found = warnings(at(1, provider="gps"), at(2, provider="gps"), expect={"anything": [1]})
    assert found == ["timeline[0].location.provider: unknown key, ignored"]


def test_only_validate_warns_of_what_the_vendor_requires():
    assert warnings(version=1) == ['version: the SensorChaos CLI requires the text "1.0"']
    found = warnings(name=None, description=None, version=None, timeline=None)
    assert [warning.split(":")[0] for warning in found] == ["name", "description", "version", "timeline"]
    assert read_scenario(json.loads(SCENARIO.read_text()), "it")[1] == []


@pytest.mark.parametrize(
    ("keyframes", "places"),
    [
        ([at(0), {"at_s": 8, "note": "tap"}, at(10, lng=12)], [1]),
        ([at(1, lat=1), at(2, accuracy_m=9), {"at_s": 3, "barometer": [1]}, at(4, lat=2)], [1, 2]),
        ([at(0), at(8, lat=48, lng=11), at(10, lng=12)], []),
        ([at(0), at(8), at(10, lat=48, lng=11)], []),
        ([at(0), at(5, lng=12), at(8)], []),
        ([at(8), at(10, lng=12)], []),
        ([at(0), at(8), at(8, lng=12)], []),
        ([at(0), at(5, lng=12), {"at_s": 5, "note": "there"}, at(10, lng=13)], []),
        ([at(0), at(2), at(3, lat=None), {"at_s": 4}, at(5, lat=1, lng=2)], []),
    ],
    ids=["note", "two", "a stated wait", "still", "arrived", "first", "step", "same time", "loss"],
)
def test_a_keyframe_that_stops_the_track_by_omission_is_a_warning(keyframes, places):
    assert [warning.split(":")[0] for warning in warnings(*keyframes)] == [f"timeline[{n}]" for n in places]


def test_a_scenario_may_be_a_dict_of_python_and_numpy_values():
    document = {"duration_s": np.int64(2), "baseline": {"gyroscope": (np.float64(1), 2, 3)}, "name": "\ud800"}
    timeline, _ = read_scenario(document, "it")
    assert timeline.duration == 2
    assert timeline.name == "?"
    assert timeline.expect is None
    assert timeline.channels["gyroscope"].values.tolist() == [[1, 2, 3]]
    with pytest.raises(scproxy.InputError, match="it: baseline: is required"):
        read_scenario({"duration_s": 1, 1: 2}, "it")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings(encoding):
    example = ROOT / "scenarios/jamming.json"
    SCENARIO.write_text(example.read_text(), encoding, newline="\r\n")
    assert played(SCENARIO) == played(example)


def test_exit_codes():
    write_scenario(SCENARIO, [at(1, lon=2)])
    assert "timeline[0].location.lon" in run("validate", SCENARIO, code=1).stdout
    assert "timeline[0].location.lon" in run("replay", SCENARIO, "--to", "sim", code=2).stderr
    absent = run("validate", "absent.json", code=2)
    assert absent.stderr == "error: cannot read absent.json: No such file or directory\n"


def test_the_examples_and_presets_validate_and_fit_the_schemas():
    examples = {"scenario": sorted((ROOT / "scenarios").glob("*.json")), "plan": list(presets().values())}
    for kind, paths in examples.items():
        assert len(paths) >= 6
        assert run("validate", *paths).stdout.splitlines() == [f"{path}: ok, a valid {kind}" for path in paths]
        validator = jsonschema.Draft202012Validator(json.loads(run("schema", kind).stdout))
        validator.check_schema(validator.schema)
        for path in paths:
            document = yaml.safe_load(path.read_text())
            validator.validate(document)
            assert not validator.is_valid(document | {"typo": 1})


@needs_shared
def test_the_examples_of_the_reference():
    text = (SHARED / "reference/sensorchaos-scenarios.txt").read_text("utf-8")

    def value_after(marker):
        opening = re.compile(r"[\[{]").search(text, text.index(marker))
        value, _ = json.JSONDecoder().raw_decode(text, opening.start())
        return value

    first = value_after('{\n  "$schema"')
    timeline = value_after('"timeline": [\n')
    sensors = value_after('\n"baseline": {')
    blocks = [json.loads(f"[{block}]") for block in re.findall(r'(?:^\{ "at_s".*\n)+', text, re.MULTILINE)]
    documents = [first, first | {"baseline": sensors, "timeline": [value_after('{\n  "at_s": 45')]}]
    documents += [first | {"timeline": block} for block in [*blocks, timeline]]
    assert len(documents) == 7
    for document in documents:
        SCENARIO.write_text(json.dumps(document))
        result = scproxy.validate(SCENARIO)
        assert result.errors == result.warnings == []

    commands = dict(played(SCENARIO))
    assert commands[10]["accuracy_m"] == 22.5
    assert [(t, message) for t, message in commands.items() if 39 < t < 70] == [(40, LOSS)]
    assert commands[70]["accuracy_m"] == 200
