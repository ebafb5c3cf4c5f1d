import doctest

import pytest

from onlearn_plugins.text import words
from onlearn_plugins.text.words import split_words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Win $100, NOW_or-never!", ["win", "$", "100", "now", "or", "never"]),
        ("Привет, МИР", ["привет", "мир"]),
        ("مرحبا، بالعالم", ["مرحبا", "بالعالم"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("한국어 단어", ["한국어", "단어"]),
        ("我爱你。好", ["我", "爱", "你", "我爱", "爱你", "好"]),
        ("iPhoneを買う", ["iphone", "を", "買", "う", "を買", "買う"]),
        ("ง่าย", ["ง่", "า", "ย", "ง่า", "าย"]),
        ("5€👍👍", ["5", "€", "👍", "👍"]),
        (" \n…?! ", []),
        ("", []),
    ],
)
def test_splits_each_script_its_own_way(text, expected):
    assert split_words(text) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("café", "cafe\u0301"),
        ("ＳＡＬＥ", "sale"),
        ("STRASSE", "Straße"),
        ("ﾊﾞｽ", "バス"),
        ("dis\u00adcount", "discount"),
        ("❤\ufe0f", "❤"),
    ],
)
def test_spellings_that_read_alike_are_one_word(one, other):
    assert split_words(one) == split_words(other) != []


def test_ascii_is_split_alike_with_or_without_other_scripts_beside_it():
    text = "".join(f"a{chr(code)}B " for code in range(128)) + "x" * 200
    assert split_words(text + " é") == [*split_words(text), "é"]


def test_an_endless_word_or_pile_of_marks_gives_one_short_word():
    for text in ("z" * 1_000_000, "z" + "\u0301\u0316" * 500_000, "z" + "\uff9e\u0301" * 500_000):
        (word,) = split_words(text)
        assert len(word) <= 64


def test_the_docstring_is_true():
    assert tuple(doctest.testmod(words)) == (0, 1)
