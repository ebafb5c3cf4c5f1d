import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from onlearn.sdk import Names, Records, Unsuitable
from onlearn.sdk.conformance import checks_for
from onlearn_plugins.bayes import Bayes
from tests.sdk.teaching import GATES, INPUTS, Model, vectors

TEXTBOOK = {"smoothing": 0, "variance_floor": 1e-12}


def clouds():
    random = np.random.default_rng(0)
    labels = np.concatenate([[0, 1, 2], random.choice(3, 297, p=[0.5, 0.3, 0.2])])
    rows = np.einsum("ni,nij->nj", random.normal(size=(300, 3)), random.normal(size=(3, 3, 3))[labels])
    return rows + labels[:, None] + 100, labels


def taught(rows, labels, weights=1.0, names=(), **settings):
    model = Model(Bayes, **settings)
    model.learner.label_names = names
    model.learn(vectors(rows), labels, weights)
    return model


def by_the_book(rows, labels, questions):
    groups = [rows[labels == label] for label in range(3)]
    odds = np.array(
        [len(g) * multivariate_normal(g.mean(0), np.cov(g.T, ddof=0)).pdf(questions) for g in groups]
    )
    return (odds / odds.sum(axis=0)).T


def test_conforms_with_other_settings():
    for check in checks_for(
        Bayes, {"covariance": "shared", "priors": {"0": 0.2}, "smoothing": 0, "max_cells": 16}
    ):
        check()


def test_a_shared_covariance_gives_the_probabilities_of_linear_discriminant_analysis():
    rows, labels = clouds()
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(rows, labels).predict_proba(rows)
    model = taught(rows, labels, covariance="shared", **TEXTBOOK)
    assert model.score(vectors(rows)) == pytest.approx(expected, abs=1e-6)


def test_separate_covariances_give_each_label_its_own_gaussian():
    rows, labels = clouds()
    expected = by_the_book(rows, labels, rows)
    assert taught(rows, labels, **TEXTBOOK).score(vectors(rows)) == pytest.approx(expected, abs=1e-6)


def test_a_missing_number_is_left_out_exactly():
    rows, labels = clouds()
    expected = by_the_book(rows[:, ::2], labels, rows[:, ::2])
    scores = taught(rows, labels, **TEXTBOOK).score(vectors(rows * [1, np.nan, 1]))
    assert scores == pytest.approx(expected, abs=1e-6)


def test_a_weight_of_two_is_the_lesson_twice():
    rows, labels = clouds()
    heavy, twice = taught(rows, labels, 2), taught([*rows, *rows], [*labels, *labels])
    assert heavy.score(vectors(rows)) == pytest.approx(twice.score(vectors(rows)))


def test_columns_past_the_first_block_count():
    rows = np.random.default_rng(0).normal(size=(400, 70))
    labels = rows[:, -1] > 0
    assert (taught(rows, labels, covariance="shared").predict(vectors(rows)) == labels).mean() > 0.9


@pytest.mark.parametrize("at", [0, 1, 4, 200])
def test_an_absurd_number_does_no_lasting_harm(at):
    rows, labels = clouds()
    spoilt = rows.copy()
    spoilt[at, 1] = 1e20
    answers = [taught(lessons, labels).predict(vectors(rows)) for lessons in (rows, spoilt)]
    assert np.equal(*answers).mean() > 0.95


@pytest.mark.parametrize(
    ("names", "priors"),
    [
        (["a", "b", "c"], {"a": 0.1, "b": 0.1, "c": 0.8}),
        (["c", "b", "a"], [["a", 0.8], ["b", 0.1], ["c", 0.1]]),
        ([7, 8, 9], {"7": 0.1, "8": 0.1}),
        ([7, 8, 9], [[7, 0.1], [8, 0.1]]),
    ],
)
def test_priors_are_given_by_label_and_replace_the_counted_ones(names, priors):
    rows, labels = clouds()
    odds = taught(rows, labels).score(vectors(rows)) / np.bincount(labels) * [0.1, 0.1, 0.8]
    scores = taught(rows, labels, names=names, priors=priors).score(vectors(rows))
    assert scores == pytest.approx(odds / odds.sum(axis=1, keepdims=True), abs=1e-9)


def test_priors_that_add_up_to_more_than_one_are_refused():
    with pytest.raises(Unsuitable, match="more than 1"):
        Model(Bayes, priors={"a": 0.7, "b": 0.7})


def test_inspect_shows_the_gaussians_and_a_prior_that_matches_no_label():
    rows, labels = clouds()
    text, data = taught(rows, labels, names=["a", "b", "c"], priors={"B": 0.5}).learner.inspect(Names())
    assert data["labels"][1]["means"] == pytest.approx(rows[labels == 1].mean(axis=0))
    assert np.array(data["labels"][1]["covariance"]) == pytest.approx(np.cov(rows[labels == 1].T, ddof=0))
    assert "match no label yet: B" in text


def test_explain_puts_the_telling_number_first():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    (name, contribution), *_ = taught(rows, rows[:, 1] > 0).learner.explain(
        vectors([[1, 1, 1]]), 0, 1, Names()
    )
    assert name == "x[1]"
    assert contribution > 1


def pairs(rows):
    return Records([{"a": str(a), "b": str(b)} for a, b in rows])


def test_the_joint_table_learns_xor_of_categories():
    model = Model(Bayes, Records)
    model.learn(pairs(INPUTS * 3), GATES["xor"] * 3)
    assert model.predict(pairs(INPUTS)) == GATES["xor"]


def test_without_smoothing_the_answer_is_the_row_of_the_table():
    model = Model(Bayes, Records, **TEXTBOOK)
    model.learn(pairs([[0, 0]] * 4 + [[0, 1]] * 5), [0, 1, 1, 1, 0, 0, 0, 0, 0])
    assert model.score(pairs([[0, 0]]))[0] == pytest.approx([0.25, 0.75])


def test_a_new_combination_is_answered_by_its_parts():
    model = Model(Bayes, Records)
    model.learn(pairs([[0, 0], [1, 1], [0, 2], [1, 0]] * 3), [0, 1, 0, 1] * 3)
    assert model.predict(pairs([[1, 2], [0, 1]])) == [1, 0]


def test_common_combinations_keep_their_cells_in_a_full_table():
    model = Model(Bayes, Records, max_cells=16)
    model.learn(pairs(INPUTS * 10), GATES["xor"] * 10)
    model.learn(pairs([[at, at] for at in range(2, 202)]), [0, 1] * 100)
    assert model.score(pairs(INPUTS))[range(4), GATES["xor"]].min() > 0.9
