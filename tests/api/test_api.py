"""The Python API, and the fixture `recording_proxy`."""

import subprocess
import sys
from pathlib import Path

import pytest
import trio

import scproxy
from tests.support import ROOT, played, read_events

JAMMING = ROOT / "scenarios/jamming.json"


def modules_after(code):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_every_public_name_resolves():
    assert all(getattr(scproxy, name).__doc__ for name in scproxy.__all__)
    assert not hasattr(scproxy, "absent")


async def test_from_trio():
    async with scproxy.Agent() as agent, scproxy.Proxy("run.jsonl", to=agent.address) as proxy:
        result = await scproxy.replay_async(JAMMING, to=proxy.address, speed="max")
        assert agent.status()["location"]["lat"] == 59.3998
    assert result.ok
    assert scproxy.info("run.jsonl")["commands"] == result.commands_sent + 3


async def test_an_error_in_the_body_comes_out_bare_and_the_recording_is_finished():
    with pytest.raises(KeyError):
        async with scproxy.Proxy("run.jsonl", to="sim"):
            raise KeyError
    with trio.move_on_after(0.05):
        async with scproxy.Proxy("cancelled.jsonl", to="sim"):
            await trio.sleep_forever()
    assert read_events(Path("run.jsonl"))[-1]["kind"] == "end"
    assert read_events(Path("cancelled.jsonl"))[-1]["kind"] == "end"


def test_a_failed_start_raises_in_blocking_code(agent):
    with pytest.raises(scproxy.NetworkError, match="in use"), scproxy.Agent(listen=agent.port):
        pass


def test_a_custom_action():
    def thin_and_blur(command, t, random):
        if t % 2 == 0:
            command["accuracy_m"] = command["accuracy_m"] and random.uniform(50, 60)
            return command
        return None

    faults = scproxy.Faults(custom=[thin_and_blur], seed=3)
    commands = played(JAMMING, faults)
    assert [t for t, _ in commands[:3]] == [0, 2, 4]
    assert all(50 <= message["accuracy_m"] <= 60 for _, message in commands if message["lat"])
    assert commands == played(JAMMING, faults)
    with pytest.raises(scproxy.InputError, match="lat must be from -90 to 90"):
        played(JAMMING, scproxy.Faults(custom=[lambda command, t, random: command | {"lat": float("nan")}]))


def test_the_pytest_fixture(pytester):
    pytester.makepyfile(
        """
        import json, socket, pytest

        def send(proxy, *commands):
            with socket.create_connection(proxy.address) as link, link.makefile() as replies:
                link.sendall("".join(json.dumps(command) + "\\n" for command in commands).encode())
                return [json.loads(replies.readline()) for _ in commands]

        @pytest.mark.scproxy(platform="android")
        def test_good(recording_proxy):
            assert "barometer" not in send(recording_proxy, {"cmd": "ping"}, {"cmd": "capabilities"})[1]["capabilities"]
            assert recording_proxy.commands("ping") == [{"cmd": "ping"}]
            recording_proxy.assert_lint_clean()

        def test_unfinished(recording_proxy):
            with socket.create_connection(recording_proxy.address) as link:
                link.sendall(b'{"cmd":"ping"}')
                assert [finding.rule for finding in recording_proxy.findings(ignore="no-ping")] == ["missing-newline"]

        def test_bad(recording_proxy):
            send(recording_proxy, {"cmd": "pnig"})
            recording_proxy.assert_lint_clean()
        """
    )
    result = pytester.runpytest_subprocess("--strict-markers")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*error unknown-command*pnig*"])


def test_nothing_heavy_is_imported_before_it_is_needed():
    assert not modules_after("import scproxy.pytest_plugin") & {"trio", "numpy", "pydantic", "orjson", "click"}
    for_recording = modules_after("import scproxy.cli.record, scproxy.cli.live_view")
    assert not for_recording & {"numpy", "pydantic", "prompt_toolkit"}
    assert not modules_after("import scproxy.cli.convert") & {"trio", "pydantic"}
