"""The parts of the line reader, each against a slow and plain way of doing the same."""

import itertools
import re
from collections import defaultdict
from random import Random

import numpy as np
import pytest

from onlearn.protocol.texts import TextErrors
from onlearn.sdk import Unsuitable
from onlearn_plugins.lines.automata import EVERYTHING, automaton_of
from onlearn_plugins.lines.chance import seeded
from onlearn_plugins.lines.ctc import loss_and_gradient
from onlearn_plugins.lines.frames import WIDTH, with_other_strokes
from onlearn_plugins.lines.language import Language, Tables, log_chances, symbols_of
from onlearn_plugins.lines.network import CHANNELS, Pass, Weights, random_weights
from onlearn_plugins.lines.optimiser import _whitener
from onlearn_plugins.lines.patterns import Pattern
from onlearn_plugins.lines.search import Scoring, final_scores, new_beams, new_tree, search, traced

EMPTY = Language(0).counts


def random_rows(seed, rows=6, characters=2):
    logits = np.random.default_rng(seed).normal(0, 1.5, (rows, characters + 1))
    return (logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))).astype(np.float32)


def chances_of_all_texts(rows):
    chances = defaultdict(float)
    for way in itertools.product(range(rows.shape[1]), repeat=len(rows)):
        text = "".join(" ab"[each] for each, _ in itertools.groupby(way) if each)
        chances[text] += np.exp(rows[range(len(rows)), way].sum())
    return chances


def test_the_loss_is_that_of_all_alignments():
    rows = random_rows(0)
    for text, chance in chances_of_all_texts(rows).items():
        if text:
            numbers = np.array([" ab".index(each) for each in text])
            assert loss_and_gradient(rows, numbers, np.empty_like(rows)) == pytest.approx(
                -np.log(chance), abs=1e-4
            )
    assert loss_and_gradient(rows, np.array([1, 1, 1, 1]), gradient := np.ones_like(rows)) == np.inf
    assert not gradient.any()


def test_the_gradient_is_the_slope_of_the_loss():
    random = np.random.default_rng(0)
    vector = np.append(random_weights(seeded(0)).vector, np.zeros(3 * (CHANNELS + 1), np.float32))
    vector += random.normal(0, 0.02, len(vector)).astype(np.float32)
    lines = [random.normal(size=(frames, WIDTH)).astype(np.float32) for frames in (24, 40)]
    texts = np.array([1, 2]), np.array([3, 3, 1])

    def forward(vector):
        passed = Pass(Weights(vector), lines, seeded(1))
        of_logits = np.empty_like(passed.log_probabilities)
        parts = (np.split(each, passed.ends[:1]) for each in (passed.log_probabilities, of_logits))
        return sum(map(loss_and_gradient, next(parts), texts, next(parts))), passed, of_logits

    _, passed, of_logits = forward(vector)
    gradient, nudge = passed.gradient(of_logits), Weights(np.zeros_like(vector))
    parts = ([*each.matrices, *each.biases, *each.norms, each.characters] for each in (gradient, nudge))
    for slope, part in zip(*parts, strict=True):
        part[:] = 0.002 * slope / np.linalg.norm(slope)
        measured = (forward(vector + nudge.vector)[0] - forward(vector - nudge.vector)[0]) / 0.004
        assert measured == pytest.approx(np.linalg.norm(slope), rel=0.02)
        part[:] = 0


def test_a_step_has_singular_values_near_one():
    matrix = (np.random.default_rng(0).normal(size=(480, 160)) * np.linspace(0.1, 1, 160)).astype(np.float32)
    values = np.linalg.svd(matrix @ _whitener(matrix, 1.0), compute_uv=False)
    assert 0.6 < values.min() < values.max() < 1.25


@pytest.mark.parametrize("pattern", [None, "a*", "(ab)+", "b.b", "[ab]{4}", "a{5}"])
def test_the_search_finds_the_likeliest_text_that_is_allowed(pattern):
    scoring = Scoring(Tables(EMPTY, EMPTY), symbols_of("\0ab"), 0.0, 0.0)
    for seed in range(8):
        rows, beams = random_rows(seed), new_beams(6)
        allowed = automaton_of(pattern, None, "ab") if pattern else EVERYTHING
        tree = search(rows, 0, beams, new_tree(symbols_of(" ")), scoring, allowed)
        scores = final_scores(beams[-1], tree, scoring)
        found = (
            "".join(" ab"[each] for each in traced(beams, scores.argmax(), tree)[0]) if len(scores) else None
        )
        chances = {
            text: p for text, p in chances_of_all_texts(rows).items() if re.fullmatch(pattern or ".*", text)
        }
        assert found == max(chances, key=chances.get, default=None)


def random_pattern(random, depth=0):
    if depth > 2 or random.random() < 0.3:
        return random.choice(["a", "b", ".", "[^a]", r"\d", "[a-b1]", r"\.", "", "1"])
    one, other = (random_pattern(random, depth + 1) for _ in range(2))
    repeat = random.choice(["*", "+", "?", "{2}", "{0,2}", "{1,}", "{,1}", "+?", "{0}"])
    return random.choice([one + other, f"(?:{one}|{other})", f"({one}){repeat}", f"({one}){repeat}{other}"])


def test_a_pattern_matches_what_re_matches():
    random = Random(0)
    texts = ["".join(each) for length in range(5) for each in itertools.product("ab1.", repeat=length)]
    for pattern in ["^a|b$", "(?i)A+", "a{", "[]a]", *(random_pattern(random) for _ in range(150))]:
        assert list(filter(Pattern(pattern).matches, texts)) == list(
            filter(re.compile(pattern).fullmatch, texts)
        ), pattern


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("[a", "not a regular expression"),
        ("a{3,1}", "not a regular expression"),
        (r"(a)\1", "back-reference"),
        ("(?=a)a", "look-around"),
        ("a{100000}", "too large"),
        ("((){999}){999}", "too large"),
        ("(" * 50 + "a" + ")" * 50, "too large"),
        ("a" * 2000, "too large"),
        ("[ab]*a[ab]{20}", "too large"),
    ],
)
def test_a_bad_pattern_is_refused_with_the_cause(pattern, cause):
    with pytest.raises(Unsuitable, match=cause):
        automaton_of(pattern, None, "ab")


def chances_after(language, before, alphabet):
    context = np.append(symbols_of(before)[::-1], np.zeros(8, np.int64))
    return [
        log_chances(Tables(language.counts, EMPTY), context, symbol)[0] for symbol in symbols_of(alphabet)
    ]


def test_a_text_that_is_removed_leaves_no_count():
    never, once = Language(1000), Language(1000)
    for language, texts in (
        (never, ["the cat sat", "that hat"]),
        (once, ["the cat sat", "the chat\nat", "that hat"]),
    ):
        for text in texts:
            language.add(float(len(text) + ("\n" in text)), text)
    assert chances_after(once, " the c", "ah") != chances_after(never, " the c", "ah")
    once.remove(12.0)
    for before in (" the c", " ", "at", "zz"):
        assert chances_after(once, before, "ahct ") == chances_after(never, before, "ahct ")


def test_a_full_language_keeps_its_latest_texts_and_is_restored_exactly():
    language, restored = Language(100), Language(100)
    for number in range(60):
        language.add(float(number), "old words" if number < 30 else "new words")
    restored.restore(language.state())
    assert {text for _, text in language.texts[1:]} == {"new words"}
    assert chances_after(restored, " new wo", "rx") == chances_after(language, " new wo", "rx")


def test_errors_are_the_fewest_edits():
    def distance(one, other):
        row = list(range(len(other) + 1))
        for at, item in enumerate(one, 1):
            row, above = [at], row
            for place, theirs in enumerate(other):
                row.append(min(row[-1] + 1, above[place + 1] + 1, above[place] + (item != theirs)))
        return row[-1]

    random = Random(0)
    for _ in range(300):
        one, other = ("".join(random.choices("abc", k=random.randrange(9))) for _ in range(2))
        assert TextErrors.of(one, other).wrong_characters == distance(one, other)
    assert TextErrors.of("a cot  sat", "a cat\nsat down") == (6, 14, 2, 4)


def test_other_strokes_keep_every_point_and_join_or_reverse_only_near_and_short_ones():
    bars = [(x, y, stroke, 0) for stroke, x in enumerate([0, 1, 9]) for y in (0, 1)]
    ink = np.array([*bars, (20, 0, 3, 0), (20, 6, 3, 0)], float)
    made = [with_other_strokes(ink, seeded(number)) for number in range(200)]
    assert all(sorted(each[:, :2].tolist()) == ink[:, :2].tolist() for each in made)
    assert {tuple(np.diff(each[:, 2])) for each in made} == {(0, 1, 0, 1, 0, 1, 0), (0, 0, 0, 1, 0, 1, 0)}
    assert {each[0, 1] for each in made} == {0, 1} and {each[-1, 1] for each in made} == {6}
