import click

from scproxy.api import validating
from scproxy.cli import console


@click.command()
@click.argument("kind", type=click.Choice(["scenario", "plan"]))
def schema(kind: validating.DocumentKind) -> None:
    """Print the JSON Schema of scenarios or fault plans.

    \b
    Example:
      scproxy schema plan > plan.schema.json
    """
    console.result_json(validating.json_schema(kind))
