"""The models that a release stores, their lessons, and what they are asked."""

from itertools import cycle
from random import Random
from typing import Any, NamedTuple

from tests.compatibility.built_in import LEARNERS
from tests.compatibility.stored import samples

# By default held samples expire, and the stored ones would be gone a month after the release.
KEEP_HELD = {"days": None}
# These need more lessons before they split, fill their window or calibrate.
_SLOW_STARTERS = ("auto", "auto, regressing", "hoeffding_tree", "naive_bayes")


class Model(NamedTuple):
    extractor: Any
    learner: Any
    sample: Any
    labels: tuple = ("a", "b", "c")
    task: str = "classify"

    def lessons(self, chance, count):
        numbers = [chance.randrange(len(self.labels)) for _ in range(count)]
        ys = [self.labels[number] for number in numbers]
        if self.task == "regress":
            ys = [round(chance.gauss(y, 0.5), 2) for y in ys]
        return [self.sample(chance, number) for number in numbers], ys


def _with(name, **settings):
    return {"name": name, **settings}


# Settings under which a few lessons reach all of a learner's state, and it stays small.
_SMALL = {
    "auto": {"capacity": 256, "trees": 2},
    "backprop": {"hidden": [6], "momentum": 0.5},
    "mlp": {"hidden": [4], "steps": 8},
    "hoeffding_tree": {"grace": 10, "delta": 0.3, "tie": 0.9},
    "bagging": {"learner": "widrow_hoff", "members": 3},
    "adaboost": {"members": 3},
    "ecoc": {"learner": "logistic", "bits": 5},
    "select": {"k": 2},
}
_FILTER = {"table_bits": 12, "enough": 2}
_SPECIAL = {
    "threshold_network": Model("vector", "threshold_network", samples.bits, (0, 1)),
    "spam": Model("mail", _with("spam", **_FILTER), samples.mail, ("spam", "ham")),
    "graham": Model("mail", _with("graham", **_FILTER), samples.mail, (True, False)),
    "ink": Model("ink", "nearest_hull", samples.drawing, ("L", "T", "✓")),
    "ink_grid": Model("ink_grid", "knn", samples.drawing),
    "ink_angles": Model("ink_angles", "centroid", samples.drawing),
    "pixels": Model(_with("pixels", width=4, height=4), "logistic", samples.picture),
    "histogram": Model("histogram", "centroid", samples.picture),
    "hog": Model(_with("hog", width=8, height=8, cell=4), "knn", samples.picture),
    "block_counts": Model("block_counts", "knn", samples.numbers, (-1, 0, 2**40)),
    "concat": Model("concat", "perceptron", samples.numbers),
    "text": Model("text", "naive_bayes", samples.text),
    "forecast, by date": Model("record", "forecast", samples.dated, (1.0, 4.0, 9.0), "regress"),
    "sentence": Model(samples.ENCODER, "shared_hull", samples.sentence),
    "knn, indexed": Model("vector", _with("knn", k=3, index="kd_tree"), samples.numbers),
    "boosted trees": Model("vector", _with("adaboost", learner="tree", members=3), samples.numbers),
}


_STORED_APART = {"ctc", "outliers", "communities"}


def _models():
    """A new learner is stored by itself if it takes numbers. Anything else needs a line above."""
    models = dict(_SPECIAL)
    for name in sorted(LEARNERS.keys() - models.keys() - _STORED_APART):
        learner = _with(name, **_SMALL.get(name, {}))
        if name != "forecast":
            models[name] = Model("vector", learner, samples.numbers)
        if "regress" in LEARNERS[name].abilities:
            models[f"{name}, regressing"] = Model(
                "vector", learner, samples.numbers, (1.0, 4.0, 9.0), "regress"
            )
    # Records and tokens are converted, and the conversions have state too.
    records = _with("record", fields={"note": "text"})
    for name in ("auto", "logistic", "naive_bayes", "knn", "tree"):
        models[f"{name}, of records"] = Model(records, models[name].learner, samples.record)
    models["nearest_hull, of records"] = Model(records, _with("nearest_hull", share=True), samples.record)
    for name in ("auto", "logistic", "svm", "select"):
        models[f"{name}, of text"] = Model("text", models[name].learner, samples.text)
    return models


MODELS = _models()


def teach_before_the_snapshot(client, name):
    model, chance = MODELS[name], Random(f"{name} first")
    client.create(name, model.extractor, model.learner, task=model.task, seed=7, hold=KEEP_HELD)
    count = 300 if name in _SLOW_STARTERS else 30
    xs, ys = model.lessons(chance, count + 4)
    client.learn_many(name, xs[4:], ys[4:], weights=[1.0, 0.5, 2.0] * (count // 3))
    for x, y, id, user in zip(xs[:4], ys, cycle("ab"), ("ann", "ann", "bob", None)):
        client.learn(name, x, y, id=id, user=user)
    client.predict(name, xs[0], id="late")
    client.feedback(name, "b", _other(model, ys[1]), user="ann")
    client.fit(name)


def teach_after_the_snapshot(client, name):
    model = MODELS[name]
    xs, ys = model.lessons(Random(f"{name} then"), 4)
    client.feedback(name, "late", ys[0])
    client.learn(name, xs[1], ys[1], id="c", user="ann", weight=3.0)
    client.feedback(name, "c", _other(model, ys[1]), user="ann")
    client.predict(name, xs[2], id="waiting")
    client.predict(name, xs[3], id="waiting", user="bob")


def _other(model, y):
    return y + 1 if model.task == "regress" else next(label for label in model.labels if label != y)


def predictions(name):
    xs, _ = MODELS[name].lessons(Random(f"{name} asked"), 3)
    for user in (None, "ann") if _is_personal(name) else (None,):
        yield {"op": "predict_many", "model": name, "xs": xs, "top": 3, "user": user}


def _is_personal(name):
    learner = MODELS[name].learner
    return "personalise" in LEARNERS[learner if isinstance(learner, str) else learner["name"]].abilities


def questions(name):
    model = MODELS[name]
    # As a program may at every start.
    yield {"op": "create", "model": name, "extractor": model.extractor, "learner": model.learner}
    yield from predictions(name)
    yield {"op": "describe", "model": name}
    yield {"op": "held", "model": name}
    yield {"op": "history", "model": name, "user": "ann"}


def further_lessons(name):
    xs, ys = MODELS[name].lessons(Random(f"{name} later"), 3)
    yield {"op": "feedback", "model": name, "id": "waiting", "y": ys[0]}
    # The id is known, so this is a repeat or a correction.
    yield {"op": "feedback", "model": name, "id": "a", "user": "ann", "y": ys[0]}
    yield {"op": "learn_many", "model": name, "xs": xs, "ys": ys}
    yield {"op": "fit", "model": name}
    yield from predictions(name)


def undoing(name):
    """Bob's lesson lies before the snapshot, so the model is made again from its stored rows."""
    yield {"op": "forget", "model": name, "user": "bob"}
    yield from predictions(name)
    yield {"op": "history", "model": name, "user": "bob"}
