"""The options that `filter` and `spamd` share."""

from pathlib import Path

import click

from onlearn.cli.values import together
from onlearn.mail.thresholds import HIGHEST, LOWEST
from onlearn.mail.verdict import THRESHOLD


def _threshold(text: str) -> float:
    if not LOWEST <= (score := click.FLOAT(text)) <= HIGHEST:
        raise click.BadParameter(f"give a score from {LOWEST} to {HIGHEST:g}")
    return float(score)


threshold_options = together(
    click.option(
        "--threshold",
        envvar="SPAMD_THRESHOLD",
        metavar="SCORE",
        type=_threshold,
        default=THRESHOLD,
        show_default=True,
        help="From this score on, mail is spam.",
    ),
    click.option(
        "--thresholds",
        envvar="SPAMD_THRESHOLDS",
        metavar="FILE",
        type=click.Path(dir_okay=False, path_type=Path),
        help='Users\' own, in lines such as "ana@example.org" = 6.5.',
    ),
)
