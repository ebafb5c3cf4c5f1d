"""All that a plugin imports."""

from onlearn.sdk.compiling import kernel
from onlearn.sdk.errors import BadState, Oversized, Rejected, Unsuitable
from onlearn.sdk.extractor import Extractor, Samples
from onlearn.sdk.features import Features, Floats, Integers, Records, Sparse, Tokens, Vectors
from onlearn.sdk.hooks import hookimpl
from onlearn.sdk.learner import Chunk, Context, Learner, State
from onlearn.sdk.numbers import read_numbers
from onlearn.sdk.plugin import Settings
from onlearn.sdk.sample_learner import SampleLearner
from onlearn.sdk.state import read_array
from onlearn.sdk.table import Table

__all__ = [
    "BadState",
    "Chunk",
    "Context",
    "Extractor",
    "Features",
    "Floats",
    "Integers",
    "Learner",
    "Oversized",
    "Records",
    "Rejected",
    "SampleLearner",
    "Samples",
    "Settings",
    "Sparse",
    "State",
    "Table",
    "Tokens",
    "Unsuitable",
    "Vectors",
    "hookimpl",
    "kernel",
    "read_array",
    "read_numbers",
]
