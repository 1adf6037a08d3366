"""A scan whose queries are its own rows, which screens each pair once."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scan_jobs import EXACT_POWERS, SHAPES, gaussian, kernel_of
from searching import Scan, Tree

from fastkd import NearestNeighbors, _core
from fastkd._index.engines import costs, pairs, screen_choice
from fastkd._index.engines.engine import trial_question
from fastkd._index.kernels import EUCLIDEAN


@pytest.fixture(autouse=True)
def made(monkeypatch):
    """Small jobs would not bother with pairs. This lists the shortlists that were made."""
    monkeypatch.setattr(screen_choice, "worth_encoding", lambda *_: True)
    monkeypatch.setattr(screen_choice, "worth_refining", lambda *_: False)
    monkeypatch.setattr(costs, "pairing_gain", lambda *_: 1)
    made, shortlists = [], pairs.shortlists
    monkeypatch.setattr(pairs, "shortlists", lambda *job: made.append(shortlists(*job)) or made[-1])
    return made


@given(
    st.integers(0, 2**32),
    st.sampled_from(list(SHAPES)),
    st.sampled_from([(700, 9), (413, 35), (193, 2), (33, 67), (1, 4)]),
    EXACT_POWERS,
    st.sampled_from([1, 7, 40]),
    st.sampled_from([1, 1, 3]),
    st.booleans(),
)
def test_any_rows(isa, seed, shape, size, p, k, workers, leave_out):
    points = SHAPES[shape](np.random.default_rng(seed), *size)
    own_rows = np.arange(len(points)) if leave_out else None
    found = Scan(points).nearest(points, k, kernel_of(p), workers, own_rows=own_rows)
    oracle.assert_same(found, Tree(points).nearest(points, k, kernel_of(p), own_rows=own_rows))


@pytest.mark.parametrize("workers", [1, 2])
def test_the_lists_leave_no_tiles_to_the_search(isa, made, workers):
    points = gaussian(np.random.default_rng(0), 5003, 32)
    scan = Scan(points)
    scan.nearest(points, 5, workers=workers)
    question, screen = trial_question(points, 5, EUCLIDEAN), scan.screens._built[_core.L2].plain
    paired, plain = (
        _core.scan(scan._rows, screen, question, points, 0, 600, None, lists)
        for lists in (made[0], None)
    )
    assert paired < 0.4 * plain


def test_a_few_queries_that_are_not_the_rows(made):
    points = gaussian(np.random.default_rng(0), 2000, 20)
    queries = points.copy()
    queries[[1, 2]] = -queries[[1, 2]]
    oracle.assert_same(Scan(points).nearest(queries, 3), Tree(points).nearest(queries, 3))
    assert made[0] is not None


@pytest.mark.parametrize("scale", [1, 1e-200])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_an_estimators_graph(made, metric, scale):
    X = gaussian(np.random.default_rng(0), 900, 20) * scale
    found, expected = (
        NearestNeighbors(metric=metric, algorithm=algorithm).fit(X).kneighbors()
        for algorithm in ("brute", "kd_tree")
    )
    oracle.assert_same(found, expected)
    assert made[0] is not None
