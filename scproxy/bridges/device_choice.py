"""Which of the connected devices a bridge drives."""

from collections.abc import Mapping

from scproxy.errors import InputError, NetworkError


def choose_device(devices: Mapping[str, str], wanted: str | None, *, bridge: str, how_to_get_one: str) -> str:
    """The wanted device, or else the only one, among names with their descriptions. We never pick one of several."""
    fitting = [name for name in devices if not wanted or name.upper() == wanted.upper()]
    if len(fitting) == 1:
        return fitting[0]
    choices = ", ".join(f"--to {bridge}={name} ({description})" for name, description in devices.items())
    if fitting:
        raise InputError(f"there are {len(devices)} devices; choose one: {choices}")
    missing = f"device {wanted}" if wanted else "device"
    way_out = f"choose one of {choices}" if devices else how_to_get_one
    raise NetworkError(f"{bridge} finds no {missing}; {way_out}")
