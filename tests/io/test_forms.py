"""One small table, in the forms in which people save it. Each reads as the clean one, or says why not."""

import bz2
import csv
import gzip
import io
import json
import zipfile
from datetime import date, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pytest

import onlearn.io
from onlearn.protocol.errors import Invalid

NAMES = ["day", "amount", "share", "zip", "town", "label"]
ROWS = [
    [date(2030, 1, 3), 23.92, 0.1, "02134", "New York", 0],
    [date(2030, 1, 31), 1714.66, 0.075, "10115", "Malmö", 1],
    [date(2030, 2, 1), -3.0, None, "02134", "Lima", 0],
    [date(2030, 2, 2), 5.5, 0.5, "90210", "Lima", 1],
    [date(2030, 3, 4), 12.0, 1.0, "10115", "New York", 0],
]
EXPECTED = [
    ({name: cell for name, cell in zip(NAMES, [str(day), *rest], strict=False) if cell is not None}, label)
    for day, *rest, label in ROWS
]


def table(separator=",", quoting=csv.QUOTE_MINIMAL, gap="", first=None, **writers):
    text = io.StringIO()
    rows = [
        [gap if cell is None else writers.get(name, str)(cell) for name, cell in zip(NAMES, row, strict=True)]
        for row in ROWS
    ]
    rows = (
        [[first, *NAMES], *([n, *row] for n, row in enumerate(rows))] if first is not None else [NAMES, *rows]
    )
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    return text.getvalue()


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(".,", ",."))


def days(spelling):
    return table(day=lambda day: day.strftime(spelling))


def workbook(above=(), below=(), rows=ROWS, other_sheet=False):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (*above, NAMES, *rows, *below):
        book.active.append(row)
    if other_sheet:
        book.create_sheet("Empty", 0)
        book.create_sheet("Notes").append(["nothing", "here"])
    book.save(file)
    return file.getvalue()


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def zipped(text):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", text)
    return file.getvalue()


CLEAN = table()
HEAD, BODY = CLEAN.split("\n", 1)
PANDAS = pd.DataFrame(ROWS, columns=NAMES).astype({"day": "datetime64[ns]", "town": "category"})
POLARS = pl.DataFrame(ROWS, NAMES, orient="row")
SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "separator at the ends": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "non-breaking spaces": CLEAN.replace(",", "\xa0,\xa0").replace("New Y", "New\xa0Y"),
    "zero-width spaces": table(amount="\u200b{}".format, town="{}\u200b".format),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "tabs": table("\t"),
    "bars": table("|"),
    "semicolons": table(";", amount=german, share=lambda share: str(share).replace(".", ",")),
    "sep line": "sep=;\n" + table(";"),
    "title": "Payments, 2030\n\n" + CLEAN,
    "comments above": "# exported\n# by hand\n" + CLEAN,
    "header again": CLEAN.replace("\n2030-02-01", f"\n{HEAD}\n2030-02-01"),
    "UTF-16": table("\t").encode("utf-16"),
    "decomposed letters": CLEAN.replace("ö", "o\u0308"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    **{
        f"rows numbered as {name!r}": table(first=name)
        for name in ("", "id", "Unnamed: 0", "#", "Row", "index")
    },
    "dollars": table(amount=lambda amount: f"{'-' * (amount < 0)}${abs(amount):,.2f}"),
    "euros": table(
        ";", amount=lambda amount: f"{german(amount)}\xa0€", share=lambda s: f"{german(100 * s)} %"
    ),
    "euros between commas": table(amount=lambda amount: f"{german(amount)} €"),
    "currency code": table(amount="USD {:.2f}".format),
    "accounting": table(amount=lambda amount: f" $ ({-amount:.2f})" if amount < 0 else f" $ {amount:,.2f} "),
    "parentheses": CLEAN.replace("-3.0", "(3)"),
    "minus behind": CLEAN.replace("-3.0", "3.00-"),
    "true minus": CLEAN.replace("-3.0", "−3"),
    "Swiss thousands": CLEAN.replace("1714", "1'714"),
    "narrow thousands": CLEAN.replace("1714", "1\u202f714"),
    "exponents": table(amount="{:.5E}".format),
    "apostrophes": table(amount="'{}".format),
    "percent": table(share="{:.1%}".format),
    **{f"gap as {gap}": table(gap=gap) for gap in ("#DIV/0!", "#N/A", "#VALUE!", "NA", "NULL", "nan", "?")},
    "postcode as a formula": table(zip='="{}"'.format),
    "total": CLEAN + "Total,1752.08,,,,2\n",
    "short total": CLEAN + "\nGrand Total,1752.08\n",
    "total further in": CLEAN + ",,,,Total:,2\n",
    "labels as floats": table(label="{:.1f}".format),
    **{
        f"days as {spelling}": days(spelling)
        for spelling in (
            *(
                "%d/%m/%Y",
                "%m/%d/%Y",
                "%-m/%-d/%y",
                "%d.%m.%Y",
                "%d.%m.%y",
                "%d-%b-%y",
                "%B %-d, %Y",
                "%Y%m%d",
            ),
            *("%Y/%m/%d", "%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00.000Z", "%m/%d/%Y 12:00 AM"),
        )
    },
    "days counted as by a spreadsheet": table(day=lambda day: (day - date(1899, 12, 30)).days).replace(
        "day", "Date"
    ),
    "workbook": workbook(),
    "workbook with title and total": workbook([["Payments"], []], [["Total", 1752.08]]),
    "workbook with more sheets": workbook(other_sheet=True),
    "workbook with an error": workbook(rows=[["#DIV/0!" if c is None else c for c in row] for row in ROWS]),
    "workbook with a price as text": workbook(
        rows=[["1.714,66 €" if c == 1714.66 else c for c in row] for row in ROWS]
    ),
    "CSV of pandas": PANDAS.to_csv(),
    "Parquet of pandas": PANDAS.set_axis([5, 6, 7, 8, 10]).to_parquet(),
    "Parquet of polars": parquet(POLARS.cast({"amount": pl.Decimal(9, 2), "town": pl.Categorical})),
    "JSON Lines of pandas": PANDAS.to_json(orient="records", lines=True, date_format="iso"),
}
REFUSED = {
    "empty": ("", "empty"),
    "only blanks": ("\ufeff \n\n", "empty"),
    "only separators": (",,,\n,,,\n", "empty"),
    "Windows' encoding": (CLEAN.encode("cp1252"), "encoding"),
    "no header": (BODY, "no_header"),
    "a row of units": (f"{HEAD}\n,USD,%,,,\n{BODY}", "line 2, column 2.*not a number"),
    "a note below": (CLEAN + "Source: the till\n", "line 7.*remove notes"),
    "dashes for gaps": (table(gap="-"), "missing='-'"),
    "units in the cells": (table(amount="{} kg".format), "not a plain number"),
    "two currencies": (table(amount=lambda amount: f"{'$£'[amount < 0]}{amount}"), "line 4.*one unit"),
    "bare decimal commas": (table(amount=lambda a: str(a).replace(".", ",")).replace('"', ""), "7 cells"),
    "a column too narrow": (CLEAN.replace("1714.66", "#####"), "line 3.*not a number"),
    "days in doubt": (days("%d/%m/%Y").replace("31/01", "11/01"), "column 1.*dates='day-first'"),
    "days both ways round": (days("%d/%m/%Y").replace("01/02", "02/13"), "all dates alike"),
    "a day that never was": (CLEAN.replace("02-02", "02-30"), "line 5.*does not exist"),
    "one JSON list": (PANDAS.to_json(orient="records", date_format="iso"), "jq -c"),
    "zip": (zipped(CLEAN), "unpack"),
    "bzip2": (bz2.compress(CLEAN.encode()), "unpack"),
    "half a workbook": (workbook()[:2000], "damaged"),
    "half a Parquet file": (parquet(POLARS)[:300], "Parquet file cannot be read"),
    "an empty workbook": (lambda: openpyxl.Workbook().save(file := io.BytesIO()) or file.getvalue(), "empty"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, *schema, **options):
        content = content() if callable(content) else content
        (tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(onlearn.io.read(tmp_path / "table", *schema, **options))

    return read


@pytest.mark.parametrize("form", SAME)
def test_it_reads_as_the_clean_file(read, form):
    samples = [
        ({n.replace("Date", "day"): v for n, v in s.x.items() if v is not None}, s.y)
        for s in read(SAME[form])
    ]
    assert repr(samples) == repr(EXPECTED)


@pytest.mark.parametrize("form", REFUSED)
def test_it_is_refused_with_the_cause(read, form):
    with pytest.raises(Invalid, match=REFUSED[form][1]):
        read(REFUSED[form][0])


@pytest.mark.parametrize("row", ["{},{}\n", '{{"day": "{}", "label": "{}"}}\n'])
def test_a_date_far_down_settles_the_order_and_so_does_the_flag(read, row):
    early = "day,label\n" * (row[1] == "}") + row.format("03/04/2030", "a") * 3000
    assert read(early + row.format("04/13/2030", "b"))[0].x == {"day": "2030-03-04"}
    assert read(early, dates="day-first")[0].x == {"day": "2030-04-03"}


@pytest.mark.parametrize("head", ["n,label\n", "label,n\n", '"n","label"\n'])
@pytest.mark.parametrize(("last", "first"), [("2", 1), ("A", "1"), ("02", "1"), ("2.5", "1"), ("true", "1")])
def test_labels_are_integers_only_if_all_in_the_file_are(read, head, last, first):
    rows = [("7", "1")] * 2500 + [("7", last)] + [("7", "0")] * 1200
    lines = (
        ",".join(f'"{c}"' if '"' in head else c for c in row[:: -1 if head[0] == "l" else 1]) for row in rows
    )
    assert repr(read(head + "\n".join(lines))[0].y) == repr(first)


def test_true_and_false_are_booleans_and_a_type_that_is_named_wins(read):
    assert [s.y for s in read("n,label\n1,TRUE\n2,false\n")] == [True, False]
    assert read("n,label\n1,1\n", onlearn.io.Schema(label_type=str))[0].y == "1"
    assert read("n,label\n1,1\n", text="label")[0].y == "1"
    assert read('{"n": 1, "label": "1"}')[0].y == "1"


def test_quantities_that_look_like_codes_or_dates_stay_numbers(read):
    rows = "".join(f"{t},0{t},{45000 + t},{20300100 + 7 * t},1.2.{10 + t},{t % 2},a\n" for t in range(1, 7))
    assert read(f"t,hour,salary,people,version,store_id,label\n{rows}")[0].x == {
        **{"t": 1, "hour": 1, "salary": 45001, "people": 20300107},
        **{"version": "1.2.11", "store_id": "1"},
    }


def test_a_shop_called_total_is_no_row_of_totals(read):
    assert len(read("brand,litres,label\nTotal,30,a\nShell,20,b\nTotal,45,a\n")) == 3
    assert len(read("body,label\nsum,a\n", onlearn.io.Schema("text"))) == 1


def test_a_vector_leaves_out_row_ids_and_totals_in_blocks_too(read):
    rows = "".join(f"{n},{n % 7},{n % 2}\n" for n in range(5000))
    samples = read(f"id,p,label\n{rows}Total,14995,2500\n", onlearn.io.Schema("vector"))
    assert (len(samples), samples[-1][:2]) == (5000, ([1], 1))


def test_a_sheet_can_be_named(read):
    with pytest.raises(Invalid, match="did you mean 'Sheet'"):
        read(workbook(other_sheet=True), sheet="Shet")
    assert read(workbook(other_sheet=True), sheet="Notes", labelled=False) == []


def test_nested_values_pass_through_json_lines_and_parquet(read):
    row = {"card": {"country": "NO"}, "tags": ["new", "web"], "label": 1}
    frame = pl.DataFrame([row | {"wait": timedelta(minutes=1), "sum": Decimal("1.50")}])
    expected = {"card": {"country": "NO"}, "tags": ["new", "web"]}
    assert read(json.dumps(row))[0][:2] == (expected, 1)
    assert read(parquet(frame))[0][:2] == (expected | {"wait": 60, "sum": 1.5}, 1)
