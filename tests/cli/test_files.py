import contextlib
import json
import os
from pathlib import Path

import pytest

from tests.client.relay import until

CLEAN = 'size,town,open,label\n1.5,"Oslo, N",true,a\n,Lima,FALSE,b\n'
RECORDS = [({"size": 1.5, "town": "Oslo, N", "open": True}, "a"), ({"town": "Lima", "open": False}, "b")]


@pytest.fixture
def learn(onlearn, client):
    """Teaches a file to the model "m", which is made if need be."""

    def learn(content, *options, extractor="record", name="f.csv", status=0):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        if not client.models()["models"]:
            client.create("m", extractor, "widrow_hoff")
        return onlearn("learn", "m", name, *options, status=status)

    return learn


@pytest.fixture
def lessons(onlearn):
    return lambda: [(row["x"], row["y"]) for row in onlearn.json("history", "m")]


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
    ],
)
def test_an_untidy_table_reads_like_a_clean_one(learn, lessons, content):
    assert learn(content).stdout == "Learned 2 samples.\n"
    assert lessons() == RECORDS


@pytest.mark.parametrize(
    ("content", "line", "reason", "learned"),
    [
        ("size;label\n1,5;a\n", 1, "semicolons", 0),
        ("size\tlabel\n1\ta\n", 1, "tabs", 0),
        ("Sales\nsize,label\n1,a\n", 1, "no title", 0),
        ("Sales,\nsize,label\n1,a\n", 1, "no title", 0),
        ("1,a\n2,b\n", 1, "name the columns", 0),
        ("size,kind\n1,a\n", 1, "--label", 0),
        ("x,y\n1,2\n", 1, "--label", 0),
        ("class,size,label\n1,2,a\n", 1, "--label", 0),
        ("size,size,label\n1,2,a\n", 1, "two columns", 0),
        (",size,label\n0,1,a\n", 2, "no name", 0),
        ("size,label\r1,a\r", 1, "carriage return", 0),
        ("size,label\n1,a\n".encode("utf-16"), 1, "UTF-8", 0),
        ("town,label\nLima,a\nMalmö,b\n".encode("latin-1"), 3, "UTF-8", 1),
        ("size,label\n1,a\n\n2\n3,a\n", 4, "1 cell but the header has 2", 1),
        ("size,label\n1,a\n2,5,a\n", 3, "3 cells", 1),
        ('size,label\n1,a\n2,"b\n3,a\n', 3, "not closed", 1),
        ('town,label\n"two\n\nlines",a\nLima,\n', 5, "label is missing", 1),
        ("size,label\n1,a\nNA,b\n", 3, "--missing 'NA'", 1),
        ("size,label\n?,a\n2,b\n", 3, "--missing '?'", 1),
        ('size,label\n"1,5",a\n', 2, "not a plain number", 0),
        ("size,label\n12%,a\n", 2, "not a plain number", 0),
        ("size,label\n1,a\n2,b\n1e999,a\n3,b\n", 4, "infinity", 2),
    ],
)
def test_what_is_not_plain_csv_is_refused_with_its_line_and_reason(
    learn, lessons, content, line, reason, learned
):
    error = learn(content, status=1).stderr
    assert f"f.csv, line {line}: " in error
    assert reason in error
    assert f"({learned} sample" in error
    assert len(lessons()) == learned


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


def test_a_text_model_takes_one_column_and_as_labels_every_row(learn, lessons):
    learn('body\r\n"two\r\nlines"\r\n42\r\n', "--as", "note", extractor="text")
    assert lessons() == [("two\nlines", "note"), ("42", "note")]


@pytest.mark.parametrize(("first", "expected"), [(None, "1"), ("a", "1"), (7, 1), (False, True)])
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
    assert "line 2: '4.5' cannot be the label" in learn("p,label\n1,4.5\n", status=1).stderr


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
        ('{"x": [1], "label": "a"}', "no label"),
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
    assert "second.jsonl, line 3: " in error
    assert reason in error.partition("line 3: ")[2]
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
