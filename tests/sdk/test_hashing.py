import numpy as np
import pytest

from onlearn.sdk import Records
from onlearn.sdk._pipeline.hashing import distinct, keyed


def records(values):
    """Each has its own fields, in its own order."""
    random = np.random.default_rng(0)
    names = ["b", "a", "é", "long" * 30, "c"]
    return Records(
        [
            {
                names[at]: values[random.integers(len(values))]
                for at in random.permutation(5)[: random.integers(6)]
            }
            for _ in range(100)
        ]
    )


each_mixture = pytest.mark.parametrize(
    "values", [[0.5, -2.0], [0.5, "x", "y", ""], ["x", 1.0, ("x", "z", "x")]]
)


@each_mixture
def test_a_batch_is_keyed_as_its_records_are_one_by_one(values):
    batch = records(values)
    whole, singles = keyed(batch), [keyed(batch[at : at + 1]) for at in range(len(batch))]
    assert np.diff(whole.offsets).tolist() == [len(single.keys) for single in singles]
    for part in range(1, 5):
        assert whole[part].dtype == singles[0][part].dtype
        assert (whole[part] == np.concatenate([single[part] for single in singles])).all()


@each_mixture
def test_the_distinct_records_have_the_same_keys(values):
    batch = records(values)
    few, every = keyed(distinct(batch)), keyed(batch)
    assert set(few.keys) == set(every.keys)
    assert len(few.keys) < len(every.keys) / 5
