"""The default classifiers gain from what they observe, and are no surer than they are right."""

import numpy as np
import pytest

from onlearn.sdk._spreading import spreading


def spirals(random, count):
    """Two arms, which a few labels cannot show and the samples between them can."""
    ys, along = np.arange(count) % 2, random.uniform(0, 1, count)
    angles = 5 * along + np.pi * ys
    rows = (1 + 3 * along)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return (rows + random.normal(size=(count, 2)) / 10).tolist(), ys.tolist()


def topics(random, count, labels=4, length=4):
    ys = random.integers(labels, size=count).tolist()
    words = (
        random.integers(10**8, size=(labels, 60)) if labels > 4 else np.arange(240).reshape(4, 60) * 7919**2
    )
    return [" ".join(f"{word:x}"[::-1] for word in random.choice(words[y], length)) for y in ys], ys


def accuracy(rig, xs, ys):
    return np.mean(np.array(rig("predict_many", "m", xs=xs)["labels"]) == ys)


@pytest.mark.parametrize("extractor", ["vector", "record", "text"])
@pytest.mark.parametrize("labels_first", [True, False])
def test_observed_samples_improve_the_answers(rig, extractor, labels_first):
    xs, ys = (topics if extractor == "text" else spirals)(np.random.default_rng(1), 1500)
    xs = [dict(zip("xy", x, strict=True)) for x in xs] if extractor == "record" else xs
    rig("create", "m", extractor=extractor)
    rig("learn_many", "m", xs=xs[:24], ys=ys[:24])
    alone = accuracy(rig, xs[1100:], ys[1100:])
    if not labels_first:
        rig("rollback", "m", to=0)
    rig("observe_many", "m", xs=xs[24:1100])
    if not labels_first:
        rig("learn_many", "m", xs=xs[:24], ys=ys[:24])
    assert 1 - accuracy(rig, xs[1100:], ys[1100:]) < 0.7 * (1 - alone)


def test_where_neighbours_say_nothing_it_falls_back(rig):
    random = np.random.default_rng(0)
    rows = random.integers(2, size=(1500, 100))
    xs, ys = rows.tolist(), rows[:, 0].tolist()
    rig("create", "m", extractor="vector")
    rig("learn_many", "m", xs=xs[:40], ys=ys[:40])
    alone = accuracy(rig, xs[1100:], ys[1100:])
    rig("observe_many", "m", xs=xs[40:1100])
    assert accuracy(rig, xs[1100:], ys[1100:]) > alone - 0.015


def test_corrections_and_new_labels_take_at_once(rig):
    xs, ys = topics(np.random.default_rng(0), 600)
    rig("create", "m", extractor="text")
    rig("observe_many", "m", xs=xs[20:])
    rig(
        "learn_many",
        "m",
        xs=xs[:20],
        ys=[(y + 1) % 4 for y in ys[:20]],
        ids=(ids := list(map(str, range(20)))),
    )
    rig("feedback_many", "m", ids=ids, ys=ys[:20])
    assert accuracy(rig, xs, ys) > 0.9
    rig("learn_many", "m", xs=["quite other words"] * 2, ys=[9, 9])
    assert rig("predict", "m", x="quite other words")["label"] == 9


def test_memory_stops_growing(rig, monkeypatch):
    monkeypatch.setattr(spreading, "_MOST_OBSERVED", 256)
    rig("create", "m", extractor="vector")
    rig("learn_many", "m", xs=[[0, 1], [1, 0]], ys=[0, 1])
    sizes = []
    for count in (2048, 8192):
        rig("observe_many", "m", xs=spirals(np.random.default_rng(0), count)[0])
        sizes.append(rig("describe", "m")["memory"])
    assert sizes[1] == sizes[0]


@pytest.mark.parametrize("lessons", [10, 40, 100])
def test_early_probabilities_are_honest(rig, lessons):
    random, facts = np.random.default_rng(0), []
    for run in range(4):
        xs, ys = topics(random, 500, labels=6, length=2)
        xs = [f"{x} {' '.join(f'common{word}' for word in random.integers(40, size=10))}" for x in xs]
        rig("create", f"m{run}", extractor="text")
        rig("learn_many", f"m{run}", xs=xs[:lessons], ys=ys[:lessons])
        best = rig("predict_many", f"m{run}", xs=xs[100:], top=1)["scores"]
        facts += [(label == y, sure) for ((label, sure),), y in zip(best, ys[100:], strict=True)]
    right, sure = np.mean(facts, axis=0)
    assert abs(sure - right) < 0.12


def test_after_observing_it_allows_for_labels_that_have_not_come(rig):
    random, facts = np.random.default_rng(0), []
    for model in "abcd":
        xs, ys = topics(random, 1500, labels=40, length=12)
        rig("create", model, extractor="text")
        rig("learn_many", model, xs=xs[:30], ys=ys[:30])
        rig("observe_many", model, xs=xs[30:1100])
        best = rig("predict_many", model, xs=xs[1100:], top=1)["scores"]
        facts += [(label == y, sure) for ((label, sure),), y in zip(best, ys[1100:], strict=True)]
    right, sure = np.mean(facts, axis=0)
    assert abs(sure - right) < 0.12
