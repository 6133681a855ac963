"""One replay under plain `with`, trio and asyncio, steered from any thread."""

import asyncio
import threading

import pytest
import trio

import scproxy
from tests.player.helpers import GATES, latitude, slow_climb
from tests.support import wait_until


def test_a_run_under_trio_is_steered_from_other_threads(agent):
    replay = scproxy.Replay(GATES, to=agent.port)
    results = []
    thread = threading.Thread(target=lambda: results.append(trio.run(replay.run)))
    thread.start()
    wait_until(lambda: agent.status()["injecting"])
    steering = [threading.Thread(target=lambda: [replay.control("seek", n) for n in range(50)]) for _ in range(4)]
    for step in ("start", "join"):
        for each in steering:
            getattr(each, step)()
    replay.control("speed", "max")
    thread.join()
    assert results[0].ok
    assert latitude(agent) == 60
    assert replay.control("status")["position_s"] == 60


async def test_from_trio_a_blocking_call_says_what_to_do(agent):
    async with scproxy.Replay(GATES, to=agent.port, speed="max") as replay:
        with pytest.raises(scproxy.InputError, match="to_thread"):
            replay.play_until(5)
        await trio.to_thread.run_sync(replay.play_until, 5)
        assert latitude(agent) == 5


def test_from_asyncio():
    async def main():
        async with scproxy.Agent() as agent, scproxy.Proxy("run.jsonl", to=agent.port) as proxy:
            async with scproxy.Replay(GATES, to=proxy.port, speed="max") as replay:
                await asyncio.to_thread(replay.play_until, 5)
                assert latitude(agent) == 5
            assert (await scproxy.replay_async(GATES, to=proxy.port, speed="max")).ok
            assert scproxy.replay(GATES, to="sim", speed="max").ok

    asyncio.run(main())


async def test_a_wait_in_a_thread_of_trio_can_be_cancelled(agent):
    async with scproxy.Replay(slow_climb(3600), to=agent.port) as replay:
        with trio.move_on_after(0.1) as scope:
            await trio.to_thread.run_sync(replay.play_until, 3000)
    assert scope.cancelled_caught
    assert replay.result.interrupted
