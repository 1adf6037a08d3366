"""Threads that share one index get the answers that one thread would, with or without the GIL."""

import importlib
import pkgutil
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastkd

THREADS = 8


def assert_shareable(build, ask):
    """The shared object is new, so that the threads race for whatever it makes on first use."""
    shared, private = build(), build()
    together = threading.Barrier(THREADS, timeout=60)

    def user(seed):
        together.wait()
        return ask(shared, np.random.default_rng(seed))

    with ThreadPoolExecutor(THREADS) as pool:
        answers = list(pool.map(user, range(THREADS)))
    for seed, answer in enumerate(answers):
        np.testing.assert_equal(answer, ask(private, np.random.default_rng(seed)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_eight_threads_share_a_tree(dtype):
    X = np.random.default_rng(0).random((100_000, 3), dtype)

    def ask(tree, rng):
        Q = rng.random((3000, 3))
        return [
            tree.query(Q, 1),
            tree.query(Q, 10, workers=2),
            tree.query(Q[:100], 100, p=1),
            [tree.query(point, 3) for point in Q[:50]],
            tree.query_within(Q, 0.02),
            tree.data[:10],
        ]

    assert_shareable(lambda: fastkd.KDTree(X, workers=2), ask)


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "brute"])
@pytest.mark.parametrize(("metric", "d"), [("euclidean", 4), ("cosine", 48), ("manhattan", 24)])
def test_eight_threads_share_an_estimator(algorithm, metric, d):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((4000, d)), rng.integers(5, size=4000)
    options = {"weights": "distance", "metric": metric, "algorithm": algorithm, "n_jobs": 2}

    def ask(model, rng):
        Q = rng.standard_normal((200, d))
        return [model.predict(Q), model.predict_proba(Q), model.kneighbors(Q[:1])]

    assert_shareable(lambda: fastkd.KNeighborsClassifier(**options).fit(X, y), ask)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has a GIL anyway")
@pytest.mark.filterwarnings("error:The global interpreter lock")
def test_no_module_turns_the_gil_on():
    for module in pkgutil.walk_packages(fastkd.__path__, "fastkd."):
        if module.name != "fastkd.dask":
            importlib.import_module(module.name)
    assert not sys._is_gil_enabled()
