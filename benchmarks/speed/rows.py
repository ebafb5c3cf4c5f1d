"""A row of the table: onlearn and a peer, measured in turn."""

import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

ROUNDS = 5


class Row(NamedTuple):
    what: str
    ours: float
    peer: float | None
    unit: str
    figure: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        return (self.at_least or 0) <= self.figure <= (self.at_most or float("inf"))

    def __str__(self) -> str:
        beside = "" if self.peer is None else f"beside {self.peer:11,.1f}: {self.figure:7.2f}×"
        bound = (
            f"at least {self.at_least:g}"
            if self.at_least
            else f"at most {self.at_most:g}"
            if self.at_most
            else ""
        )
        verdict = "" if not bound else "met" if self.met else "MISSED"
        return f"{self.what:58} {self.ours:11,.1f} {self.unit:4} {beside:28} {bound:13} {verdict}"


def compared(
    what: str,
    ours: Callable[[], float],
    peer: Callable[[], float],
    unit: str,
    at_least: float | None = None,
    at_most: float | None = None,
) -> Row:
    """The medians of each, and of their ratios. A first round warms both up."""
    pairs = [(ours(), peer()) for _ in range(1 + ROUNDS)][1:]
    own, other = (median(column) for column in zip(*pairs, strict=True))
    return Row(what, own, other, unit, median(a / b for a, b in pairs), at_least, at_most)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def microseconds(work: Callable[[], object], times: int) -> float:
    return 1e6 * median(seconds(work) for _ in range(times))
