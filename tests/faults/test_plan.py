"""Plans as people write them, and as they copy them from presets."""

import json
from pathlib import Path

import pytest

import scproxy
from scproxy import Faults
from scproxy.faults.plan_files import presets
from tests.faults.driving import climbing, standing
from tests.support import delivered, played, run

PLAN = Path("plan.yaml")
OUTPUT = Path("out.jsonl")


@pytest.mark.parametrize("preset", presets())
def test_every_preset_changes_a_run_and_can_be_copied(preset):
    PLAN.write_text(presets()[preset].read_text())
    source = standing(60, gyroscope=[0, 0, 0])
    scproxy.mutate(source, OUTPUT, Faults(plan=preset, seed=1))
    assert delivered(OUTPUT) != played(source)
    assert delivered(OUTPUT) == played(source, Faults(plan=PLAN, seed=1))
    assert scproxy.lint(OUTPUT) == []


def test_the_faults_command():
    assert len(run("faults").stdout.splitlines()) == len(presets()) >= 7
    assert run("faults", "tunnel").stdout == presets()["tunnel"].read_text()


ALIAS_BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        (
            "{actions: [nois]}",
            "scenarios.x.actions[0]: unknown action 'nois' (did you mean 'noise'?); the choices are noise, drop",
        ),
        (
            "{actions: [{noise: {std: 1, target: voltage}}]}",
            "scenarios.x.actions[0].noise.target: unknown target 'voltage'; the choices",
        ),
        ("{actions: [{noise: {sigma: 1}}]}", "actions[0].noise: unknown key 'sigma' (did you mean 'std'?)"),
        ("{actions: [loss], perod: 3}", "scenarios.x: unknown key 'perod'"),
        ("{actions: [{drop: {probability: true}}]}", "drop.probability: must be a number"),
        ("{actions: [{drop: {probability: 0.9, burst: 2}}]}", "needs a burst of 9"),
        ("{actions: [{noise: {std: .nan}}]}", "noise.std: must"),
        ("{actions: [{offset: {target: gyroscope, value: [1, x]}}]}", "offset.value"),
        ("{overrides: {lat: 91}}", "overrides.lat: lat must be from -90 to 90"),
        ("{actions: [loss], jitter: 1}", "needs a period"),
        ("{actions: [loss], period: 0}", "period: must be greater"),
        ("{call: {path: os.system}}", "call.path: unknown operation 'os.system'"),
        ("!!python/object/apply:os.mkdir [ran]", "not valid YAML"),
        ("{start: 1}", "nothing to do"),
        ("{actions: [loss]}\n  x: {actions: [loss]}", "line 3: the key 'x' appears twice"),
        ("&loop [*loop]", "aliases expand"),
        ("{}\n" + ALIAS_BOMB, "aliases expand"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_plan_names_the_place_and_the_choices(entry, problem):
    PLAN.write_text(f"scenarios:\n  x: {entry}\n")
    assert problem in "\n".join(scproxy.validate(PLAN).errors)
    assert not Path("ran").exists()


def test_yaml_and_json_as_people_type_them():
    PLAN.write_text(
        "scenarios:\n  off:\n    actions:\n      - noise: {target: Position, std: 5e0}\n      - freeze:\n",
        "utf-8-sig",
        newline="\r\n",
    )
    Path("plan.json").write_text(
        json.dumps({"scenarios": {"off": {"actions": [{"noise": {"std": 5}}, "freeze"]}}}, indent="\t")
    )
    source = climbing()
    from_yaml = played(source, Faults(plan=PLAN, seed=1))
    assert from_yaml == played(source, Faults(plan="plan.json", seed=1))
    assert from_yaml != played(source)
