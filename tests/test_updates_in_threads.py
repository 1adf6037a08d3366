"""While some threads update a model, readers see only whole states, and no update is lost."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastkd
from fastkd._index.writers import lock_of

WINDOW, STEP, N_STEPS, N_READERS = 1200, 8, 150, 3


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def on_a_line(start, stop):
    """Row i lies at i, so an answer shows which rows were live."""
    return np.arange(start, stop, dtype=float)[:, None] * [1, 0]


def read_during(write, read):
    """Call ``read`` on several threads, again and again, until ``write`` is done."""
    done, together = threading.Event(), threading.Barrier(N_READERS + 1, timeout=60)

    def reader():
        together.wait()
        seen = [read()]
        while not done.is_set():
            seen.append(read())
        return seen

    with ThreadPoolExecutor(N_READERS) as pool:
        readers = [pool.submit(reader) for _ in range(N_READERS)]
        try:
            together.wait()
            write()
        finally:
            done.set()
    return [reader.result() for reader in readers]


def window_of(ids):
    """The first id, if these are a window that some whole number of updates leaves."""
    assert len(ids) in (WINDOW, WINDOW + STEP)
    assert ids[0] % STEP == 0
    assert_array_equal(ids, np.arange(ids[0], ids[0] + len(ids)))
    return ids[0]


def slide(add, remove):
    for first in range(0, N_STEPS * STEP, STEP):
        add(first + WINDOW, first + WINDOW + STEP)
        remove(np.arange(first, first + STEP))


@pytest.mark.parametrize("workers", [1, 2], ids=["shortcut", "general"])
def test_readers_of_a_tree(workers):
    tree = fastkd.DynamicKDTree(on_a_line(0, WINDOW))

    def read():
        distances, ids = tree.query([0.0, 0.0], 2 * WINDOW, workers=workers)
        found = np.isfinite(distances)
        assert_array_equal(distances[found], ids[found])
        window_of(tree.query_within([0.0, 0.0], np.inf, workers=workers).indices)
        window_of(tree.ids)
        return window_of(ids[found])

    seen = read_during(lambda: slide(lambda *ends: tree.add(on_a_line(*ends)), tree.remove), read)
    assert all(firsts == sorted(firsts) for firsts in seen)
    assert read() == N_STEPS * STEP


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_readers_of_an_estimator(algorithm):
    model = fastkd.RadiusNeighborsRegressor(np.inf, algorithm=algorithm)

    def add(start, stop):
        model.partial_fit(on_a_line(start, stop), np.arange(start, stop))

    def read():
        # The mean of a whole window's targets is half a step beyond a multiple of half a step.
        assert (model.predict([[0, 0]])[0] + 0.5) % (STEP / 2) == 0
        return window_of(model.radius_neighbors([[0, 0]], return_distance=False)[0])

    add(0, WINDOW)
    seen = read_during(lambda: slide(add, model.remove), read)
    assert all(firsts == sorted(firsts) for firsts in seen)
    assert read() == N_STEPS * STEP


def test_writers_of_a_tree():
    tree = fastkd.DynamicKDTree(np.empty((0, 2)))

    def write(seed):
        points = np.random.default_rng(seed).random((400, 2))
        ids = np.array([*map(tree.add, points[:200]), *tree.add(points[200:].T.copy().T)])
        for some in np.split(ids[::2], 20):
            tree.remove(some)
        return ids[1::2], points[1::2]

    with ThreadPoolExecutor(4) as pool:
        ids, points = map(np.concatenate, zip(*pool.map(write, range(4))))
    assert_array_equal(tree.ids, np.sort(ids))
    assert_array_equal(tree.query(points)[1], ids)


def test_writers_of_an_estimator():
    model = fastkd.KNeighborsClassifier(1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: model.partial_fit([[i], [i + 0.25]], [-i, -i]), range(100)))
    assert model.n_samples_fit_ == 200
    assert_array_equal(model.predict(np.arange(100)[:, None]), -np.arange(100))


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_fit_that_comes_at_the_end_of_an_update_is_not_lost(is_fitted):
    class Overtaken(fastkd.NearestNeighbors):
        def _derive(self, state):  # the last step before a state is adopted
            if state.index.n_rows == 2:
                refit.start()
                refit.join(0.1)
            return state

    model = Overtaken()
    refit = threading.Thread(target=model.fit, args=[on_a_line(0, 7)])
    if is_fitted:
        model.fit(on_a_line(0, 1))
    model.partial_fit(on_a_line(is_fitted, 2))
    refit.join()
    assert model.n_samples_fit_ == 7


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_child_can_update_what_its_parent_was_updating():
    tree = fastkd.DynamicKDTree([[0.0]])
    with tree._writers:  # as another thread would hold it
        if not (child := os.fork()):
            os._exit(1 if tree._writers.locked() else int(tree.add([1.0]) != 1))
    assert os.waitpid(child, 0)[1] == 0

    model = fastkd.NearestNeighbors().fit([[0.0]])
    with lock_of(model):
        if not (child := os.fork()):
            os._exit(lock_of(model).locked() or model.partial_fit([[1.0]]).n_samples_fit_ != 2)
    assert os.waitpid(child, 0)[1] == 0
