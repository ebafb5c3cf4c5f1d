"""`onlearn rescue`."""

import click

from onlearn.cli.confirmation import confirm, yes_option
from onlearn.cli.failures import Failure
from onlearn.cli.folders import describe_damage
from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.blocking import Client


@click.command("rescue")
@click.argument("model")
@click.option("--dry-run", is_flag=True, help="Only verify the model, and say what can be saved.")
@yes_option
@connected
def command(client: Client, output: Output, model: str, dry_run: bool, yes: bool) -> None:
    """Put a damaged model back in service, up to its last good row."""
    report = client.request("rescue", model=model, dry_run=True)
    damage = describe_damage(model, report)
    if not dry_run:
        if report["last_good"] is None:
            raise Failure(f"{damage} Drop it, or restore a backup.")
        if report["problems"] and not yes:
            confirm(f"{damage} This keeps only the good part.")
        report = client.request("rescue", model=model)
    output.result(report, f"Rescued {damage}" if report.get("rescued") else damage)
