import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from onlearn import errors
from onlearn.adapters.sklearn import SklearnClassifier, SklearnRegressor

FRAME = pd.DataFrame({"town": ["Lima", "Oslo", None] * 30, "n": np.arange(90) % 7})
LABELS = (FRAME["town"] == "Oslo").astype(int)


@parametrize_with_checks([SklearnClassifier(), SklearnRegressor()])
def test_it_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_frame_with_text_and_gaps_is_cross_validated():
    assert cross_val_score(SklearnClassifier(), FRAME, LABELS, cv=3, scoring="roc_auc").min() > 0.99


def test_a_named_model_is_shared_and_fit_does_not_erase_it(onlearn_client):
    place = {"model": "towns", "endpoint": onlearn_client.endpoint}
    estimator = SklearnClassifier(**place).partial_fit(FRAME, LABELS, classes=[0, 1, 2])
    assert onlearn_client.predict("towns", {"town": "Oslo"})["label"] == 1
    assert estimator.predict_proba(FRAME).shape == (90, 3)
    for other in (SklearnClassifier(**place), pickle.loads(pickle.dumps(estimator))):
        assert other.score(FRAME, LABELS) == 1
    with pytest.raises(errors.Conflict, match="partial_fit"):
        SklearnClassifier(**place).fit(FRAME, LABELS)
    assert onlearn_client.describe("towns")["learned"] == 90


def test_an_estimators_own_model_goes_with_it(onlearn_client):
    estimator = SklearnRegressor(endpoint=onlearn_client.endpoint).fit(FRAME, LABELS).fit(FRAME, LABELS)
    assert len(onlearn_client.models()["models"]) == 1
    del estimator
    assert onlearn_client.models()["models"] == []


def test_a_decomposed_label_keeps_its_spelling_and_its_probability():
    labels = np.where(LABELS == 1, "e\u0301", "e")
    assert (SklearnClassifier().fit(FRAME, labels).predict(FRAME) == labels).all()
