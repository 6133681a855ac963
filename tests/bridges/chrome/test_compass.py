"""Orientation, and acceleration without gravity, in the real Chromium."""

import pytest

from tests.bridges.bridged import bridged
from tests.bridges.chrome.real_browser import needs_chromium
from tests.support import OK, fix, reading, wait_until

pytestmark = needs_chromium

LISTEN = """() => {
    window.last = {};
    for (const name of ["deviceorientation", "deviceorientationabsolute"]) {
        addEventListener(name, ({ alpha, beta, gamma, absolute }) => { last[name] = [alpha, beta, gamma, absolute]; });
    }
    ondevicemotion = ({ acceleration: { x, y, z } }) => { last.acceleration = [x, y, z]; };
    window.sensor = new AbsoluteOrientationSensor();
    sensor.onreading = () => { last.quaternion = sensor.quaternion; };
    sensor.start();
}"""


@pytest.fixture
def after(browser, pages):
    """Sends values, and waits until the page's last events are as given."""
    with bridged(browser.target) as client:
        page = browser.open(pages.url + "?idle").page
        page.evaluate(LISTEN)

        def send_and_expect(*messages, **expected):
            assert [client.ask(message) for message in messages] == len(messages) * [OK]
            wait_until(lambda: all(page.evaluate("last").get(key) == value for key, value in expected.items()))

        yield send_and_expect


def test_without_sensors_the_phone_lies_flat_along_its_bearing(after):
    east = [270, 0, 0, True]
    quaternion = pytest.approx([0, 0, -0.7071, 0.7071], abs=1e-4)
    after(fix(bearing_deg=90), deviceorientation=east, deviceorientationabsolute=east, quaternion=quaternion)
    after(fix(bearing_deg=0), deviceorientationabsolute=[0, 0, 0, True], acceleration=None)


def test_the_sensors_give_tilt_and_heading_whatever_the_bearing(after):
    after(reading("accelerometer", 0, 0, 9.81), deviceorientation=[0, 0, 0, False], deviceorientationabsolute=None)
    # The field points north and down, and the top edge west.
    after(fix(bearing_deg=10), reading("magnetometer", 20, 0, -40), deviceorientationabsolute=[90, 0, 0, True])
    upright_facing_north = reading("accelerometer", 0, 9.81, 0), reading("magnetometer", 0, -40, -20)
    after(*upright_facing_north, deviceorientationabsolute=[0, 90, 0, True], acceleration=[0, 0, 0])
    right_edge_down = reading("accelerometer", -4.905, 0, 8.4957), reading("magnetometer", 20, 20, -34.641)
    after(*right_edge_down, deviceorientationabsolute=[0, 0, 30, True])


def test_braking_is_acceleration_and_no_tilt(after):
    after(reading("accelerometer", 0, 0, 9.81), acceleration=[0, 0, 0])
    braking = pytest.approx([0, -3, 0], abs=0.3)
    after(
        reading("accelerometer", 0, -3, 9.81),
        acceleration=braking,
        deviceorientation=pytest.approx([0, 0, 0, False], abs=2),
    )
