import io
import json
from pathlib import Path

import numpy as np
import pytest

from onlearn.io import ink
from onlearn.io.errors import BadRow

PLUS = [[[0, 5], [10, 5]], [[5, 0], [5, 10]]]
JSON_LINE = '{"label": "十", "writer": 12, "strokes": [[[0, 5], [10, 5]], [[5, 0], [5, 10]]]}\n'
ZINNIA = "(character (value 十)(width 10)(height 10)(strokes ((0 5)(10 5))((5 0)(5 10))))\n"
QUICKDRAW = '{"word": "十", "key_id": "51", "drawing": [[[0, 10], [5, 5]], [[5, 5], [0, 10]]]}\n'
TRACES = "<trace>0 5, 10 5</trace><trace>5 0, 5 10</trace>"
NOTES = '<annotation type="truth">十</annotation><annotation type="writer">12</annotation>'


def inkml(body):
    return f'<?xml version="1.0"?>\n<ink xmlns="http://www.w3.org/2003/InkML">\n{body}\n</ink>\n'


def read(text, writers=False, name="f"):
    data = text if isinstance(text, bytes) else text.encode()
    assert ink.recognises(Path(name), data[:4096])
    return list(ink.read(Path(name), io.BytesIO(data), writers))


@pytest.mark.parametrize(
    "text",
    [
        JSON_LINE,
        QUICKDRAW,
        ZINNIA,
        "; a note\n" + ZINNIA.replace(")(", ")\n  ("),
        inkml(NOTES + TRACES),
        inkml(f"<traceGroup>{NOTES}{TRACES}</traceGroup>"),
        inkml(f"{NOTES}<traceGroup>{TRACES}</traceGroup>"),
    ],
)
@pytest.mark.parametrize(
    "saved",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: f"\n{text}\n\n", str.strip],
)
def test_every_format_gives_the_same_drawing_however_it_was_saved(text, saved):
    [(_, sample)] = read(saved(text))
    assert (sample.x, sample.y, sample.user) == (PLUS, "十", None)


@pytest.mark.parametrize("text", [JSON_LINE, inkml(NOTES + TRACES)])
def test_the_writer_becomes_the_user_when_asked(text):
    assert read(text, writers=True)[0][1].user == "12"


@pytest.mark.parametrize("line", [JSON_LINE, ZINNIA])
def test_each_drawing_names_its_line(line):
    assert [place for place, _ in read(f"{line}\n{line}", name="-")] == [
        "standard input, line 1",
        "standard input, line 3",
    ]


@pytest.mark.parametrize("text", ['{"strokes": [[[0, 0]]]}', "(character (strokes ((0 0))))", inkml(TRACES)])
def test_a_drawing_needs_no_label(text):
    assert read(text)[0][1].y is None


def test_a_first_line_longer_than_the_glimpse_is_recognised():
    assert len(read(f'{{"strokes": [{[[1, 2]] * 2000}], "label": 1}}')[0][1].x[0]) == 2000


@pytest.mark.parametrize(
    "start",
    [
        b"",
        b'{"x": {"strokes": [72]}, "y": "par"}',
        b'{"x": "a", "y": "b", "strokes": []}',
        b"strokes,label\n72,par\n",
        b"<html><ink></ink></html>",
        b"(character) says the text",
    ],
)
def test_other_files_are_left_to_other_readers(start):
    assert not ink.recognises(Path("f"), start)


def test_a_formula_gives_a_drawing_per_labelled_symbol():
    formula = """<annotation type="truth">$+-$</annotation><annotation type="writer">w</annotation>
        <trace id="0">0 5, 10 5</trace><trace id="1">5 0, 5 10,</trace><trace xml:id="t2">20 5, 30 5</trace>
        <traceGroup><annotation type="truth">Segmentation</annotation>
          <traceGroup><annotation type="truth">+</annotation>
            <traceView traceDataRef="0"/><traceView traceDataRef="1"/></traceGroup>
          <traceGroup><annotation type="truth">-</annotation><traceView traceDataRef="#t2"/></traceGroup>
        </traceGroup>"""
    assert [(place, s.x, s.y, s.user) for place, s in read(inkml(formula), writers=True)] == [
        ("f, drawing 1", PLUS, "+", "w"),
        ("f, drawing 2", [[[20, 5], [30, 5]]], "-", "w"),
    ]


def test_differences_are_summed():
    trace = """<trace>100 200,'3'4,"1"-1,2-2,!0 0</trace>"""
    assert read(inkml(trace))[0][1].x == [[[100, 200], [103, 204], [107, 207], [113, 208], [0, 209]]]


def test_channels_follow_each_traces_format_and_hovering_is_not_ink():
    body = """<definitions>
          <context xml:id="c"><inkSource><traceFormat>
            <channel name="T"/><channel name="Y" orientation="-ve"/><channel name="X"/>
          </traceFormat></inkSource></context>
          <traceFormat xml:id="unused"><channel name="Y"/><channel name="X"/></traceFormat>
        </definitions>
        <trace contextRef="#c">0 -5 0, 9 -5 10</trace>
        <trace type="penUp">10 5, 5 0</trace>
        <trace>5 0, 5 10</trace>"""
    assert read(inkml(body))[0][1].x == PLUS


def test_inkml_in_utf_16_is_known_by_its_name():
    assert read(inkml(TRACES).encode("utf-16"), name="f.InkML")[0][1].x == PLUS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JSON_LINE + '{"secret', "f, line 2: this is not JSON"),
        (JSON_LINE + '{"secret": 1}', 'f, line 2: there is no list of "strokes"'),
        (JSON_LINE + '{"strokes": [], "writer": ["secret"]}', '"writer" must be text'),
        (JSON_LINE.encode() + b'{"label": "\xff"}', "f, line 2: this is not UTF-8"),
        (ZINNIA[:-2] + "\n" + ZINNIA, "f, line 1: a parenthesis is not closed"),
        (ZINNIA + ZINNIA[:-2], "f, line 2: a parenthesis is not closed"),
        (QUICKDRAW + QUICKDRAW.replace("[5, 5]]", "[5]]"), "f, line 2: in a QuickDraw file, each stroke"),
        (QUICKDRAW + '{"label": "secret", "drawing": [[[0, 1], [2, 3]]]}', 'no list of "strokes"'),
        (ZINNIA + "secret", "f, line 2: something stands outside"),
        ("(character (value secret))", "not a character with strokes"),
        ("(character (value a secret) (strokes ((0 0))))", "one word"),
        ("(character (strokes ((0 secret))))", "two numbers"),
        ("(character (strokes (10 20)))", "two numbers"),
        (inkml("<secret>"), "f, line 4: this is not well-formed"),
        (inkml(""), "f: there is no ink"),
        (inkml("<trace>1 2, secret</trace>"), "needs a number"),
        (inkml("<trace>1 2, 3</trace>"), "needs a number"),
        (inkml('<traceView traceDataRef="secret"/>'), "not in this file"),
        (inkml("<traceGroup>" * 5000 + "</traceGroup>" * 5000), "nested too deeply"),
        (inkml('<context id="a" contextRef="#a"/>'), "refer to each other"),
        ('<?xml version="1.0" encoding="secret"?><ink/>', "encoding"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_a_bad_file_names_the_place_and_the_cause(text, message):
    with pytest.raises(BadRow, match=message) as caught:
        read(text)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "traces",
    [
        '<trace continuation="begin">0 5</trace><trace continuation="end">10 5</trace>'
        "<trace>5 0, 5 10</trace>",
        '<trace xml:id="a" continuation="begin">0 5</trace><trace xml:id="b" continuation="begin">5 0</trace>'
        '<trace xml:id="c" continuation="middle" priorRef="#a">0 5, 10 5</trace>'
        '<trace continuation="end" priorRef="#b">5 10</trace><trace continuation="end" priorRef="#c"/>',
    ],
    ids=["in_turn", "interleaved"],
)
def test_a_trace_that_continues_another_is_the_same_stroke(traces):
    [(_, sample)] = read(inkml(NOTES + traces))
    assert sample.x == PLUS


def test_a_raw_quickdraw_line_has_times_and_may_be_long():
    columns = [[0.5 * at for at in range(900)], [7.25] * 900, list(range(900))]
    row = {"word": "line", "countrycode": "NL", "recognized": True, "key_id": 51, "drawing": [columns]}
    for text in (json.dumps(row), json.dumps(row, sort_keys=True)):
        [(_, sample)] = read(text)
        assert (sample.y, sample.id) == ("line", "51")
        assert sample.x == [[[0.5 * at, 7.25, at] for at in range(900)]]


def test_predict_holds_drawings_under_their_ids_and_writes_those(onlearn, client, tmp_path):
    (lessons := tmp_path / "plus.ndjson").write_text(QUICKDRAW, encoding="utf-8")
    (asked := tmp_path / "asked.jsonl").write_text(json.dumps({"id": "d7", "strokes": PLUS, "box": [20, 20]}))
    client.create("m", "ink")
    onlearn("learn", "m", str(lessons))
    header, row = onlearn("predict", "m", str(asked), "--output", "-").stdout.splitlines()
    assert header.startswith("id,label,") and row.startswith("d7,十,")
    client.feedback("m", "d7", "+")
    assert [(each["id"], each["x"]) for each in client.history("m")["samples"]] == [
        ("51", PLUS),
        ("d7", {"strokes": PLUS, "box": [20, 20]}),
    ]


def test_a_history_with_boxes_is_learned_again_as_it_was(onlearn, client, tmp_path):
    for model in ("m", "copy"):
        client.create(model, "ink")
    client.learn("m", [[{"x": 1, "y": 2, "pressure": 0.5}, {"x": 3, "y": 9}]], ",", box=[10, 10])
    client.learn_many("m", np.array([PLUS], float), ["+"], box=[20, 20])
    (lessons := tmp_path / "lessons.jsonl").write_text(onlearn("history", "m", "--json").stdout)
    onlearn("learn", "copy", str(lessons))
    assert client.predict("copy", PLUS, box=[30, 30]) == client.predict("m", PLUS, box=[30, 30])
