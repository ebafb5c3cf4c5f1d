"""`onlearn.io.read`, with no daemon."""

import re
import subprocess
import sys

import pytest

from onlearn import Sample
from onlearn.io import Schema, read
from onlearn.protocol.errors import Invalid
from tests.support.daemons import ROOT
from tests.support.mail import message


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def file(content, name="f.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return file


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("f.csv", "size,town,label\n1.5,Lima,a\n"),
        ("excel.csv", "\ufeffsize;town;Label\r\n1,5;Lima;a\r\n"),
        ("flat.jsonl", '{"size": 1.5, "town": "Lima", "label": "a"}\n'),
        ("f.jsonl", '{"x": {"size": 1.5, "town": "Lima"}, "y": "a"}\n'),
        (
            "f.arff",
            "@relation r\n@attribute size numeric\n@attribute town "
            "{Lima}\n@attribute class {a}\n@data\n1.5,Lima,a\n",
        ),
    ],
)
def test_a_row_is_a_record_by_default(file, name, content):
    assert list(read(file(content, name))) == [Sample({"size": 1.5, "town": "Lima"}, "a")]


def test_texts_and_mail_are_recognised(file):
    assert list(read(file('{"x": "hello", "y": "a"}\n', "f.jsonl"))) == [Sample("hello", "a")]
    (sample,) = read(file(message("spam", 1), "f.eml"), label_all="spam")
    assert sample[:2] == (message("spam", 1), "spam")


def test_a_schema_shapes_rows_and_labels(file):
    path = file("id,p,q,label\n" + "".join(f"r{n},{n},2,{n % 2}\n" for n in range(3000)))
    assert list(read(path, Schema("vector", int), id="id"))[-1] == Sample([2999.0, 2.0], 1, "r2999")
    assert next(read(path, Schema("vector"), labelled=False, ignore="id")) == Sample([0.0, 2.0])


def test_a_models_schema_gives_its_order_of_columns(file, onlearn_client):
    onlearn_client.create("m", "vector")
    onlearn_client.learn_many("m", [[1, 2]], [True], columns=["p", "q"])
    schema = Schema.of(onlearn_client.describe("m"), onlearn_client)
    assert list(read(file("q,p,label\n2,1,TRUE\n"), schema)) == [Sample([1.0, 2.0], True)]


def test_a_bad_row_is_raised_with_its_place_and_an_argument_as_its_cure(file):
    samples = read(file("size,label\n1,a\n-,b\n2,a\n"))
    assert next(samples) == Sample({"size": 1.0}, "a")
    with pytest.raises(Invalid, match=r"f.csv, line 3, column 1 \('size'\).*missing='-'") as caught:
        next(samples)
    assert "--" not in caught.value.message


def test_remarks_go_to_warn_and_nothing_is_printed(file, capfd):
    path, heard = file(",size,label\n0,1,a\n1,-,b\n2,3,a\n"), []
    assert (
        len(list(read(path, skip_bad=True))) == len(list(read(path, skip_bad=True, warn=heard.append))) == 2
    )
    assert len(heard) == 2 and "line 3" in heard[1] and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("options", [{"format": "xls"}, {"encoding": "klingon"}, {"decimal": ";"}])
def test_a_bad_option_is_refused_at_once(file, options):
    with pytest.raises(Invalid):
        read(file(""), **options)


def test_it_needs_no_socket_and_no_command_line():
    program = "import sys, onlearn.io; print({'zmq', 'click', 'numpy'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("page", ["files.md", "evaluating.md"])
def test_the_manuals_programs_run(file, page, capfd):
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert "assert" in program
    exec(program, {})
    assert capfd.readouterr() == ("", "")


def test_a_vectors_columns_keep_their_order_in_later_files_and_reach_the_model(file, onlearn_client):
    first, turned = file("p,q,label\n1,2,a\n"), file("q,p,label\n4,3,b\n", "g.csv")
    onlearn_client.create("m", "vector")
    schema = Schema.of(onlearn_client.describe("m"), onlearn_client)
    for path in (first, turned):
        onlearn_client.learn_stream("m", list(read(path, schema)))
    assert [each.x for each in read(turned, Schema.of(onlearn_client.describe("m")))] == [[3, 4]]
    assert onlearn_client.describe("m")["columns"] == ["p", "q"]
    taught = [each["x"] for each in onlearn_client.history("m")["samples"]]
    assert taught == [[1, 2], [3, 4]]
    with pytest.raises(Invalid, match="one `Schema`"):
        onlearn_client.learn_stream("m", [*read(first, Schema("vector")), *read(turned, Schema("vector"))])


@pytest.mark.parametrize("missing", ["-999", -999, -999.0, [-999], ("n", "-999")])
def test_a_mark_for_missing_cells_may_be_a_number(file, missing):
    assert [each.x for each in read(file("a,label\n-999,x\n1,y\n"), missing=missing)] == [{}, {"a": 1}]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda path: read(path, label=1), "'1' is the first"),
        (lambda path: read(path, ignore=1), "'1' is the first"),
        (lambda path: read(path, text=["a", 1]), "'1' is the first"),
        (lambda path: read(path, lable="a"), "did you mean 'label'"),
        (lambda path: read(path, "vector"), "must be a `Schema`"),
        (lambda path: Schema("vectr"), "did you mean 'vector'"),
        (lambda path: Schema("record", "integer"), "`label_type` must be one of the types"),
    ],
)
def test_a_mistaken_argument_is_named_at_once(file, call, cause):
    with pytest.raises(Invalid, match=cause):
        call(file("a,label\n1,x\n"))


def test_one_schema_reads_every_file_by_the_models_fields(file, onlearn_client):
    onlearn_client.create("m", "record", "logistic")
    onlearn_client.learn("m", {"zip": "SW1"}, "a")
    schema, path = Schema.of(onlearn_client.describe("m"), onlearn_client), file("zip,label\n1234,a\n")
    assert [next(read(path, schema)).x for _ in range(2)] == [{"zip": "1234"}] * 2
