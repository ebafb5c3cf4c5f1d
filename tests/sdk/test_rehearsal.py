import numpy as np
import pytest

from onlearn.sdk import BadState, Tokens, Vectors
from onlearn.sdk.conformance.comparing import identical, stored
from onlearn_plugins.auto import Auto
from onlearn_plugins.linear.logistic import Logistic
from onlearn_plugins.linear.widrow_hoff import WidrowHoff
from tests.sdk.teaching import Model, tokens, vectors


def texts(random, labels, longest):
    sizes = random.integers(1, longest, len(labels))
    return tokens(
        *(
            dict.fromkeys((label * 50 + random.choice(900, size)).tolist(), 1)
            for label, size in zip(labels, sizes, strict=True)
        )
    )


@pytest.mark.parametrize(
    ("plugin", "kind", "task"),
    [
        (Logistic, Tokens, "classify"),
        (WidrowHoff, Tokens, "regress"),
        (Auto, Vectors, "classify"),
        (Auto, Vectors, "regress"),
    ],
)
def test_sorted_lessons_that_overfill_it_do_not_depend_on_chunks_or_restores(plugin, kind, task):
    random, labels = np.random.default_rng(0), np.repeat(np.arange(5), 600)
    xs = (
        texts(random, labels, 400)
        if kind is Tokens
        else vectors(random.normal(size=(3000, 3)) + labels[:, None])
    )
    settings = {"capacity": 256, "trees": 4} if plugin is Auto else {}
    whole, cut = (Model(plugin, kind, task, **settings) for _ in range(2))
    scores = whole.learn(xs, labels)
    for start in range(0, 3000, 75):
        if start:
            state, known, cut = stored(cut.learner.state()), cut.labels, Model(plugin, kind, task, **settings)
            cut.learner.restore(state, known)
            cut.labels = known
        last = cut.learn(xs[start : start + 75], labels[start : start + 75])
    assert last == pytest.approx(scores[-75:])
    assert identical(stored(whole.learner.state()), stored(cut.learner.state()))


def test_lessons_in_a_fair_order_are_not_rehearsed():
    random = np.random.default_rng(0)
    labels = np.append([0, 1], random.integers(2, size=500))
    xs = vectors(random.normal(size=(502, 3)) + labels[:, None])
    assert identical(Model(Logistic).learn(xs, labels), Model(Logistic, rehearse=False).learn(xs, labels))


def test_what_is_kept_is_bounded():
    random, labels = np.random.default_rng(0), np.arange(3000) % 2
    plain, rehearsing = Model(Logistic, Tokens, rehearse=False), Model(Logistic, Tokens)
    for model in (plain, rehearsing):
        model.learn(texts(random, labels, 900), labels)
    assert 4 << 20 < rehearsing.learner.memory(2) - plain.learner.memory(2) < 6 << 20


@pytest.mark.parametrize(
    ("array", "place", "value"),
    [
        ("indices", (0, 0), 3),
        ("lessons", (0, 0), 4),
        ("lessons", (0, 1), 1),
        ("lessons", (-1, 1), 2),
        ("notes", 6, 2),
    ],
)
def test_a_saved_index_that_leads_nowhere_is_refused(array, place, value):
    model = Model(Logistic)
    model.learn(vectors(np.eye(4, 3)), [0, 1, 0, 1])
    state = stored(model.learner.state())
    state["rehearsal"][array][place] = value
    with pytest.raises(BadState):
        Model(Logistic).learner.restore(state, 2)
