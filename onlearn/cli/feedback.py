"""`onlearn feedback`."""

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.cli.target import Target
from onlearn.cli.values import label_type_option, user_option
from onlearn.client.blocking import Client


@click.command("feedback")
@click.argument("model")
@click.argument("id")
@click.argument("label", required=False)
@click.option("--take-back", is_flag=True, help="Take the sample's lesson back, with no new label.")
@click.option("--weight", type=float, metavar="NUMBER", help="How much the lesson counts.  [default: 1]")
@user_option
@label_type_option
@connected
def command(
    client: Client,
    output: Output,
    model: str,
    id: str,
    label: str | None,
    take_back: bool,
    weight: float | None,
    user: str | None,
    label_type: str | None,
) -> None:
    """Label a held sample, or correct a learned one.

    Put -- before a negative LABEL.
    """
    if take_back == (label is not None):
        raise click.UsageError("give either a LABEL or --take-back")
    y = None if label is None else Target(client, model, label_type).label(label)
    reply = client.feedback(model, id, y, weight=weight, user=user)
    if take_back:
        sentence = f"Took back the lesson of {id}."
    elif reply.get("duplicate"):
        sentence = f"{id} is already learned as {label}."
    else:
        sentence = f"Corrected {id} to {label}." if reply.get("corrected") else f"Learned {id} as {label}."
    output.result(reply, sentence)
