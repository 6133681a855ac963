"""`--to appium` against the real server and drivers. Run `.ci/install-appium`, and then `pytest tests/appium`."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

import scproxy
from tests.appium.real_appium import NODE, PROGRAM, appium_server
from tests.bridges.bridged import FULL, bridged, errors, recording
from tests.support import LOSS, OK, fix, posix_only, reading, run, started, wait_until

pytestmark = posix_only

FIXES = [
    fix(-33.868812, -70.612345, **FULL),
    fix(48.1, 11.5, accuracy_m=0.5),
    fix(0, 180, altitude_m=-20, speed_mps=0, bearing_deg=359.999999),
]


@pytest.fixture(scope="module")
def appium(request, tmp_path_factory):
    if not (NODE and PROGRAM.exists()):
        pytest.skip("Appium is not installed; run .ci/install-appium")
    if not any("appium" in Path(argument).parts or "test_real_appium" in argument for argument in request.config.args):
        pytest.skip("the real Appium is slow, so it runs only when it is named: pytest tests/appium")
    with appium_server(tmp_path_factory.mktemp("home")) as server:
        yield server


def test_an_android_phone_gets_every_field_and_the_same_as_from_android_app(appium, tmp_path, monkeypatch):
    source = recording(tmp_path, [FIXES[0], LOSS, *FIXES[1:]])
    phone = appium.phone
    with appium.android("R58M") as url:
        done = run("replay", source, "--to", f"appium={url}", "--report", "report.json")
        assert httpx.get(f"{url}/timeouts").is_success
    assert "the last place stays on the phone" in done.stderr
    assert phone.is_service_running
    assert json.loads(Path("report.json").read_text())["not_carried"] == ["satellites", "loss"]
    expected = [
        {"latitude": -33.868812, "longitude": -70.612345, "accuracy": 5, "altitude": 10.5, "speed": 8.3, "bearing": 92},
        {"latitude": 48.1, "longitude": 11.5, "accuracy": 0.5},
        {"latitude": 0, "longitude": 180, "accuracy": 5, "altitude": -20, "speed": 0, "bearing": 0},
    ]
    assert phone.fixes["gps"] == [pytest.approx(each, abs=1.1e-5) for each in expected]  # Appium rounds up.

    monkeypatch.setenv("PATH", str(phone.folder))
    run("replay", source, "--to", "android-app")
    assert phone.fixes["gps"][3:] == expected
    assert not phone.is_service_running
    starts = [command for command in phone.commands if "latitude" in command]
    assert len(starts) == 6
    assert {tuple(command[:2]) for command in starts} == {("am", "start-foreground-service")}


def test_an_emulator_gets_knots_and_sensors(appium, caplog):
    with appium.android("emulator-5554") as url, bridged(f"appium={url}") as client:
        assert client.ask(fix(-33.5, 151.25, **FULL)) == OK
        assert client.ask(reading("magnetometer", -1.5, 0, 40)) == OK
        assert client.ask(reading("barometer", 990.5)) == OK
    assert "geo fix 151.25 -33.5 10.5 9 16.13391" in appium.phone.console
    assert appium.phone.console[-2:] == ["sensor set magnetic-field -1.5:0:40", "sensor set pressure 990.5"]
    assert "cannot carry accuracy_m, satellites or bearing_deg; --to android-app" in caplog.text


def test_an_iphone_gets_positions_and_is_reset(appium, caplog):
    with appium.iphone() as (url, agent):
        with bridged(f"appium={url}") as client:
            assert not client.ask({"cmd": "capabilities"})["capabilities"]["sensor"]
            assert [client.ask(each) for each in FIXES] == [OK] * 3
            assert client.ask(LOSS)["ignored"]
        assert agent.heard == [*(["POST", each["lat"], each["lng"]] for each in FIXES), ["DELETE"]]
    assert "speed_mps or bearing_deg" in caplog.text
    assert "stay" not in caplog.text


def test_a_session_outlives_its_idle_limit_while_nothing_is_sent(appium):
    with appium.iphone(newCommandTimeout=4) as (url, agent), bridged(f"appium={url}") as client:
        for _ in range(12):
            assert client.ask(LOSS)["ignored"]
            time.sleep(0.5)
        assert client.ask(fix()) == OK
        assert agent.heard == [["POST", 48, 11]]


def test_a_fix_may_wait_behind_a_slow_command_of_the_test(appium, tmp_path):
    with appium.iphone() as (url, agent), scproxy.Replay(recording(tmp_path, [fix()]), to=f"appium={url}") as replay:
        agent.may_answer.clear()
        with ThreadPoolExecutor() as pool:
            pool.submit(httpx.get, f"{url}/location", timeout=None)
            wait_until(lambda: agent.is_asked)
            replay.play()
            time.sleep(7)  # Longer than other targets get.
            agent.may_answer.set()
        assert replay.finish().ok
        assert agent.heard[:2] == [["GET"], ["POST", 48, 11]]


def test_a_session_that_ends_is_a_lost_connection_and_one_that_has_ended_is_one_message(appium, tmp_path):
    source = recording(tmp_path, [fix(1), fix(2)], gap=600)
    with appium.iphone() as (url, agent), started("replay", source, "--to", f"appium={url}") as replay:
        wait_until(lambda: agent.heard)
        httpx.delete(url)
        assert replay.wait() == 3
    assert "it has ended" in replay.output
    assert "may stay on the device" in replay.output
    (error,) = errors(run("replay", source, "--to", f"appium={url}", code=3))
    assert "no such session" in error
    (error,) = errors(run("replay", source, "--to", f"appium={url.replace('/session', '/wd/hub/session')}", code=3))
    assert "base path" in error
