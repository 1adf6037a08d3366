"""scikit-learn's own tests of its neighbours estimators, run on fastkd's. See ``plugin.py``."""

import os

import pytest
from plugin import Reason, accepted
from sklearn import neighbors
from sklearn.neighbors import _base

import fastkd.neighbors

TESTS = "sklearn.neighbors.tests.test_neighbors"


def rebind():
    os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = "1"
    for name in set(neighbors.__all__) & set(fastkd.neighbors.__all__):
        setattr(neighbors, name, getattr(fastkd.neighbors, name))
    _base.sort_graph_by_row_values = fastkd.sort_graph_by_row_values
    # The tests tell by its base class whether an estimator takes k or a radius.
    _base.KNeighborsMixin = (
        fastkd.KNeighborsClassifier,
        fastkd.KNeighborsRegressor,
        fastkd.KNeighborsTransformer,
        fastkd.NearestNeighbors,
    )


SMALL_POWER_UNWARNED = Reason(
    "By design: p < 1 is answered exactly, so there is nothing to warn of.",
    pytest.fail.Exception,
    "DID NOT WARN",
)
INDEFINITE = Reason(
    "By design: a matrix that makes squared distances negative is refused.",
    ValueError,
    "negative eigenvalue",
)
ANY_ALGORITHM = accepted("By design: every algorithm takes every metric, and sparse queries.")
TIES = Reason(
    "By design: of equally near rows, the lowest numbered comes first.",
    AssertionError,
    "Mismatched elements: 1 / 3",
)
EARLY_REFUSAL = Reason(
    "By design: data that the metric cannot measure is refused by fit, not by predict.",
    ValueError,
    "only valid in 2 dimensions",
)
INTERNALS = Reason(
    "scikit-learn's internals: its private _fit_method.", AttributeError, "_fit_method"
)

EXCLUDED = {
    "test_neighbors_minkowski_semimetric_algo_warn*": SMALL_POWER_UNWARNED,
    "test_neighbors_minkowski_semimetric_algo_error*": ANY_ALGORITHM,
    "test_*_brute_backend[*-mahalanobis]": INDEFINITE,
    **{
        f"test_neighbors_metrics[*-{metric}]": ANY_ALGORITHM
        for metric in [
            "braycurtis",
            "canberra",
            "haversine",
            "mahalanobis",
            "minkowski",
            "seuclidean",
        ]
    },
    "test_predict_sparse_ball_kd_tree*": ANY_ALGORITHM,
    "test_k_and_radius_neighbors_duplicates*": TIES,
    "test_neighbors_validate_parameters*": EARLY_REFUSAL,
    "test_auto_algorithm*": INTERNALS,
}
