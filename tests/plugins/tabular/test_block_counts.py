import numpy as np
import pytest

from onlearn.sdk import Rejected
from onlearn_plugins.tabular import BlockCounts


def counts(x, blocks=2):
    return BlockCounts(BlockCounts.Settings(blocks=blocks)).extract(x).values[0].tolist()


@pytest.mark.parametrize(
    ("bits", "expected"),
    [
        ("1011101000", [4, 1]),
        ("0110110001", [3, 2]),
        ("1011110100", [4, 2]),
        ("0001001111", [1, 4]),
        ("1010111101", [3, 4]),
        ("0010001011", [1, 3]),
    ],
)
def test_the_worked_values(bits, expected):
    assert counts(list(map(int, bits))) == expected


def test_every_number_counts_where_the_parts_cannot_be_equal():
    assert counts([1] * 8, blocks=3) == [2, 3, 3]


def test_a_missing_value_adds_nothing():
    assert np.array_equal(counts([2, None, None, None]), [2, np.nan], equal_nan=True)


def test_fewer_numbers_than_blocks_are_refused():
    with pytest.raises(Rejected, match="at least one per block"):
        counts([1, 2], blocks=3)
