"""scikit-learn's own tests of its trees, densities, outliers and graphs. See ``plugin.py``."""

import os

from plugin import Reason, accepted
from sklearn import neighbors
from sklearn.neighbors import _ball_tree, _kd_tree

import fastkd.neighbors

TESTS = " ".join(
    f"sklearn.neighbors.tests.test_{name}"
    for name in ("neighbors_tree", "kd_tree", "ball_tree", "kde", "lof", "graph")
)
#: These test scikit-learn's heaps and sorts, or compare its private float32 and float64 classes.
IRRELEVANT = ["heap", "simultaneous_sort", "numerical_consistency", "subclass", "Tree32"]


def rebind():
    os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = "1"
    for name in set(neighbors.__all__) & set(fastkd.neighbors.__all__):
        setattr(neighbors, name, getattr(fastkd.neighbors, name))
    _kd_tree.KDTree = _kd_tree.KDTree64 = fastkd.neighbors.KDTree
    _ball_tree.BallTree = _ball_tree.BallTree64 = fastkd.neighbors.BallTree
    # Two tests read these private names, on their way to checking public results.
    detector = fastkd.LocalOutlierFactor
    detector._fit_X = property(lambda model: model._fitted().index.rows())
    detector._predict = lambda model: 1 - 2 * (model.negative_outlier_factor_ < model.offset_)


LATITUDE = Reason("By design: a latitude beyond pi/2 is refused.", ValueError, "has latitude")

EXCLUDED = {
    "test_bad_pyfunc_metric*": accepted("By design: a function is first called by a search."),
    "test_query_haversine*": LATITUDE,
    "test_kde_algorithm_metric_choice[haversine-*": LATITUDE,
}
