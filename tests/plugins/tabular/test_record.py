import pytest

from onlearn.sdk import Rejected, build_extractor
from onlearn_plugins.tabular import Record


def record(**fields):
    return Record(Record.Settings(fields))


def test_numbers_stay_numbers_and_text_and_booleans_are_categories():
    x = {"n": 3, "t": "A3", "b": True, "nil": None, "nan": float("nan")}
    assert record().extract(x).rows == [{"n": 3.0, "t": "A3", "b": "true"}]


def test_the_trend_is_in_utc_and_the_rest_by_the_local_clock():
    tokyo, utc, local = (
        record().extract({"at": text}).rows[0]
        for text in ("2030-02-01T03:00+09:00", "2030-01-31T18:00Z", "2030-02-01T03:00")
    )
    assert tokyo == local | {"at@trend": utc["at@trend"]} != local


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
        ({"a": b"1"}, "'a' must be a number, text"),
        ({1: 1}, "must be text"),
        ([1], "must be a map"),
    ],
)
def test_a_bad_record_is_rejected_with_the_cause_and_its_index(bad, cause):
    with pytest.raises(Rejected, match=cause) as caught:
        record(price="number").extract_many([{}, bad])
    assert caught.value.index == 1
    assert "secret" not in str(caught.value)


def features(x, **settings):
    return Record(Record.Settings(**settings)).extract(x).rows[0]


def test_a_date_becomes_its_hour_weekday_season_and_trend_however_it_is_written():
    parts = features({"date": "1970-01-03T06:00"})
    assert [parts[f"date@{part}"] for part in ("hour", "weekday", "day", "trend")] == [6, "Saturday", 3, 2.25]
    assert parts["date@season_cos"] == pytest.approx(1, abs=0.001) and "date" not in parts
    for value in ("31 Jan 2030", "1/31/2030 0:00", 20300131, 47514.0):
        assert features({"date": value}) == features({"date": "2030-01-31"})
    assert features({"n": "20300131"}, fields={"n": "date"}) == features({"n": "2030-01-31"})


def test_a_date_that_could_be_two_is_refused_unless_the_order_is_set():
    with pytest.raises(Rejected, match=r"'d' holds a date whose day and month .* `dates`"):
        features({"d": "03/04/2030"})
    assert features({"d": "03/04/2030"}, dates="day-first") == features({"d": "2030-04-03"})


def test_free_text_prices_and_codes_are_recognised():
    x = {"body": "My card was lost on the bus", "route": "Oslo to Rome", "town": "New York", "sum": "$1,200"}
    x |= {"store_id": 7, "ratio": "#DIV/0!", "people": 20300131, "ja": "荷物はまだ届いていません"}
    read = features(x)
    assert "荷物" in read.pop("ja")
    assert read == {
        "body": ("my", "card", "was", "lost", "on", "the", "bus"),
        "route": ("oslo", "to", "rome", "Oslo to Rome"),
        **{"town": "New York", "sum": "$1,200", "sum@amount": 1200, "store_id": "7", "people": 20300131},
    }


def test_a_model_of_the_first_version_reads_as_it_did():
    x = {"day": "03/04/2030", "body": "My card was lost", "sum": "$5", "store_id": 7, "date": 20300131}
    assert build_extractor({"name": "record", "version": 1}, None).extract(x).rows == [x]


def test_maps_and_lists_are_laid_out_flat():
    items = [{"sku": 4, "price": 2.5}, {"sku": 9, "price": 1, "gift": True}]
    x = {
        "card": {"bank": {"land": "NO"}},
        "tags": ["web", "new"],
        "at": [1, None, 3],
        "items": items,
        "no": [],
    }
    assert features(x) == {
        **{"card.bank.land": "NO", "tags": ("new", "web"), "at[0]": 1, "at[2]": 3},
        **{"items@count": 2, "items.sku": ("4", "9"), "items.price": 3.5, "items.gift": ("true",)},
    }
    with pytest.raises(Rejected, match="twice"):
        features({"a.b": 1, "a": {"b": 2}})


def test_an_ignored_field_within_another_is_neither_read_nor_stored():
    extractor, x = record(**{"who.email": "ignore"}), {"who": [{"email": "a@b", "age": 3}]}
    assert extractor.reduce(x) == {"who": [{"age": 3}]}
    assert extractor.extract(x).rows == [{"who@count": 1, "who.age": 3}]
