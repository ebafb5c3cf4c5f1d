"""Generated lines of handwriting, with texts such as people write."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from random import Random
from string import ascii_letters, ascii_uppercase, digits

from onlearn.datasets.hands import FORMS, Hand, Stroke

# 9 stands for a digit, A for a capital and a for a word.
_LAYOUTS = (
    *("99999", "9999", "999999", "99", "9", "999 9999", "99999 a", "9999 9999", "99 a"),
    *("99.99.9999", "9/99/99", "9999-99-99", "99:99", "$99.99", "£9,999", "99,99 €", "99%", "+99 999 9999"),
    *("AA9 9AA", "A9A 9A9", "a@a.com", "a_a", "#999", "9 + 9 = 99", "9*99", "a & a", "a/a", "[99]"),
)
_AROUND_WORDS = (
    *["{},"] * 5,
    *["{}."] * 5,
    '"{}',
    '{}"',
    "({})",
    "{}?",
    "{}!",
    "{};",
    "{}:",
    "{}-",
    "{}'s",
    "{} -",
)


def lines(seed: int) -> Iterator[tuple[list[Stroke], str]]:
    """Without end, each in another hand."""
    random = Random(seed)
    while True:
        text = _text(random)
        yield Hand(random).write(text), text


def prose() -> list[str]:
    """Paragraphs of plain English."""
    return [" ".join(paragraph) for paragraph in _paragraphs("english.txt")]


@cache
def words() -> list[list[str]]:
    """English words in four bands, from the commonest down, and then names and contractions."""
    return _paragraphs("words.txt")


def _paragraphs(name: str) -> list[list[str]]:
    return [each.split() for each in files(__package__).joinpath(name).read_text("utf-8").split("\n\n")]


def _text(random: Random) -> str:
    kind = random.random()
    if kind < 0.15:
        return "".join(random.choices(digits, k=random.randint(3, 8)))
    if kind < 0.25:
        choices = {"9": digits, "A": ascii_uppercase, "a": words()[2]}
        return "".join(random.choice(choices.get(each, each)) for each in random.choice(_LAYOUTS))
    if kind < 0.28:
        return "".join(random.choices(random.choice([ascii_letters, list(FORMS)]), k=random.randint(1, 6)))
    if kind < 0.45:
        start = random.randrange(len(running := _running_words()))
        return " ".join(running[start : start + random.randint(3, 8)])
    text = " ".join(_word(random) for _ in range(random.choice([1, 2, 3, 4, 5, 5, 6, 6])))
    return text.upper() if kind < 0.49 else text


@cache
def _running_words() -> list[str]:
    return " ".join(prose()).split()


def _word(random: Random) -> str:
    word = random.choice(random.choices(words(), [5, 5, 5, 6, 1])[0])
    if random.random() < 0.1:
        word = word.capitalize()
    return random.choice(_AROUND_WORDS).format(word) if random.random() < 0.14 else word
