"""What is to be compared, and how."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, get_args

from onlearn._text import option
from onlearn.io.reading import Reading, check_choice
from onlearn.io.spool import Passes
from onlearn.protocol.errors import Invalid
from onlearn.protocol.requests import PluginChoice, TaskName

# A file, or a list of files, or else pairs `(x, y)` and `Sample`s.
Source = str | PathLike[str] | Iterable[Any]


@dataclass(frozen=True)
class Experiment:
    samples: Source
    extractor: PluginChoice
    learners: Sequence[PluginChoice] = ()
    task: TaskName | None = None
    label_type: type | None = None
    delay: int | None = None
    holdout: float | None = None
    folds: int | None = None
    test: Source | None = None
    epochs: int = 1
    shuffle: bool = False
    seed: int = 0
    skip_bad: bool = False
    report: bool = False
    recall: float | None = None
    precision: float | None = None
    reading: Reading = field(default_factory=Reading)
    # For each label, how many training samples keep it. The others are only observed.
    labels: int | None = None

    def __post_init__(self) -> None:
        if len(methods := self.methods) > 1:
            raise Invalid(f"{' and '.join(map(option, methods))} are different ways to evaluate; choose one")
        if self.labels is not None and (methods in ([], ["delay"]) or self.report):
            raise Invalid(
                f"{option('labels')} goes with {option('holdout')}, {option('folds')} or {option('test')}, "
                f"and without {option('report')}"
            )
        check_choice("task", self.task, get_args(TaskName))
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise Invalid(f"{option('holdout')} is a share, such as 0.3")
        wanted = [name for name in ("recall", "precision") if getattr(self, name) is not None]
        if len(wanted) > 1:
            raise Invalid(f"{option('recall')} and {option('precision')} each settle the other; choose one")
        if wanted and not 0 < getattr(self, wanted[0]) <= 1:
            raise Invalid(f"{option(wanted[0])} is a share, such as 0.8")
        for name, least in (("delay", 0), ("folds", 2), ("epochs", 1), ("labels", 1), ("seed", 0)):
            if (value := getattr(self, name)) is not None and not (isinstance(value, int) and value >= least):
                raise Invalid(f"{option(name)} must be a whole number of at least {least}")

    @property
    def methods(self) -> list[str]:
        """The options that were given to choose a method."""
        return [name for name in ("delay", "holdout", "folds", "test") if getattr(self, name) is not None]

    @property
    def passes(self) -> Passes:
        return Passes(self.epochs, self.shuffle, self.seed)


def paths_in(source: Source) -> list[str] | None:
    """None if it is samples."""
    listed = [source] if isinstance(source, str | PathLike) else source
    if isinstance(listed, list | tuple) and all(isinstance(each, str | PathLike) for each in listed):
        return list(map(str, listed))
    return None
