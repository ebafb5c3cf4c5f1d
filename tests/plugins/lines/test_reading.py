"""What a model of lines reads, and what lessons change."""

import cmath

import numpy as np
import pytest

from onlearn.datasets.alphabet import starter
from onlearn.sdk import Rejected
from onlearn_plugins.lines import reading
from tests.plugins.lines.writing import EXTRACTOR, moved, new_learner, read, scribble, started, teach, written

TEXT = "the little dog waited outside"
LINE = written(TEXT)


@pytest.fixture(scope="module")
def reader():
    return started()


def test_the_starter_reads_a_line_and_gives_each_word_its_strokes(reader):
    words = [written(word) for word in TEXT.split()]
    line, right = [], 0
    for word in words:
        line += moved(word, right)
        right = max(x for stroke in line for x, _ in stroke) + 12
    reply = read(reader, line, top=3)
    assert (reply["label"], reply["unfamiliar"], len({text for text, _ in reply["scores"]})) == (
        TEXT,
        False,
        3,
    )
    starts = np.cumsum([0, *map(len, words)])
    assert [(each["text"], each["strokes"]) for each in reply["segments"]] == [
        (word, list(range(*starts[at : at + 2]))) for at, word in enumerate(TEXT.split())
    ]


@pytest.mark.parametrize(
    "drawing",
    [
        moved(LINE, 1e6 - 3e5j),
        moved(LINE, times=1e-200),
        moved(LINE, times=1e200),
        moved(LINE, times=cmath.exp(0.175j)),
        moved(LINE, times=cmath.exp(-0.175j)),
        [stroke[:-1:2] + stroke[-1:] for stroke in LINE],
        [np.linspace(s[:-1], s[1:], 5, axis=1).reshape(-1, 2).tolist() or s for s in LINE],
    ],
    ids=["origin", "tiny", "huge", "falling", "rising", "fewer points", "more points"],
)
def test_unit_origin_tilt_and_sampling_make_no_difference(reader, drawing):
    assert read(reader, drawing)["label"] == TEXT


def test_dots_bars_and_letters_that_come_late_land_where_they_belong(reader):
    is_mark = [np.ptp(np.array(stroke)[:, 1]) < 2 for stroke in LINE]
    assert sum(is_mark) >= 5
    late = [
        stroke for last in (False, True) for stroke, mark in zip(LINE, is_mark, strict=True) if mark == last
    ]
    assert read(reader, late)["label"] == TEXT
    in_dog = read(reader, LINE)["segments"][2]["strokes"][-1]
    without = LINE[:in_dog] + LINE[in_dog + 1 :]
    assert read(reader, without)["label"] != TEXT
    reply = read(reader, [*without, LINE[in_dog]])
    assert reply["label"] == TEXT and len(without) in reply["segments"][2]["strokes"]


@pytest.mark.parametrize("tilt", [0, 0.17])
def test_a_page_is_read_line_by_line_from_the_top(reader, tilt):
    texts = ["my dear friend", "thank you for the letter", "love"]
    lines = [moved(written(text), 32j * at) for at, text in enumerate(texts)]
    reply = read(reader, moved(lines[1] + lines[0] + lines[2], times=cmath.exp(tilt * 1j)))
    assert reply["label"] == "\n".join(texts)
    assert [each["line"] for each in reply["segments"]] == [0, 0, 0, 1, 1, 1, 1, 1, 2]


@pytest.mark.parametrize(
    ("texts", "pitch"),
    [(["hello", "hello"], 16), (["12", "1", "450"], 13.5), (["photographs", "her", "was"], 24)],
)
def test_short_lines_close_together_are_lines(reader, texts, pitch):
    page = [stroke for at, text in enumerate(texts) for stroke in moved(written(text), pitch * at * 1j)]
    lines = {stroke: word["line"] for word in read(reader, page)["segments"] for stroke in word["strokes"]}
    assert lines == dict(enumerate(at for at, text in enumerate(texts) for _ in written(text)))


def test_an_underline_or_a_wrong_point_changes_no_word(reader):
    right = max(x for stroke in LINE for x, _ in stroke)
    reply = read(reader, [[[0, 19], [right / 2, 20], [right, 19]], *LINE])
    assert reply["label"] == TEXT and min(reply["segments"][0]["strokes"]) == 1
    word = moved(written("hello"), 500 + 500j)
    assert read(reader, [[*word[0], [0, 0]], *word[1:]])["label"] == "hello"
    assert read(reader, [*word, [[10_000, 513]]])["label"][:5] == "hello"


def test_a_forced_reading_is_unlikely_and_unfamiliar(reader):
    for drawing, guide in [("hello", {"among": ("yes", "no")}), ("8996", {"pattern": r"\d{5}"})]:
        reply = read(reader, written(drawing), **guide)
        assert reply["unfamiliar"] and reply["scores"][0][1] < 0.5
    assert read(reader, written("hello"), pattern="hello ")["label"] is None


def test_a_listed_text_is_found_without_its_accents(reader):
    reply = read(reader, written("Jose Muller"), among=("José Müller", "John Miller"))
    assert [reply["label"], *(each["text"] for each in reply["segments"])] == [
        "José Müller",
        "José",
        "Müller",
    ]


def test_growing_ink_is_read_as_if_at_once_and_costs_only_what_is_new(reader, monkeypatch):
    drawings = [
        [*LINE[:at], stroke[:points]]
        for at, stroke in enumerate(LINE)
        for points in range(1, len(stroke) + 1)
    ]
    expected = {at: read(reader, drawings[at]) for at in range(0, len(drawings), 23)}
    rows, windows_of = [], reading.windows_of
    monkeypatch.setattr(
        reading, "windows_of", lambda *given: rows.append(len(made := windows_of(*given))) or made
    )
    for at, drawing in enumerate(drawings):
        reply = read(reader, drawing, may_reuse=True)
        if at in expected:
            assert reply["label"] == expected[at]["label"]
            assert [p for _, p in reply["scores"]] == pytest.approx(
                [p for _, p in expected[at]["scores"]], rel=0.01
            )
    last_third, rows[:] = np.mean(rows[-len(rows) // 3 :]), []
    read(reader, moved(LINE, times=1.1 + 0.01j))
    assert last_third < np.mean(rows) / 5


def test_a_pattern_or_a_list_bounds_the_answer(reader):
    assert read(reader, written("SO1O5"), pattern=r"\d{5}")["label"] == "50105"
    assert read(reader, written("B0X"), pattern="[A-Z]+")["label"] == "BOX"
    among = ("Boston", "Bolton", "Berlin", "Бонн")
    reply = read(reader, written("Bolton"), among=among, top=9)
    assert reply["label"] == "Bolton" and {text for text, _ in reply["scores"]} <= set(among)
    assert read(reader, written("Bolton"), among=among, pattern=".*s.*")["label"] == "Boston"
    assert read(reader, written("1"), pattern=r"\d{40}")["label"] is None


def chance_of(text, learner, drawing, user=0, **guide):
    return dict(read(learner, drawing, user, top=24, pattern="[a-z]{5}", **guide)["scores"]).get(text, 0)


def test_words_and_the_text_before_count():
    learner, drawing = started(), written("qolix")
    untaught = chance_of("qolix", learner, drawing)
    teach(learner, {"text_only": True}, "we use qolix", user=7)
    assert chance_of("qolix", learner, drawing) == untaught < chance_of("qolix", learner, drawing, 7)
    teach(learner, {"text_only": True}, "we use qolix")
    assert (
        untaught
        < chance_of("qolix", learner, drawing)
        < chance_of("qolix", learner, drawing, before="we use")
    )


def test_scribbles_are_unfamiliar(reader):
    assert sum(read(reader, scribble(seed))["unfamiliar"] for seed in range(40)) >= 36


@pytest.mark.parametrize(
    ("drawing", "text"),
    [
        ([[[5, 5]]], "."),
        ([[[0, 0]], [[9, 0]], [[18, 0]]], "..."),
        ([[[0, 0], [90, 0]]], "-"),
        ([[[0, 0], [0, 90]]], "l"),
    ],
)
def test_dots_alone_and_one_straight_line_are_ordinary(drawing, text):
    teach(learner := started(), drawing, text, user=7)
    assert read(learner, drawing, 7)["label"] == text


def test_a_user_teaches_new_characters_to_that_user_alone():
    learner, others = started(), read(started(), written("hand"))
    for word in ("hand", "ran", "darn"):
        teach(learner, written(word), word.translate(str.maketrans("handr", "хандр")), user=7)
    assert read(learner, written("dad"), 7)["label"] == "дад"
    assert read(learner, written("hand")) == read(learner, written("hand"), 8) == others


def test_one_bad_lesson_does_no_harm():
    learner = started()
    teach(learner, written("quite another thing"), "#### 999 ####")
    teach(learner, scribble(0), "dog")
    for user in (7, 8):
        teach(learner, scribble(1) if user == 7 else written("little dog"), "999 #### 9", user)
    assert [read(learner, LINE, user)["label"] for user in (0, 7, 8)] == [TEXT] * 3


def test_a_starter_that_comes_late_keeps_what_was_taught():
    learner = new_learner()
    teach(learner, written("wow"), "ŵôŵ", user=7)
    teach(learner, written("x"), "÷")
    teach(learner, starter().x, "starter")
    assert read(learner, LINE)["label"] == TEXT
    assert read(learner, written("wow"), 7)["label"] == "ŵôŵ"
    assert read(learner, written("x"), pattern="÷")["label"] == "÷"


def test_a_text_too_long_for_its_ink_is_refused(reader):
    with pytest.raises(Rejected, match="has 29 characters, more than its ink has room for"):
        reader.check_lesson(EXTRACTOR.extract(written("it")), TEXT, 0)
