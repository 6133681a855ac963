"""A silence that `drop` makes stays silent, and a seek under a delay gives what had arrived by then."""

import random
from pathlib import Path

import pytest

from scproxy import Faults, load, replay
from tests.faults.driving import SHIFT, EngineRun, climbing, faults_of
from tests.support import fix, played, write_recording

SILENCE = {"drop": {"probability": 1}}
TUNNEL = {"start": 30, "duration": 20, "actions": [SILENCE]}


@pytest.mark.parametrize("position", [30, 30.5, 35, 35.5, 49.5])
def test_a_seek_into_a_silence_sends_the_last_fix_before_it(position):
    run = EngineRun(climbing(60), faults_of(tunnel=TUNNEL))
    assert run.seek(position) == [(position, 29)]
    assert run.play_until(51) == [(50, 50), (51, 51)]


def test_a_seek_within_a_silence_sends_nothing():
    run = EngineRun(climbing(60), faults_of(tunnel=TUNNEL))
    run.play_until(40.5)
    assert run.seek(40.5) == []
    assert run.seek(35) == []
    assert run.seek(45.5) == []


@pytest.mark.parametrize(("preset", "start", "first"), [("slow-first-fix", 5, 25), ("silent-tunnel", 35.5, 14.5)])
def test_a_run_that_starts_in_a_silence_sends_nothing_until_its_end(preset, start, first):
    sent = played(climbing(60), Faults(plan=preset, seed=1), start=start)
    assert sent[0][0] == first


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("presets", [["urban-canyon", "silent-tunnel"], ["silent-tunnel", "jamming"]])
def test_other_faults_send_nothing_in_a_tunnel(presets, seed):
    source = write_recording(Path("drive.jsonl"), [(t, fix(48 + t / 10_000)) for t in range(600)])
    times = [t for t, _ in played(source, Faults(plan=presets, seed=seed))]
    assert len(times) > 150
    assert [t for t in times if 30 <= t % 60 < 50] == []


def test_a_fault_that_stopped_in_a_silence_is_undone_at_its_end_for_a_client_that_sends_nothing():
    source = write_recording(Path("once.jsonl"), [(0, fix(10))], end=60)
    run = EngineRun(source, faults_of(shift={"duration": 40, "actions": [SHIFT]}, tunnel=TUNNEL))
    assert run.opening + run.play_until(60) == [(0, 11), (50, 10)]


def test_a_silence_that_was_started_by_hand_lasts_through_a_seek():
    run = EngineRun(climbing(60), faults_of(tunnel={"start": "manual", "actions": [SILENCE]}))
    run.play_until(10)
    run.start("tunnel")
    assert run.seek(40.5) == []
    assert run.seek(5) == []
    run.stop("tunnel")
    assert run.play_until(6) == [(6, 6)]


def test_a_silence_that_was_stopped_by_hand_does_not_come_back_with_a_seek():
    run = EngineRun(climbing(60), faults_of(tunnel=TUNNEL))
    run.play_until(32)
    run.stop("tunnel")
    assert run.seek(40.5) == [(40.5, 40.5)]


def test_a_tester_can_lose_the_signal_in_a_silence_but_gets_no_fix_back():
    run = EngineRun(climbing(60), faults_of(tunnel=TUNNEL))
    run.play_until(35)
    assert run.lose(True) == [(35, None)]
    run.play_until(40)
    assert run.lose(False) == []
    assert run.play_until(50) == [(50, 50)]


def test_the_drop_option_never_keeps_a_loss_back():
    lost = faults_of(tunnel={"start": 2.5, "duration": 2, "actions": ["loss"]})
    assert EngineRun(climbing(), Faults(plan=lost.plan, drop=1)).play_until(10) == [(2.5, None)]


@pytest.mark.parametrize("seed", range(40))
def test_no_start_stop_or_seek_breaks_a_silence(seed):
    generator = random.Random(seed)
    # None of these moves the latitude, which tells when a fix was made.
    others = ["loss", {"offset": {"east": 40}}, {"drift": {"east": 3}}, {"override": {"target": "lng", "value": 1}}]
    entries = [
        ("tunnel", {"start": generator.uniform(0, 9), "duration": 7, "period": 20, "actions": [SILENCE]}),
        ("bursts", {"actions": [{"drop": {"probability": 0.3, "burst": 4}}]}),
        ("other", {"period": 5, "jitter": 2, "duration": 2, "actions": [generator.choice(others)]}),
        ("by_hand", {"start": "manual", "actions": [generator.choice(others[1:])]}),
    ]
    generator.shuffle(entries)
    source = climbing(60)
    alone = EngineRun(source, faults_of(seed, **{name: entry for name, entry in entries if name != "other"}))
    kept = {t for t, _ in alone.opening + alone.play_until(60)}
    first_tunnel = dict(entries)["tunnel"]["start"]
    has_losses = dict(entries)["other"]["actions"] == ["loss"]

    run = EngineRun(source, faults_of(seed, **dict(entries)))
    sent = []
    for _ in range(12):
        sent += run.play_until(min(run.position + generator.uniform(0, 9), 59))
        sent += generator.choice([run.start, run.stop])("by_hand")
        sent += run.seek(generator.randrange(4 * 55) / 4)

    fixes = [(t, made) for t, made in sent if made is not None]
    assert fixes
    for t, made in fixes:
        last_tunnel = t - (t - first_tunnel) % 20
        if t >= first_tunnel and t < last_tunnel + 7 - 1e-5:
            assert made < last_tunnel + 1e-3
        # A fix that a loss has replaced was not dropped, so `kept` cannot tell then.
        if int(t) not in kept and not has_losses:
            assert made <= max(each for each in kept if each <= t)


@pytest.mark.parametrize("position", [20, 20.25])
def test_a_seek_under_a_delay_goes_on_as_a_run_from_the_start(position):
    run = EngineRun(climbing(60), faults_of(late={"actions": [{"delay": {"latency": 2.5}}]}))
    run.play_until(5)
    assert run.seek(position) == [(position, 17)]
    assert run.play_until(23) == [(20.5, 18), (21.5, 19), (22.5, 20)]


def test_a_delay_brings_nothing_from_before_the_start():
    run = EngineRun(climbing(60), faults_of(late={"actions": [{"delay": {"latency": 2.5}}]}), start=20)
    assert run.opening + run.play_until(24) == [(22.5, 20), (23.5, 21)]


def test_a_fault_never_sends_a_value_from_before_the_start_again():
    Path("north.route").write_text("goto 48,11\ntravel 1km@0 36km/h\n")
    faults = faults_of(rough={"start": 37, "overrides": {"accuracy_m": 99}})
    part = load("north.route", start=35)
    replay(part, to="sim", speed=1000, rate=100, faults=faults, output="run.jsonl")
    sent = load("run.jsonl").timeline.track
    assert sent.t[:3].tolist() == [0, 2, 5]
    assert sent.values[1, 0] == sent.values[0, 0]
