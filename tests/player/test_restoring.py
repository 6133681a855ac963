"""However a replay ends, no fault is left on its target."""

import asyncio
import itertools
import json
import signal
from pathlib import Path

import pytest

import scproxy
from scproxy.player.account import Due
from scproxy.player.account_writer import AccountWriter
from tests import agents
from tests.player.helpers import FAR, GATES, ONE_DEGREE_M, SOURCE, flaky, latitude, slow_climb
from tests.support import Client, fix, plan, posix_only, started, wait_until, write_scenario


@posix_only
@pytest.mark.parametrize("actions", [[FAR], [FAR, {"delay": {"latency": 0.2}}], ["loss"], [FAR, "split"]], ids=str)
def test_ctrl_c_leaves_the_true_value(agent, actions):
    Path("plan.json").write_text(json.dumps(plan(*actions).plan))
    source = write_scenario(SOURCE, duration=600)
    with started("replay", source, "--to", agent.port, "--speed", 50, "--faults", "plan.json", "--noise", 9) as process:
        wait_until(lambda: agent.status()["injecting"])
        assert process.stop(signal.SIGINT) == 130
    assert agent.status()["location"]["lat"] == 48


def test_a_replay_that_loses_its_connection_restores_on_another_or_says_what_is_left(caplog):
    heard = []
    attempts = itertools.count()

    def survives(message):
        if next(attempts) == 3:
            return False
        heard.append(message["lat"])
        return True

    with flaky(survives) as port:
        assert scproxy.replay(write_scenario(SOURCE), to=port, speed=50, faults=plan(FAR)).exit_code == 3
    assert heard[0] > 48.04
    assert heard[-1] == 48
    assert "may be left" not in caplog.text
    with flaky(lambda message: False) as port:
        scproxy.replay(SOURCE, to=port, faults=plan(FAR))
    assert "a fault may be left" in caplog.text


def test_a_true_value_that_the_agent_refuses_is_named(caplog):
    def answer(line):
        return {"ok": False, "error": "no"} if b"48.0," in line else agents.GREETING

    with agents.answering(answer) as port, scproxy.Replay(write_scenario(SOURCE), to=port, faults=plan(FAR)) as replay:
        replay.play_until(0)
    assert "a fault may be left" in caplog.text


def test_a_delay_holds_through_a_pause_and_leaving_early_restores(agent):
    faults = plan({"delay": {"latency": 0.2}}, {"offset": {"north": ONE_DEGREE_M}})
    with scproxy.Replay(GATES, to=agent.address, speed="max", faults=faults, report="report.json") as replay:
        replay.play_until(10)
        assert latitude(agent) == 10  # The fix of 9 s, one degree off.
    assert latitude(agent) == 10
    assert json.loads(Path("report.json").read_text())["interrupted"]


def test_a_fault_ends_with_its_source_on_a_channel_that_the_next_one_lacks(agent):
    first = {"duration_s": 1, "baseline": {"barometer": [1000]}}
    offset = {"offset": {"target": "barometer", "value": 5}}
    result = scproxy.replay([first, slow_climb(5)], to=agent.port, speed="max", faults=plan(offset))
    assert result.ok
    assert agent.status()["sensors"] == {"barometer": [1000]}
    assert [event["state"] for event in result.fault_events] == ["start", "stop", "start"]


def test_an_observer_that_raises_leaves_no_fault_on_the_agent(agent):
    def observer(block):
        if b'"sent"' in block or b'"by":"proxy"' in block:
            raise ValueError("mine")

    proxy = scproxy.Proxy("run.jsonl", to=agent.port, faults=plan({"offset": {"north": 900}}), observer=observer)
    with pytest.raises(ValueError, match="mine"), proxy, Client(proxy.port) as client:
        client.finish(json.dumps(fix(10)).encode() + b"\n")
    assert agent.status()["location"]["lat"] == 10


def test_a_reader_of_the_account_that_raises_leaves_no_fault_on_the_agent(agent, monkeypatch):
    def read(self, event):
        if isinstance(event, Due):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(AccountWriter, "read", read)
    result = scproxy.replay(slow_climb(600), to=agent.port, faults=plan({"offset": {"north": 900}}), output="run.jsonl")
    assert result.exit_code == 3
    assert agent.status()["location"]["lat"] == 0
    assert list(Path().iterdir()) == []


def test_a_cancelled_asyncio_replay_first_undoes_its_faults(agent):
    async def main():
        task = asyncio.create_task(
            scproxy.replay_async(GATES, to=agent.port, speed=0.001, faults=plan({"offset": {"north": 900}}))
        )
        await asyncio.to_thread(wait_until, lambda: agent.status()["injecting"])
        task.cancel()
        await asyncio.wait([task])
        assert latitude(agent) == 0

    asyncio.run(main())
