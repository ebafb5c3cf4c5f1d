"""The options that `create` sets and `configure` changes."""

from typing import Any

import click

from onlearn.cli.values import json_value, together

model_options = together(
    click.option("--pause/--resume", "paused", default=None, help="Refuse lessons, or take them again."),
    click.option("--losses", metavar="JSON", help="A list of [action, label, cost]; null clears it."),
    click.option("--history", metavar="JSON", help='How much history to keep: {"samples", "bytes", "days"}.'),
    click.option("--hold", metavar="JSON", help="How many held samples to keep, in the same form."),
    click.option(
        "--watch",
        type=click.Choice(["errors", "corrections", "off"]),
        help="What raises the drift alarm: corrections, for a model that is taught only its mistakes.",
    ),
)


def given_options(options: dict[str, Any]) -> dict[str, Any]:
    """The request's fields. JSON is read here so that null differs from an option left out."""
    given = {name: value for name, value in options.items() if value is not None}
    return {
        name: json_value(value) if name in ("losses", "history", "hold") else value
        for name, value in given.items()
    }
