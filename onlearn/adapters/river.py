"""River's estimators, on a model of onlearn."""

from typing import Any

from river import base

from onlearn.adapters.link import ModelLink
from onlearn.protocol.limits import Limits
from onlearn.protocol.requests import PluginChoice, TaskName


class _RiverEstimator:
    _task: TaskName

    def __init__(
        self,
        learner: PluginChoice | None = None,
        extractor: PluginChoice = "record",
        model: str | None = None,
        endpoint: str | None = None,
        seed: int = 0,
    ) -> None:
        self.learner, self.extractor, self.seed = learner, extractor, seed
        self.model, self.endpoint = model, endpoint
        self._link: ModelLink | None = None

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learns one sample, with the weight `w`. A weight of 0 teaches nothing."""
        link = self._linked()
        if w:
            link.client.learn(link.name, _sample(x), y, weight=w, top=0)

    def _ask(self, x: Any, top: int) -> dict[str, Any]:
        # A question must leave the estimator as it was.
        if self._link is None and self.model is None:
            return {}
        link = self._linked()
        return link.client.predict(link.name, _sample(x), top=top)

    def _linked(self) -> ModelLink:
        if self._link is None:
            link = ModelLink(self.model, self.endpoint)
            link.client.create(link.name, self.extractor, self.learner, task=self._task, seed=self.seed)
            self._link = link
        return self._link


def _sample(x: Any) -> Any:
    """River's features may have names of any type."""
    return {str(name): value for name, value in x.items()} if isinstance(x, dict) else x


class RiverClassifier(_RiverEstimator, base.Classifier):  # type: ignore[misc]
    """A classifier that learns in an onlearn daemon.

    `learner`, `extractor` and `seed` are those of `create`. With `model`, it uses the model of that name at
    `endpoint`, which is made if need be. Without, it has a model of its own, by default in a private daemon.
    """

    _task = "classify"
    _multiclass = True

    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        """Each label's probability; empty before the first lesson."""
        return dict(self._ask(x, Limits().labels).get("scores", ()))

    def predict_one(self, x: Any) -> Any:
        """The likeliest label; None before the first lesson."""
        return self._ask(x, 0).get("label")


class RiverRegressor(_RiverEstimator, base.Regressor):  # type: ignore[misc]
    """A regressor that learns in an onlearn daemon. Its parameters are those of `RiverClassifier`."""

    _task = "regress"

    def predict_one(self, x: Any) -> float:
        """The predicted value; 0 before the first lesson."""
        return float(self._ask(x, 0).get("value") or 0.0)
