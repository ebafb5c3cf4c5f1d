"""scikit-learn's estimators, on a model of onlearn."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from onlearn.adapters.link import ModelLink
from onlearn.client.frames import is_table
from onlearn.protocol.errors import Conflict, UnknownModel
from onlearn.protocol.requests import PluginChoice, TaskName
from onlearn.protocol.texts import composed

# What a reply may hold, with room to spare.
_SCORES_AT_ONCE = 1 << 20


class _SklearnEstimator(BaseEstimator):  # type: ignore[misc]
    _task: TaskName
    _link: ModelLink
    _sample_type: str | None

    def __init__(
        self,
        learner: PluginChoice | None = None,
        extractor: PluginChoice | None = None,
        model: str | None = None,
        endpoint: str | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.learner, self.extractor, self.random_state = learner, extractor, random_state
        self.model, self.endpoint = model, endpoint

    def fit(self, X: Any, y: Any) -> Self:
        """Starts anew, and goes over the samples once. It never empties a named model that has lessons."""
        y = self._targets(y)
        self._connect(X, anew=True)
        self._teach(self._samples(X, reset=True), y)
        self._link.client.fit(self._link.name)
        return self

    def _go_on(self, X: Any, y: Any) -> None:
        y, is_first = self._targets(y), not hasattr(self, "_link")
        if is_first:
            self._connect(X, anew=False)
        self._teach(self._samples(X, reset=is_first), y)

    def _connect(self, X: Any, anew: bool) -> None:
        link, about = ModelLink(self.model, self.endpoint), None
        with suppress(UnknownModel):
            about = None if link.is_own else link.client.describe(link.name)
        if anew and about and about["learned"]:
            raise Conflict(
                f"the model {link.name!r} has lessons, which `fit` would erase; "
                "go on with `partial_fit`, drop the model first, or leave out `model`"
            )
        usual = about["extractor"]["name"] if about else "record" if hasattr(X, "columns") else "vector"
        link.client.create(
            link.name, self.extractor or usual, self.learner, task=self._task, seed=self.random_state
        )
        self._adopt(link)

    def _adopt(self, link: ModelLink) -> dict[str, Any]:
        about = link.client.describe(link.name)
        self._link, self._sample_type = link, about["sample_type"]
        return about

    def _samples(self, X: Any, reset: bool) -> Any:
        if self._sample_type not in ("vector", "record") or (
            isinstance(X, list) and X and isinstance(X[0], dict)
        ):
            return X
        if self._sample_type == "record" and hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        numbers = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan"
        )
        if is_table(X):
            return X if hasattr(X, "columns") else numbers
        if self._sample_type == "vector":
            return numbers
        return [{str(place): value for place, value in enumerate(row)} for row in numbers.tolist()]

    def _targets(self, y: Any) -> Any:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return column_or_1d(y, warn=True)

    def _teach(self, xs: Any, y: Any) -> None:
        check_consistent_length(xs, y)
        client, name, ys = self._link.client, self._link.name, _plain(y, self._task)
        if is_table(xs):
            client.learn_stream(name, xs, label=ys)
        else:
            client.learn_stream(name, zip(xs, ys, strict=True))

    def _ask(self, X: Any, **asking: Any) -> list[dict[str, Any]]:
        return list(
            self._link.client.predict_stream(self._link.name, self._samples(X, reset=False), **asking)
        )

    def __sklearn_is_fitted__(self) -> bool:
        """A named model may have had its lessons from elsewhere."""
        if self.model is not None:
            with suppress(UnknownModel):
                return bool(
                    self._adopt(getattr(self, "_link", None) or ModelLink(self.model, self.endpoint))[
                        "learned"
                    ]
                )
        return hasattr(self, "_link")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _plain(y: Any, task: TaskName) -> list[Any]:
    """To scikit-learn 1.0 may be a label, and on the wire it is 1."""
    return list((y.astype(np.int64) if task == "classify" and y.dtype.kind == "f" else y).tolist())


class SklearnClassifier(ClassifierMixin, _SklearnEstimator):  # type: ignore[misc]
    """A classifier that learns in an onlearn daemon.

    `learner` and `extractor` are those of `create`, and `random_state` its seed. The extractor is by default
    `record` for a DataFrame, and else `vector`. With `model`, it uses the model of that name at `endpoint`,
    which is made if need be. Without, it has a model of its own, by default in a private daemon.
    """

    _task = "classify"
    classes_: Any

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learns these samples too. Labels may be new, so `classes` only adds columns to `predict_proba`."""
        self._go_on(X, y)
        if classes is not None:
            self.classes_ = unique_labels(self.classes_, classes)
        return self

    def predict_proba(self, X: Any) -> Any:
        """A row of probabilities for each sample, in the order of `classes_`."""
        check_is_fitted(self)
        labels = list(map(composed, _plain(self.classes_, self._task)))
        size = max(1, min(4096, _SCORES_AT_ONCE // len(labels)))
        scores = (
            dict(reply["scores"]) for reply in self._ask(X, top=len(labels), among=labels, batch_size=size)
        )
        return np.array([[each.get(label, 0.0) for label in labels] for each in scores]).reshape(
            -1, len(labels)
        )

    def predict(self, X: Any) -> Any:
        """Each sample's likeliest label."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _connect(self, X: Any, anew: bool) -> None:
        self.__dict__.pop("classes_", None)
        super()._connect(X, anew)

    def _adopt(self, link: ModelLink) -> dict[str, Any]:
        about = super()._adopt(link)
        if about["labels"]:
            self._add_classes(np.array([label for label, _ in about["labels"]]))
        return about

    def _add_classes(self, labels: Any) -> None:
        classes = np.unique(np.concatenate([getattr(self, "classes_", labels[:0]), labels]))
        # Two spellings of a label are one to the model, and get one column.
        places = {composed(each): at for at, each in enumerate(classes.tolist())}
        self.classes_ = classes[sorted(places.values())]

    def _targets(self, y: Any) -> Any:
        assert_all_finite(y := super()._targets(y), input_name="y")
        check_classification_targets(y)
        return y

    def _teach(self, xs: Any, y: Any) -> None:
        super()._teach(xs, y)
        self._add_classes(y)


class SklearnRegressor(RegressorMixin, _SklearnEstimator):  # type: ignore[misc]
    """A regressor that learns in an onlearn daemon. Its parameters are those of `SklearnClassifier`."""

    _task = "regress"

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learns these samples too."""
        self._go_on(X, y)
        return self

    def predict(self, X: Any) -> Any:
        """Each sample's predicted value."""
        check_is_fitted(self)
        return np.array([reply["value"] for reply in self._ask(X)], np.float64)

    def _targets(self, y: Any) -> Any:
        return check_array(super()._targets(y), ensure_2d=False, dtype=np.float64, input_name="y")
