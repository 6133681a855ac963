"""Large scenarios, which are parsed in batches, and their limits."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import scproxy
from scproxy.files import documents
from scproxy.outputs import scenario_file
from scproxy.scenario import document as reading
from tests.support import fix, write_recording

SCENARIO = Path("long.json")


def long_text(count=6000):
    lines = []
    for n in range(count):
        lat = None if n % 50 == 7 else n / 1e4
        keyframe = {"at_s": n, "location": {"lat": lat, "lng": 11}, "barometer": [n]}
        if n % 999 == 0:
            keyframe["note"] = 'café 🚗 "a": },{'
        lines.append(json.dumps(keyframe, ensure_ascii=False))
    timeline = ",\n".join(lines)
    baseline = json.dumps({"location": {"lat": 0, "lng": 11, "accuracy_m": 5}})
    return f'{{"duration_s": {count}, "timeline": [\n{timeline}\n], "baseline": {baseline}}}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_long_file_reads_as_its_dict_does(encoding):
    text = long_text().replace('{"at_s": 5000,', '{"at_s": 5000, "mine": [{}],')
    assert isinstance(documents.parse_json(text.encode(encoding), "it")["timeline"], documents.UnparsedList)
    ours, warnings = reading.parse_scenario(text.encode(encoding), "it")
    theirs, _ = reading.read_scenario(json.loads(text), "it")
    assert ours.notes == theirs.notes
    assert warnings == ["timeline[5000].mine: unknown key, ignored"]
    for channel, series in theirs.channels.items():
        np.testing.assert_array_equal(ours.channels[channel].values, series.values)
    assert len(ours.channels["location"].t) == 6000


@pytest.mark.parametrize(
    ("slip", "problem"),
    [
        ('"barometer": ["5500"]', r"timeline\[5500\].barometer\[0\]: must be a number"),
        ('"barometer": [NaN]', r"timeline\[5500\].barometer\[0\]: must be a finite number"),
        ('"barometer": [1e999]', r"timeline\[5500\].barometer\[0\]: must be a finite number"),
        ('"barometer": [1], "barometer": [2]', "'barometer' appears twice in the keyframe at 5500 s"),
        ('"barometer": [1,]', "line 5502"),
    ],
)
def test_a_fault_deep_in_a_long_file_names_its_place(slip, problem):
    with pytest.raises(scproxy.InputError, match=problem):
        reading.parse_scenario(long_text().replace('"barometer": [5500]', slip).encode(), "it")


def test_a_file_too_long_to_parse_whole_names_the_place_of_bad_json(monkeypatch):
    monkeypatch.setattr(documents, "MAX_WHOLE_BYTES", 1000)
    with pytest.raises(scproxy.InputError, match=r"not valid JSON.*byte \d+"):
        reading.parse_scenario(long_text().replace("[5500]", "[NaN]").encode(), "it")


def test_bytes_that_are_not_text_name_their_line():
    with pytest.raises(scproxy.InputError, match="line 5502 is not Unicode text"):
        reading.parse_scenario(long_text().encode().replace(b"[5500]", b'"\xe9"'), "it")


def test_a_file_of_faults_is_given_up_early():
    SCENARIO.write_text(long_text().replace('"lng"', '"lon"'), "utf-8")
    errors = scproxy.validate(SCENARIO).errors
    assert len(errors) == 101
    assert errors[-1] == "the rest was not checked"


def test_a_file_past_the_size_limit_is_refused_unread():
    with SCENARIO.open("wb") as file:
        file.write(b'{"duration_s": 1, "baseline": {}, "timeline": [')
        file.truncate(512 * 1024**2 + 1)
    for operation in (scproxy.validate, scproxy.load):
        with pytest.raises(scproxy.InputError, match="larger than the limit of 536,870,912 bytes"):
            operation(SCENARIO)
    SCENARIO.unlink()


def test_reading_takes_a_few_times_the_size_of_the_file():
    data = long_text(40_000).encode()
    tracemalloc.start()
    try:
        reading.parse_scenario(data, "it")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * len(data)


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (documents, "MAX_KEYFRAMES", 5999),
        (documents, "MAX_PIECE_BYTES", 50),
        (reading, "MAX_NOTES", 6),
        (reading, "MAX_NOTE_CHARACTERS", 60),
    ],
)
def test_each_limit_is_named(monkeypatch, module, limit, value):
    SCENARIO.write_text(long_text(), "utf-8")
    monkeypatch.setattr(documents, "MAX_WHOLE_BYTES", 1000)
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(scproxy.InputError, match=f"limit of .*{value:,}"):
        scproxy.validate(SCENARIO)


@pytest.mark.parametrize(("module", "limit"), [(scenario_file, "MAX_FILE_BYTES"), (documents, "MAX_KEYFRAMES")])
def test_a_scenario_that_could_not_be_read_again_is_not_written(monkeypatch, module, limit):
    recording = write_recording(Path("run.jsonl"), [(n, fix(48 + n % 2 / 1e4)) for n in range(5000)])
    monkeypatch.setattr(module, limit, 4000)
    with pytest.raises(scproxy.InputError, match=r"limit of 4,000.*raise --tolerance"):
        scproxy.convert(recording, SCENARIO)
    assert not SCENARIO.exists()
