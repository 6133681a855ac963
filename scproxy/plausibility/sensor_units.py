"""What the size of a sensor's readings says about their unit. Lint and the trace readers both ask."""

import math

from scproxy.protocol.fields import SENSORS

# The magnitudes that raise no suspicion.
USUAL_MAGNITUDE = {"accelerometer": (2, 200), "gyroscope": (0, 10), "magnetometer": (2, 2000), "barometer": (200, 1200)}
# The magnitudes that other units give.
_OTHER_UNITS: dict[str, dict[str, tuple[float, float]]] = {
    "accelerometer": {"g": (0.7, 2), "mg": (700, 2000)},
    "gyroscope": {"degrees per second": (10, math.inf)},
    "magnetometer": {"tesla": (1e-5, 1e-3), "millitesla": (0.01, 0.1), "gauss": (0.1, 2), "nanotesla": (2000, 2e6)},
    "barometer": {"bar": (0.3, 1.2), "psi": (10, 16), "inHg": (20, 32), "kPa": (32, 120), "Pa": (30_000, 120_000)},
}
_FASTEST_GYROSCOPE = 35  # rad/s, the full scale of a phone's sensor
# A phone in a hand or a car feels less than this, once gravity is taken out.
_WITHOUT_GRAVITY_MPS2 = 1


def is_impossible(sensor: str, size: float) -> bool:
    """Whether one reading of this unusual magnitude is proof enough of a wrong unit."""
    return sensor == "barometer" or (sensor == "gyroscope" and size > _FASTEST_GYROSCOPE)


def likely_unit(sensor: str, size: float) -> str | None:
    """None if the magnitude is usual, or fits no unit."""
    for unit, (low, high) in _OTHER_UNITS[sensor].items():
        if low < size <= high:
            return unit
    return None


def describe_magnitude(sensor: str, size: float) -> str:
    if unit := likely_unit(sensor, size):
        guess = f"in {unit}"
    elif sensor == "accelerometer" and size < _WITHOUT_GRAVITY_MPS2:
        guess = "without gravity"
    else:
        guess = "in another unit"
    return f"the {sensor} takes {SENSORS[sensor].unit}, and a magnitude of {size:.6g} looks like a reading {guess}"
