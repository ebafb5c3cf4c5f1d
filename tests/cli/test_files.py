# ruff: noqa: F811
import contextlib
import gzip
import json
import os
from pathlib import Path

import pytest

from tests.cli.reading import learn, lessons  # noqa: F401
from tests.client.relay import until

CLEAN = 'size,town,open,label\n1.5,"Oslo, N",true,a\n,Lima,FALSE,b\n'
RECORDS = [({"size": 1.5, "town": "Oslo, N", "open": True}, "a"), ({"town": "Lima", "open": False}, "b")]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", "\n \n,,,\n"),
        CLEAN.replace("\n", ",\n"),
        ' size , town,open ,Label \n 1.5 ,\t"Oslo, N" ,true , a\n , Lima\t,FALSE,b \n',
        'size,town,open,label\n1.5,"Oslo, N",true,a\n\ufeffsize,town,open,label\n,Lima,FALSE,b\n',
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n", 1),
        CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
        "Shops\n\n" + CLEAN,
        "Shops,,,\nTarget,all,,\n,,,\n" + CLEAN,
        "Shops, towns, sizes, and more\n" + CLEAN,
        '"","size","town","open","label"\n"1","1.5","Oslo, N","true","a"\n"2",NA,"Lima","FALSE","b"\n',
        'size,town,open,label\n"1,5","Oslo, N",true,a\n,Lima,FALSE,b\n',
        "size;town;open;label\n1,5;Oslo, N;true;a\n;Lima;FALSE;b\n",
        "sep=;\r\nsize;town;open;label\r\n1.5;Oslo, N;true;a\r\n;Lima;FALSE;b\r\n",
        "Shops, 2030\nsize\ttown\topen\tlabel\n1.5\tOslo, N\ttrue\ta\n\tLima\tFALSE\tb\n",
        "size|town|open|label\n1.5|Oslo, N|true|a\n|Lima|FALSE|b\n",
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_an_untidy_table_reads_like_a_clean_one(learn, lessons, content):
    assert learn(content).stdout == "Learned 2 samples.\n"
    assert lessons() == RECORDS


@pytest.mark.parametrize(
    ("content", "place", "reason", "learned"),
    [
        ("1,a\n2,b\n", "1", "--no-header", 0),
        ("size,kind\n1,a\n", "1", "--label", 0),
        ("Sales\n\nsize,kind\n1,a\n2,b\n", "3", "--label (size, kind)", 0),
        ("a,b,party\ny,n,left\nn,n,right\n", "1", "--label", 0),
        ("shop,sum,kind\nTarget,12,a\n", "1", "--label", 0),
        ("x,y\n1,2\n", "1", "--label", 0),
        ("class,size,label\n1,2,a\n", "1", "--label", 0),
        ("size,size,label\n1,2,a\n", "1, column 2", "two columns", 0),
        ("size,,label\n0,1,a\n", "2, column 2", "--ignore 2", 0),
        ("size,label\n1,a\n".encode("utf-16-le"), "1", "--encoding", 0),
        ("town,label\nLima,a\nMalmö,b\n".encode("latin-1"), "3", "--encoding", 1),
        ("size,label\n1,a\n\n2\n3,a\n", "4, column 2 ('label')", "1 cell but the header has 2", 1),
        ("size,label\n1,a\n2,5,a\n", "3, column 3", "3 cells", 1),
        ("size,label,note\n1,a,\n1,a,\n2,5,a,\n", "4, column 4", "4 cells", 2),
        ('size,label\n1,a\n2,"b\n3,a\n', "3, column 2", "not closed", 1),
        ('town,label\n"two\n\nlines",a\nLima,\n', "5, column 2 ('label')", "label is missing", 1),
        ("size,label\n1,a\n2,NA\n", "3, column 2 ('label')", "missing label", 1),
        ("size,label\n1,a\n-,b\n", "3, column 1 ('size')", "--missing '-'", 1),
        ("size,label\nkg,name\n1,a\n2,b\n", "2, column 1 ('size')", "--text 'size'", 0),
        ("size,label\n$12,a\n12 €,a\n", "3, column 1 ('size')", "one unit", 1),
        ("size,label\n12 kg,a\n", "2, column 1 ('size')", "not a plain number", 0),
        ("size,label\n1,a\n10²,a\n", "3, column 1 ('size')", "not a plain number", 1),
        ('size,label\n"1,234",a\n', "2, column 1 ('size')", "--decimal", 0),
        ("size;label\n1.234;a\n", "2, column 1 ('size')", "--decimal", 0),
        ("size;label\n1,5;a\n2,5;a\n3.5;b\n", "4, column 1 ('size')", "decimal mark", 2),
        ("size,label\n1,a\n2,b\n1e999,a\n3,b\n", "4, column 1 ('size')", "infinity", 2),
    ],
)
def test_a_row_that_is_bad_or_ambiguous_is_refused_with_its_place_and_cure(
    learn, lessons, content, place, reason, learned
):
    error = learn(content, status=1).stderr
    assert f"f.csv, line {place}: " in error
    assert reason in error
    assert f"({learned} sample" in error
    assert len(lessons()) == learned


@pytest.mark.parametrize(
    ("content", "options", "sizes"),
    [
        ("size;label\n1.234,5;a\n1.234;a\n1 234;a\n", [], [1234.5, 1234, 1234]),
        ("size;label\n1,234;a\n", [], [1.234]),
        ("size;label\n1,234;a\n0.5;a\n", [], [1234, 0.5]),
        ("size;label\n1.234;a\n", ["--decimal", "."], [1.234]),
        ("size;label\n1.234;a\n", ["--decimal", ","], [1234]),
        ("size\tlabel\n1,234\ta\n2,5\ta\n", [], [1.234, 2.5]),
        ('size,label\n"1,234.5",a\n"1,234",a\n1.234,a\n', [], [1234.5, 1234, 1.234]),
        ("size,label\n−3,a\n１２,a\n+.5E1,a\n", [], [-3, 12, 5]),
        ("size,label\n?,a\nNA,a\n-99,a\n2,a\n", ["--missing", "-99"], [None, None, None, 2]),
    ],
)
def test_numbers_are_read_as_their_file_writes_them(learn, lessons, content, options, sizes):
    learn(content, *options)
    assert [x.get("size") for x, _ in lessons()] == sizes


def test_a_column_of_text_keeps_cells_that_look_like_numbers_or_gaps(learn, lessons):
    assert "as text" in learn("code,label\n7,a\nNA,a\nB2,a\nC3,b\n").stderr
    assert [x["code"] for x, _ in lessons()] == ["'7", "NA", "B2", "C3"]


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ("size,label\n1,large\n2,Large.\n", "'Large.' and 'large' are learned as two labels"),
        ("town,size,label\nLima,1,a\nTotal,1,1\n", "leaving out line 3 as the totals"),
        ("size,label\n", "only a header"),
        ("Shops\nsize,label\n1,a\n", "passing over 1 line above the header"),
        ("size,label\n1,a\n2,A\n", None),
    ],
)
def test_what_may_not_be_meant_is_pointed_out(learn, content, doubt):
    notes = learn(content).stderr
    assert doubt in notes if doubt else not notes


def test_later_files_follow_the_models_spelling_of_fields_and_their_kinds(learn, lessons):
    learn("Zip Code,size,label\n007,1,1\n", "--text", "zip code")
    learn(" SIZE ,zip_code,LABEL\n2,12,1.0\n")
    learn('{"x": {"ZIP CODE": "13", "Size": "3"}, "y": "1"}', name="f.jsonl")
    assert lessons()[1:] == [({"size": 2, "Zip Code": "012"}, 1), ({"Zip Code": "13", "size": 3}, 1)]


def test_the_case_of_the_header_does_not_change_the_model(onlearn, client):
    rows = "".join(f"{n % 7},{'xyz'[n % 3]},{'ab'[n % 7 + n % 3 > 4]}\n" for n in range(60))
    Path("clean.csv").write_text(f"size,town,label\n{rows}")
    Path("loud.csv").write_text(f"SIZE, Town ,LABEL\n{rows}")
    for name in ("clean", "loud"):
        client.create(name, "record", "widrow_hoff")
        onlearn("learn", name, f"{name}.csv")
    assert onlearn.json("predict", "loud", "clean.csv") == onlearn.json("predict", "clean", "clean.csv")


@pytest.mark.parametrize("extractor", ["record", "vector"])
@pytest.mark.parametrize(
    "content",
    ["p,q\n1.5,0\n0,1.5\n", "New rows\n\np;q\n1,5;0\n0;1,5\n", "New rows,\np,q\n1.5,0\n0,1.5\n"],
)
def test_predict_finds_a_header_that_has_no_label(learn, onlearn, extractor, content):
    learn("p,q,label\n" + "1.5,0,a\n0,1.5,b\n" * 20, extractor=extractor)
    Path("g.csv").write_text(content)
    assert onlearn("predict", "m", "g.csv").stdout == "a\nb\n"


def test_a_table_without_a_header_ends_in_its_label(learn, lessons):
    learn("1,2,a\n3,4,b\n", "--no-header", extractor="vector")
    learn("c,5,6\n", "--no-header", "--label", "1")
    assert lessons() == [([1, 2], "a"), ([3, 4], "b"), ([5, 6], "c")]


def test_quotes_between_tabs_never_swallow_rows(learn, lessons):
    content = 'label\tbody\na\t"Hi, he said\nb\t"so" what\na\tsix feet 2"\nb\t"two\nlines"\na\t"a ""b"""\n'
    learn(content, extractor="text", name="f.tsv")
    assert [x for x, _ in lessons()] == ['"Hi, he said', '"so" what', 'six feet 2"', "two\nlines", 'a "b"']


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_can_be_named(learn, lessons, encoding):
    learn("town\tlabel\r\nMalmö\té\r\n".encode(encoding), "--encoding", encoding)
    assert lessons() == [({"town": "Malmö"}, "é")]


def test_spaces_commas_and_quotes_inside_a_quoted_cell_are_kept(learn, lessons):
    learn('body,label\n"say ""hi"" , ""ho"" \n, ""ha"" ,x",a\n', extractor="text")
    assert lessons() == [('say "hi" , "ho" \n, "ha" ,x', "a")]


def test_options_settle_what_a_table_leaves_open(learn, onlearn):
    content = "key,zip,size,kind\nk1,007,NA,a\nk2,AB1,2,b\n"
    options = ["--label", "kind", "--id", "key", "--text", "zip", "--missing", "NA", "--user", "ann"]
    learn(content, *options)
    assert [(row["id"], row["user"], row["x"]) for row in onlearn.json("history", "m")] == [
        ("k1", "ann", {"zip": "007"}),
        ("k2", "ann", {"zip": "AB1", "size": 2}),
    ]
    assert "0 samples, and passed over 2 duplicates" in learn(content, *options).stdout


def test_fields_that_the_model_declares_are_read_its_way(learn, lessons):
    learn("zip,y\n007,a\nAB1,b\n", extractor={"name": "record", "fields": {"zip": "category"}})
    assert lessons() == [({"zip": "007"}, "a"), ({"zip": "AB1"}, "b")]


def test_vectors_keep_the_first_files_column_order(learn, lessons):
    Path("g.csv").write_text("label,q,p\nb,4,3\n")
    learn("p,q,label\n1,,a\n", "g.csv", extractor="vector")
    assert lessons() == [([1, None], "a"), ([3, 4], "b")]
    assert "extractor record" in learn("p,q,label\n1,red,a\n", status=1).stderr


def test_a_later_command_follows_the_names_of_a_vectors_first_table(learn, lessons):
    for table in ("p,q,label\n1,2,a\n", "label, Q ,P\na,2,1\n", "p,renamed,label\n1,2,a\n"):
        learn(table, extractor="vector")
    assert "columns differ" in learn("renamed,p,label\n2,1,a\n", status=1).stderr
    assert lessons() == [([1, 2], "a")] * 3


def test_columns_that_a_vector_learned_unnamed_in_another_order_are_pointed_out(learn):
    rows = [(n, 1000 + n) for n in range(9)]
    unnamed = "".join(f"{age},{rent},a\n" for age, rent in rows)
    learn(unnamed, "--no-header", extractor="vector")
    assert not learn(unnamed, "--no-header").stderr
    swapped = "rent,age,label\n" + "".join(f"{rent},{age},a\n" for age, rent in rows)
    assert "column 1 ('rent') and column 2 ('age') seem to be out of the order" in learn(swapped).stderr


def test_a_text_model_takes_one_column_and_as_labels_every_row(learn, lessons):
    learn('body\r\n"two\r\nlines"\r\n42\r\n', "--as", "note", extractor="text")
    assert lessons() == [("two\nlines", "note"), ("42", "note")]


@pytest.mark.parametrize(("first", "expected"), [(None, 1), ("a", "1"), (7, 1), (False, True)])
def test_a_label_takes_the_type_of_the_models_labels(learn, client, lessons, first, expected):
    client.create("m", "vector", "widrow_hoff")
    if first is not None:
        client.learn("m", [0], first)
    learn("p,label\n1,1\n")
    learn("p\n1\n", "--as", "1")
    assert [repr(y) for _, y in lessons()[-2:]] == [repr(expected)] * 2


def test_the_first_labels_type_can_be_chosen(learn, lessons):
    learn("p,label\n1,3\n1,4.0\n", "--label-type", "integer")
    assert [repr(y) for _, y in lessons()] == ["3", "4"]
    assert (
        "line 2, column 2 ('label'): '4.5' cannot be the label" in learn("p,label\n1,4.5\n", status=1).stderr
    )


def test_regression_reads_and_prints_numbers(learn, onlearn, client):
    client.create("m", "vector", "widrow_hoff", task="regress")
    learn("p,target\n" + "1,2.5\n3,7.5\n" * 100)
    assert [float(line) for line in onlearn("predict", "m", "f.csv").stdout.split()[:2]] == pytest.approx(
        [2.5, 7.5], abs=0.5
    )
    assert onlearn.json("predict", "m", "f.csv")[0].keys() == {"value"}


def test_json_lines_carry_ids_weights_users_and_bytes(learn, onlearn):
    first = {
        "x": {"base64": "U3ViamVjdDogaGkKCmhp"},
        "y": True,
        "id": 7,
        "weight": 2,
        "user": "ann",
        "note": 1,
    }
    content = f'\ufeff{json.dumps(first)}\r\n\r\n {{"x": "Subject: ho", "y": false}} '
    learn(content, "--user", "bob", extractor="mail", name="rows")
    rows = onlearn.json("history", "m")
    assert [(row["id"], row["user"], row["y"]) for row in rows] == [("7", "ann", True), (None, "bob", False)]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ('{"x": [1], "y": "a"', "not JSON"),
        ('[[1], "a"]', 'no "x"'),
        ('[{"x": [1], "y": "a"}]', "jq -c"),
        ('{"x": [1], "kind": "a"}', "no label"),
        ('{"x": ["one"], "y": "a"}', "x[0]: 'one' is not a number"),
        ('{"x": [1], "y": "a", "y": "b"}', "twice"),
        ('{"x": [1], "y": "a", "weight": "2"}', "weight"),
        ('{"x": [1], "y": "a", "id": ""}', "id"),
        ('{"x": [1], "y": "a", "user": ""}', "user"),
        ('{"x": [1], "y": 2}', "label"),
        ('{"x": [1, 2], "y": "a"}', "2"),
        ('{"x": [100000000000000000000], "y": "a"}', "64 bits"),
        ("[" * 100_000, "nested"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_json_line_is_named_with_all_before_it_learned(learn, client, row, reason):
    good = '{"x": [1], "y": "a"}\n'
    Path("second.jsonl").write_text(f"{good}\n{row}\n{good}")
    error = learn(good * 4100, "second.jsonl", extractor="vector", name="first.jsonl", status=1).stderr
    assert "second.jsonl, line 3" in error
    assert reason in error.partition("line 3")[2]
    assert "4,101 samples learned before it" in error
    assert client.describe("m")["learned"] == 4101


def test_predict_prints_a_line_per_row_and_leaves_the_label_out(learn, onlearn):
    learn("p,q,label\n" + "1,0,a\n0,1,b\n" * 20, extractor="vector")
    result = onlearn("predict", "m", "f.csv")
    assert result.stdout == "a\nb\n" * 20
    assert "leaving out column 'label'" in result.stderr
    Path("g.csv").write_text("p,q\n1,0\n")
    assert onlearn("predict", "m", "g.csv", "--among", "b").stdout == "b\n"
    cells = onlearn(
        "predict", "m", "g.csv", "--top", "2", "--losses", '[["go", "b", 1], ["stop", "a", 1]]'
    ).stdout
    assert [cell.partition("=")[0] for cell in cells.split("\t")] == ["a", "go", "a", "b"]
    assert [label for label, _ in onlearn.json("predict", "m", "g.csv")[0]["scores"]] == ["a", "b"]


def test_rows_from_a_quiet_pipe_are_not_kept_waiting(onlearn, client, taught):
    with onlearn.start("learn", "m", "-", bufsize=0) as process:
        process.stdin.write(b"p,q,label\n1,0,1\n")
        until(lambda: client.describe("m")["learned"] == 5)
        assert process.communicate(b"0,1,2\n") == (b"Learned 2 samples.\n", b"")
    with onlearn.start("predict", "m", "-", bufsize=0) as process:
        for label in (1, 2):
            process.stdin.write(b'{"x": [1, 0]}\n' if label == 1 else b'{"x": [0, 1]}\n')
            assert process.stdout.readline() == b"%d\n" % label


def test_a_daemon_that_vanishes_mid_stream_gives_status_75_and_the_place(
    onlearn, onlearn_daemon, client, taught
):
    with onlearn.start("predict", "m", "-", "--wait", "1", bufsize=0) as process:
        process.stdin.write(b'{"x": [1, 0]}\n')
        process.stdout.readline()
        onlearn_daemon.kill()
        error = process.communicate(b'{"x": [1, 0]}\n')[1]
    onlearn_daemon.start()
    assert process.returncode == 75
    assert b"standard input, line 2: no daemon" in error


def test_a_reader_that_leaves_early_causes_no_traceback(onlearn, taught):
    Path("f.csv").write_text("p,q\n1,0\n")
    with onlearn.start("predict", "m", "f.csv") as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_terminal_shows_progress_apart_from_the_result(onlearn, taught, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    Path("f.csv").write_text("p,q,label\n1,0,1\n")
    screen, terminal = os.openpty()
    shown = b""
    with (
        os.fdopen(screen, "rb", 0) as display,
        onlearn.start("learn", "m", "f.csv", stderr=terminal) as process,
    ):
        os.close(terminal)
        with contextlib.suppress(OSError):
            while more := display.read(4096):
                shown += more
        assert process.stdout.read() == b"Learned 1 sample.\n"
    assert b"100%" in shown
