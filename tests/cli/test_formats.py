# ruff: noqa: F811
import gzip
from pathlib import Path

import pytest

from onlearn import Client
from onlearn.cli.samples import prediction_line
from onlearn.protocol.errors import Forbidden
from tests.cli.reading import learn, lessons  # noqa: F401

ARFF = """\
% Shops
@RELATION 'two shops'
@attribute 'floor area' REAL
@Attribute town {Lima, 'Oslo, N', 7}   % a comment
@attribute note string
@attribute kind{a,b}

@DATA
"""


def test_arff_has_dense_sparse_and_weighted_rows(learn, onlearn):
    rows = "1.5, 'Oslo, N', 'it\\'s 5%', a\n% gap\n?,7,'?',b,{2}\n{0 2, 3 b}\n{}\n3\tLima\tx\ta\n"
    learn(ARFF + rows, name="shops")
    assert [(row["x"], row["y"], row["weight"]) for row in onlearn.json("history", "m")] == [
        ({"floor area": 1.5, "town": "Oslo, N", "note": "it's 5%"}, "a", 1),
        ({"town": "'7", "note": "?"}, "b", 2),
        ({"floor area": 2, "town": "Lima"}, "b", 1),
        ({"floor area": 0, "town": "Lima"}, "a", 1),
        ({"floor area": 3, "town": "Lima", "note": "x"}, "a", 1),
    ]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("1,Rome,x,a", "column 2 ('town'): 'Rome' is not among"),
        ("big,Lima,x,a", "column 1 ('floor area'): 'big' is not a number"),
        ("1,Lima,x,?", "column 4 ('kind'): the label is missing"),
        ("1,Lima,a", "column 4 ('kind'): the row has 3 values"),
        ("1,Lima,'x,a", "column 3: a quote is not closed"),
        ("{0 1, 9 a}", "entry 2: a sparse row"),
    ],
)
def test_a_bad_arff_row_is_named(learn, row, fault):
    error = learn(f"{ARFF}1,Lima,x,a\n{row}\n", name="f.arff", status=1).stderr
    assert f"f.arff, line 10, {fault}" in error
    assert "(1 sample learned" in error


def test_libsvm_is_as_wide_as_its_highest_index(learn, lessons, onlearn):
    learn("# made up\n-1\n+1 1:0.5 # one\n-1 qid:3 2:1 3:-2e0\n", extractor="vector", name="train")
    assert lessons() == [([0, 0, 0], -1), ([0.5, 0, 0], 1), ([0, 1, -2], -1)]
    Path("new").write_text("1:0.5\n")
    assert onlearn("predict", "m", "new").stdout in ("1\n", "-1\n")
    assert "line 1, column 3: feature 4 is beyond" in learn("1 1:1 4:1\n", name="g.svm", status=1).stderr
    assert "line 1, column 2: after the label" in learn("1 x 2:1\n", name="g.svm", status=1).stderr


def test_libsvm_may_count_from_zero(learn, lessons):
    assert "--zero-based" in learn("a 1:2\nb 0:3\n", extractor="vector", name="f.libsvm").stderr
    learn("a 1:4\n", "--zero-based", name="f.libsvm")
    assert [x for x, _ in lessons()] == [[0, 2], [3, 0], [0, 4]]


def test_a_record_gets_the_zeros_that_libsvm_leaves_out(learn, lessons):
    learn("a 2:1\nb 1:1\n", name="f.libsvm")
    assert [x for x, _ in lessons()] == [{"1": 0, "2": 1}, {"1": 1, "2": 0}]


def test_flat_json_objects_are_rows(learn, lessons):
    learn(
        '{"p": 1, "q": "2.5", "Label": 1.0}\n{"Label": 2, "q": null, "p": 3}\n', extractor="vector", name="f"
    )
    assert lessons() == [([1, 2.5], 1), ([3, None], 2)]


def test_quoted_numbers_in_json_are_numbers_but_codes_are_not(learn, lessons):
    rows = '{"x": {"size": "1.5", "zip": "007", "floor": 2}, "y": "a"}\n'
    assert "quoted numbers of field 'size'" in learn(rows, "--text", "floor", name="f.jsonl").stderr
    assert lessons() == [({"size": 1.5, "zip": "007", "floor": "'2"}, "a")]


@pytest.mark.parametrize(
    "content",
    [
        "Points\np;q;label\n1,5;0;a\n",
        "@relation r\n@attribute p real\n@attribute q real\n@attribute k {a}\n@data\n1.5,0,a\n",
        '{"x": [1.5, 0], "y": "a"}\n',
        "a 1:1.5 2:0\n",
    ],
)
def test_each_format_is_recognised_when_gzipped_in_a_pipe(onlearn, client, lessons, content):
    client.create("m", "vector", "widrow_hoff")
    with onlearn.start("learn", "m", "-") as process:
        process.communicate(gzip.compress(f"\ufeff{content}".encode()))
    assert lessons() == [([1.5, 0], "a")]


def test_a_gzip_file_that_is_cut_short_gives_only_whole_rows(learn, lessons):
    whole = gzip.compress(("p,label\n" + "".join(f"{n},label{n % 3}\n" for n in range(900))).encode())
    error = learn(whole[: len(whole) // 2], extractor="vector", name="f.csv.gz", status=1).stderr
    count = len(lessons())
    assert lessons() == [([n], f"label{n % 3}") for n in range(count)] != []
    assert f"line {count + 2}: the gzip file is cut short" in error
    assert f"--skip {count}" in error


def test_a_damaged_workbook_and_a_folder_are_refused(learn, onlearn):
    assert "damaged" in learn(b"PK\x03\x04\x14\x00", name="f.xlsx", status=1).stderr
    assert "this is a folder" in onlearn("learn", "m", ".", status=1).stderr


def test_mail_is_learned_once_and_predicted_with_its_place(onlearn, client):
    client.create("m", "mail", "naive_bayes")
    for label, words in {"ham": "lunch at noon", "spam": "cheap pills now"}.items():
        Path(label).mkdir()
        for number in range(3):
            Path(label, f"{number}.eml").write_text(f"Subject: {words} {number}\n\n{words}\n")
        onlearn("learn", "m", label, "--as", label)
    assert "passed over 3 duplicates" in onlearn("learn", "m", "ham", "--as", "ham").stdout
    assert "ham/0.eml: there is no label" in onlearn("learn", "m", "ham", status=1).stderr

    Path("new.eml").write_text("Subject: pills\n\ncheap pills\n")
    assert onlearn("predict", "m", "new.eml").stdout == "spam\n"
    assert onlearn("predict", "m", "new.eml", "ham/1.eml").stdout == "spam\tnew.eml\nham\tham/1.eml\n"
    assert [row["source"] for row in onlearn.json("predict", "m", "ham", "--skip", "2")] == ["ham/2.eml"]
    assert client.describe("m")["held"] == 0


def test_a_drawings_writer_becomes_its_user_on_request(learn, onlearn):
    row = '{"label": "7", "writer": "w1", "strokes": [[[0, 0], [6, 0], [2, 9]]]}\n'
    learn(row, extractor="ink", name="f.jsonl")
    learn(row, "--writers", name="f.jsonl")
    assert [(row["y"], row["user"]) for row in onlearn.json("history", "m")] == [("7", None), ("7", "w1")]


def test_predict_explains_each_answer(onlearn, client):
    client.create("m", "text", "logistic")
    client.learn_many("m", ["good morning", "guten Morgen"] * 3, ["en", "de"] * 3)
    Path("f.csv").write_text("body\nguten Tag\ngood day\n")
    german, english = onlearn("predict", "m", "f.csv", "--explain").stdout.splitlines()
    assert german.startswith("de\twhy: guten +")
    assert english.startswith("en\twhy: good +")
    assert onlearn.json("predict", "m", "f.csv", "--explain")[0]["why"][0][0] == "guten"


def test_remarks_stand_between_the_scores_and_the_reasons():
    prediction = {"unfamiliar": True, "ambiguous": False, "verdict": "un\tsure", "label": "a"}
    line = prediction_line(prediction | {"scores": [["a", 0.5]], "why": [[{"seq": 4}, -0.25]]})
    assert line == "a\ta=0.5000\tunfamiliar\tverdict: un\\tsure\twhy: seq 4 -0.25"


def test_predict_reads_json_lines_without_the_right_to_describe(onlearn, taught, monkeypatch):
    def refuse(client, model):
        raise Forbidden("this key may only predict")

    monkeypatch.setattr(Client, "describe", refuse)
    Path("f.jsonl").write_text('{"x": [0, 1]}\n')
    Path("f.csv").write_text("p,q\n0,1\n")
    assert onlearn("predict", "m", "f.jsonl").stdout == "2\n"
    assert "needs a key that may describe" in onlearn("predict", "m", "f.csv", status=1).stderr
