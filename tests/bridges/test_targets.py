"""What `--to` takes, and what it says to anything else."""

import subprocess
import sys

import pytest

import scproxy
from scproxy.bridges.targets import parse_target
from tests.bridges.bridged import errors
from tests.support import PING, Client, reading, run, started


@pytest.mark.parametrize(
    ("given", "name"),
    [
        (19847, "127.0.0.1:19847"),
        ("SIM", "sim"),
        ("Chrome", "chrome"),
        ("chrome=9222", "chrome=9222"),
        ("chrome=https://me:secret@localhost:5173/map?key=secret#secret", "chrome=https://localhost:5173/map"),
        ("chrome=9222,tab=http://me:secret@localhost/a?k=secret", "chrome=9222,tab=http://localhost/a"),
        ("chrome=file:///tmp/map.html", "chrome=file:///tmp/map.html"),
        ("nmea=[::1]:10110", "nmea=[::1]:10110"),
        ("emulator=emulator-5556", "emulator=emulator-5556"),
        ("android=192.168.1.7:5555", "android=192.168.1.7:5555"),
        ("ios-simulator", "ios-simulator"),
        ("android-app=R58M", "android-app=R58M"),
        ("appium=https://me:secret@hub/wd/hub/session/a-1?key=secret", "appium=https://hub/wd/hub/session/a-1"),
        ("appium=http://me@work:secret/secret#?@[::1]:4723/session/1", "appium=http://[::1]:4723/session/1"),
    ],
)
def test_a_target_is_named_without_secrets(given, name):
    target = parse_target(given)
    assert str(target) == name
    assert "secret" not in repr(target)
    assert (target.address is not None) == (given == 19847)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("chromium=9222", "did you mean 'chrome'"),
        ("sim=android", "`scproxy agent --platform android` .* --to android or --to emulator"),
        ("sim=iOS", "`scproxy agent --platform ios` .* --to ios-simulator"),
        ("emulater", "did you mean 'emulator'"),
        ("chrome=example.org", "whole URL"),
        ("chrome=http://[", "cannot be read"),
        ("android=", "nothing follows"),
        ("android=-d", "not the serial number"),
        ("android=a;b", "not the serial number"),
        ("emulator=example.org:5554", "on this machine"),
        ("nmea=99999", "not an address"),
        ("99999", "not an address"),
        ("appium", "URL of a running session"),
        ("appium=http://me:secret@localhost:4723", "URL of a running session"),
        ("appium:http://me:secret@localhost:4723/session/1", "only after chrome= or appium="),
        ("https://me:secret=@localhost/session/1", "only after chrome= or appium="),
    ],
)
def test_a_misspelt_target_gets_advice(given, advice):
    with pytest.raises(scproxy.InputError, match=advice) as raised:
        parse_target(given)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--to", "nmea=0", "--to", "chrome"], "one --to"),
        (["--to", "19847"], "scproxy record --to"),
        (["--to", "nmea=0", "--platform", "ios"], "leave it out"),
    ],
)
def test_agent_refuses_what_it_would_have_to_ignore(arguments, advice):
    (error,) = errors(run("agent", "--listen", 0, *arguments, code=2))
    assert advice in error


def test_agent_to_sim_has_every_channel():
    with started("agent", "--listen", 0, "--to", "sim") as agent, Client(agent.port) as client:
        assert client.ask(PING)["ok"]
        assert client.ask(reading("barometer", 1000))["ok"]


def test_naming_a_bridge_loads_nothing_heavy():
    code = "import sys, scproxy.bridges.targets as t; t.parse_target('chrome'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "trio" in loaded
    assert not {"numpy", "pydantic", "websockets", "scproxy.bridges.chrome.driver"} & set(loaded)
