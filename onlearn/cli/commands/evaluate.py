"""`onlearn evaluate`. What needs numpy is imported only once it runs, so that `--help` stays quick."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from onlearn._text import plain, to_json
from onlearn.cli.failures import Failure, unwinding_on_sigterm
from onlearn.cli.file_options import PATH, passes_options, reading_options
from onlearn.cli.options import json_option
from onlearn.cli.output import Output, note
from onlearn.cli.progress import progress_bar
from onlearn.cli.values import label_type_option, plugin_choice, plugin_option
from onlearn.io.reading import Reading
from onlearn.protocol.errors import Invalid
from onlearn.protocol.requests import TaskName

if TYPE_CHECKING:
    from onlearn.evaluate.comparison import Results

_SHARE = click.FloatRange(0, 1, min_open=True)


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
@click.option("--task", type=click.Choice(get_args(TaskName)), help="[default: classify]")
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
    "--labels",
    type=click.IntRange(min=1),
    metavar="N",
    help="Train on N of each label, and only observe the rest.",
)
@click.option(
    "--recall", type=_SHARE, metavar="SHARE", help="Find the threshold that finds this share of positives."
)
@click.option(
    "--precision", type=_SHARE, metavar="SHARE", help="Find the one at which this share of flags is right."
)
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
def evaluate_command(
    as_json: bool, files: tuple[str, ...], test: tuple[str, ...], report: Path | None, **options: Any
) -> None:
    """Compare learners on a file, in a private daemon.

    A FILE is as for learn. Each sample is predicted and then learned, unless --holdout, --folds or --test
    sets samples aside.
    """
    from onlearn.evaluate.comparison import run
    from onlearn.evaluate.experiment import Experiment
    from onlearn.evaluate.results import heads, shown

    reading = Reading(**{name: options.pop(name) for name in Reading.__dataclass_fields__})
    try:
        experiment = Experiment(files, **options, test=test or None, report=bool(report), reading=reading)
    except Invalid as error:
        raise click.UsageError(error.message) from None
    if report and not report.parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(report.parent)!r}", param_hint="--report")
    if report and report.exists() and any(report.samefile(path) for path in (*files, *test) if path != "-"):
        raise click.BadParameter("the page would overwrite the samples", param_hint="--report")
    with unwinding_on_sigterm():
        results = run(experiment, note, _progress)
    columns = heads(results.rows)
    if not as_json:
        print(f"{results.summary}\n")
    rows = (
        [
            f"{each.name} (failed)" if each.outcome is None else each.name,
            *(shown(key, each.figures.get(key)) for key in columns),
        ]
        for each in results
    )
    Output(as_json).table((each.as_json() for each in results), ["learner", *columns.values()], rows)
    if results.positive is not None and not as_json:
        _print_thresholds(results, bool(experiment.recall or experiment.precision))
    sys.stdout.flush()
    if report and results.report:
        report.write_text(results.report, encoding="utf-8")
        note(f"Wrote {report}.")
    if failed := [f"{each.name}: {each.error}" for each in results if each.error]:
        raise Failure("; ".join(failed))


def _print_thresholds(results: "Results", wanted: bool) -> None:
    label = plain(results.positive)
    print(f"\nPrecision and recall are of the label {label}, where it is the likelier.")
    scored = [each for each in results if each.learner and each.outcome]
    if not wanted and any((each.figures["recall"] or 0) < 0.5 for each in scored):
        print("To find more of it, pass --recall 0.8 or --precision 0.5, and get the threshold for that.")
    for each in scored if wanted else ():
        if (found := each.threshold) is None:
            print(f"{plain(each.name)}: no threshold reaches that.")
            continue
        print(
            f"{plain(each.name)}: from a probability of {found.probability:g}, "
            f"it flags {found.flagged:.2%} of the samples, "
            f"with a recall of {found.recall:.1%} and a precision of {found.precision:.1%}, "
            "by cross-validation.\n"
            f"  To act on that: onlearn configure MODEL --losses {shlex.quote(to_json(found.losses))}"
        )


@contextmanager
def _progress(name: str, work: int) -> Iterator[Callable[[int], None]]:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        update(done, done)

    with progress_bar([], total=work, title=name) as update:
        yield advance
