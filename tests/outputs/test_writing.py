"""What `convert` and `mutate` refuse to write, and that they destroy nothing."""

import threading
from pathlib import Path

import pytest

import scproxy
from tests.support import fix, played, write_recording, write_scenario

RECORDING = Path("run.jsonl")
SCENARIO = Path("out.json")


def test_outputs_are_guarded():
    write_recording(RECORDING, [(0, fix())])
    SCENARIO.write_text("precious")
    Path("link.jsonl").hardlink_to(RECORDING)
    for output, options, cause in [
        (SCENARIO, {}, "--force"),
        ("link.jsonl", {"force": True}, "is an input"),
        ("out.txt", {}, "use one of .json"),
        ("new.json", {"tolerance": {"sped": 1}}, "did you mean 'speed'"),
        ("new.json", {"tolerance": -1}, "0 or more"),
    ]:
        with pytest.raises(scproxy.InputError, match=cause):
            scproxy.convert(RECORDING, output, **options)
    assert SCENARIO.read_text() == "precious"


def test_outputs_with_nearly_the_same_name_are_written_at_once():
    source = write_scenario(Path("source.json"), duration=3000)
    barrier = threading.Barrier(2)

    def write(accuracy):
        barrier.wait()
        plan = {"scenarios": {"only": {"overrides": {"accuracy_m": accuracy}}}}
        scproxy.mutate(source, f"{'x' * 60}{accuracy}.jsonl", scproxy.Faults(plan=plan))

    threads = [threading.Thread(target=write, args=(accuracy,)) for accuracy in (1, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for accuracy in (1, 2):
        assert {message["accuracy_m"] for _, message in played(f"{'x' * 60}{accuracy}.jsonl")} == {accuracy}


@pytest.mark.parametrize("suffix", [".gpx", ".jsonl"])
def test_a_tolerance_that_would_do_nothing_is_refused(suffix):
    with pytest.raises(scproxy.InputError, match="--tolerance is for a"):
        scproxy.convert(write_scenario(SCENARIO), f"out{suffix}", tolerance=500)


@pytest.mark.parametrize("suffix", [".geojson", ".csv", ".gpx"])
def test_an_export_of_a_year_is_refused_at_once(suffix):
    write_scenario(SCENARIO, duration=366 * 86400)
    with pytest.raises(scproxy.InputError, match="31,622,400 rows, past the limit"):
        scproxy.convert(SCENARIO, f"out{suffix}")
    with pytest.raises(scproxy.InputError, match="past the limit"):
        scproxy.mutate(SCENARIO, f"out{suffix}", scproxy.Faults(noise=1))
    assert list(Path().iterdir()) == [SCENARIO]


def test_a_line_that_cannot_be_rewritten_is_named():
    faults = scproxy.Faults(noise=1, seed=1)
    scproxy.mutate(write_scenario(SCENARIO), RECORDING, faults)
    RECORDING.write_bytes(RECORDING.read_bytes().replace(b'"conn"', b'"\xff":1,"conn"'))
    with pytest.raises(scproxy.InputError, match="is not JSON"):
        scproxy.mutate(RECORDING, "again.jsonl", faults)
