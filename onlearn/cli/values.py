"""The kinds of value that options take, and options that several commands share."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

import click

_LABEL_TYPES: dict[str, type] = {"text": str, "integer": int, "boolean": bool}

F = TypeVar("F", bound=Callable[..., Any])


def json_value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"{text[:60]!r} is not JSON ({error})") from None


def plugin_choice(text: str) -> Any:
    return json_value(text) if text.lstrip().startswith("{") else text


def unix_time(text: str) -> float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text[:60]!r} is not an ISO 8601 time, such as 2030-01-31T14:00Z"
        ) from None


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="milliseconds")


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def plugin_option(kind: str, help: str, required: bool = False) -> Callable[[F], F]:
    return click.option(f"--{kind}", type=plugin_choice, metavar="NAME|JSON", required=required, help=help)


SEQ = click.IntRange(min=0)

user_option = click.option("--user", metavar="USER", help="Whose sample this is.")
label_type_option = click.option(
    "--label-type",
    type=click.Choice(list(_LABEL_TYPES)),
    callback=lambda context, parameter, name: _LABEL_TYPES.get(name),
    help="How to read labels while the model has none yet.  [default: by the labels]",
)


false_alarms_option = click.option(
    "--false-alarms",
    type=click.FloatRange(1e-9, 0.5),
    metavar="SHARE",
    help="The share of normal samples that an anomaly model calls anomalous.  "
    "[default: the model's, at first 0.01]",
)
