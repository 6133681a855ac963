"""How a test's fixture learns that it must play hunt's recording in place of the hunted file."""

import os
from collections.abc import Sequence
from pathlib import Path

from scproxy.errors import InputError

RECORDING_VARIABLE = "SCPROXY_SOURCE"
HUNTED_VARIABLE = "SCPROXY_HUNTED"
# Hunt looks for this in the output of a test that has failed.
REFUSAL = "hunt plays its own recording in place of"


def variables(recording: Path, hunted: Sequence[Path]) -> dict[str, str]:
    """For the test's environment. A source that is joined from several files has no one file to stand in for."""
    told = {RECORDING_VARIABLE: str(recording)}
    if len(hunted) == 1:
        told[HUNTED_VARIABLE] = str(hunted[0].resolve())
    return told


def stand_in_for(path: Path, *, has_reading_options: bool, has_faults: bool) -> Path | None:
    """The recording to play, if this is the hunted file."""
    hunted = os.environ.get(HUNTED_VARIABLE)
    recording = os.environ.get(RECORDING_VARIABLE)
    if not (hunted and recording) or path.resolve() != Path(hunted).resolve():
        return None

    if has_reading_options:
        raise InputError(
            f"{REFUSAL} {path.name}, so the test cannot read that with options of its own; "
            "give them to `scproxy hunt`, which has --start, --move-to and the other reading options"
        )
    if has_faults:
        raise InputError(
            f"{REFUSAL} {path.name}, so the test cannot add faults of its own; "
            "give them to `scproxy hunt`, as --faults, --noise or --drop"
        )
    return Path(recording)
