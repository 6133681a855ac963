import click

from scproxy.cli import console
from scproxy.faults.plan_files import load_plan, preset_path, presets


def _complete_preset(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in presets() if name.startswith(typed)]


@click.command()
@click.argument("preset", required=False, shell_complete=_complete_preset)
def faults(preset: str | None) -> None:
    """List the fault presets, or print one to copy and edit.

    \b
    Example:
      scproxy faults
      scproxy faults tunnel > my-plan.yaml
    """
    if preset:
        console.write_result(preset_path(preset).read_text("utf-8"))
    else:
        rows = [[name, load_plan(path).description] for name, path in presets().items()]
        console.result_table(rows)
