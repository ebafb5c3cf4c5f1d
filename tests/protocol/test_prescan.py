import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.prescan import measure

SIZES = st.sampled_from([0, 1, 15, 16, 31, 32, 255, 256, 65_536])
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(width=32)
    | SIZES.map(bytes)
    | SIZES.map("x".__mul__)
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(), inner))


def count_and_depth(value):
    if not isinstance(value, list | dict):
        return 1, 0
    inner = [
        count_and_depth(each) for each in ([*value, *value.values()] if isinstance(value, dict) else value)
    ]
    return 1 + sum(count for count, _ in inner), 1 + max((depth for _, depth in inner), default=0)


@settings(derandomize=True, deadline=None)
@given(VALUES, st.booleans())
def test_it_counts_values_and_depth_exactly(value, single):
    data, (count, depth) = msgpack.packb([value], use_single_float=single), count_and_depth([value])
    measure(data, count, depth)
    for limits in ((count - 1, depth), (count, depth - 1)):
        with pytest.raises(TooLarge):
            measure(data, *limits)
    for damaged in (data[:-1], data + b"\0"):
        with pytest.raises(Invalid):
            measure(damaged, count, depth)


@pytest.mark.parametrize(
    "data", [b"", b"\xc1", b"\xdd\xff\xff\xff\xff", b"\xdf\xff", b"\xc6\xff\xff\xff\xff", b"\x91\xd4\0\0"]
)
def test_false_headers_and_extension_types_are_refused(data):
    with pytest.raises(Invalid):
        measure(data, 100, 10)
