"""A search can be stopped whatever it spends its time on, and survives input that changes."""

import threading

import numpy as np
import pytest

from fastkd import KDTree, _core
from fastkd._core import density
from fastkd._index import threads
from fastkd._index.engines.tree import Tree
from fastkd._index.request import COUNT, LIST, NEAREST, Answer, Request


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
    question = _core.Question(Request(COUNT, queries, radius=1 - 4e-4), Answer(counts=counts))
    assert_polls(tree, question, queries)


def test_a_search_that_only_pads_polls():
    queries, indices = np.zeros((4000, 1)), np.empty((4000, 50_000), np.intp)
    question = _core.Question(Request(NEAREST, queries, 50_000), Answer(indices))
    assert_polls(Tree(np.zeros((1, 1))), question, queries)


def test_queries_that_change_between_counting_and_listing_are_refused():
    tree, queries = Tree(np.zeros((10, 2))), np.zeros((3, 2))
    counts = tree.search(Request(COUNT, queries, radius=1.0)).counts
    queries[1] = 5
    with pytest.raises(ValueError, match="changed during the search"):
        tree.search(Request(LIST, queries, radius=1.0, counts=counts))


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


def test_a_density_polls():
    tree, queries = Tree(np.random.default_rng(0).random((100_000, 2))), np.zeros((100_000, 2))
    settings = "gaussian", 1.0, _core.L2, 2.0, False, 1.0, -np.inf, 0.0
    weights = tree.core.arrange_weights(None, None)

    def poll():
        raise StopError

    with pytest.raises(StopError):
        density.sum_in_tree(settings, tree.core, weights, queries, np.empty(len(queries)), poll)
