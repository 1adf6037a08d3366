"""scikit-learn's own tests of its neighbours estimators, run on fastkd's. See ``plugin.py``."""

import os

from sklearn import neighbors
from sklearn.neighbors import _base, _graph

import fastkd
from fastkd.learn.nearest import KNeighborsBase

TESTS = "sklearn.neighbors.tests.test_neighbors"


def rebind():
    os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = "1"
    for name in set(neighbors.__all__) & set(dir(fastkd)) - {"KDTree"}:
        setattr(neighbors, name, getattr(fastkd, name))
    # The tests tell by its base class whether an estimator takes k or a radius.
    _base.KNeighborsMixin = KNeighborsBase
    # scikit-learn's graph functions then test our graph methods.
    _graph.NearestNeighbors = fastkd.NearestNeighbors
    fastkd.NearestNeighbors._fit_X = property(lambda model: model._index.data())


UNLISTED_METRIC = "By design: a metric that is not in fastkd's list is refused."
NOT_A_METRIC = "By design: p < 1, or a matrix that makes squared distances negative, is refused."
SPARSE_METRIC = "By design: sparse rows take only Euclidean and cosine distances."
ANY_ALGORITHM = "By design: every algorithm takes every metric, and sparse queries."
TIES = "By design: of equally near rows, the lowest numbered comes first."
EARLY_REFUSAL = "By design: data that the metric cannot measure is refused by fit, not by predict."
INTERNALS = "scikit-learn's internals: its private _fit_method."

_UNLISTED = [
    "braycurtis",
    "canberra",
    "dice",
    "jaccard",
    "nan_euclidean",
    "rogerstanimoto",
    "russellrao",
    "sokalsneath",
    "yule",
]

EXCLUDED = {
    **{f"*-{metric}]": UNLISTED_METRIC for metric in _UNLISTED},
    "*DM_euclidean*": UNLISTED_METRIC,
    "test_callable_metric": UNLISTED_METRIC,
    "test_sparse_metric_callable*": UNLISTED_METRIC,
    "test_pairwise_boolean_distance": UNLISTED_METRIC,
    "test_nan_euclidean_support[KNeighbors*": UNLISTED_METRIC,
    "test_nan_euclidean_support[RadiusNeighborsClassifier*": UNLISTED_METRIC,
    "test_nan_euclidean_support[RadiusNeighborsRegressor*": UNLISTED_METRIC,
    "test_neighbors_minkowski_semimetric_*": NOT_A_METRIC,
    "test_nearest_neighbours_works_with_p_less_than_1": NOT_A_METRIC,
    "test_*_brute_backend[*-mahalanobis]": NOT_A_METRIC,
    **{
        f"test_valid_brute_metric_for_auto_algorithm[*-{metric}]": SPARSE_METRIC
        for metric in ["cityblock", "l1", "manhattan"]
    },
    **{
        f"test_neighbors_metrics[*-{metric}]": ANY_ALGORITHM
        for metric in ["haversine", "mahalanobis", "minkowski", "seuclidean"]
    },
    "test_predict_sparse_ball_kd_tree*": ANY_ALGORITHM,
    "test_k_and_radius_neighbors_duplicates*": TIES,
    "test_neighbors_validate_parameters*": EARLY_REFUSAL,
    "test_auto_algorithm*": INTERNALS,
}
