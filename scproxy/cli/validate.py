from pathlib import Path

import click

from scproxy.api import validating
from scproxy.cli import console, flags
from scproxy.cli.console import Styled
from scproxy.errors import InputError


@click.command()
@click.argument("files", metavar="FILE...", type=flags.PATH, nargs=-1, required=True)
def validate(files: list[Path]) -> int:
    """Check scenarios, fault plans and routes.

    \b
    Example:
      scproxy validate scenarios/urban-canyon.json scenarios/delivery.route my-plan.yaml
    """
    exit_codes = [_validate_one(file) for file in files]
    return max(exit_codes)


def _validate_one(file: Path) -> int:
    try:
        validation = validating.validate(file)
    except InputError as error:
        console.error(str(error))
        return error.exit_code

    for problem in validation.errors:
        console.result([f"{file}: ", Styled("error", "red"), f": {problem}"])
    for problem in validation.warnings:
        console.result([f"{file}: ", Styled("warning", "yellow"), f": {problem}"])
    if validation.errors:
        return 1
    console.result([f"{file}: ", Styled("ok", "green"), f", a valid {validation.kind}"])
    return 0
