import math

import pytest

from onlearn.sdk import Tokens
from onlearn_plugins.mail import Mail
from onlearn_plugins.spam import Graham
from tests.plugins.spam.mails import lessons
from tests.sdk.teaching import Model, tokens

# Small numbers would all have one tag.
SPAMMY, HAMMY, MIXED, RARE, JUST_ENOUGH, EVERYWHERE, *OTHERS = (
    number << 40 | number for number in range(1, 40)
)


@pytest.fixture
def model():
    """Has had 20 ham and 10 spam."""
    model = Model(Graham, Tokens, table_bits=10)
    ham = {HAMMY: 3, MIXED: 2, RARE: 1, JUST_ENOUGH: 1, EVERYWHERE: 90}
    spam = {SPAMMY: 5, MIXED: 6, RARE: 2, JUST_ENOUGH: 3, EVERYWHERE: 40}
    model.learn(tokens(ham, *[{}] * 19, spam, *[{}] * 9), [0] * 20 + [1] * 10)
    return model


def probability(model, *words):
    return model.score(tokens(dict.fromkeys(words, 1)))[0, 1]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (SPAMMY, 0.99),
        (HAMMY, 0.01),
        (MIXED, 0.6 / 0.8),
        (RARE, 0.4),
        (JUST_ENOUGH, 0.3 / 0.4),
        (EVERYWHERE, 0.5),
    ],
)
def test_a_words_probability(model, word, expected):
    assert probability(model, word) == pytest.approx(expected)


def test_the_fifteen_furthest_from_even_are_multiplied(model):
    ps = [0.99, 0.75] + [0.4] * 13
    expected = math.prod(ps) / (math.prod(ps) + math.prod(1 - p for p in ps))
    assert probability(model, *OTHERS, EVERYWHERE, MIXED, SPAMMY) == pytest.approx(expected)


def test_a_probability_of_nine_tenths_is_a_score_of_five(model):
    assert probability(model, MIXED, JUST_ENOUGH) == pytest.approx(0.9)
    assert model.learner.remarks["score"] == [pytest.approx(5)]


def test_a_lesson_is_taken_back_exactly(model):
    before = probability(model, MIXED, RARE)
    model.learn(tokens({MIXED: 2, RARE: 7}), [1], 0.5)
    assert probability(model, MIXED, RARE) > before
    model.take_back(tokens({MIXED: 2, RARE: 7}), [1], 0.5)
    assert probability(model, MIXED, RARE) == before


def test_common_words_outlast_a_flood_of_rare_ones(model):
    model.learn(tokens({number << 40 | number: 1 for number in range(100, 20_000)}), [0])
    assert probability(model, SPAMMY) == pytest.approx(0.99)


def test_it_reads_only_the_words_of_a_mail():
    scores = []
    for extractor in (Mail(Mail.Settings()), Mail(Mail.Settings(tokens=("words",)))):
        scores.append(
            Model(Graham, Tokens).learn(extractor.extract_many(lessons(40)[0]), [0, 1] * 20).tolist()
        )
    assert scores[0] == scores[1]
