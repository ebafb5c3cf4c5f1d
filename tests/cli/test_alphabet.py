import re
import shlex
import string
from pathlib import Path

from onlearn.datasets.alphabet import lessons

# Written apart from the alphabet's own forms, in an area of 200 by 200.
LARGE_V = [[[58, 36], [80, 95], [103, 147], [121, 90], [139, 33]]]
SMALL_V = [[[74, 80], [88, 115], [101, 146], [113, 112], [127, 78]]]
SEVEN = [[[70, 40], [132, 36], [110, 90], [92, 150]]]
PLAIN = string.digits + string.ascii_letters


def test_it_makes_a_model_that_reads_and_a_second_run_learns_nothing(onlearn, client):
    assert re.fullmatch(r"Learned [\d,]+ generated drawings\.\n", onlearn("alphabet", "m").stdout)
    before = client.describe("m")
    further = "àáâãäåæçèéêëìíîïðñòóôõöøœšùúûüýþÿž"
    expected = PLAIN + string.punctuation + further + further.upper() + "ß"
    assert {label for label, _ in before["labels"]} == set(expected)
    assert client.predict("m", SEVEN)["label"] == "7"
    assert onlearn("alphabet", "m").stdout.startswith("Learned 0 generated drawings, and passed over")
    assert client.describe("m")["seq"] == before["seq"]


def test_drawings_that_came_out_otherwise_before_are_duplicates_too(onlearn, client):
    client.create("m", "ink")
    client.learn_stream("m", (each._replace(x=SEVEN) for each in lessons(["digits"])))
    assert onlearn("alphabet", "m", "--only", "digits").stdout.startswith("Learned 0 generated drawings")


def test_a_part_comes_alone_and_the_rest_can_follow(onlearn, client):
    [digits] = onlearn.json("alphabet", "m", "--only", "digits")
    assert [label for label, _ in client.describe("m")["labels"]] == list(string.digits)
    assert onlearn.json("alphabet", "m")[0]["duplicates"] == digits["samples"]


def test_it_fills_a_models_box_so_that_case_shows(onlearn, client):
    client.create("m", {"name": "ink", "box": [1000, 500, 200, 200]})
    onlearn("alphabet", "m")
    drawings = [[[[x + 1000, y + 500] for x, y in stroke] for stroke in v] for v in (LARGE_V, SMALL_V)]
    assert client.predict_many("m", drawings)["labels"] == ["V", "v"]


def test_a_model_that_hardly_sees_accents_gets_only_digits_and_letters(onlearn, client):
    client.create("m", {"name": "ink", "reading": 1})
    onlearn("alphabet", "m")
    assert {label for label, _ in client.describe("m")["labels"]} == set(PLAIN)


def test_a_model_of_something_else_is_left_alone(onlearn, client):
    client.create("m", "text")
    assert "does not take ink" in onlearn("alphabet", "m", status=1).stderr
    assert client.describe("m")["learned"] == 0


def test_the_handwriting_guide_runs(onlearn, capsys):
    page = (Path(__file__).parents[2] / "docs/handwriting.md").read_text(encoding="utf-8")
    names = {}
    for language, example in re.findall(r"```(sh|python)\n(.*?)```", page, re.S):
        if language == "python":
            exec(example, names)
        else:
            for line in example.splitlines():
                onlearn(*shlex.split(line, comments=True)[1:])
    assert names["pen"].strokes == []
    assert capsys.readouterr().out.splitlines()[-1] == "7"
