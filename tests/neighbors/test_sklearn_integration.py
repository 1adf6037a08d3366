"""The estimators inside scikit-learn, and their pickles outside it."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastkd

sklearn = pytest.importorskip("sklearn")

from sklearn import neighbors  # noqa: E402
from sklearn.cluster import DBSCAN  # noqa: E402
from sklearn.datasets import make_blobs  # noqa: E402
from sklearn.manifold import TSNE  # noqa: E402
from sklearn.model_selection import GridSearchCV, cross_val_score  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402
from sklearn.utils import estimator_checks  # noqa: E402

X, y = make_blobs(120, 3, cluster_std=4, random_state=0)

ESTIMATORS = [
    fastkd.KNeighborsClassifier(),
    fastkd.KNeighborsRegressor(),
    fastkd.NearestNeighbors(),
    fastkd.KNeighborsTransformer(),
    fastkd.RadiusNeighborsClassifier(),
    fastkd.RadiusNeighborsRegressor(),
    fastkd.KNeighborsClassifierCV(),
    fastkd.KNeighborsRegressorCV(),
    fastkd.RadiusNeighborsTransformer(),
    fastkd.LocalOutlierFactor(),
    fastkd.LocalOutlierFactor(novelty=True),
    fastkd.KernelDensity(),
]


# A weight multiplies a row's vote, whereas a repeated row would take several of the k places.
WEIGHTS_ARE_NOT_COUNTS = {
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
}
EXPECTED_FAILURES = {
    "KNeighborsClassifier": WEIGHTS_ARE_NOT_COUNTS,
    "KNeighborsRegressor": WEIGHTS_ARE_NOT_COUNTS,
    # These ask for the class of points with no neighbour, which is an error by default.
    "RadiusNeighborsClassifier": {*WEIGHTS_ARE_NOT_COUNTS, "check_class_weight_classifiers"},
}


def failed_checks(estimator):
    results = estimator_checks.check_estimator(estimator, on_skip=None, on_fail=None)
    assert len(results) > 30
    return {result["check_name"] for result in results if result["status"] == "failed"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_check_estimator(estimator):
    assert failed_checks(estimator) <= EXPECTED_FAILURES.get(type(estimator).__name__, set())


def test_the_class_weight_check_passes_where_every_point_has_neighbors():
    estimator_checks.check_class_weight_classifiers("", fastkd.RadiusNeighborsClassifier(100))


@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    pytest.importorskip("pandas")
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    if hasattr(estimator, "transform"):
        estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)


@pytest.mark.parametrize("name", sorted({type(e).__name__ for e in ESTIMATORS} & {*dir(neighbors)}))
def test_parameters_and_defaults_are_scikit_learns(name):
    theirs = getattr(neighbors, name)().get_params()
    assert theirs.items() <= getattr(fastkd, name)().get_params().items()


def test_grid_search_over_a_pipeline_on_two_processes():
    def search(library, n_jobs):
        pipeline = make_pipeline(StandardScaler(), library.KNeighborsClassifier())
        grid = {"kneighborsclassifier__n_neighbors": [1, 4], "kneighborsclassifier__p": [1, 2]}
        return GridSearchCV(pipeline, grid, n_jobs=n_jobs).fit(X, y).cv_results_["mean_test_score"]

    assert_array_equal(search(fastkd, 2), search(neighbors, None))


@pytest.mark.parametrize("name", ["KNeighborsRegressor", "RadiusNeighborsClassifier"])
def test_cross_val_score(name):
    ours, theirs = (
        getattr(library, name)(9, weights="distance") for library in (fastkd, neighbors)
    )
    assert_allclose(cross_val_score(ours, X, y), cross_val_score(theirs, X, y))


def test_the_transformer_feeds_dbscan():
    graph = fastkd.KNeighborsTransformer(n_neighbors=30)
    clusters = make_pipeline(graph, DBSCAN(3, metric="precomputed")).fit_predict(X)
    assert len(set(clusters)) > 2
    assert_array_equal(clusters, DBSCAN(3).fit_predict(X))


def test_the_transformer_feeds_tsne():
    def embed(library):
        tsne = TSNE(perplexity=3, metric="precomputed", init="random", max_iter=250, random_state=0)
        graph = library.KNeighborsTransformer(n_neighbors=11)
        return make_pipeline(graph, tsne).fit_transform(X[:30])

    assert_allclose(embed(fastkd), embed(neighbors), rtol=1e-4)


def test_metadata_routing_survives_a_pickle():
    weights = np.where(y == 0, 9.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = fastkd.KNeighborsClassifier().set_fit_request(sample_weight=True)
        scaler = StandardScaler(with_mean=False, with_std=False).set_fit_request(
            sample_weight=False
        )
        pipeline = make_pipeline(scaler, pickle.loads(pickle.dumps(model)))
        pipeline.fit(X, y, sample_weight=weights)
    assert_array_equal(pipeline.predict_proba(X), model.fit(X, y, weights).predict_proba(X))


REFIT_WITHOUT_SKLEARN = """
import pickle, sys
sys.modules.update(sklearn=None, scipy=None)
model, X, y = pickle.load(sys.stdin.buffer)
assert type(model).__mro__[-2].__module__ == "fastkd._compat.standalone"
refitted = type(model)(**model.get_params()).set_params(weights="distance").fit(X, y)
pickle.dump((model.predict_proba(X), refitted, repr(refitted)), sys.stdout.buffer)
"""


def test_pickles_move_to_and_from_a_machine_without_scikit_learn():
    with sklearn.config_context(enable_metadata_routing=True):
        model = fastkd.KNeighborsClassifier(7).set_fit_request(sample_weight=True).fit(X, y)
    done = subprocess.run(
        [sys.executable, "-c", REFIT_WITHOUT_SKLEARN],
        input=pickle.dumps((model, X, y)),
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": str(Path(fastkd.__file__).parents[1])},
        check=True,
    )
    shares, refitted, description = pickle.loads(done.stdout)
    assert_array_equal(shares, model.predict_proba(X))
    assert description == repr(refitted)
    model.set_params(weights="distance")
    assert_array_equal(refitted.predict_proba(X + 1), model.predict_proba(X + 1))
