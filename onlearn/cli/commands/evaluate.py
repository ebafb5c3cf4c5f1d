"""The command's options. What needs numpy is imported only once it runs, so that `--help` stays quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import click

from onlearn.cli.options import json_option
from onlearn.cli.output import Output
from onlearn.cli.values import label_type_option, plugin_choice, plugin_option
from onlearn.io.reading import PATH, Reading, reading_options
from onlearn.io.spool import Passes, passes_options


@dataclass(frozen=True)
class Experiment:
    files: tuple[str, ...]
    extractor: Any
    learners: tuple[Any, ...]
    task: Literal["classify", "regress"] | None
    label_type: str | None
    delay: int | None
    holdout: float | None
    folds: int | None
    test: tuple[str, ...]
    passes: Passes
    skip_bad: bool
    report: Path | None
    reading: Reading


@click.command("evaluate")
@plugin_option("extractor", "What turns a sample into features.", required=True)
@click.option(
    "--learner",
    "learners",
    type=plugin_choice,
    metavar="NAME|JSON",
    multiple=True,
    help="A learner to score; may be repeated.  [default: the extractor's choice]",
)
@click.option("--task", type=click.Choice(["classify", "regress"]), help="[default: classify]")
@click.option("--delay", type=click.IntRange(min=0), metavar="N", help="Each label comes N samples late.")
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Train on the rest, and test on this share, such as 0.3.",
)
@click.option("--folds", type=click.IntRange(min=2), metavar="K", help="Stratified K-fold cross-validation.")
@click.option("--test", type=PATH, metavar="FILE", multiple=True, help="Train on all, and test on this file.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="PAGE",
    help="Also write an HTML page of charts.",
)
@passes_options
@reading_options
@label_type_option
@json_option
def evaluate_command(as_json: bool, epochs: int, shuffle: bool, seed: int, **options: Any) -> None:
    """Compare learners on a file, in a private daemon.

    A FILE is as for learn. Each sample is predicted and then learned, unless --holdout, --folds or --test
    sets samples aside.
    """
    reading = Reading(**{name: options.pop(name) for name in Reading.__dataclass_fields__})
    experiment = Experiment(**options, passes=Passes(epochs, shuffle, seed), reading=reading)
    methods = [
        f"--{name}" for name in ("delay", "holdout", "folds", "test") if options[name] not in (None, ())
    ]
    if len(methods) > 1:
        raise click.UsageError(f"{' and '.join(methods)} are different ways to evaluate; choose one")
    if experiment.holdout is not None and not 0 < experiment.holdout < 1:
        raise click.BadParameter("give a share such as 0.3", param_hint="--holdout")
    if report := experiment.report:
        if not report.parent.is_dir():
            raise click.BadParameter(f"there is no folder {str(report.parent)!r}", param_hint="--report")
        inputs = [path for path in (*experiment.files, *experiment.test) if path != "-"]
        if report.exists() and any(map(report.samefile, inputs)):
            raise click.BadParameter("the page would overwrite the samples", param_hint="--report")

    from onlearn.evaluate.comparison import compare

    compare(experiment, Output(as_json))
