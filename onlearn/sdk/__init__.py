"""All that a plugin imports."""

from onlearn.sdk.errors import BadState, Oversized, Rejected, Unsuitable
from onlearn.sdk.extractor import Extractor, Samples
from onlearn.sdk.features import Features, Floats, Integers, Records, Tokens, Vectors
from onlearn.sdk.hooks import hookimpl
from onlearn.sdk.kernel import kernel
from onlearn.sdk.learner import Chunk, Context, Learner, State
from onlearn.sdk.numbers import read_numbers
from onlearn.sdk.plugin import Settings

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
    "Samples",
    "Settings",
    "State",
    "Tokens",
    "Unsuitable",
    "Vectors",
    "hookimpl",
    "kernel",
    "read_numbers",
]
