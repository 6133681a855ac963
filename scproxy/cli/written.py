"""How `convert` and `mutate` say what they wrote."""

from scproxy.cli import console
from scproxy.protocol.fields import QUANTITIES
from scproxy.sources.outputs import Written
from scproxy.text import count, fault_counts, quantity


def print_written(written: Written, tolerances: dict[str, float] | None, as_json: bool) -> None:
    if as_json:
        console.result_json(written)
        return
    keyframes = "" if written.keyframes is None else f" in, {count(written.keyframes, 'keyframe')} out"
    faults = "" if written.seed is None else f"; {fault_counts(written.faults)}; seed {written.seed}"
    console.result(f"wrote {written.output}: {count(written.samples, 'sample')}{keyframes}{faults}")
    if tolerances and written.max_error:
        rows = [
            [name, *(quantity(value, QUANTITIES[name].unit) for value in (error, tolerances[name]))]
            for name, error in written.max_error.items()
        ]
        console.result_table([["field", "worst error", "tolerance"], *rows], "  ")
