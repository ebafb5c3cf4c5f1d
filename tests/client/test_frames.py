"""DataFrames, their rows, sparse matrices and Python's own types, as samples."""

import asyncio
import subprocess
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from onlearn import AsyncClient, Sample, errors
from onlearn.client.frames import shape_plan
from onlearn.client.plans import carry_out

KEY, NOON = UUID(int=5), datetime(2030, 1, 31, 12, tzinfo=timezone(timedelta(hours=9)))
PANDAS = pd.DataFrame(
    {
        "at": [pd.Timestamp(NOON), pd.NaT],
        "count": pd.array([3, pd.NA], "Int64"),
        "sum": [Decimal("1.50"), None],
        "key": [KEY, pd.NA],
        "size": pd.Categorical([7, None]),
        "wait": pd.to_timedelta([90, None], "s"),
        "tags": [np.array(["a", "b"]), None],
        "town": ["Lima", "Oslo"],
    }
)
PLAIN = {"at": "2030-01-31T12:00:00+09:00", "count": 3, "sum": 1.5, "key": str(KEY), "wait": 90}
PLAIN |= {"size": "'7", "tags": ["a", "b"], "town": "Lima"}
POLARS = pl.DataFrame(
    [
        PLAIN | {"at": NOON, "size": "7", "sum": Decimal("1.50"), "wait": timedelta(seconds=90)},
        {"town": "Oslo"},
    ],
    schema_overrides={"size": pl.Categorical, "at": pl.Datetime("us", "Asia/Tokyo")},
)


@pytest.fixture
def client(onlearn_client):
    onlearn_client.create("records", "record", "logistic")
    onlearn_client.create("vectors", "vector", "logistic")
    return onlearn_client


def lessons(client, model="records"):
    return [
        ({name: v for name, v in each["x"].items() if v is not None and v == v}, each["y"], each["id"])
        for each in client.history(model)["samples"]
    ]


@pytest.mark.parametrize("frame", [PANDAS, POLARS], ids=["pandas", "polars"])
def test_a_frame_is_a_batch_of_records_and_one_of_its_rows_is_a_sample(client, frame):
    column = pd.Series if frame is PANDAS else pl.Series
    client.learn_many("records", frame, column([1.0, 0.0]), ids=column([11, 12]))
    assert repr([each[1:] for each in lessons(client)]) == "[(1, '11'), (0, '12')]"
    assert [x for x, _, _ in lessons(client)] == [PLAIN, {"town": "Oslo"}]
    expected = client.predict("records", PLAIN)
    rows = [frame.iloc[0], frame.iloc[0].to_dict()] if frame is PANDAS else [frame.row(0, named=True)]
    for row in (frame[:1], *rows):
        assert client.predict("records", row) == expected
    assert client.predict_many("records", frame, top=5)["scores"][0] == expected["scores"]
    with pytest.raises(errors.Invalid, match="one row"):
        client.predict("records", frame)


def test_pythons_and_numpys_types_go_in_a_plain_record(client):
    x = {"a": NOON, "b": date(2030, 1, 31), "c": np.datetime64("2030-01-31T12", "ns"), "d": {"e": [NOON]}}
    client.learn("records", x, "y", id=KEY)
    client.learn_stream("records", [Sample(x, "y", 7), (PANDAS.iloc[1], "y")])
    plain = {"a": PLAIN["at"], "b": "2030-01-31", "c": "2030-01-31T12:00:00", "d": {"e": [PLAIN["at"]]}}
    assert lessons(client) == [(plain, "y", str(KEY)), (plain, "y", "7"), ({"town": "Oslo"}, "y", None)]


def test_an_index_of_dates_is_a_field(client):
    client.learn_many(
        "records", pd.DataFrame({"n": [1]}, pd.DatetimeIndex(["2030-01-31"], name="day")), ["y"]
    )
    assert lessons(client)[0][0] == {"n": 1, "day": "2030-01-31T00:00:00"}


@pytest.mark.parametrize("library", [pd, pl])
def test_a_stream_takes_a_frame_of_any_length_and_late_labels_by_id(client, library):
    frame = library.DataFrame(
        {"txn": range(900), "n": [at % 10 for at in range(900)], "bad": [False, True] * 450}
    )
    assert client.learn_stream("records", frame[:800], label="bad", id="txn", batch_size=64)["samples"] == 800
    assert lessons(client)[799] == ({"n": 9}, True, "799")
    assert (
        len(list(client.predict_stream("records", frame[800:][["txn", "n"]], id="txn", batch_size=64))) == 100
    )
    totals = client.learn_stream("records", [Sample(None, True, id) for id in (805, 5000)])
    assert (totals["samples"], totals["missing"], client.describe("records")["held"]) == (1, ["5000"], 99)


@pytest.mark.parametrize("bad", [object(), float("inf"), "03/04/2030"], ids=["here", "infinity", "date"])
def test_an_error_names_the_row_and_the_field_and_all_before_it_are_learned(client, bad):
    frame = pd.DataFrame({"n": 1, "odd": [*[None] * 70, bad, None], "y": "a"}, [f"r{at}" for at in range(72)])
    with pytest.raises(errors.Invalid, match=r"row 70 \(index 'r70'\): .*field 'odd'") as refusal:
        client.learn_stream("records", frame, label="y", batch_size=32)
    assert refusal.value.details["index"] == client.describe("records")["learned"] == 70
    with pytest.raises(errors.Invalid, match=r"row 70 .* field 'odd'"):
        client.predict_many("records", frame)


def test_a_model_of_vectors_keeps_the_order_of_the_first_frames_columns(client):
    frame = pd.DataFrame({"p": [1, 0] * 9, "q": pd.array([pd.NA, 1] * 9, "Int64")})
    client.learn_many("vectors", frame, ["a", "b"] * 9)
    expected = client.predict_many("vectors", [[1, None], [0, 1]], top=2)
    for same in (frame[["q", "p"]][:2], pl.DataFrame({"Q": [None, 1], "P": [1, 0]})):
        assert client.predict_many("vectors", same, top=2) == expected
    assert client.predict("vectors", frame[["q", "p"]].iloc[1])["scores"] == expected["scores"][1]
    with pytest.raises(errors.Invalid, match="row 0: field 'q' is no number"):
        client.predict_many("vectors", frame.assign(q="red"))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_is_its_dense_rows(client, form):
    dense, ys = np.array([[0, 2.0], [1, 0]] * 5), ["a", "b"] * 5
    for model in ("records", "vectors"):
        client.learn_stream(model, form(dense), label=ys)
        assert client.predict_many(model, form(dense))["labels"] == ys
        assert client.predict(model, form(dense[1:2]))["label"] == "b"
    assert lessons(client)[0][0] == {"0": 0, "1": 2}


def test_the_asynchronous_client_takes_frames_too(client):
    async def main():
        async with AsyncClient(client.endpoint) as other:
            await other.learn_stream("records", POLARS, label=["a", "b"])
            await other.learn("records", PANDAS[:1], "a", id=3)
            return [each["label"] async for each in other.predict_stream("records", PANDAS)]

    assert len(asyncio.run(main())) == 2
    assert [x for x, _, _ in lessons(client)] == [PLAIN, {"town": "Oslo"}, PLAIN]


def test_the_client_imports_none_of_those_libraries():
    program = "import sys, onlearn; onlearn.Client; print({'pandas', 'polars', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_key_that_may_not_describe_finds_out_what_the_model_takes(client):
    def send(op, **fields):
        if op == "describe":
            raise errors.Forbidden("this key may only predict")
        return client.request(op, **fields)

    client.create("texts", "text")
    found = [carry_out(shape_plan(model), send)["sample_type"] for model in ("records", "vectors", "texts")]
    assert found == ["record", "vector", "text"]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_given_as_the_labels_is_no_feature_but_one_that_they_derive_from_is(client, library):
    table = library.DataFrame({"n": [1, 9], "late": [False, True]})
    client.learn_stream("records", table, label=table["late"])
    client.learn_many("records", table[["n"]], table["n"] > 5)
    assert [each["x"] for each in client.history("records")["samples"]] == [{"n": 1}, {"n": 9}] * 2


def test_a_gap_among_the_labels_is_called_one(client):
    with pytest.raises(errors.Invalid, match="row 1: the label is missing"):
        client.learn_stream("records", pd.DataFrame({"n": [1, 2], "y": [0, None]}), label="y")
    assert client.describe("records")["learned"] == 1


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_dates_that_are_the_ids_are_still_a_feature(client, library):
    table = library({"day": [date(2030, 1, 31)], "n": [1], "late": [True]})
    client.learn_stream("records", table, label="late", id="day")
    assert client.history("records")["samples"][0]["x"] == {"day": "2030-01-31", "n": 1}
