"""A user teaches accented letters, which the starter lacks."""

import copy
from unicodedata import normalize

import pytest

from tests.plugins.lines.writing import moved, read, started, teach, written

MARKS = {
    "\u0301": [[[-1, 0], [2, -3]]],
    "\u0308": [[[-2, 0], [-2, 0.5]], [[2, 0], [2, 0.5]]],
}
NEWCOMER, REGULAR = 1, 2


def accented(text, hand=0):
    """The marks come last, as most people add them."""
    plain, marks = "", []
    for character in normalize("NFD", text):
        if character in MARKS:
            letter = written(plain, hand)[len(written(plain[:-1])) :]
            xs, ys = zip(*(point for stroke in letter for point in stroke), strict=True)
            marks += moved(MARKS[character], complex((min(xs) + max(xs)) / 2, min(ys) - 3 - hand / 2))
        else:
            plain += character
    return written(plain, hand) + marks


@pytest.fixture(scope="module")
def learner():
    learner = started()
    for text in ("Dear Sam see you at noon", "Anna and Alan are all over", "Jose must buy more bread"):
        teach(learner, written(text), text, REGULAR)
    return learner


@pytest.mark.parametrize("user", [NEWCOMER, REGULAR], ids=["first lesson", "fourth lesson"])
@pytest.mark.parametrize(
    ("text", "other"),
    [("Änna", "we are here"), ("José", "these roses"), ("Müller", "full of fun"), ("über", "under us")],
)
def test_one_lesson_teaches_an_accent_and_leaves_the_plain_letter_alone(learner, user, text, other):
    learner.users[3] = learner.personal()
    learner.users[3].restore(copy.deepcopy(learner.users[user].state()), 0)
    teach(learner, accented(text), text, 3)
    assert [read(learner, accented(text, hand), 3)["label"] for hand in (0, 2)] == [text, text]
    assert read(learner, written(other), 3)["label"] == other


def test_an_accent_that_was_not_written_is_learned_with_its_word(learner):
    teach(learner, written("hello"), "héllo", 4)
    assert read(learner, written("hello"), 4)["label"] == "héllo"
