"""Choosing k by any scorer gives the scores of a grid search, from one search a fold."""

import numpy as np
import pytest
from allocations import peak_bytes
from numpy.testing import assert_allclose

import fastkd
from fastkd._index.index import Index

metrics = pytest.importorskip("sklearn.metrics")

from sklearn.model_selection import KFold  # noqa: E402

rng = np.random.default_rng(0)
X = rng.random((90, 2))
VALUES = X[:, 0] + rng.normal(0, 0.2, len(X))
TWO, THREE = (VALUES > 0.6).astype(int), np.array(list("cab"))[np.digitize(VALUES, [0.3, 0.6])]
KS, FOLDS = [1, 4, 9], list(KFold(2).split(X))
WEIGHTS = rng.integers(4, size=len(X)) * 3.0
BINARY = ["roc_auc", "average_precision", "f1", "precision", "recall"]
LOSSES = ["neg_log_loss", "neg_brier_score"]
VOTES = {
    "plain": {},
    "by distance": {"weights": "distance"},
    "by a function": {"weights": lambda d: 1 / (d + d.mean(axis=1, keepdims=True))},
    "balanced": {"class_weight": "balanced"},
    "proportional": {"class_k": "proportional"},
}


def check(kind, y, scoring, weights=None, /, **parameters):
    scorer, expected = metrics.check_scoring(scoring=scoring), np.zeros(len(KS))
    for train, test in FOLDS:
        options = {} if weights is None else {"sample_weight": weights[test]}
        for i, k in enumerate(KS):
            model = getattr(fastkd, kind)(k, **parameters)
            model.fit(X[train], y[train], None if weights is None else weights[train])
            expected[i] += scorer(model, X[test], y[test], **options) / len(FOLDS)
    found = getattr(fastkd, f"{kind}CV")(KS, FOLDS, scoring, **parameters).fit(X, y, weights)
    assert_allclose(found.cv_scores_, expected, rtol=1e-12)
    assert found.n_neighbors_ == KS[expected.argmax()]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("votes", VOTES)
@pytest.mark.parametrize("scoring", [*BINARY, *LOSSES, "matthews_corrcoef"])
def test_two_classes(scoring, votes, weights):
    check("KNeighborsClassifier", TWO, scoring, weights, **VOTES[votes])


@pytest.mark.parametrize("scoring", BINARY + LOSSES[:1])
def test_class_1_is_the_positive_one_even_if_it_comes_first(scoring):
    check("KNeighborsClassifier", TWO + 1, scoring)


@pytest.mark.parametrize("votes", VOTES)
@pytest.mark.parametrize("scoring", [*LOSSES, "roc_auc_ovr", "f1_micro"])
def test_three_classes(scoring, votes):
    if scoring == "neg_brier_score":
        pytest.importorskip("sklearn", minversion="1.7")  # earlier ones score only two classes
    check("KNeighborsClassifier", THREE, scoring, WEIGHTS, **VOTES[votes])


def test_several_outputs():
    check("KNeighborsClassifier", np.c_[TWO, X[:, 1] > 0.5], "f1_macro")
    check("KNeighborsRegressor", np.c_[VALUES, X], "explained_variance", WEIGHTS)


@pytest.mark.parametrize(
    "scoring",
    [
        "neg_median_absolute_error",
        metrics.make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=0.9),
        lambda model, X, y: model.score(X, y) - X.mean() * model.n_neighbors / 50,
    ],
)
def test_regression(scoring):
    check("KNeighborsRegressor", VALUES, scoring, p=1)


@pytest.mark.parametrize("groups", [None, np.arange(90) // 9])
def test_leaving_out_pools_the_predictions(groups):
    model = fastkd.KNeighborsClassifier().fit(X, TWO, groups=groups)
    shares = [model.set_params(n_neighbors=k).predict_proba(None, not_in_group=groups) for k in KS]
    expected = [metrics.roc_auc_score(TWO, each[:, 1]) for each in shares]
    for scoring in "roc_auc", metrics.get_scorer("roc_auc"):
        chosen = fastkd.KNeighborsClassifierCV(KS, scoring=scoring).fit(X, TWO, groups=groups)
        assert_allclose(chosen.cv_scores_, expected)


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss"])
def test_a_fold_of_many_chunks(scoring):
    rows = rng.random((3000, 2))
    labels = rows[:, 0] > rng.random(len(rows))
    built_in, asked = (
        fastkd.KNeighborsClassifierCV([2, 300], scoring=each, n_jobs=2).fit(rows, labels).cv_scores_
        for each in (scoring, metrics.get_scorer(scoring))
    )
    assert_allclose(built_in, asked)


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_brier_score", "jaccard"])
def test_one_search_a_fold(scoring, monkeypatch):
    requests, search = [], Index.search
    monkeypatch.setattr(Index, "search", lambda *both: requests.append(both[1]) or search(*both))
    fastkd.KNeighborsClassifierCV(KS, 3, scoring).fit(X, TWO)
    assert [request.k for request in requests] == [9, 9, 9]


@pytest.mark.parametrize(
    ("scoring", "error", "message"),
    [
        ("best", ValueError, "scoring"),
        ("f1", ValueError, "multiclass|pos_label"),
        (["f1", "recall"], TypeError, "a name or a callable"),
        (metrics.accuracy_score, ValueError, "make_scorer"),
        (lambda model, X, y: model.score(X[:5], y[:5]), ValueError, "only the X"),
        (lambda model, X, y: {"score": 1}, TypeError, "one number"),
    ],
)
def test_a_bad_scorer(scoring, error, message):
    with pytest.raises(error, match=message):
        fastkd.KNeighborsClassifierCV(KS, scoring=scoring).fit(X, THREE)


def test_a_fold_of_one_class_has_no_auc():
    with pytest.raises(ValueError, match="roc_auc is undefined"):
        fastkd.KNeighborsClassifierCV(KS, KFold(3), "roc_auc").fit(X, np.sort(TWO))


def test_a_scorer_that_takes_no_weights_says_so():
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        fastkd.KNeighborsRegressorCV(KS, scoring="neg_max_error").fit(X, VALUES, WEIGHTS)


@pytest.mark.parametrize("votes", VOTES.values(), ids=VOTES)
@pytest.mark.parametrize("scoring", LOSSES)
def test_losses_among_many_classes_need_no_table_of_them(scoring, votes):
    rows = np.random.default_rng(1).random((1500, 2))
    y, groups = (rows[:, 0] * 30).astype(int) * 30 + (rows[:, 1] * 30).astype(int), np.arange(1500)
    search = fastkd.KNeighborsClassifierCV(KS, None, scoring, **votes)
    search.fit(rows[:99], y[:99])  # imports are not the job's
    _, peak = peak_bytes(lambda: search.fit(rows, y, groups=groups // 2))
    for k, score in zip(KS, search.cv_scores_):
        model = fastkd.KNeighborsClassifier(k, **votes).fit(rows, y, groups=groups // 2)
        shares = model.predict_proba(rows, not_in_group=groups // 2)
        is_right = model.classes_ == y[:, None]
        tiny = np.finfo(float).eps
        expected = {
            "neg_log_loss": np.log(shares[is_right].clip(tiny, 1 - tiny)),
            "neg_brier_score": -np.square(shares - is_right).sum(axis=1),
        }
        assert_allclose(score, expected[scoring].mean(), rtol=1e-12)
    assert peak < shares.nbytes / 4
