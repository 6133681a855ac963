"""The bridges to Android through adb and to the iOS Simulator, against fakes of `adb` and `xcrun`."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import scproxy
from tests.bridges.android.fake_console import console
from tests.bridges.bridged import FULL, bridged, recording
from tests.bridges.fake_programs import APP, PROVIDERS, Phone, Simulators, installed
from tests.support import LOSS, OK, PING, Client, encode, fix, reading, started, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the fakes of adb and xcrun need bash")


@pytest.fixture(autouse=True)
def _no_real_programs(monkeypatch, tmp_path):
    for name in ("ANDROID_SERIAL", "ANDROID_HOME", "ANDROID_SDK_ROOT"):
        monkeypatch.delenv(name, raising=False)
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))


@pytest.fixture
def attach(monkeypatch):
    """Makes a fake's programs the only ones on the PATH."""
    with ExitStack() as stack:

        def attach(fake):
            monkeypatch.setenv("PATH", str(stack.enter_context(installed(fake, "programs")).folder))
            return fake

        yield attach


def fake_for(target, **settings):
    if target.startswith("ios"):
        return Simulators(**settings)
    return Phone(**settings)


def latitudes(phone):
    return [each["latitude"] for each in phone.fixes["gps"]]


@pytest.mark.parametrize(("uid", "modes"), [("2000", {}), ("2000", {"2000": "default"}), ("0", {"2000": "ignore"})])
def test_android_gets_each_fix_on_every_provider_and_is_left_as_it_was(attach, caplog, uid, modes):
    phone = attach(Phone(uid=uid, modes=dict(modes), refused_lat=7))
    with bridged("android") as client:
        assert not client.ask({"cmd": "capabilities"})["capabilities"]["sensor"]
        assert not client.ask(reading("gyroscope", 1, 2, 3))["ok"]
        assert client.ask(fix(-33.9, -70.6, **FULL)) == OK
        assert client.ask(LOSS) == OK
        assert client.ask(fix(1, 2, accuracy_m=0.5)) == OK
        assert "IllegalArgumentException" in client.ask(fix(7))["error"]
    for name in PROVIDERS:
        assert [list(each.values()) for each in phone.fixes[name]] == [[-33.9, -70.6, 5], [1, 2, 0.5]]
    assert phone.modes == modes
    assert not phone.providers
    assert "may still hide" not in caplog.text
    assert "speed_mps or bearing_deg; --to android-app" in caplog.text


def test_android_stops_the_settings_app_which_would_fight_with_it(attach, caplog):
    providers = dict.fromkeys(PROVIDERS, True)
    phone = attach(Phone(is_service_running=True, modes={APP: "allow"}, providers=providers))
    with bridged("android") as client:
        assert client.ask(fix(1)) == OK
        assert not phone.is_service_running
    assert latitudes(phone) == [1]
    assert "Appium's Settings app" in caplog.text


def test_adb_is_found_where_android_studio_puts_it(tmp_path):
    with installed(Phone(), tmp_path / "Android/Sdk/platform-tools") as phone, bridged("android") as client:
        assert client.ask(fix(1)) == OK
        assert latitudes(phone) == [1]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"api": 26, "decimal_mark": ","},
        {"masks_places": True},
        {"is_service_running": True},
        {"modes": {APP: "allow"}, "uid": "0"},
    ],
)
def test_the_settings_app_gets_every_field_and_is_left_as_it_was(attach, caplog, settings):
    phone = attach(Phone(**settings))
    modes = dict(phone.modes)
    with bridged("android-app") as client:
        assert client.ask(fix(-33.8688125, -70.6, **FULL)) == OK
        assert client.ask(fix(1, 2, bearing_deg=359.999)) == OK
        assert client.ask(LOSS)["ignored"]
    assert phone.fixes["gps"] == [
        {"latitude": -33.8688125, "longitude": -70.6, "accuracy": 5, "altitude": 10.5, "speed": 8.3, "bearing": 92},
        {"latitude": 1, "longitude": 2, "accuracy": 5, "bearing": 0},
    ]
    assert phone.modes == modes
    assert not phone.providers
    assert not phone.is_service_running
    assert re.findall("cannot carry ([^;\n]+)", caplog.text) == ["satellites", "a signal loss"]


def test_an_old_settings_app_is_not_trusted_with_accuracy(attach, caplog):
    attach(Phone(app_version="5.14.2"))
    with bridged("android-app") as client:
        assert client.ask(fix(bearing_deg=9)) == OK
    assert "cannot carry accuracy_m; update the Settings app" in caplog.text


@pytest.mark.parametrize("masks_places", [False, True])
def test_a_fix_that_the_settings_app_silently_drops_fails_the_replay(attach, monkeypatch, tmp_path, masks_places):
    phone = attach(Phone(masks_places=masks_places))
    monkeypatch.setattr("scproxy.bridges.android.settings_app._CHECKS", 2)
    with scproxy.Replay(recording(tmp_path, [fix(1), fix(2)]), to="android-app") as replay:
        replay.play_until(0)
        phone.is_app_blocked = True
        with pytest.raises(scproxy.NetworkError, match="did not set the location"):
            replay.play_until(0.02)
    assert latitudes(phone) == [1]
    assert phone.is_untouched


def test_a_signal_to_the_whole_process_group_still_removes_the_providers(attach):
    phone = attach(Phone())
    with started("agent", "--listen", 0, "--to", "android", start_new_session=True) as agent:
        with Client(agent.port) as client:
            assert client.ask(fix()) == OK
        os.killpg(agent.popen.pid, signal.SIGINT)
        assert agent.wait() == 0
    assert phone.is_untouched


@pytest.mark.parametrize(
    ("target", "how"), [("android", "SIGTERM"), ("android-app", "SIGKILL"), ("ios-simulator", "SIGKILL")]
)
def test_a_device_is_put_back_when_a_python_program_is_killed(attach, tmp_path, target, how):
    device = attach(fake_for(target))
    source = recording(tmp_path, [fix(1), fix(2)], gap=600)
    program = f"import scproxy\nwith scproxy.Replay({str(source)!r}, to={target!r}) as run: run.finish()"
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            wait_until(lambda: device.events if target == "ios-simulator" else device.fixes["gps"])
            for shell in getattr(device, "shells", []):
                os.kill(shell, signal.SIGHUP)  # As adbd does before it ends the input, if adb is killed too.
            assert not device.is_untouched
        finally:
            process.send_signal(getattr(signal, how))
    wait_until(lambda: device.is_untouched)


def test_time_in_which_we_were_stopped_is_not_held_against_a_device(attach, tmp_path):
    phone = attach(Phone())
    limit_s = 2  # In place of 10 s, so that a short stop outlasts it.
    program = f"import scproxy.bridges.driver as d, scproxy.cli as c; d.ANSWER_TIMEOUT_S = {limit_s}; c.main()"
    with console() as emulator:
        phone.may_answer.clear()
        emulator.may_answer = phone.may_answer
        arguments = ["replay", recording(tmp_path, [fix(1)]), "--to", "android", "--to", f"emulator={emulator.port}"]
        with subprocess.Popen([sys.executable, "-c", program, *arguments]) as replay:
            try:
                wait_until(lambda: "geo fix 11" in str(emulator.heard) and "--location" in str(phone.commands))
                replay.send_signal(signal.SIGSTOP)
                time.sleep(limit_s)
            finally:
                replay.send_signal(signal.SIGCONT)
                time.sleep(0.2)  # A reply that is already there could win the race with a wrong timeout.
                phone.may_answer.set()
    assert replay.returncode == 0
    assert latitudes(phone) == [1]
    assert emulator.fixes[0]["lat"] == 1


def test_a_phone_that_goes_is_reported_and_never_replaced_by_another(attach, caplog):
    phone = attach(Phone())
    with scproxy.Agent(to="android") as agent:
        phone.lose_power()
        phone.devices = {"other": "device"}
        wait_until(lambda: "may still hide" in caplog.text)
        with Client(agent.port) as client:
            assert client.replies.read() == b""
        assert caplog.text.count("remove-test-provider gps") == 1
        phone.devices["R58M"] = "device"
        with Client(agent.port) as client:
            assert client.ask(fix(2)) == OK
    assert latitudes(phone) == [2]
    assert phone.is_untouched


@pytest.mark.parametrize(
    ("target", "settings", "code", "advice"),
    [
        ("android", {"devices": {}}, 3, "USB debugging on"),
        ("android", {"devices": {"a": "device", "b": "unauthorized"}}, 2, r"android=a \(device\), --to android=b"),
        ("android=c", {}, 3, "no device c; choose one of --to android=R58M"),
        ("android", {"devices": {"a": "unauthorized"}}, 3, "on its screen"),
        ("android", {"api": 30}, 3, "need Android 12"),
        ("android", {"is_location_on": False}, 3, "switched off"),
        ("android", {"is_locked": True}, 3, "SecurityException"),
        ("android", {"uid": "0", "has_su": False}, 3, "adb unroot"),
        ("android", {"devices": {"a": "no permissions (missing udev rules? user is in plugdev)"}}, 3, "USB device"),
        ("android-app", {"devices": {"a": "device", "b": "device"}}, 2, "--to android-app=b"),
        ("android-app", {"api": 25}, 3, "Android 8"),
        ("android-app", {"app_version": None}, 3, "adb install"),
        ("ios-simulator", {"devices": {}}, 3, "boot one"),
        ("ios-simulator", {"devices": {"A": "iOS", "B": "iOS"}}, 2, "ios-simulator=A .*ios-simulator=B"),
        ("ios-simulator=C", {}, 3, "choose one of --to ios-simulator=A"),
    ],
)
def test_a_device_that_cannot_be_used_gets_the_way_out_and_is_left_alone(
    attach, caplog, target, settings, code, advice
):
    device = attach(fake_for(target, **settings))
    with pytest.raises(scproxy.ScproxyError, match=advice) as raised, bridged(target):
        pass
    assert raised.value.exit_code == code
    assert not caplog.messages
    assert device.is_untouched


@pytest.mark.parametrize("target", ["android", "ios-simulator", "chrome"])
def test_a_missing_program_is_one_message(monkeypatch, target):
    monkeypatch.setenv("SCPROXY_CHROME", "absent")
    with pytest.raises(scproxy.NetworkError, match=r"was not found|not a program"), bridged(target):
        pass


def test_the_simulator_gets_positions_and_is_cleared_only_at_the_end(attach):
    xcrun = attach(Simulators(devices={"A": "iOS", "W": "watchOS", "T": "tvOS", "V": "xrOS"}, refused_lat=7))
    with bridged("ios-simulator") as client:
        assert client.ask(fix(-33.9, 151.2, **FULL)) == OK
        assert client.ask(LOSS)["ignored"]
        assert "Invalid latitude" in client.ask(fix(7))["error"]
        assert client.ask(fix(1, -2)) == OK
    assert xcrun.events == [["fix", "A", -33.9, 151.2], ["fix", "A", 1, -2], ["clear", "A"]]


@pytest.mark.parametrize(("change", "cause"), [({"devices": {}}, "no device A"), ({"xcode": 13}, "Xcode 14")])
def test_a_simulator_that_cannot_go_on_is_a_lost_connection(attach, caplog, change, cause):
    xcrun = attach(Simulators())
    with bridged("ios-simulator=A") as client:
        assert client.ask(PING)["ok"]
        vars(xcrun).update(change)
        assert client.finish(encode(fix())) == b""
    assert cause in caplog.text
    assert "may keep its last position" in caplog.text
