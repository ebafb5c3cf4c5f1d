"""The promises that every plugin keeps, as checks that any test runner can call.

for check in checks_for(MyLearner):
    check()
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from onlearn.sdk.conformance import extractors, learners, observers, transcribers
from onlearn.sdk.conformance.comparing import Nonconforming
from onlearn.sdk.conformance.problems import cases
from onlearn.sdk.declarations import fault_in
from onlearn.sdk.extractor import Extractor
from onlearn.sdk.learner import Learner
from onlearn.sdk.transcriber import Transcriber

__all__ = ["Check", "Nonconforming", "checks_for"]


@dataclass(frozen=True, slots=True)
class Check:
    """Call it: it raises if the plugin breaks the promise. Its `str` suits a test's id."""

    promise: str
    _subject: str
    _run: Callable[[], None]

    def __call__(self) -> None:
        self._run()

    def __str__(self) -> str:
        return f"{self._subject}-{self.promise}"


def checks_for(
    plugin: type[Extractor] | type[Learner], settings: dict[str, Any] | None = None
) -> list[Check]:
    """Every check that applies to what the plugin declares, with its defaults or these settings."""
    if fault := fault_in(plugin, Extractor, Learner):
        raise Nonconforming(fault)
    chosen = msgspec.convert(settings or {}, plugin.Settings)
    if issubclass(plugin, Extractor):
        return [
            Check(check.__name__, plugin.name, partial(check, plugin, chosen)) for check in extractors.CHECKS
        ]
    if issubclass(plugin, Transcriber):
        build = transcribers.builder(plugin, chosen)
        return [Check(check.__name__, plugin.name, partial(check, build)) for check in transcribers.CHECKS]
    return [
        Check(check.__name__, str(case), partial(check, case))
        for case in cases(plugin, chosen)
        for check in (*learners.applicable(case), *observers.applicable(case))
    ]
