"""A search can be stopped whatever it spends its time on, and survives input that changes."""

import threading

import numpy as np
import pytest

from fastkd import KDTree, _core
from fastkd._index import threads
from fastkd._index.engines.engine import EUCLIDEAN, NO_EXCLUSION
from fastkd._index.engines.tree import Tree


class StopError(Exception):
    pass


def assert_polls(tree, question, queries):
    def poll():
        raise StopError

    with pytest.raises(StopError):
        tree._search(question, queries, 0, len(queries), poll)


def test_a_search_that_opens_boxes_but_few_leaves_polls():
    angles = np.linspace(0, 2 * np.pi, 300_000)
    tree, queries = Tree(np.c_[np.cos(angles), np.sin(angles)]), np.zeros((16_000, 2))
    queries[:, 0] = np.arange(len(queries)) * 1e-12  # equal queries would be answered once
    counts = np.empty(len(queries), np.intp)
    radius = np.array([1 - 4e-4])
    assert_polls(tree, _core.ask_count(EUCLIDEAN, NO_EXCLUSION, radius, counts), queries)


def test_a_search_that_only_pads_polls():
    queries, indices = np.zeros((4000, 1)), np.empty((4000, 50_000), np.intp)
    question = _core.ask_nearest(EUCLIDEAN, NO_EXCLUSION, np.inf, 0, indices, None, None)
    assert_polls(Tree(np.zeros((1, 1))), question, queries)


def test_queries_that_change_between_counting_and_listing_are_refused(monkeypatch):
    tree, queries = Tree(np.zeros((10, 2))), np.zeros((3, 2))

    def count_then_move(*arguments):
        counts = Tree.count(tree, *arguments)
        queries[1] = 5
        return counts

    monkeypatch.setattr(tree, "count", count_then_move)
    with pytest.raises(ValueError, match="changed during the search"):
        tree.within(queries, 1.0)


def test_ctrl_c_is_not_lost_behind_another_threads_error():
    both_started = threading.Barrier(2)

    def task(_, poll):
        both_started.wait()
        if threading.current_thread() is not threading.main_thread():
            raise StopError
        try:
            while True:
                poll()
        finally:
            raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():
        pytest.skip("Ctrl-C reaches only the main thread")
    with pytest.raises(KeyboardInterrupt):
        threads.run(task, range(2), 2)


def test_a_huge_eps_still_finds_k_rows():
    data = np.random.default_rng(0).random((1000, 3))
    assert np.isfinite(KDTree(data).query(data[:20], 50, eps=1e160)[0]).all()
