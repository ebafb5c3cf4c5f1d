"""The further letters of the western European languages, in the notation of `variations.py`."""

import unicodedata
from itertools import cycle

from onlearn.datasets.letters import CAPITALS, SMALL
from onlearn.datasets.variations import read_stroke

# Around x = 0, for a letter whose top, or for the cedilla whose foot, is at y = 0.
_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": ("-1,-3 1,-1.2", "-0.7,-3.4 0.6,-1.1", "-1.4,-2.8 1.2,-1.3"),
    "\N{COMBINING ACUTE ACCENT}": ("1.2,-3 -0.8,-1.2", "-0.4,-1.1 0.9,-3.4", "-1,-1.3 1.6,-2.8"),
    "\N{COMBINING CIRCUMFLEX ACCENT}": ("-1.8,-1.1; 0,-3; 1.8,-1.1", "-1.5,-1.2 0,-2.8 1.7,-1.2"),
    "\N{COMBINING CARON}": ("-1.8,-3; 0,-1.1; 1.8,-3", "-1.5,-2.8 0,-1.2 1.7,-2.9"),
    "\N{COMBINING TILDE}": ("-2.3,-1.4 -1.1,-2.7 1,-1.4 2.3,-2.7", "-2.5,-1.3 -1,-2.5 0.8,-1.6 2.6,-2.9"),
    "\N{COMBINING DIAERESIS}": (
        "-1.3,-2 | 1.3,-2",
        "-1.1,-2.7 -1.2,-1.4 | 1.3,-2.7 1.2,-1.4",
        "-1,-1.6 | 1.5,-1.7",
    ),
    "\N{COMBINING RING ABOVE}": (
        "0,-3.3 -1.1,-2.2 0,-1 1.1,-2.2 0,-3.3",
        "0.5,-3 -1,-2.3 0,-0.8 1.2,-2 -0.2,-3",
        "0,-2.7 -0.8,-1.9 0,-1.1 0.8,-1.9 0,-2.7",
    ),
    "\N{COMBINING CEDILLA}": (
        "0.2,0; 0,1.2; 1.4,2 0.6,3.3 -1.2,3.2",
        "0.5,0.2 0.7,1.8 -0.6,3.4",
        "0.4,-0.6 -0.3,3",
    ),
}
_COMPOSED = "àáâãäåçèéêëìíîïñòóôõöšùúûüýÿž"
# An accent takes the place of the dot.
_BASES = SMALL | CAPITALS | {"i": ("1,4 1,10", "1,4 0.7,8.5 1.5,10 3,9")}
_LEAST_FORMS = 4
# So that few of the varied accents come down on their letter.
_LIFT = 0.6

_OTHERS = {
    "ø": tuple(f"{form} | {bar}" for form in SMALL["o"] for bar in ("5.3,3 -0.3,11", "-0.3,11 5.3,3")),
    "Ø": tuple(f"{form} | {bar}" for form in CAPITALS["O"] for bar in ("9,-1 0,11", "0,11 9,-1")),
    "æ": (
        "0.5,5 2.5,4 4.3,5.5 4.5,9; 4,7 1.5,7 0,9 2,10 4.5,8 | 4.5,7 7.5,7 8.7,5.5 6.7,4 4.6,6 5,9 7,10 9,9",
        "4,5 2.3,4 0,6.5 1,10 3.5,8.5 4.3,4.5; 4.4,7.5; 7,7 8.5,5.3 6.7,4 4.6,6 5,9 7,10 9,9",
        "0.5,5 2.5,4 4.3,6 3.8,9 1.7,10 0,8.7 1.7,7.2 7,6.8 8.5,5.3 6.7,4 4.6,6 5,9 7,10 9,9",
    ),
    "Æ": (
        "0,10; 5,0; 10,0 | 5,0; 5,10; 10,10 | 2,5.5 9.3,5.3",
        "5,0 0,10 | 5,0 5,10 | 5,0 10,0 | 2,5.5 9,5.5 | 5,10 10,10",
        "0,10; 4.5,0; 5.5,10; 10,10 | 4.5,0 10,0 | 1.5,5.5 9.3,5.3",
    ),
    "œ": (
        "2.5,4 0.5,5 0,7.5 2,10 4.3,8.7 4.6,6 2.5,4 | 4.6,7 7.5,7 8.7,5.5 6.7,4 4.7,6 5,9 7,10 9,9",
        "3,4 0.5,5.5 0.5,9 2.7,10 4.5,7.5 3.5,4.3; 5,7 7.5,6.8 8.5,5 6.7,4 4.8,6 5.2,9 7,10 9,9",
    ),
    "Œ": (
        "5.5,0.3 2,1 0,5 2,9 5.5,9.7 | 5.5,0; 5.5,10; 10.5,10 | 5.5,0 10.5,0 | 5.5,5 10,5",
        "3,0 0.7,1.5 0,5 1,9 3,10 5.3,8.5 6,5 5.3,1.5 3,0 | 11,0; 6,0; 6,10; 11,10 | 6,5 10,5",
    ),
    "ß": (
        "0,13 0,4 0.7,1 2.5,0 4.3,2 2,4.7; 4.7,6 5,8.7 3.3,10 1.7,9.5",
        "0,10 0,4 0.7,1 2.5,0 4,1.7 2.3,4.3 4.7,7 4.3,9.5 2,9.7",
    ),
    "ð": (
        "1,0 4,2.5 5,7 3,10 0.3,8.7 0.7,5.5 3,4.7 4.8,6 | 1.3,3 5,0.7",
        "4.7,6 2.5,4.7 0,7 2,10 4.7,8 4.3,3 1,0 | 1.3,3 5,0.7",
    ),
    "Ð": tuple(f"{form} | -1.5,5 3,5" for form in CAPITALS["D"]),
    "þ": ("0,0; 0,14; 0.3,6.5 2.5,4 4.7,6 3.5,9 0,9.5", "0,0 0,14 | 0,5 2.5,4 4.7,6 3.5,9 0,9.5"),
    "Þ": ("0,0 0,10 | 0,2.3 4,2.6 5.5,5 4,7.3 0,7.7",),
}


def _forms_of(letter: str) -> tuple[str, ...]:
    """Each form of the plain letter, with the forms of the accent in turn."""
    base, accent = list(unicodedata.normalize("NFD", letter))
    count = max(len(_BASES[base]), _LEAST_FORMS)
    pairs = zip(range(count), cycle(_BASES[base]), cycle(_ACCENTS[accent]))
    is_below = accent == "\N{COMBINING CEDILLA}"
    return tuple(dict.fromkeys(_with_accent(form, mark, is_below) for _, form, mark in pairs))


def _with_accent(form: str, accent: str, is_below: bool) -> str:
    xs, ys = zip(*(point for point, _ in read_stroke(form.replace("|", " "))), strict=True)
    across, down = (min(xs) + max(xs)) / 2, max(ys) if is_below else min(ys) - _LIFT
    strokes = (
        " ".join(f"{x + across:g},{y + down:g}{';' * corner}" for (x, y), corner in read_stroke(stroke))
        for stroke in accent.split("|")
    )
    return " | ".join([form, *strokes])


ACCENTED = {letter: _forms_of(letter) for letter in _COMPOSED + _COMPOSED.upper()} | _OTHERS
