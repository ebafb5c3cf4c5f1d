import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onlearn.store.errors import Damaged
from onlearn.store.lessons import Lessons, decode_lessons, encode
from onlearn.store.targets import NO_TARGET, Targets

NONE = st.sampled_from([None, NO_TARGET])
KINDS = [
    st.text(max_size=8),
    st.integers(0, 5),
    st.booleans(),
    st.floats(allow_nan=False, allow_infinity=False),
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.one_of(st.lists(kind | NONE, min_size=1) for kind in KINDS), st.data())
def test_targets_come_back_as_they_were_and_a_part_keeps_nothing_of_the_rest(listed, data):
    targets = decode_lessons(encode(Lessons([0] * len(listed), Targets.of(listed)))).targets
    assert targets.is_sound(len(listed)) and targets.tolist() == listed
    kept = sorted(data.draw(st.sets(st.integers(0, len(listed) - 1))))
    part = targets.take(np.array(kept, np.intp))
    assert part.is_sound(len(kept)) and part.tolist() == [listed[index] for index in kept]
    assert set(part.names) <= set(part.tolist())


@pytest.mark.parametrize("field", ["offsets", "probabilities"])
def test_a_row_that_uses_a_reserved_field_is_refused(field):
    targets = msgspec.structs.replace(Targets.of(["a"]), **{field: np.ones(1)})
    with pytest.raises(Damaged):
        decode_lessons(encode(Lessons([0], targets)))
