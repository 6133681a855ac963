"""Changing the noise, the drop and the plans of an engine that is running."""

from pathlib import Path

import pytest

from scproxy import Faults, InputError
from scproxy.faults.change import parse_change
from scproxy.faults.outcomes import Changed
from scproxy.protocol.stream import Switch
from tests.faults.driving import SHIFT, EngineRun, climbing, faults_of
from tests.support import plan


def test_a_new_plan_counts_from_the_change_and_the_old_one_is_undone():
    run = EngineRun(climbing(20), faults_of(old={"actions": [SHIFT]}))
    run.play_until(4.5)
    run.outcomes.clear()
    assert run.change("faults", plan("loss", start=2, duration=1).plan) == [(4.5, 4)]
    assert run.play_until(8) == [(5, 5), (6, 6), (6.5, None), (7.5, 7), (8, 8)]

    stop, changed, *later = (each for each in run.outcomes if isinstance(each, Switch | Changed))
    assert stop == (4.5, "old", "stop")
    assert changed.t == 4.5
    assert list(changed.change.details["plan"]["scenarios"]) == ["fault"]
    assert later == [(6.5, "fault", "start"), (7.5, "fault", "stop")]
    assert list(run.engine.status()) == ["fault"]


def test_a_run_without_faults_takes_a_plan_at_once_and_in_its_area():
    run = EngineRun(climbing())
    run.play_until(4.5)
    here = {"lat": 4, "lng": 11, "radius_m": 100}
    assert run.change("faults", plan(SHIFT, within=here).plan) == [(4.5, 5)]
    assert run.play_until(6) == [(5, 5), (6, 6)]


def test_plans_noise_and_drop_are_replaced_apart():
    run = EngineRun(climbing(40), Faults(plan=plan(SHIFT).plan, noise=5000, seed=1))
    run.change("drop", "1")
    run.change("faults", "None")
    assert run.play_until(10) == []

    run.change("drop", 0)
    noisy = run.play_until(20)
    assert len(noisy) == 10
    assert 0 < max(abs(lat - t) for t, lat in noisy) < 0.5

    run.change("noise", "0m")
    assert run.play_until(22) == [(21, 21), (22, 22)]


def test_a_plan_that_is_replaced_lets_go_of_what_it_holds_and_attaches_again():
    cable = {"start": "manual", "call": {"path": "communication.agent.detach"}}
    run = EngineRun(climbing(), faults_of(late={"actions": [{"delay": {"latency": 9}}]}, cable=cable))
    run.play_until(1.5)
    assert run.change("faults", faults_of(cable=cable).plan) == [(1.5, 0), (1.5, 1)]
    run.start("cable")
    assert run.engine.connection.detached
    run.change("faults", "none")
    assert not run.engine.connection.detached


def test_changes_last_through_seeks_and_into_the_next_source():
    run = EngineRun(climbing(60), faults_of(old={"actions": [SHIFT]}))
    run.play_until(20)
    run.change("faults", plan("loss", start=5, duration=5).plan)
    assert run.seek(27) == [(27, None)]
    assert run.seek(31) == [(31, 31)]
    # From before the change, the plan counts anew.
    assert run.seek(2) == [(2, 2)]
    assert run.play_until(8)[-1] == (7, None)

    run.change("drop", 1)
    assert run.seek(40.5) == []
    assert run.seek(1) == []
    assert [entry.name for entry in run.setup.entries] == ["fault", "--drop"]


def test_a_plan_is_read_again_each_time_and_its_folder_is_not_told():
    path = Path("plan.yaml").absolute()
    for name in ("first", "second"):
        path.write_text(f"scenarios: {{{name}: {{actions: [loss]}}}}")
        change = parse_change("faults", str(path))
        assert [entry.name for entry in change.entries] == [name]
    assert str(change) == "faults plan.yaml"


@pytest.mark.parametrize(
    ("action", "argument", "cause"),
    [
        ("noise", "-1", "noise is a distance in metres, 0 or more, not -1"),
        ("noise", "nan", "not nan"),
        ("noise", "loud", "not loud"),
        ("drop", "10%", "drop is a probability from 0 to 1"),
        ("faults", "tunel", "did you mean 'tunnel'"),
        ("faults", "missing.yaml", "missing.yaml"),
        ("faults", {"scenarios": {"x": {"actions": ["nois"]}}}, "unknown action 'nois'"),
    ],
)
def test_a_bad_change_names_its_cause(action, argument, cause):
    with pytest.raises(InputError, match=cause):
        parse_change(action, argument)
