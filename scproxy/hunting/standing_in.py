"""How a test's fixture learns that it must play hunt's recording in place of the hunted file."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from scproxy.errors import InputError

RECORDING_VARIABLE = "SCPROXY_SOURCE"
HUNTED_VARIABLE = "SCPROXY_HUNTED"
# Hunt looks for this in the output of a test that has failed.
REFUSAL = "hunt plays its own recording in place of"


class StandIn(NamedTuple):
    recording: Path
    # The hunted file, as the test names it.
    replaced: Path

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{REFUSAL} {self.replaced.name}, so {reason}")


def variables(recording: Path, hunted: Sequence[Path]) -> dict[str, str]:
    """For the test's environment. A source that is joined from several files has no one file to stand in for."""
    told = {RECORDING_VARIABLE: str(recording)}
    if len(hunted) == 1:
        told[HUNTED_VARIABLE] = str(hunted[0].resolve())
    return told


def stand_in_for(paths: Iterable[Path]) -> StandIn | None:
    """None unless a hunt is under way, and one of these is its file."""
    hunted = os.environ.get(HUNTED_VARIABLE)
    recording = os.environ.get(RECORDING_VARIABLE)
    if not (hunted and recording):
        return None
    for path in paths:
        if path.resolve() == Path(hunted).resolve():
            return StandIn(Path(recording), replaced=path)
    return None
