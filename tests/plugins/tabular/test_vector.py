import numpy as np
import pytest

from onlearn.protocol.arrays import pack_array
from onlearn.sdk import Rejected
from onlearn_plugins.tabular import Vector


def vector(**settings):
    return Vector(Vector.Settings(**settings))


def test_nil_and_nan_are_missing():
    np.testing.assert_equal(vector().extract([1, None, float("nan")]).values, [[1, np.nan, np.nan]])


def test_lists_arrays_and_packed_rows_give_the_same_batch():
    rows = np.arange(6, dtype=np.int32).reshape(2, 3)
    for xs in (rows, rows.tolist(), [pack_array(row) for row in rows]):
        assert vector().extract_many(xs).values.tolist() == rows.tolist()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([1, np.inf], "infinity"),
        ([1, "2"], "numbers"),
        ([1, [2]], "numbers"),
        ([1], "expected 2"),
        ([], "empty"),
    ],
)
def test_a_bad_row_is_rejected_with_its_index(bad, cause):
    with pytest.raises(Rejected, match=cause) as caught:
        vector().extract_many([[1, 2], [3, 4], bad])
    assert caught.value.index == 2


def test_infinity_in_a_packed_batch_is_rejected_with_its_index():
    with pytest.raises(Rejected, match="infinity") as caught:
        vector().extract_many(np.array([[1, 2], [-np.inf, 0]]))
    assert caught.value.index == 1


def test_a_flat_array_is_not_a_batch():
    with pytest.raises(Rejected, match="a row per sample"):
        vector().extract_many(np.zeros(4))


def test_a_sample_is_measured_in_numbers():
    assert [vector().size(x).numbers for x in (np.zeros((3, 4)), [1, None], "text")] == [12, 2, 0]


def test_resample_brings_any_length_to_one():
    xs = [[0, 4], [7], [1, 3, 5, 7, None, 2], [1, 2, 3], [1.7e308] * 6]
    expected = [[0, 2, 4], [7, 7, 7], [2, 6, 2], [1, 2, 3], [1.7e308] * 3]
    assert vector(resample=3).extract_many(xs).values.tolist() == expected
