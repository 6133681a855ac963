"""`hunt`: find a run that breaks the user's test, and make it small."""

import logging
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from scproxy.api.converting import check_faults_fit
from scproxy.api.loading import SourceLike, StrPath, listed_sources, load
from scproxy.errors import InputError
from scproxy.faults.setup import Faults, FaultSetup
from scproxy.files.access import atomic_output, check_output
from scproxy.hunting.hunt import Hunt, HuntResult
from scproxy.hunting.runners import CommandRunner, FunctionRunner, Runner
from scproxy.hunting.standing_in import stand_in_for
from scproxy.outputs.writing import RECORDING
from scproxy.sources.source import Source
from scproxy.timeline.options import ReadOptions
from scproxy.units import parse_timeout

log = logging.getLogger(__name__)

UsersTest = Callable[[Source], object] | Sequence[StrPath]


def hunt(
    source: SourceLike,
    faults: Faults | None,
    test: UsersTest,
    *,
    output: StrPath | None = None,
    seeds: int = 20,
    timeout: float | str | None = None,
    force: bool = False,
) -> HuntResult:
    """Try `seeds` seeds until `test` fails, then take away the faults that the failure does not need.

    `test` is a function that gets a source and fails by raising, or a command that fails by its exit code. Without
    faults it must fail on the source itself, which is then cut short. Without `output`, a temporary file is made.
    """
    setup = FaultSetup(faults)
    check_faults_fit(setup, format=RECORDING)
    if seeds < 1:
        raise InputError(f"--seeds is how many seeds to try, 1 or more, not {seeds}")
    if timeout is not None and callable(test):
        raise InputError("a function cannot be stopped from outside, so timeout is only for a command")
    timeout_s = None if timeout is None else parse_timeout(timeout)
    loaded = load(source)
    if output is not None:
        if Path(output).suffix.lower() != ".jsonl":
            raise InputError(f"hunt writes a recording, so {output} must end in .jsonl")
        check_output(Path(output), inputs=[*loaded.paths, *setup.files], force=force)
    runner = _runner_for(test, loaded, timeout_s)

    with tempfile.TemporaryDirectory(prefix="scproxy-hunt-") as folder:
        search = Hunt(loaded, runner, scratch_folder=Path(folder))
        try:
            if faults and setup.summary:
                first_seed = 1 if faults.seed is None else faults.seed
                result = search.try_seeds(faults, range(first_seed, first_seed + seeds))
            else:
                result = search.cut_journey()
        except KeyboardInterrupt:
            if search.best:
                log.warning("kept the smallest failing run so far in %s", _write(search.best, output))
            raise

    if search.best is None:
        return result
    return replace(result, output=_write(search.best, output))


def as_hunt_has_it(sources: SourceLike | Sequence[SourceLike], *, faults: Faults | None) -> list[SourceLike]:
    """For a fixture: its sources, with the recording of a hunt that is under way in place of the hunted file."""
    return [_or_its_stand_in(source, faults) for source in listed_sources(sources)]


def _or_its_stand_in(source: SourceLike, faults: Faults | None) -> SourceLike:
    if isinstance(source, Mapping):
        return source
    stand_in = stand_in_for(source.paths if isinstance(source, Source) else [Path(source)])
    if stand_in is None:
        return source

    if isinstance(source, Source) and _has_reading_options(source):
        raise stand_in.refusal(
            "the test cannot read that with options of its own; "
            "give them to `scproxy hunt`, which has --start, --move-to and the other reading options"
        )
    if faults and FaultSetup(faults).summary:
        raise stand_in.refusal(
            "the test cannot add faults of its own; give them to `scproxy hunt`, as --faults, --noise or --drop"
        )
    return stand_in.recording


def _has_reading_options(source: Source) -> bool:
    """A join or an edit leaves no trace in `options`."""
    return source.is_rearranged or source.options != ReadOptions()


def _runner_for(test: UsersTest, source: Source, timeout_s: float | None) -> Runner:
    if callable(test):
        return FunctionRunner(test, load)
    return CommandRunner(test, source, timeout_s=timeout_s)


def _write(recording: bytes, output: StrPath | None) -> Path:
    path = Path(output) if output else Path(tempfile.mkdtemp(prefix="scproxy-found-"), "found.jsonl")
    with atomic_output(path) as file:
        file.write(recording)
    return path
