"""A call answers from one fitted model, whatever happens to the estimator meanwhile."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastkd

rng = np.random.default_rng(0)
X, Q = rng.random((120, 2)), rng.random((600, 2))
y = np.digitize(X[:, 0], [0.3, 0.6])
# The second set has other rows, in another order, and other labels.
TRAINING_SETS = [(X, y), (X[:30:-1] + 0.01, 12 - y[:30:-1])]
VOTERS = [
    (fastkd.KNeighborsClassifier, 5, "predict"),
    (fastkd.KNeighborsClassifier, 5, "predict_proba"),
    (fastkd.KNeighborsRegressor, 5, "predict"),
    (fastkd.RadiusNeighborsClassifier, 0.4, "predict"),
    (fastkd.RadiusNeighborsRegressor, 0.4, "predict"),
]


def both_answers(model, method, queries):
    return [getattr(model.fit(*training), method)(queries) for training in TRAINING_SETS]


@pytest.mark.parametrize(("estimator", "size", "method"), VOTERS)
@pytest.mark.parametrize("n_queries", [20, len(Q)])
def test_a_refit_between_the_search_and_the_vote(estimator, size, method, n_queries):
    answers = both_answers(estimator(size, weights=np.ones_like), method, Q[:n_queries])
    pending = [TRAINING_SETS[1]]

    def refit_once(distances):
        if pending:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(model.fit, *pending.pop()).result()
        return np.ones_like(distances)

    model = estimator(size, weights=refit_once).fit(*TRAINING_SETS[0])
    assert_array_equal(getattr(model, method)(Q[:n_queries]), answers[0])
    assert_array_equal(getattr(model, method)(Q[:n_queries]), answers[1])


@pytest.mark.parametrize(
    ("estimator", "size", "method"),
    [
        *VOTERS,
        (fastkd.KNeighborsClassifierCV, [1, 3], "predict"),
        (fastkd.DANNClassifier, 5, "predict"),
        (fastkd.WAkNNClassifier, 5, "predict"),
        (fastkd.DANNSubspace, 1, "transform"),
    ],
)
def test_answers_while_another_thread_refits(estimator, size, method):
    model, queries, stop = estimator(size), Q[:40], threading.Event()
    answers = both_answers(model, method, queries)

    def refit():
        while not stop.is_set():
            for training in TRAINING_SETS:
                model.fit(*training)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(1) as pool:
        refitting = pool.submit(refit)
        try:
            found = [getattr(model, method)(queries) for _ in range(60)]
        finally:
            stop.set()
            sys.setswitchinterval(interval)
        refitting.result()
    assert all(any(np.array_equal(one, answer) for answer in answers) for one in found)


@pytest.mark.parametrize(
    "change",
    [{"metric": "chebyshev"}, {"p": 1}, {"standardize": True}, {"class_weight": {0: 50}}],
    ids=str,
)
def test_what_fit_reads_waits_for_the_next_fit(change):
    rows = X * [1, 5]
    model = fastkd.KNeighborsClassifier().fit(rows, y)
    before = model.predict_proba(Q)
    after = fastkd.KNeighborsClassifier(**change).fit(rows, y).predict_proba(Q)
    assert not np.array_equal(before, after)
    assert_array_equal(model.set_params(**change).predict_proba(Q), before)
    assert_array_equal(model.fit(rows, y).predict_proba(Q), after)


@pytest.mark.parametrize("change", [{"n_neighbors": 9}, {"weights": "distance"}], ids=str)
def test_what_a_query_reads_applies_at_once(change):
    expected = fastkd.KNeighborsClassifier(**change).fit(X, y).predict_proba(Q)
    model = fastkd.KNeighborsClassifier().fit(X, y).set_params(**change)
    assert_array_equal(model.predict_proba(Q), expected)
