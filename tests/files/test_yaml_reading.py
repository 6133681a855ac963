"""The YAML of plans means what a person who wrote it would think."""

from pathlib import Path

import pytest

import scproxy
from scproxy.files.yaml_reading import parse_yaml
from tests.support import played, write_scenario

SCENARIO = Path("scenario.json")


def test_yaml_values_follow_version_1_2():
    values = "[045, -010, 089, 0o17, 0x1f, 1_000, 1e-3, .5, no, On, true, 1:30, 2027-01-02, ~]"
    wanted = [45, -10, 89, 15, 31, 1000, 0.001, 0.5, "no", "On", True, "1:30", "2027-01-02", None]
    assert repr(parse_yaml(values, "it")) == repr(wanted)
    assert parse_yaml("a: &a {x: 1}\nb: {<<: *a, 1: }", "it")["b"] == {"x": 1, "1": None}


def test_pasted_and_empty_yaml():
    assert parse_yaml("a:\xa01", "it") == {"a": 1}
    with pytest.raises(scproxy.InputError, match="it: is empty"):
        parse_yaml("# nothing yet", "it")


def test_a_plan_means_what_it_says():
    Path("plan.yaml").write_text(
        "scenarios:\n"
        "  a: {start: 010, duration: 0:02, overrides: {bearing_deg: 045}}\n"
        "  b: {enabled: no, actions: [loss]}\n"
    )
    commands = played(write_scenario(SCENARIO, duration=13), scproxy.Faults(plan="plan.yaml"))
    assert [(t, message["bearing_deg"]) for t, message in commands if "bearing_deg" in message] == [(10, 45), (11, 45)]
    assert all(message["lat"] == 48 for _, message in commands)

    Path("plan.yaml").write_text("scenarios: {a: {overrides: {accuracy_m: no}}}")
    assert "accuracy_m: must be a" in scproxy.validate("plan.yaml").errors[0]
