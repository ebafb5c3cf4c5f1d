"""`onlearn token`. It needs no daemon."""

import click

from onlearn.cli.options import json_option
from onlearn.cli.output import Output


@click.command("token")
@click.argument("user")
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option(
    "--seconds", metavar="N", default=900, show_default=True, help="How long it lasts; a day at most."
)
@click.option("--rate", metavar="FACTOR", default=1.0, show_default=True, help="Multiplies its rate limits.")
@json_option
def token_command(user: str, models: tuple[str, ...], seconds: int, rate: float, as_json: bool) -> None:
    """Sign a token with which a browser writes as one user.

    It can predict with those models, and teach, list and erase that user's own data. The secret is the one
    in ONLEARN_WRITER_SECRET, which the console must have too.
    """
    # Here, so that `--help` stays quick.
    from onlearn.client.tokens import writer_token

    token = writer_token(user, models, seconds=seconds, rate=rate)
    Output(as_json).result({"token": token}, token)
