"""The options of a replay: as users give them, and checked."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TypedDict

from scproxy.bridges.targets import make_driver, parse_target, warn_unless_any_has_app_log
from scproxy.errors import InputError
from scproxy.faults.setup import Faults, FaultSetup
from scproxy.files.access import check_output
from scproxy.net.address import AddressLike, parse_address
from scproxy.player.lockstep import RunDate, no_clock
from scproxy.player.reports import json_report, junit_report
from scproxy.player.result import ReplayResult
from scproxy.protocol.fields import AGENT_PORT, FRAME_RATE
from scproxy.sources.program import Program
from scproxy.sources.source import Source
from scproxy.text import printable, shorten
from scproxy.units import parse_rate, parse_speed, parse_time, parse_timeout

_RECONNECT_TIMEOUT_S = 60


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
    frame_rate: float | str | None
    faults: Faults | None
    timeout: float | str | None
    reconnect: bool
    reconnect_timeout: float | str
    control: AddressLike | None
    ui: bool
    tiles: str | None
    assert_max_position_error_km: float | None
    assert_no_crash: bool
    app_log: bool
    output: str | PathLike[str] | None
    report: str | PathLike[str] | None
    junit: str | PathLike[str] | None
    force: bool


class Settings:
    """Making them touches no file, and raises InputError for any option that is wrong."""

    def __init__(self, sources: list[Source], options: ReplayOptions) -> None:
        self.sources = sources
        self.source_names = _source_names(sources)
        self.targets = [parse_target(each) for each in _listed(options.get("to", AGENT_PORT))]
        self.target_names = _distinct(str(target) for target in self.targets)
        control = options.get("control")
        self.control = None if control is None else parse_address(control)
        self.faults = FaultSetup(options.get("faults"))
        self.speed = parse_speed(options.get("speed", 1))
        # None leaves it to each target.
        self.timeout = _timeout(options.get("timeout"))
        self.reconnect_for = _reconnect_for(options)
        self.no_crash = options.get("assert_no_crash", False)
        self.max_position_error_km = _position_limit(options)

        self.lockstep = options.get("lockstep", False)
        self.date = RunDate(_unix_time(options.get("date")), targets=len(self.targets))
        # None leaves it to the speed.
        self.frame_rate = _frame_rate(options.get("frame_rate"))
        self._check_lockstep(options)
        self.programs = [self._program(source, options) for source in sources]

        self.app_log = options.get("app_log", False)
        if self.app_log:
            warn_unless_any_has_app_log(self.targets)

        # One for each target.
        self.recordings = _recordings(options, len(self.targets))
        self.reports = wanted_reports(options)
        self._check_outputs(force=options.get("force", False))

    def _check_lockstep(self, options: ReplayOptions) -> None:
        if not self.lockstep:
            if options.get("date") is not None:
                raise InputError("--date sets the clock of a run in lockstep; add --lockstep")
            if self.frame_rate is not None:
                raise InputError("--frame-rate is for the pages of a run in lockstep; add --lockstep")
            return
        if options.get("natural") or options.get("scale_speed"):
            option = "--natural" if options.get("natural") else "--scale-speed"
            raise InputError(f"{option} contradicts --lockstep, in which the app sees the source's pace; leave one out")
        for target in self.targets:
            driver = make_driver(target)
            if driver and not driver.has_clock:
                raise no_clock(target.name)

    def _program(self, source: Source, options: ReplayOptions) -> Program:
        return Program(
            source,
            passes=_passes(options, sources=len(self.sources)),
            rate=_rate(options.get("rate")),
            sensor_rate=_rate(options.get("sensor_rate")),
            scale_speed=options.get("scale_speed", False),
            natural=options.get("natural", False),
            lockstep=self.lockstep,
            areas=self.faults.has_areas,
        )

    def _check_outputs(self, *, force: bool) -> None:
        outputs = [path for path, _ in self.reports] + self.recordings
        if len({path.resolve() for path in outputs}) < len(outputs):
            raise InputError("two of --report, --junit and -o name the same file")
        inputs = [path for source in self.sources for path in source.paths] + self.faults.files
        for path in outputs:
            check_output(path, inputs=inputs, force=force)


def wanted_reports(options: ReplayOptions) -> list[tuple[Path, Callable[[ReplayResult], bytes]]]:
    """Each file, with what makes its content."""
    given = [(options.get("report"), json_report), (options.get("junit"), junit_report)]
    return [(Path(path).absolute(), encode) for path, encode in given if path]


def _timeout(given: float | str | None) -> float | None:
    return None if given is None else parse_timeout(given)


def _reconnect_for(options: ReplayOptions) -> float:
    if not options.get("reconnect"):
        return 0
    return parse_time(options.get("reconnect_timeout", _RECONNECT_TIMEOUT_S))


def _position_limit(options: ReplayOptions) -> float | None:
    limit = options.get("assert_max_position_error_km")
    if limit is not None and not 0 <= limit < math.inf:
        raise InputError(f"--assert-max-position-error-km must be 0 or more, not {limit}")
    return limit


def _passes(options: ReplayOptions, *, sources: int) -> float:
    passes = options.get("loop", 1)
    if passes == math.inf:
        if sources > 1:
            raise InputError("a --loop without end would never reach the second source; give it a number of passes")
    elif not (passes >= 1 and passes % 1 == 0):
        raise InputError(f"--loop is a whole number of passes, 1 or more, not {passes}")
    return passes


def _rate(given: float | str | None) -> float | None:
    return None if given is None else parse_rate(given)


def _frame_rate(given: float | str | None) -> float | None:
    if given is None:
        return None
    hz = parse_rate(given)
    if not FRAME_RATE.low <= hz <= FRAME_RATE.high:
        raise InputError(f"--frame-rate is from {FRAME_RATE.low:g} to {FRAME_RATE.high:g} a second, not {hz:g}")
    return hz


def _unix_time(date: datetime | str | None) -> float | None:
    """Without an offset, it is this machine's local time."""
    if date is None:
        return None
    with suppress(ValueError, OverflowError, OSError):
        seconds = datetime.fromisoformat(str(date).strip().upper()).timestamp()
        if seconds >= 0:
            return seconds
    raise InputError(f"--date is from 1970 on, as in 2027-03-14 or 2027-03-14T08:30Z, not '{shorten(str(date))}'")


def _recordings(options: ReplayOptions, targets: int) -> list[Path]:
    output = options.get("output")
    if not output:
        return []
    path = Path(output).absolute()
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path} must end in .jsonl, since a replay saves a recording; `convert` makes other formats")
    if targets == 1:
        return [path]
    return [path.with_stem(f"{path.stem}-{number + 1}") for number in range(targets)]


def _listed(to: AddressLike | Sequence[AddressLike]) -> list[AddressLike]:
    """A pair of a host and a port is one address."""
    if isinstance(to, str | int) or (isinstance(to, tuple) and [type(part) for part in to] == [str, int]):
        return [to]
    if not to:
        raise InputError("`to` names no target")
    return list(to)


def _distinct(names: Iterable[str]) -> list[str]:
    """A name that comes again gets #2, #3..."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} #{seen[name]}" if seen[name] > 1 else name)
    return distinct


def _source_names(sources: list[Source]) -> list[str]:
    """Files of one name are told apart by their folders."""
    uses = Counter(source.name for source in sources)
    return _distinct(each.name if uses[each.name] == 1 else printable(str(each)) for each in sources)
