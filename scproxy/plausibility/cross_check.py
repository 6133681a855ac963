from scproxy.plausibility.bearings import BEARING_UNITS as BEARING_UNITS; from scproxy.plausibility.speeds import SPEED_UNITS as SPEED_UNITS  # noqa  MOVED
