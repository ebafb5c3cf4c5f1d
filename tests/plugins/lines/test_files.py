"""Lines through the command line: the guide, files of lines, and their evaluation."""

import json
import re

import pytest

from onlearn.evaluate import compare
from onlearn.io import Schema, read
from onlearn.protocol.errors import Invalid
from tests.plugins.lines.writing import written
from tests.support.daemons import ROOT
from tests.test_manual import shell

LINES = Schema(label_type=str, takes_lines=True)


def session(x, transcription=""):
    return (
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n<WhiteboardCaptureSession>'
        f'{transcription}<StrokeSet><Stroke colour="grün"><Point x="{x}" y="2" time="1.5"/>'
        '<Point x="3" y="4" time="1.6"/></Stroke></StrokeSet></WhiteboardCaptureSession>'
    ).encode("latin-1")


def test_the_guide_runs(onlearn_daemon, onlearn_client, tmp_path, monkeypatch, capsys):
    guide = (ROOT / "docs/lines.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.S))
    done = shell(script * 2, tmp_path, ONLEARN_ENDPOINT=onlearn_daemon.endpoint)
    assert (done.returncode, done.stdout.count("Learned"), done.stdout.count("already")) == (0, 2, 2), (
        done.stderr
    )
    monkeypatch.setenv("ONLEARN_ENDPOINT", onlearn_daemon.endpoint)
    (program,) = re.findall(r"```python\n(.*?)```", guide, re.S)
    exec(program, {})
    assert capsys.readouterr().out.split() == re.findall(r"# (\w+)\n", program)


@pytest.mark.parametrize(
    ("strokes", "texts"), [("lineStrokes", "ascii"), ("lineStrokes-all/lineStrokes", "ascii-all/ascii")]
)
def test_the_iam_database_is_read_from_its_folder(tmp_path, strokes, texts):
    for folder in (strokes, texts):
        (tmp_path / folder / "a01/a01-000").mkdir(parents=True)
    page = "OCR:\r\n\r\nas printed\r\n\r\nCSR:\r\n\r\nA café \r\nnot # this\r\nthe third\r\n"
    (tmp_path / texts / "a01/a01-000/a01-000u.txt").write_bytes(page.encode("latin-1"))
    for line in (1, 2, 3):
        (tmp_path / strokes / f"a01/a01-000/a01-000u-0{line}.xml").write_bytes(session(line))
    assert sorted(sample[:3] for sample in read(tmp_path, LINES)) == [
        ([[[1, 2], [3, 4]]], "A café", "a01-000u-01"),
        ([[[3, 2], [3, 4]]], "the third", "a01-000u-03"),
    ]
    (tmp_path / strokes / "a01/a01-000/a01-000u-04.xml").write_bytes(session(4))
    with pytest.raises(Invalid, match=r"a01-000u\.txt has no line 4"):
        list(read(tmp_path, LINES))


def test_a_page_of_that_database_brings_its_own_text(tmp_path):
    (tmp_path / "strokesz.xml").write_bytes(session(1, '<TextLine text="one"/><TextLine text="two"/>'))
    assert [sample.y for sample in read(tmp_path / "strokesz.xml", LINES)] == ["one\ntwo"]


def test_inkml_gives_lines_to_a_model_of_lines_and_their_parts_to_any_other(tmp_path):
    def group(text, inside):
        return f'<traceGroup><annotation type="truth">{text}</annotation>{inside}</traceGroup>'

    words = group("to", "<trace>0 0, 1 1</trace>") + group("be", "<trace>5 0, 6 1</trace>")
    (path := tmp_path / "page.inkml").write_text(
        f"<ink>{group('to be', words)}{group('or', '<trace>0 9</trace>')}</ink>"
    )
    assert [(len(sample.x), sample.y) for sample in read(path, LINES)] == [(2, "to be"), (1, "or")]
    assert [sample.y for sample in read(path)] == ["to", "be", "or"]


def test_evaluate_gives_error_rates(tmp_path):
    rows = (json.dumps({"label": "no on", "strokes": written("no on")}) for _ in range(30))
    (tmp_path / "lines.jsonl").write_text("\n".join(rows))
    results = compare(tmp_path / "lines.jsonl", "ink_line", report=True)
    (result,) = results
    # The first line has no reading, and the last ones are right.
    assert all(1 / 30 <= result.figures[rate] < 0.8 for rate in ("cer", "wer"))
    assert "character errors" in results.report


def test_a_number_is_a_label_too(tmp_path):
    (path := tmp_path / "one.jsonl").write_text('{"strokes": [[[0, 0], [0, 10]]], "label": 1}')
    assert [sample.y for schema in (LINES, Schema(label_type=int)) for sample in read(path, schema)] == [
        "1",
        1,
    ]
