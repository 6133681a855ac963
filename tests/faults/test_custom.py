"""Faults as Python gives them, where numbers often come from numpy."""

import math

import numpy as np
import pytest

from scproxy import Faults, InputError
from scproxy.protocol.stream import Switch
from tests.faults.driving import EngineRun, climbing, faults_of
from tests.support import plan, played, write_scenario


def test_a_custom_action_may_return_numpy_numbers_and_arrays(tmp_path):
    def wobble(command, t, random):
        if command["cmd"] == "sensor":
            return command | {"values": np.array(command["values"]) + 1}
        return command | {"lat": command["lat"] + np.sin(t), "accuracy_m": np.float32(2.5), "satellites": np.int64(7)}

    source = write_scenario(tmp_path / "source.json", duration=1, gyroscope=[0, 1, 2])
    last = {message["cmd"]: message for _, message in played(source, Faults(custom=[wobble]))}
    assert last["location"]["lat"] == pytest.approx(48 + math.sin(1))
    assert last["location"]["accuracy_m"] == 2.5
    assert last["location"]["satellites"] == 7
    assert last["sensor"]["values"] == [1, 2, 3]


def test_a_nan_from_numpy_is_no_signal_loss():
    with pytest.raises(InputError, match="cannot be sent"):
        played(climbing(), Faults(custom=[lambda command, t, random: command | {"lat": np.float64("nan")}]))


def test_numpy_settings_give_what_plain_ones_give():
    def faults(whole, real):
        offset = plan({"offset": {"north": real(4)}}, start=whole(2), run_limit=whole(1))
        return Faults(plan=offset.plan, noise=real(2), drop=real(0.25), seed=whole(3))

    assert played(climbing(), faults(np.int64, np.float32)) == played(climbing(), faults(int, float))


def test_an_entry_named_custom_is_not_taken_for_the_custom_actions(caplog):
    late = faults_of(custom={"start": 99, "actions": ["loss"]})
    run = EngineRun(climbing(), Faults(plan=late.plan, custom=[lambda command, t, random: command]))
    run.seek(5)
    assert [each for each in run.outcomes if isinstance(each, Switch)] == []

    run.setup.warn_never_due(run.engine.never_due())
    assert caplog.text.count("never came due") == 1


def test_a_seed_is_a_whole_number():
    with pytest.raises(InputError, match="whole number, not '3'"):
        played(climbing(), Faults(noise=1, seed="3"))
