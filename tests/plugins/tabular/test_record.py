import pytest

from onlearn.sdk import Rejected
from onlearn_plugins.tabular import Record


def record(**fields):
    return Record(Record.Settings(fields))


def test_numbers_stay_numbers_and_text_and_booleans_are_categories():
    x = {"n": 3, "t": "3", "b": True, "nil": None, "nan": float("nan")}
    assert record().extract(x).rows == [{"n": 3.0, "t": "3", "b": "true"}]


def test_fields_override_how_a_value_is_read():
    extractor = record(price="number", blank="number", zip="category", note="text", id="ignore")
    x = {"price": " 2.5", "blank": "", "zip": 1010, "note": "late again", "id": [b"anything"]}
    assert extractor.extract(x).rows == [{"price": 2.5, "zip": "1010", "note": ("late", "again")}]


def test_a_category_is_the_same_however_its_number_is_written():
    assert record(c="category").extract_many([{"c": 7}, {"c": 7.0}, {"c": "7"}]).rows == [{"c": "7"}] * 3


def test_an_ignored_field_is_not_stored():
    assert record(name="ignore").reduce({"name": "Ana", "age": 30}) == {"age": 30}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"a": float("inf")}, "'a' holds infinity"),
        ({"price": "-inf"}, "'price' holds infinity"),
        ({"price": "secret"}, "'price' is set to be a number"),
        ({"a": [1]}, "'a' must be a number, text"),
        ({1: 1}, "must be text"),
        ([1], "must be a map"),
    ],
)
def test_a_bad_record_is_rejected_with_the_cause_and_its_index(bad, cause):
    with pytest.raises(Rejected, match=cause) as caught:
        record(price="number").extract_many([{}, bad])
    assert caught.value.index == 1
    assert "secret" not in str(caught.value)
