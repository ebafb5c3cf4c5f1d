"""`onlearn filter`. It starts once per message, so it imports little."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from onlearn.cli.failures import Failure, reported
from onlearn.cli.mail_options import threshold_options
from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.plans import carry_out
from onlearn.client.sync import Client
from onlearn.mail.message import without_verdicts
from onlearn.mail.plans import DEFAULT_MODEL, judge_plan
from onlearn.mail.thresholds import Thresholds
from onlearn.mail.verdict import tagged, verdict_of
from onlearn.protocol.errors import OnlearnError

_STATUS = {"spam": 0, "ham": 1, "unsure": 2}
_ERROR = 3


@contextmanager
def _failing_with(status: int) -> Iterator[None]:
    """Other commands fail with 1 or 2, and so does Python itself, but here those are verdicts."""
    try:
        with reported():
            yield
    except click.exceptions.Exit:
        raise
    except click.ClickException as error:
        error.show()
        sys.exit(status)
    except (Exception, KeyboardInterrupt):
        sys.excepthook(*sys.exc_info())
        sys.exit(status)


class _Filter(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Looked for by hand, because a mistake in another option must defer the mail too, not bounce it.
        embedded = any(re.fullmatch(r"--embed|-[a-z]*e[a-z]*", arg) for arg in args)
        with _failing_with(os.EX_TEMPFAIL if embedded else _ERROR):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failing_with(os.EX_TEMPFAIL if ctx.params["embed"] else _ERROR):
            return super().invoke(ctx)


@click.command("filter", cls=_Filter)
@click.option("--model", metavar="NAME", default=DEFAULT_MODEL, show_default=True, help="Made if need be.")
@click.option("--user", metavar="USER", help="The recipient, whose own lessons count most.")
@click.option("-p", "--passthrough", is_flag=True, help="Print the message, with the verdict in its header.")
@click.option("-e", "--embed", is_flag=True, help="Exit with 0 for any verdict, and with 75 for an error.")
@threshold_options
@connected
def filter_command(
    client: Client,
    output: Output,
    model: str,
    user: str | None,
    passthrough: bool,
    embed: bool,
    threshold: float,
    thresholds: Path | None,
) -> None:
    """Judge the mail message on standard input.

    Exits as bogofilter does: 0 for spam, 1 for ham, 2 for unsure and 3 for an error.
    """
    if sys.stdin is None:
        raise Failure("standard input is closed; pipe a message in")
    message = sys.stdin.buffer.read()
    try:
        required = Thresholds(threshold, thresholds).of(user)
        verdict = verdict_of(carry_out(judge_plan(model, message, user or None), client.request), required)
    except OnlearnError:
        # A pipeline that ignores the status then delivers the message unjudged, rather than nothing.
        if passthrough:
            _write(without_verdicts(message))
        raise
    if passthrough:
        _write(tagged(message, verdict))
    else:
        fields = {"verdict": verdict.word, "score": verdict.score, "caution": verdict.caution}
        sentence = f"{verdict.word} {verdict.score:.1f}/{verdict.threshold:.1f} {verdict.caution or ''}"
        output.result(fields, sentence.strip())
    sys.exit(0 if embed else _STATUS[verdict.word])


def _write(message: bytes) -> None:
    sys.stdout.buffer.write(message)
    sys.stdout.buffer.flush()
