"""All that a plugin imports."""

from onlearn.protocol.dates import DateOrder, moment_in, moment_of_number
from onlearn.protocol.durations import duration_in
from onlearn.protocol.spelling import NO_VALUE, amount_in, is_code_name, loosely, may_be_number, number_in
from onlearn.sdk._pipeline.rehearsal import Rehearse
from onlearn.sdk._pipeline.scaling import RawEntries, Standardised
from onlearn.sdk.batch_learner import Batch, BatchLearner, Capacity
from onlearn.sdk.compiling import inline_kernel, kernel, summing_kernel
from onlearn.sdk.errors import BadState, ModelTooLarge, Rejected, SampleTooLarge, Unsuitable
from onlearn.sdk.extractor import Extractor, Samples, Size
from onlearn.sdk.features import (
    Entries,
    Features,
    Floats,
    Integers,
    Records,
    Sequences,
    Sparse,
    Tokens,
    Vectors,
)
from onlearn.sdk.fixed_learner import FixedLearner
from onlearn.sdk.hooks import hookimpl
from onlearn.sdk.kept import Kept, Shelf
from onlearn.sdk.layout import Layout
from onlearn.sdk.learner import Chunk, Context, Label, Learner, Reasons, State
from onlearn.sdk.members import (
    ExtractorChoice,
    LearnerChoice,
    build_batch_learner,
    build_extractor,
    build_learner,
)
from onlearn.sdk.names import Names
from onlearn.sdk.numbers import read_numbers
from onlearn.sdk.plugin import Plugins, Settings
from onlearn.sdk.sample_learner import SampleLearner
from onlearn.sdk.space import NearestPoints, Points, Space, closeness, neighbour_graph
from onlearn.sdk.state import read_array
from onlearn.sdk.table import Shapes, Table, Tables
from onlearn.sdk.transcriber import Guide, Transcriber, Transcript

__all__ = [
    "NO_VALUE",
    "BadState",
    "Batch",
    "BatchLearner",
    "Capacity",
    "Chunk",
    "Context",
    "DateOrder",
    "Entries",
    "Extractor",
    "ExtractorChoice",
    "Features",
    "FixedLearner",
    "Floats",
    "Guide",
    "Integers",
    "Kept",
    "Label",
    "Layout",
    "Learner",
    "LearnerChoice",
    "ModelTooLarge",
    "Names",
    "NearestPoints",
    "Plugins",
    "Points",
    "RawEntries",
    "Reasons",
    "Records",
    "Rehearse",
    "Rejected",
    "SampleLearner",
    "SampleTooLarge",
    "Samples",
    "Sequences",
    "Settings",
    "Shapes",
    "Shelf",
    "Size",
    "Space",
    "Sparse",
    "Standardised",
    "State",
    "Table",
    "Tables",
    "Tokens",
    "Transcriber",
    "Transcript",
    "Unsuitable",
    "Vectors",
    "amount_in",
    "build_batch_learner",
    "build_extractor",
    "build_learner",
    "closeness",
    "duration_in",
    "hookimpl",
    "inline_kernel",
    "is_code_name",
    "kernel",
    "loosely",
    "may_be_number",
    "moment_in",
    "moment_of_number",
    "neighbour_graph",
    "number_in",
    "read_array",
    "read_numbers",
    "summing_kernel",
]
