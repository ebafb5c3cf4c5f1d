"""What reports, spreadsheets and pandas add to a table, or take from it, when they save it."""

import csv
import json
import re
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest

import onlearn.io
from onlearn.client.frames import SampleTable, Shape
from onlearn.io.cells import defused, restored
from onlearn.protocol.errors import Invalid

SALES = "shop,n,label\na,1,0\na,2,1\nb,4,1\nb,8,1\n"


@pytest.fixture
def read(tmp_path):
    def read(content, *schema, **options):
        path = tmp_path / "table"
        path.write_text(content) if isinstance(content, str) else content(path)
        return list(onlearn.io.read(path, *schema, **options))

    return read


def column(read, name, cells, **options):
    rows = "".join(f"{cell},a,0\n" for cell in cells)
    return [sample.x.get(name) for sample in read(f"{name},shop,label\n{rows}", **options)]


@pytest.mark.parametrize(
    "report",
    [
        SALES + "Total,15,3\nAverage,3.75,0.75\n",
        SALES + "Total,15,3\n\nExported on Monday\n",
        SALES + ",15,3\n",
        SALES.replace("b,4", "a Total,3,1\nb,4") + "b Total,12,2\nGrand Total,15,3\n",
        SALES.replace("b,4", "Subtotal,3,0.5\nb,4") + "Subtotal,12,1\nTotal,15,3\n",
    ],
)
def test_a_reports_own_rows_are_left_out_with_a_note(read, report):
    notes = []
    assert read(report, warn=notes.append) == read(SALES)
    assert len(notes) == len(report.replace("\n\n", "\n").splitlines()) - 5


@pytest.mark.parametrize("row", ["Average,3,1", ",14,3", ",15,1", "Cholesterol Total,3,1"])
def test_a_sample_that_resembles_them_stays(read, row):
    assert len(read(f"{SALES}{row}\n")) == 5


def test_a_vector_leaves_out_subtotals_in_blocks_too(read):
    rows = "a,1,0\n" * 20_000
    content = f"shop,n,label\n{rows}a Total,20000,0\n{rows}Grand Total,40000,0\n"
    assert len(read(content, onlearn.io.Schema("vector"), ignore="shop")) == 40_000


@pytest.mark.parametrize("name", ["revenue_to_date", "Year to date sales"])
def test_a_running_sum_is_no_date(read, name):
    assert column(read, name, [45000, 12]) == [45000, 12]
    assert column(read, "valid_to_date", [47514]) == column(read, "to_date", [47514]) == ["2030-01-31"]


def test_months_as_a_spreadsheet_shows_them_are_dates_and_days_of_no_year_are_not(read):
    assert column(read, "m", ["Nov-29", "Dec-29", "Jan-30"]) == ["2029-11-01", "2029-12-01", "2030-01-01"]
    assert column(read, "m", days := ["Jan-30", "Jan-31", "Feb-01"]) == days


def test_dates_that_may_begin_with_a_short_year_are_refused(read):
    with pytest.raises(Invalid, match="may begin with the year"):
        column(read, "d", cells := ["24-01-15", "24-01-16", "24-02-28"])
    assert column(read, "d", cells, dates="day-first")[0] == "2015-01-24"
    assert column(read, "d", ["15-01-24", "16-01-24", "28-02-24"])[0] == "2024-01-15"


def test_ids_and_codes_that_pandas_made_floats_are_the_same_as_before(read):
    assert column(read, "store_id", ["7.0", "", "8.0"]) == ["7", None, "8"]
    assert [each.id for each in read("txn,n,label\n17.0,1,a\n18.0,1,a\n", id="txn")] == ["17", "18"]
    assert [each.id for each in read("txn,n,label\n1.0,1,a\n1.1,1,a\n", id="txn")] == ["1.0", "1.1"]


@pytest.mark.parametrize("sample_type", ["record", "vector"])
def test_an_id_that_a_spreadsheet_rounded_is_refused(read, sample_type):
    with pytest.raises(Invalid, match=r"line 2, column 1.*rounded the id"):
        read("txn,n,label\n" + "4.11111E+15,1,a\n" * 20_000, onlearn.io.Schema(sample_type), id="txn")


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
@pytest.mark.parametrize("index", [pd.date_range, pd.period_range])
def test_an_unnamed_index_of_dates_is_a_field(read, save, index):
    frame = pd.DataFrame({"label": [3, 4]}, index("2030-01-31", periods=2, freq="D"))
    assert [each.x for each in read(getattr(frame, save))] == [
        {"index": "2030-01-31"},
        {"index": "2030-02-01"},
    ]


def test_any_other_unnamed_index_of_parquet_is_left_out(read):
    frame = pd.DataFrame({"tags": [["a"], ["b"], ["a"]], "label": [0, 1, 0]}, [5, 9, 5])
    assert read(frame.to_parquet)[0].x == {"tags": ["a"]}
    assert read(frame.to_parquet, id="__index_level_0__")[1].id == "9"


def test_parquets_periods_are_their_first_moments_with_or_without_pandas(read, tmp_path):
    periods = {
        each: pd.Period("2030-05-15 07:30", each) for each in ("Y", "Q", "M", "W", "W-WED", "h", "min")
    }
    frame = pd.DataFrame({name: [period, None] for name, period in periods.items()}).assign(label=0)
    first, second = read(frame.to_parquet)
    assert {name: pd.Timestamp(at) for name, at in first.x.items()} == {
        name: period.start_time for name, period in periods.items()
    }
    assert second.x == {}
    program = "import sys, onlearn.io; print(next(onlearn.io.read(sys.argv[1])).x)"
    assert (
        subprocess.check_output([sys.executable, "-c", program, tmp_path / "table"], text=True)
        == f"{first.x}\n"
    )


@pytest.mark.parametrize("text", ["a;=1+1", "a\t@b", "=a;-1", 'a;"=1"', "a;'=1", "a\n+1", "a;b's"])
def test_no_formula_appears_where_a_spreadsheet_splits_at_another_separator(text):
    for separator in ";\t":
        cells = [cell for row in csv.reader(defused(text).splitlines(), delimiter=separator) for cell in row]
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert restored(defused(text)) == text


@pytest.mark.parametrize(("learned", "expected"), [(["02134", "10001"], "02134"), (["7", "10001"], "2134")])
def test_a_code_gets_back_the_zeros_with_which_the_model_learned_it(read, learned, expected):
    schema = onlearn.io.Schema(fetch_recent=lambda: [{"zip": code} for code in learned])
    assert [each.x["zip"] for each in read("zip,label\n2134,a\n2134.0,a\n", schema)] == [expected] * 2


def test_json_rows_may_each_leave_fields_out_or_nest_them(read):
    schema = onlearn.io.Schema(fetch_recent=lambda: [{"a": 1, "b": 2, "card.kind": "debit"}])
    xs = [{"a": 1}, {"b": 2}, {"card": {"kind": "credit"}}]
    for some in (xs, [xs[0] | xs[2]]):
        lines = "".join(json.dumps({"txn": txn, "label": 0, **x}) + "\n" for txn, x in enumerate(some))
        assert [each.x for each in read(lines, schema, id="txn")] == some


def test_ids_that_are_dates_are_a_field_in_json_as_in_a_table(read):
    line = '{"day": "2030-01-31", "offer": true, "label": 3}'
    assert read(line, id="day") == read("day,offer,label\n2030-01-31,true,3\n", id="day")
    assert read(line, id="day")[0].x == {"day": "2030-01-31", "offer": True}


def workbook(*rows, saved=b"<v />", kind=b""):
    """With `saved` as the value of each formula."""

    def write(path):
        book = openpyxl.Workbook()
        book.active.sheet_state, sheet = "hidden", book.create_sheet("Sales")
        for row in (["shop", "n", "label"], ["a", 1, 0], *rows):
            sheet.append(row)
        book.active = sheet
        book.save(plain := path.with_suffix(".xlsx"))
        with zipfile.ZipFile(plain) as parts, zipfile.ZipFile(path, "w") as changed:
            for name in parts.namelist():
                xml = re.sub(rb"><f>(.*?)</f><v ?(/>|></v>)", kind + rb"><f>\1</f>" + saved, parts.read(name))
                changed.writestr(name, xml)

    return write


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_a_formula_without_a_saved_value_is_refused_if_it_would_be_read(read):
    row = ["b", "=B2*2", 1]
    for saved in (b"<v />", b""):
        with pytest.raises(Invalid, match="cell B3 has no saved value"):
            read(workbook(row, saved=saved))
    assert read(workbook(row, saved=b"<v>2</v>"))[1].x == {"shop": "b", "n": 2}
    assert read(workbook(row, kind=b' t="str"'))[1].x == {"shop": "b"}
    assert read(workbook(row), ignore="n")[1].x == {"shop": "b"}
    assert len(read(workbook(["Total", "=SUM(B2:B2)"]))) == 1


@pytest.mark.parametrize("more", [{}, {"tags": [["a"]] * 3}])
def test_parquets_categories_are_those_of_the_dataframe(read, more):
    columns = {"shop": [3, 12, 3], "gap": [1, None, 2], "size": [1.5, 2, 2], "code": ["7", "8", "7"]}
    frame = pd.DataFrame({**columns, "label": [0, 1, 0]}).astype("category").assign(n=[3, 12, 3], **more)
    rows = SampleTable(frame, Shape("record"), "label").rows(0, 3)
    assert rows.xs[1]["shop"] == "12"

    def filled(x):
        return {name: value for name, value in x.items() if value is not None}

    assert [(filled(each.x), each.y) for each in read(frame.to_parquet)] == list(
        zip(map(filled, rows.xs), rows.ys, strict=True)
    )
    learned = onlearn.io.Schema(fetch_recent=lambda: [{"shop": 5}])
    assert read(frame.to_parquet, learned)[1].x["shop"] == 12


def test_durations_are_seconds(read):
    cells = ["01:00:30", "25:10:00", "NA", "-0:00:01.5", "2 days 00:00:01", "-1 days +23:00:00"]
    seconds = [3630, 90_600, None, -1.5, 172_801, -3600]
    assert column(read, "wait", cells) == seconds
    lines = "".join(json.dumps({"wait": cell, "label": 0}) + "\n" for cell in cells)
    assert [each.x["wait"] for each in read(lines)] == seconds
    assert column(read, "wait", cells[:1]) == seconds[:1]
    assert read("wait,label\n01:00:30,0\n", onlearn.io.Schema(fields={"wait": "number"}))[0].x == {
        "wait": 3630
    }


@pytest.mark.parametrize("row", ["{},0\n", '{{"time": "{}", "label": 0}}\n'])
def test_short_durations_are_not_taken_for_times_of_day(read, row):
    def times(cells, *schema):
        header = "time,label\n" * row.startswith("{}")
        return [each.x["time"] for each in read(header + "".join(map(row.format, cells)), *schema)]

    assert times(["12:00:00"] * 1500 + ["25:00:00"])[::1500] == [43_200, 90_000]
    assert times(["3:25", "45:10", "1:02:10"]) == [205, 2710, 3730]
    early = ["00:45:10", "02:10:00", "09:00:00"]
    with pytest.raises(Invalid, match=r"'time'.*may be durations or times of day"):
        times(early)
    assert times(early, onlearn.io.Schema(fields={"time": "date"})) == early
    assert times([*early, "14:05:00", "17:30:00"])[:3] == early
    assert column(read, "start_time", early) == early


def test_a_moments_offset_is_kept(read):
    frame = pd.DataFrame(
        {"at": pd.date_range("2030-01-31", periods=2, freq="12h", tz="Asia/Tokyo"), "label": 0}
    )
    for write in (frame.to_parquet, frame.assign(tags=[[1], [2]]).to_parquet, frame.to_csv):
        assert [each.x["at"] for each in read(write)] == [f"2030-01-31T{h}:00:00+09:00" for h in ("00", "12")]


@pytest.mark.parametrize("schema", [{"fields": {"wait": "date"}}, {"sample_type": "vector"}])
def test_a_duration_that_cannot_be_read_is_called_one(read, schema):
    with pytest.raises(Invalid, match="'25:10:00' is a duration"):
        read("wait,label\n25:10:00,0\n", onlearn.io.Schema(**schema))
