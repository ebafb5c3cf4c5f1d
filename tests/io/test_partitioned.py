"""Folders of Parquet files."""

import pandas as pd
import pytest

import onlearn.io
from onlearn.protocol.errors import Invalid


@pytest.mark.parametrize("sample_type", [None, "record"])
def test_partitioned_parquet_is_refused_with_a_cure_that_works(tmp_path, sample_type):
    frame = pd.DataFrame({"n": [1, 2], "year": [2029, 2030], "shop": ["a", "b"], "label": [0, 1]})
    frame.to_parquet(folder := tmp_path / "sales", partition_cols=["year", "shop"])
    with pytest.raises(Invalid, match="partitioned by year, shop"):
        list(onlearn.io.read(folder, onlearn.io.Schema(sample_type)))
    pd.read_parquet(folder).to_parquet(joined := tmp_path / "all.parquet")
    assert list(onlearn.io.read(joined))[1].x == {"n": 2, "year": "2030", "shop": "b"}
