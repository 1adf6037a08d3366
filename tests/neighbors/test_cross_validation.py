"""Choosing k: one search must score each k as fitting it separately does."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
)
from fastkd._index import batches
from fastkd.neighbors._scoring import CLASS_SCORES, ERROR_SCORES

rng = np.random.default_rng(0)
X = rng.integers(0, 6, (83, 3)) * [1, 1, 5]
LABELS = np.array(["d", "a", "c", "b"])[np.digitize(X[:, 0] + rng.normal(size=83), [2.5, 4, 5.5])]
RESPONSES = X[:, :2] + rng.normal(size=(83, 2))
WEIGHTS = rng.integers(1, 4, 83) * (np.arange(83) % 11 != 3)
KS = [1, 2, 5, 12]


def kernel(distances):
    return 2 - distances / (distances[:, -1:] + 1)


def assert_equals_grid_search(chooser, y, X=X, cv=4, scoring=None, fit=None, **options):
    if fit and "sample_weight" in fit:
        pytest.importorskip("sklearn", minversion="1.7")  # earlier searches do not weigh the score
    selection = pytest.importorskip("sklearn.model_selection")
    plain = KNeighborsClassifier if chooser is KNeighborsClassifierCV else KNeighborsRegressor
    grid = selection.GridSearchCV(plain(**options), {"n_neighbors": KS}, cv=cv, scoring=scoring)
    grid.fit(X, y, **fit or {})
    model = chooser(KS, cv, scoring, **options).fit(X, y, **fit or {})
    assert_allclose(model.cv_scores_, grid.cv_results_["mean_test_score"], rtol=1e-12)
    assert model.n_neighbors_ == grid.best_params_["n_neighbors"]
    assert_array_equal(model.predict(X), grid.predict(X))


@pytest.mark.filterwarnings("ignore:.* is ill-defined", "ignore:y_pred contains")
@pytest.mark.parametrize("fit", [{}, {"sample_weight": WEIGHTS}], ids=["plain", "weighted"])
@pytest.mark.parametrize("scoring", [None, *CLASS_SCORES, *ERROR_SCORES])
def test_each_score_equals_grid_search(scoring, fit):
    if scoring not in ERROR_SCORES:
        assert_equals_grid_search(KNeighborsClassifierCV, LABELS, scoring=scoring, fit=fit)
    if scoring not in CLASS_SCORES:
        assert_equals_grid_search(KNeighborsRegressorCV, RESPONSES, scoring=scoring, fit=fit)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "distance"},
        {"weights": kernel},
        {"standardize": True},
        {"metric": "mahalanobis"},
        {"metric": "precomputed", "X": oracle.distances(X, X)},
        {"class_weight": "balanced"},
        {"class_weight": {"a": 3}, "weights": "distance_squared"},
        {"class_k": "proportional"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_each_option_equals_grid_search(options, monkeypatch):
    monkeypatch.setattr(batches, "_MAX_CHUNK", 9)
    monkeypatch.setattr(batches, "_VALUES_A_PART", 50)
    assert_equals_grid_search(KNeighborsClassifierCV, LABELS, **options)
    if not {"class_weight", "class_k"} & options.keys():
        assert_equals_grid_search(KNeighborsRegressorCV, RESPONSES[:, 0], **options)


def test_each_kind_of_fold_and_input_equals_grid_search():
    selection = pytest.importorskip("sklearn.model_selection")
    from scipy.sparse import csr_array

    shuffled = selection.ShuffleSplit(3, test_size=0.3, random_state=0)
    for cv in (2, 5, shuffled, list(shuffled.split(X))):
        assert_equals_grid_search(KNeighborsClassifierCV, LABELS, cv=cv)
    groups = {"groups": np.arange(83) % 5}
    assert_equals_grid_search(
        KNeighborsRegressorCV, RESPONSES, cv=selection.GroupKFold(), fit=groups
    )
    assert_equals_grid_search(KNeighborsClassifierCV, RESPONSES > 2.5)
    assert_equals_grid_search(KNeighborsClassifierCV, LABELS, X=csr_array(X), metric="cosine")


@pytest.mark.parametrize("weights", ["uniform", "distance", kernel])
def test_leave_one_out_equals_refitting_without_each_row(weights):
    def held_out(plain, y, k):
        rest = ~np.eye(len(X), dtype=bool)
        fits = (plain(k, weights=weights).fit(X[rows], y[rows], WEIGHTS[rows]) for rows in rest)
        return np.array([model.predict(X[[i]])[0] for i, model in enumerate(fits)])

    right = [held_out(KNeighborsClassifier, LABELS, k) == LABELS for k in KS]
    model = KNeighborsClassifierCV(KS, weights=weights).fit(X, LABELS, WEIGHTS)
    assert_allclose(model.cv_scores_, np.average(right, 1, WEIGHTS))
    y = RESPONSES[:, 0]
    squares = [(held_out(KNeighborsRegressor, y, k) - y) ** 2 for k in KS]
    model = KNeighborsRegressorCV(KS, None, "neg_mean_squared_error", weights=weights)
    assert_allclose(model.fit(X, y, WEIGHTS).cv_scores_, -np.average(squares, 1, WEIGHTS))


def test_the_values_tried():
    assert KNeighborsClassifierCV().fit(X, LABELS).ks_.tolist() == list(range(1, 10))
    assert KNeighborsRegressorCV().fit(np.c_[:3000], np.r_[:3000]).ks_[-1] == 50
    all_equal = KNeighborsClassifierCV([82, 7, 3, 7]).fit(X, np.zeros(83))
    assert (all_equal.ks_.tolist(), all_equal.n_neighbors_) == ([3, 7, 82], 3)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"ks": [83]}, "from 1 to 82"),
        ({"ks": [42], "cv": 2}, "from 1 to 41"),
        ({"ks": []}, "from 1 to"),
        ({"ks": [0, 1]}, "ks > 0"),
        ({"ks": 5}, "range"),
        ({"cv": 1}, "cv > 1"),
        ({"cv": 84}, "84 folds"),
        ({"cv": "loo"}, "splitter"),
        ({"cv": []}, "no folds"),
        ({"cv": [([], [3])]}, "no training row"),
        ({"cv": 83}, "r2 is undefined"),
        ({"scoring": "least_error"}, "scoring"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        KNeighborsRegressorCV(**parameters).fit(X, RESPONSES)


def test_groups_are_never_ignored():
    with pytest.raises(ValueError, match="GroupKFold"):
        KNeighborsClassifierCV(cv=3).fit(X, LABELS, groups=np.arange(83) % 5)


def test_plot():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model = KNeighborsClassifierCV(KS, scoring="f1_macro").fit(X, LABELS)
    ax = model.plot(figure.subplots())
    curve, best = ax.lines
    assert_array_equal(curve.get_xydata(), np.c_[KS, model.cv_scores_])
    assert (best.get_xdata()[0], ax.get_ylabel()) == (model.n_neighbors_, "f1_macro")


@pytest.mark.parametrize("scale", [2.0**-565, 2.0**531])
@pytest.mark.parametrize("scoring", ERROR_SCORES)
def test_the_responses_unit_does_not_change_k(scoring, scale):
    plain = KNeighborsRegressorCV(KS, scoring=scoring).fit(X, RESPONSES)
    scaled = KNeighborsRegressorCV(KS, scoring=scoring).fit(X, RESPONSES * scale)
    assert scaled.n_neighbors_ == plain.n_neighbors_ != KS[0]
    if scoring != "neg_mean_squared_error":  # which float64 cannot hold
        assert_array_equal(scaled.cv_scores_, plain.cv_scores_ * (1 if scoring == "r2" else scale))


@pytest.mark.parametrize("chooser", [KNeighborsClassifierCV, KNeighborsRegressorCV])
def test_markers_of_no_weight_change_nothing(chooser):
    y = LABELS if chooser is KNeighborsClassifierCV else RESPONSES
    kept = WEIGHTS > 0
    marked_X = np.where(kept[:, None], X, -1.7e308)
    marked_y = y if y is LABELS else np.where(kept[:, None], y, 1e300)
    clean = chooser(KS, weights="distance").fit(X[kept], y[kept], WEIGHTS[kept])
    marked = chooser(KS, weights="distance").fit(marked_X, marked_y, WEIGHTS)
    assert_allclose(marked.cv_scores_, clean.cv_scores_, rtol=1e-12)
    expected = clean.score(X[kept] + 0.3, y[kept], WEIGHTS[kept])
    assert marked.score(X + 0.3, marked_y, WEIGHTS) == pytest.approx(expected, rel=1e-12)
