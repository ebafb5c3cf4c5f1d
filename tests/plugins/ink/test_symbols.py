"""Accents, dots and marks, as the starter alphabet reads them. The drawings are not among its forms."""

import math

import pytest

from onlearn.datasets.alphabet import PARTS, PLAIN_BOX, lessons
from onlearn.datasets.variations import variations
from onlearn_plugins.ink.extractor import Ink
from tests.support.rig import Rig

BOX = [300, 300]
A = [[[95, 215], [148, 52], [203, 217]], [[115, 160], [187, 157]]]
E = [[[112, 170], [160, 165], [182, 140], [150, 118], [115, 150], [118, 200], [150, 216], [188, 200]]]
ACUTE, GRAVE = [[[140, 98], [168, 66]]], [[[135, 68], [163, 97]]]
DOTS = [[[128, 30], [129, 31]], [[170, 29], [170, 31], [171, 31]]]


def ring(middle, radius):
    turns = [step * math.pi / 10 for step in range(21)]
    return [[[150 - 0.9 * radius * math.sin(turn), middle - radius * math.cos(turn)] for turn in turns]]


def tick(top):
    return [[[155, top], [153, top + 22], [144, top + 45]]]


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    samples = list(lessons(PARTS))
    with Rig(tmp_path_factory.mktemp("symbols") / "data") as rig:
        rig("create", "m", extractor="ink")
        for start in range(0, len(samples), 1000):
            xs, ys, _, weights, _ = zip(*samples[start : start + 1000], strict=True)
            rig("learn_many", "m", xs=xs, ys=ys, weights=[each or 1 for each in weights], box=PLAIN_BOX)
        yield lambda op, **fields: rig(op, "m", **fields)


@pytest.mark.parametrize("box", [BOX, None])
@pytest.mark.parametrize(
    ("label", "x"),
    [
        ("A", A),
        ("Ä", A + DOTS),
        ("Ä", DOTS + A),
        ("e", E),
        ("é", E + ACUTE),
        ("è", E + GRAVE),
        ("/", [[[200, 45], [152, 140], [105, 230]]]),
        (".", [[[150, 212], [151, 212]]]),
        (".", [[[150.25, 212.5], [151.25, 212.5], [151.25, 213.5]]]),
        (".", [[[150.3, 212.1], [151.1, 212.4], [151.1, 212.4]]]),
        ("-", [[[120, 165], [180, 164]]]),
        (":", [[[150, 135], [152, 135]], [[150, 210]]]),
        ("i", [[[150, 120], [149, 215]], [[150, 80], [153, 80]]]),
        ("!", [[[151, 50], [149, 170]], [[149, 212], [150, 213]]]),
    ],
)
def test_it_is_read_with_or_without_a_box(ask, label, x, box):
    assert ask("predict", x=x, box=box)["label"] == label


@pytest.mark.parametrize(
    ("label", "x"),
    [
        ("o", ring(167, 49)),
        ("O", ring(134, 83)),
        (",", tick(200)),
        ("'", tick(45)),
        ("_", [[[100, 228], [200, 227]]]),
        (".", [[[150.3, 212.1], [157.7, 212.9]]]),
    ],
)
@pytest.mark.parametrize("box", [BOX, [-400, 0, 1200, 300]], ids=["square", "wide"])
def test_a_box_tells_size_and_height(ask, label, x, box):
    assert ask("predict", x=x, box=box)["label"] == label


def test_a_dash_in_a_large_unit_is_no_dot(ask):
    for dash in ([[[0, 0], [1, 0]]], [[[15.2, 20.1], [15.6, 20.1]]]):
        assert ask("predict", x=dash)["label"] == "-"


@pytest.mark.parametrize(("taught", "other"), [((E + ACUTE, "é"), (E, "e")), ((A, "A"), (A + DOTS, "Ä"))])
def test_a_users_lesson_leaves_the_same_letter_with_or_without_its_accent(ask, taught, other):
    ask("learn", x=taught[0], y=taught[1], user=taught[1])
    assert ask("predict", x=other[0], user=taught[1])["label"] == other[1]


@pytest.mark.parametrize("part", ["marks", "accented"])
def test_each_further_symbol_is_read_in_other_hands(ask, part):
    missed = []
    for label, forms in PARTS[part].forms.items():
        xs = [x for form in forms[:2] for x in list(variations(form, 20, may_join=False))[16:]]
        if ask("predict_many", xs=xs, box=[1, 1])["labels"].count(label) < len(xs) / 2:
            missed.append(label)
    assert missed == []


def test_the_loose_bar_of_a_t_is_no_accent():
    stem, ink = [[150, 75], [150, 215]], Ink(Ink.Settings())
    joined, loose = (ink.extract([[[90, y], [210, y - 4]], stem]).values[0] for y in (77, 55))
    assert joined @ loose > 0.9 * loose @ loose
