"""Each neighbour rule and ensemble beside its counterpart, with like settings and like members."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.streams_data import Stream, one_hot

TREE = {"name": "tree", "criterion": "gain", "prune": "none"}
STUMP = {**TREE, "max_depth": 1}
NEAREST = {"name": "knn", "k": 5, "metric": "euclidean", "taper": False}
BITS, CHOSEN, STUMPS = 15, 6, 30


class Pairing(NamedTuple):
    title: str
    learner: dict[str, Any]
    # From the number of labels, which is 0 for regression.
    peer: Callable[[int], Any]
    regresses: bool = False


def with_scikit_learn() -> list[Pairing]:
    from sklearn import ensemble, multiclass, neighbors
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    def tree(depth: int | None = None) -> Any:
        return DecisionTreeClassifier(criterion="entropy", max_depth=depth, random_state=0)

    def scaled(model: Any) -> Any:
        return make_pipeline(StandardScaler(), model)

    def nearest(labels: int) -> Any:
        rule = neighbors.KNeighborsClassifier if labels else neighbors.KNeighborsRegressor
        return scaled(rule(5, weights="distance"))

    def stack(labels: int) -> Any:
        if labels:
            members = [("knn", nearest(labels)), ("tree", tree())]
            return ensemble.StackingClassifier(members, LogisticRegression(max_iter=1000))
        members = [("knn", nearest(labels)), ("line", LinearRegression())]
        return ensemble.StackingRegressor(members, LinearRegression())

    line = "gradient_descent"
    textbook = {**NEAREST, "vote": "uniform", "scale": False}
    return [
        Pairing("knn, unscaled", textbook, lambda _: neighbors.KNeighborsClassifier(5)),
        Pairing("knn", NEAREST, nearest),
        Pairing("knn", NEAREST, nearest, regresses=True),
        Pairing("knn, defaults", {"name": "knn"}, nearest),
        Pairing("knn, defaults", {"name": "knn"}, nearest, regresses=True),
        Pairing(
            "centroid, unscaled", {"name": "centroid", "scale": False}, lambda _: neighbors.NearestCentroid()
        ),
        Pairing("centroid", {"name": "centroid"}, lambda _: scaled(neighbors.NearestCentroid())),
        Pairing(
            "one_vs_rest of trees",
            {"name": "one_vs_rest", "learner": TREE},
            lambda _: multiclass.OneVsRestClassifier(tree()),
        ),
        Pairing(
            "one_vs_one of trees",
            {"name": "one_vs_one", "learner": TREE},
            lambda _: multiclass.OneVsOneClassifier(tree()),
        ),
        Pairing(
            "ecoc of trees",
            {"name": "ecoc", "learner": TREE, "bits": BITS},
            lambda labels: multiclass.OutputCodeClassifier(
                tree(), code_size=(BITS + 0.5) / labels, random_state=0
            ),
        ),
        Pairing(
            "bagging of trees",
            {"name": "bagging", "learner": TREE},
            lambda _: ensemble.BaggingClassifier(tree(), random_state=0),
        ),
        Pairing(
            "bagging of lines",
            {"name": "bagging", "learner": line},
            lambda _: ensemble.BaggingRegressor(LinearRegression(), random_state=0),
            regresses=True,
        ),
        Pairing(
            "adaboost of stumps",
            {"name": "adaboost", "learner": STUMP, "members": STUMPS},
            lambda _: ensemble.AdaBoostClassifier(tree(1), n_estimators=STUMPS, random_state=0),
        ),
        Pairing(
            "stacking of knn, tree",
            {"name": "stacking", "learners": [NEAREST, TREE], "combiner": "logistic"},
            stack,
        ),
        Pairing(
            "stacking of knn, line",
            {"name": "stacking", "learners": [NEAREST, line], "combiner": line},
            stack,
            regresses=True,
        ),
        Pairing(
            "select for knn",
            {"name": "select", "learner": NEAREST, "k": CHOSEN},
            lambda labels: make_pipeline(SelectKBest(k=CHOSEN), nearest(labels)),
        ),
    ]


def with_river() -> list[Pairing]:
    from river import ensemble, linear_model, multiclass, naive_bayes, preprocessing

    def scaled(model: Any) -> Any:
        return preprocessing.StandardScaler() | model

    def of(name: str, member: str) -> dict[str, Any]:
        return {"name": name, "learner": member}

    logistic, bayes = linear_model.LogisticRegression, naive_bayes.GaussianNB
    return [
        Pairing(
            "one_vs_rest of logistic",
            of("one_vs_rest", "logistic"),
            lambda _: scaled(multiclass.OneVsRestClassifier(logistic())),
        ),
        Pairing(
            "one_vs_one of logistic",
            of("one_vs_one", "logistic"),
            lambda _: scaled(multiclass.OneVsOneClassifier(logistic())),
        ),
        Pairing(
            "ecoc of logistic",
            of("ecoc", "logistic"),
            lambda _: scaled(multiclass.OutputCodeClassifier(logistic(), BITS, seed=0)),
        ),
        Pairing(
            "bagging of naive Bayes",
            of("bagging", "naive_bayes"),
            lambda _: ensemble.BaggingClassifier(bayes(), seed=0),
        ),
        Pairing(
            "adaboost of naive Bayes",
            of("adaboost", "naive_bayes"),
            lambda _: ensemble.AdaBoostClassifier(bayes(), seed=0),
        ),
        Pairing(
            "stacking of naive Bayes, logistic",
            {"name": "stacking", "learners": ["naive_bayes", "logistic"], "combiner": "logistic"},
            lambda _: scaled(
                ensemble.StackingClassifier(
                    [bayes(), linear_model.SoftmaxRegression()],
                    scaled(linear_model.SoftmaxRegression()),
                    include_features=False,
                )
            ),
        ),
    ]


def halves(stream: Stream) -> list[tuple[slice, slice]]:
    """Every row is tested once, by a model of the other half."""
    first, second = slice(len(stream.ys) // 2), slice(len(stream.ys) // 2, None)
    return [(second, first), (first, second)]


def as_table(stream: Stream) -> Any:
    """Both sides get a column per category, since scikit-learn's trees know no other way."""
    from sklearn.feature_extraction import DictVectorizer

    return DictVectorizer(sparse=False).fit_transform(stream.rows)


def held_out_answers(pairing: Pairing, stream: Stream) -> list[Any]:
    table, ys = as_table(stream), np.array(stream.ys)
    answers = []
    for train, test in halves(stream):
        model = pairing.peer(0 if stream.regresses else len(set(stream.ys)))
        answers += model.fit(table[train], ys[train]).predict(table[test]).tolist()
    return answers


def streamed_answers(pairing: Pairing, stream: Stream) -> list[Any]:
    model, answers = pairing.peer(len(set(stream.ys))), []
    for row, y in zip(map(one_hot, stream.rows), stream.ys, strict=True):
        answers.append(model.predict_one(row))
        model.learn_one(row, y)
    return answers
