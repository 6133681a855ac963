"""The options of a replay: as users give them, and checked."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TypedDict

from scproxy.bridges.targets import make_driver, parse_target
from scproxy.errors import InputError
from scproxy.faults.setup import Faults, FaultSetup
from scproxy.net.address import AddressLike, parse_address
from scproxy.protocol.fields import AGENT_PORT
from scproxy.sources.program import Program
from scproxy.sources.source import Source
from scproxy.text import shorten
from scproxy.units import parse_rate, parse_speed, parse_time


class ReplayOptions(TypedDict, total=False):
    """The options of `scproxy replay`, as keywords. Text is read as on the command line."""

    to: AddressLike | list[AddressLike]
    speed: float | str
    rate: float | str | None
    sensor_rate: float | str | None
    # Passes in all; `math.inf` loops until stopped.
    loop: float
    scale_speed: bool
    natural: bool
    lockstep: bool
    date: datetime | str | None
    faults: Faults | None
    timeout: float | str | None
    reconnect: bool
    reconnect_timeout: float | str
    control: AddressLike | None
    ui: bool
    tiles: str | None
    assert_max_position_error_km: float | None
    assert_no_crash: bool
    output: str | PathLike[str] | None
    report: str | PathLike[str] | None
    junit: str | PathLike[str] | None
    force: bool


class Settings:
    def __init__(self, sources: list[Source], options: ReplayOptions) -> None:
        self.targets = [parse_target(each) for each in _listed(options.get("to", AGENT_PORT))]
        self.control = None if (address := options.get("control")) is None else parse_address(address)
        self.faults, self.speed = FaultSetup(options.get("faults")), parse_speed(options.get("speed", 1))
        # None leaves it to each target.
        self.timeout = None if (timeout := options.get("timeout")) is None else parse_time(timeout)
        if self.timeout == 0:
            raise InputError("--timeout must be longer than 0")
        self.reconnect_for = parse_time(options.get("reconnect_timeout", 60)) if options.get("reconnect") else 0
        self.no_crash = options.get("assert_no_crash", False)
        self.max_position_error_km = limit = options.get("assert_max_position_error_km")
        if limit is not None and not 0 <= limit < math.inf:
            raise InputError(f"--assert-max-position-error-km must be 0 or more, not {limit}")
        output = options.get("output")
        self.recordings = _numbered(Path(output).absolute(), len(self.targets)) if output else []

        self.lockstep, self._date = options.get("lockstep", False), _unix_time(options.get("date"))
        natural, scale_speed = options.get("natural", False), options.get("scale_speed", False)
        if self._date is not None and not self.lockstep:
            raise InputError("--date sets the clock of a run in lockstep; add --lockstep")
        if self.lockstep and (natural or scale_speed):
            option = "--natural" if natural else "--scale-speed"
            raise InputError(f"{option} contradicts --lockstep, in which the app sees the source's pace; leave one out")
        for target in self.targets:
            if self.lockstep and (driver := make_driver(target)) and not driver.has_clock:
                raise no_clock(target.name)

        passes = options.get("loop", 1)
        if not (passes >= 1 and (passes == math.inf or passes % 1 == 0)):
            raise InputError(f"--loop is a whole number of passes, 1 or more, not {passes}")
        if passes == math.inf and len(sources) > 1:
            raise InputError("a --loop without end would never reach the second source; give it a number of passes")
        rates = options.get("rate"), options.get("sensor_rate")
        rate, sensor_rate = (None if hz is None else parse_rate(hz) for hz in rates)
        pace = rate, sensor_rate, scale_speed, natural, self.lockstep
        self.programs = [Program(source, passes, *pace, areas=self.faults.has_areas) for source in sources]

    @cached_property
    def start_ms(self) -> float:
        """Where the targets' clocks start. The present is taken at first need, as a whole second so that runs agree."""
        return 1000 * (math.ceil(time.time()) if self._date is None else self._date)


def no_clock(target: str) -> InputError:
    return InputError(f"{target} has no clock to set; --lockstep works with chrome, nmea and sim")


def _unix_time(date: datetime | str | None) -> float | None:
    """Without an offset, it is this machine's local time."""
    if date is None:
        return None
    with suppress(ValueError, OverflowError, OSError):
        if (seconds := datetime.fromisoformat(str(date).strip().upper()).timestamp()) >= 0:
            return seconds
    raise InputError(f"--date is from 1970 on, as in 2027-03-14 or 2027-03-14T08:30Z, not '{shorten(str(date))}'")


def _numbered(path: Path, targets: int) -> list[Path]:
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path} must end in .jsonl, since a replay saves a recording; `convert` makes other formats")
    return [path.with_stem(f"{path.stem}-{number + 1}") for number in range(targets)] if targets > 1 else [path]


def _listed(to: AddressLike | Sequence[AddressLike]) -> list[AddressLike]:
    """A pair of a host and a port is one address."""
    if isinstance(to, str | int) or (isinstance(to, tuple) and [type(part) for part in to] == [str, int]):
        return [to]
    if not to:
        raise InputError("`to` names no target")
    return list(to)
