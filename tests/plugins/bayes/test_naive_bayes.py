import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from onlearn.sdk import BadState, Names, Records, Tokens
from onlearn.sdk._pipeline.hashing import record_words
from onlearn.sdk.conformance.comparing import stored
from onlearn_plugins.bayes import NaiveBayes
from tests.sdk.teaching import Model, tokens, vectors

# Quinlan's weather table (1986).
WEATHER = """sunny hot high calm no; sunny hot high windy no; overcast hot high calm yes;
rainy mild high calm yes; rainy cool normal calm yes; rainy cool normal windy no;
overcast cool normal windy yes; sunny mild high calm no; sunny cool normal calm yes;
rainy mild normal calm yes; sunny mild normal windy yes; overcast mild high windy yes;
overcast hot normal calm yes; rainy mild high windy no"""


def days(*lines):
    names = ("outlook", "temperature", "humidity", "wind")
    return Records([dict(zip(names, line.split(), strict=False)) for line in lines])


def weather_model(**settings):
    model, lines = Model(NaiveBayes, Records, temper=False, **settings), WEATHER.split(";")
    model.learn(days(*lines), [line.endswith("yes") for line in lines])
    return model


def test_a_sunny_cool_humid_windy_day_is_no_with_0_795():
    assert weather_model(smoothing=0).score(days("sunny cool high windy"))[0, 0] == pytest.approx(
        0.795, abs=5e-4
    )


def test_without_smoothing_a_count_of_zero_rules_a_label_out():
    assert weather_model(smoothing=0).score(days("overcast cool high windy"))[0] == pytest.approx([0, 1])


def test_a_category_never_seen_says_nothing():
    assert weather_model().score(days("foggy"))[0] == pytest.approx([5 / 14, 9 / 14])


def test_tokens_are_multinomial_with_added_counts():
    model = Model(NaiveBayes, Tokens, smoothing=1, calibrate=False)
    model.learn(tokens({1: 3, 2: 1}, {2: 1, 3: 1}), [0, 1])
    odds = np.array([(4 / 7) ** 2 * (1 / 7), (1 / 5) ** 2 * (2 / 5)])
    assert model.score(tokens({1: 2, 3: 1}))[0] == pytest.approx(odds / odds.sum())


def test_a_number_has_a_gaussian_per_label():
    random = np.random.default_rng(0)
    groups = random.normal(0, 1, 30), random.normal(2, 3, 60)
    model = Model(NaiveBayes, smoothing=0, variance_floor=1e-12, calibrate=False)
    model.learn(vectors(np.concatenate(groups)[:, None]), [0] * 30 + [1] * 60)
    odds = np.array([len(g) / g.std() * np.exp(-((1.5 - g.mean()) ** 2) / (2 * g.var())) for g in groups])
    assert model.score(vectors([[1.5]]))[0] == pytest.approx(odds / odds.sum())


def mixed(count):
    random = np.random.default_rng(0)
    rows = [
        {
            "n": random.normal(at % 2),
            "c": str(random.integers(3)),
            "t": (f"w{random.integers(9)}", f"only{at}"),
        }
        for at in range(count)
    ]
    return rows, [at % 2 for at in range(count)]


@pytest.mark.parametrize("number", [0.1, 9.0, 1e20])
@pytest.mark.parametrize("at", [2, 150, 300])
def test_a_lesson_taken_back_leaves_the_scores_of_a_model_that_never_had_it(at, number):
    rows, labels = mixed(300)
    stray = {"n": number, "c": "unique", "t": ("w1", "stray"), "other": 4.0}
    never, undone = (Model(NaiveBayes, Records, calibrate=False) for _ in range(2))
    never.learn(Records(rows), labels)
    weights = np.insert(np.ones(300), at, 0.3)
    undone.learn(Records([*rows[:at], stray, *rows[at:]]), np.insert(labels, at, 1), weights)
    undone.take_back(Records([stray]), [1], 0.3)
    questions = Records([*rows, stray])
    assert undone.score(questions) == pytest.approx(never.score(questions), rel=1e-9)


def test_taking_everything_back_leaves_no_preference():
    rows, labels = mixed(20)
    model = Model(NaiveBayes, Records)
    model.learn(Records(rows), labels, 0.1)
    model.take_back(Records(rows), labels, 0.1)
    assert model.score(Records(rows)) == pytest.approx(0.5)


def test_a_weight_of_two_is_the_lesson_twice():
    rows, labels = mixed(20)
    heavy, twice = (Model(NaiveBayes, Records, calibrate=False) for _ in range(2))
    heavy.learn(Records(rows), labels, 2)
    twice.learn(Records(rows * 2), labels * 2)
    assert heavy.score(Records(rows)) == pytest.approx(twice.score(Records(rows)))


@pytest.mark.parametrize("label", [-1, 2, 1e18])
def test_a_saved_label_number_out_of_range_is_refused(label):
    model = Model(NaiveBayes)
    model.learn(vectors([[1], [2]]), [0, 1])
    state = stored(model.learner.state())
    state["learner"]["waiting"][0, 0, 1] = label
    with pytest.raises(BadState, match="out of range"):
        Model(NaiveBayes).learner.restore(state, 2)


def test_the_reasons_add_up_to_the_log_odds():
    model, day = weather_model(smoothing=0), days("sunny cool high windy")
    reasons = dict(model.learner.explain(day, 0, 0, Names(record_words(day))))
    assert reasons["prior"] == pytest.approx(np.log(5 / 9))
    assert reasons["outlook = sunny"] == pytest.approx(np.log((3 / 5) / (2 / 9)))
    assert sum(reasons.values()) == pytest.approx(np.log(0.795 / 0.205), abs=0.005)


def test_inspect_shows_each_labels_telling_categories_and_gaussians():
    rows = Records(
        [{"sky": sky, "heat": heat} for sky, heat in [("dark", 1.0), ("dark", 3.0), ("clear", 9.0)]]
    )
    model = Model(NaiveBayes, Records)
    model.learn(rows, [0, 0, 1])
    text, data = model.learner.inspect(Names(record_words(rows)))
    assert data["labels"][0] == {
        "label": 0,
        "prior": pytest.approx(2 / 3),
        "counts": [["sky = dark", 2]],
        "gaussians": [["heat", 2, 1]],
    }
    assert "heat: 2 ± 1" in text


def test_the_plain_rule_gives_scikit_learns_probabilities():
    random = np.random.default_rng(0)
    labels, counts = np.arange(90) % 3, random.poisson(1.5, size=(90, 6))
    words = tokens(*({token: count for token, count in enumerate(row) if count} for row in counts))
    model = Model(NaiveBayes, Tokens, smoothing=1, calibrate=False)
    model.learn(words, labels)
    assert model.score(words) == pytest.approx(MultinomialNB().fit(counts, labels).predict_proba(counts))
    rows = random.normal(size=(90, 3)) + labels[:, None]
    model = Model(NaiveBayes, smoothing=0, variance_floor=1e-12, calibrate=False)
    model.learn(vectors(rows), labels)
    assert model.score(vectors(rows)) == pytest.approx(
        GaussianNB(var_smoothing=0).fit(rows, labels).predict_proba(rows)
    )
