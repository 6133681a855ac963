"""`diff`."""

import json
from pathlib import Path

import scproxy
from tests.support import LOSS, fix, run, write_recording, write_scenario

RECORDING = Path("run.jsonl")


def test_diff_finds_a_spike_a_loss_and_a_missing_field():
    def variant(name, changes):
        return write_recording(Path(name), [(t, changes.get(t, fix())) for t in range(10)])

    clean = variant("clean.jsonl", {})
    assert "the same" in run("diff", clean, variant("near.jsonl", {4: fix(48.00001)})).stdout

    printed = run("diff", clean, variant("spike.jsonl", {4: fix(48.0001)}), "--json", code=1).stdout
    spike = json.loads(printed)["fields"]["position"]
    assert round(spike["max_error"], 1) == 11.1
    assert spike["max_error_at_s"] == 4
    assert spike["exceeding"] == 1
    assert scproxy.diff(clean, "spike.jsonl", tolerance=12).same

    assert scproxy.diff(clean, variant("loss.jsonl", {4: LOSS})).fields["position"].one_sided == 1

    extra = variant("extra.jsonl", {4: fix(speed_mps=1)})
    assert [name for name, field in scproxy.diff(clean, extra).fields.items() if not field.same] == ["speed"]
    assert scproxy.diff(clean, extra, only="position").same


def test_a_replay_s_recording_is_the_same_as_its_source_and_plays_each_command_once():
    """The step and the corner lie between ticks."""
    places = {0: {}, 2.499: {}, 2.5: {"lat": 48.0005}, 4.5: {"lng": 11.0005}, 6: {"lat": 48.001}}
    keyframes = [{"at_s": t, "location": place} for t, place in places.items()]
    source = write_scenario(Path("s.json"), keyframes, duration=6)

    assert scproxy.replay(source, to="sim", speed="max", output=RECORDING).commands_sent == 8
    assert scproxy.diff(source, RECORDING).same
    assert scproxy.diff(RECORDING, source).same
    assert scproxy.replay(RECORDING, to="sim", speed="max").commands_sent == 8

    scproxy.replay(source, to="sim", speed="max", output="noisy.jsonl", faults=scproxy.Faults(noise=20, seed=1))
    assert not scproxy.diff(source, "noisy.jsonl").same


def test_diff_forgives_a_step_that_is_a_moment_late():
    def stepping_at(t):
        return write_recording(Path(f"{t}.jsonl"), [(0, fix(1)), (t, fix(2)), (t + 5, LOSS)])

    assert scproxy.diff(stepping_at(5), stepping_at(5.003)).same
