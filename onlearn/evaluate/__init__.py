"""Compares learners on the same samples."""

from onlearn.evaluate.comparison import Results, compare
from onlearn.evaluate.results import Result

__all__ = ["Result", "Results", "compare"]
