"""The samplers inside imbalanced-learn's ensembles."""

import numpy as np
import pytest

import fastkd

ensemble = pytest.importorskip("imblearn.ensemble")


@pytest.mark.parametrize(
    "sampler", [fastkd.EditedNearestNeighbors, fastkd.CondensedNearestNeighbors]
)
def test_balanced_bagging(sampler):
    X = np.random.default_rng(0).random((300, 2))
    y = (X[:, 0] > 0.8).astype(int)
    model = ensemble.BalancedBaggingClassifier(sampler=sampler(), n_estimators=5, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.9
    assert all(len(member[0].sample_indices_) < len(X) for member in model.estimators_)
