"""Lines for the tests, and a learner to read them."""

from collections import defaultdict

import numpy as np

from onlearn.datasets.alphabet import starter
from onlearn.datasets.digits import DIGITS
from onlearn.datasets.letters import CAPITALS, SMALL
from onlearn.datasets.variations import variations
from onlearn.sdk import Chunk, Context, Guide, Sequences
from onlearn_plugins.ink.line import InkLine
from onlearn_plugins.lines.learner import Ctc

_FORMS = SMALL | CAPITALS | DIGITS
EXTRACTOR = InkLine(InkLine.Settings())


def written(text, hand=0):
    """In neat print. Each `hand` has a slant of its own."""
    strokes, left = [], 0.0
    for character in text:
        if character == " ":
            left += 8
            continue
        own = [18 * np.array(stroke) for stroke in next(variations(_FORMS[character][0], 1))]
        own = moved(own, left - min(stroke[:, 0].min() for stroke in own))
        left = max(x for stroke in own for x, _ in stroke) + 2
        strokes += [[[x - 0.05 * hand * y, y] for x, y in stroke] for stroke in own]
    return strokes


def moved(strokes, by=0j, times=1):
    points = ([complex(*point) * times + by for point in stroke] for stroke in strokes)
    return [[[point.real, point.imag] for point in stroke] for stroke in points]


def scribble(seed):
    random = np.random.default_rng(seed)
    turns = np.cumsum(random.normal(0, 0.7, (3, 120)), axis=1)
    paths = np.cumsum(np.exp(1j * turns) + 0.15, axis=1) + 20 * np.arange(3)[:, None]
    return [np.column_stack([path.real, path.imag]).tolist() for path in paths]


def new_learner():
    learner = Ctc(Ctc.Settings(), Context(Sequences, "transcribe"))
    # As the engine keeps them.
    learner.users = defaultdict(learner.personal)
    learner.each_personal = learner.users.values
    return learner


def started():
    teach(learner := new_learner(), starter().x, "starter")
    return learner


def teach(learner, x, text, user=0):
    learner = learner.users[user] if user else learner
    learner.check_lesson(features := EXTRACTOR.extract(x), text, user)
    learner.teach(Chunk(features, np.array([float(len(text))]), np.ones(1), np.array([user]), texts=[text]))


def read(learner, x, user=0, **guide):
    learner = learner.users[user] if user else learner
    readings, remarks = learner.read(EXTRACTOR.extract(x), user, Guide(**guide))
    return {"label": readings[0][0] if readings else None, "scores": readings, **remarks}
