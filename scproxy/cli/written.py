"""What `convert` and `mutate` say about the file that they wrote."""

from scproxy.cli import console
from scproxy.outputs.writing import Written
from scproxy.protocol.fields import QUANTITIES
from scproxy.text import count, fault_counts, quantity


def print_written(written: Written, *, as_json: bool, tolerances: dict[str, float] | None = None) -> None:
    if as_json:
        console.result_json(written)
        return

    text = f"wrote {written.output}: {count(written.samples, 'sample')}"
    if written.keyframes is not None:
        text += f" in, {count(written.keyframes, 'keyframe')} out"
    if written.lines is not None:
        text += f" in, {count(written.lines, 'line')} out"
    if written.seed is not None:
        text += f"; {fault_counts(written.faults)}; seed {written.seed}"
    console.result(text)

    if tolerances and written.max_error:
        rows = [["field", "worst error", "tolerance"]]
        for name, error in written.max_error.items():
            unit = QUANTITIES[name].unit
            rows.append([name, quantity(error, unit), quantity(tolerances[name], unit)])
        console.result_table(rows, indent="  ")
