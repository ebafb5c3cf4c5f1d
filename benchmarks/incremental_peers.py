"""The same algorithms in River and scikit-learn, each with the settings that make onlearn's like it."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.streams_data import Stream
from benchmarks.streams_peers import river_answers

# The peers see each lesson once.
_ONE_LOOK = {"rehearse": False}


class Match(NamedTuple):
    learner: dict[str, Any]
    peer: str
    # The answers for the last `len(rows) − start` rows.
    answers: Callable[[Stream, int], list[Any]]
    # If so, the last third is only asked about. Otherwise each row is predicted, then learned.
    holds_out: bool = False


def _river(build: Callable[[bool], Any], scale: bool = True) -> Callable[[Stream, int], list[Any]]:
    def answers(stream: Stream, start: int) -> list[Any]:
        from river import preprocessing

        model = build(len(set(stream.ys)) == 2)
        return river_answers(preprocessing.StandardScaler() | model if scale else model, stream)[start:]

    return answers


def _scikit(build: Callable[[], Any]) -> Callable[[Stream, int], list[Any]]:
    def answers(stream: Stream, start: int) -> list[Any]:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        x = np.array([list(row.values()) for row in stream.rows])
        # One pass is too few for it to converge, as it would say.
        with warnings.catch_warnings(action="ignore"):
            model = make_pipeline(StandardScaler(), build()).fit(x[:start], stream.ys[:start])
        return list(model.predict(x[start:]))

    return answers


def classifiers() -> list[Match]:
    from river import linear_model, multiclass, naive_bayes, optim, tree
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
    from sklearn.linear_model import SGDClassifier
    from sklearn.neural_network import MLPClassifier

    def per_label(model: Any, binary: bool) -> Any:
        return model if binary else multiclass.OneVsRestClassifier(model)

    one_pass = {"learning_rate": "constant", "penalty": None, "max_iter": 1, "shuffle": False}
    plain_steps = {
        "solver": "sgd",
        "batch_size": 1,
        "momentum": 0,
        "alpha": 0,
        "shuffle": False,
        "max_iter": 1,
    }
    return [
        Match(
            {"name": "logistic", **_ONE_LOOK},
            "River softmax with AdaGrad",
            _river(lambda _: linear_model.SoftmaxRegression(optim.AdaGrad(0.2))),
        ),
        Match(
            {"name": "passive_aggressive", **_ONE_LOOK},
            "River PA-I",
            _river(lambda binary: per_label(linear_model.PAClassifier(C=0.1, mode=1), binary)),
        ),
        Match({"name": "naive_bayes"}, "River Gaussian", _river(lambda _: naive_bayes.GaussianNB(), False)),
        Match(
            {"name": "hoeffding_tree", "grace": 200, "delta": 1e-7, "tie": 0.05, **_ONE_LOOK},
            "River Hoeffding tree",
            _river(lambda _: tree.HoeffdingTreeClassifier(), False),
        ),
        Match(
            {"name": "perceptron", "average": False, "margin": 0, "steps": 1, **_ONE_LOOK},
            "River perceptron",
            _river(lambda binary: per_label(linear_model.Perceptron(), binary)),
        ),
        Match(
            {"name": "widrow_hoff", "adapt": False, "rate": 0.003, **_ONE_LOOK},
            "scikit-learn SGD on squared error",
            _scikit(lambda: SGDClassifier("squared_error", eta0=0.003, **one_pass)),
            holds_out=True,
        ),
        Match(
            {"name": "backprop", "adapt": False, "rate": 0.03, **_ONE_LOOK},
            "scikit-learn MLP",
            _scikit(
                lambda: MLPClassifier(64, "tanh", learning_rate_init=0.03, random_state=0, **plain_steps)
            ),
            holds_out=True,
        ),
        Match(
            {"name": "bayes", "covariance": "shared"},
            "scikit-learn LDA",
            _scikit(LinearDiscriminantAnalysis),
            holds_out=True,
        ),
        Match(
            {"name": "bayes", "covariance": "separate"},
            "scikit-learn QDA",
            _scikit(lambda: QuadraticDiscriminantAnalysis(reg_param=0.001)),
            holds_out=True,
        ),
    ]
