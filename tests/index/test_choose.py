"""Which engine ``auto`` picks where one of them is several times faster."""

import numpy as np
import oracle
import pytest
from searching import Index

from fastkd import NearestNeighbors
from fastkd._index.engines.choose import choose_engine
from fastkd._index.engines.scan import Scan
from fastkd._index.engines.tree import Tree
from fastkd._index.kernels import EUCLIDEAN, MANHATTAN
from fastkd._index.searchers import tree_or_scan


def low_rank(n, d, rank):
    rng = np.random.default_rng(0)
    return rng.standard_normal((n, rank)) @ np.linalg.qr(rng.standard_normal((d, rank)))[0].T


@pytest.mark.parametrize("kernel", [EUCLIDEAN, MANHATTAN])
@pytest.mark.parametrize(
    ("n", "d", "rank", "engine"),
    [
        (30_000, 3, 3, Tree),
        (30_000, 15, 15, Scan),
        (30_000, 15, 2, Tree),
        (30_000, 64, 2, Tree),
        (30_000, 64, 10, Scan),
        (1000, 100, 100, Scan),
    ],
)
def test_the_data_decides_and_not_its_column_count(kernel, n, d, rank, engine):
    assert type(choose_engine(low_rank(n, d, rank), kernel, "auto")) is engine


def test_small_separate_clusters_suit_a_tree_in_any_dimension():
    rng = np.random.default_rng(0)
    points = np.repeat(low_rank(300, 32, 3), 400, axis=0) + 1e-4 * rng.random((120_000, 32))
    assert type(choose_engine(points, EUCLIDEAN, "auto")) is Tree


def test_a_named_algorithm_is_obeyed():
    assert type(choose_engine(low_rank(500, 2, 2), EUCLIDEAN, "brute")) is Scan
    assert type(choose_engine(low_rank(5000, 40, 40), EUCLIDEAN, "kd_tree")) is Tree


@pytest.mark.parametrize("n", [0, 1, 127, 128, 2048, 2049])
@pytest.mark.parametrize("rank", [1, 20])
def test_the_engine_holds_every_row(n, rank):
    points = low_rank(n, 20, rank)
    np.testing.assert_array_equal(choose_engine(points, EUCLIDEAN, "auto").points(), points)


def test_an_error_names_the_row_of_the_data_and_not_of_the_sample():
    points = low_rank(9000, 20, 20)
    points[7777:] = np.nan
    with pytest.raises(ValueError, match="7777"):
        Index(points)


def test_probes_whose_distances_overflow_do_not_fail_the_fit():
    points = low_rank(300, 20, 20)
    points[50:] = np.sign(points[50:]) * 1e308
    found = Index(points).nearest(points[:5], 3)
    oracle.assert_same(found, oracle.nearest(points[:50], points[:5], 3))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_queries_that_defeat_the_chosen_tree_are_scanned(monkeypatch, metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 200))[rng.integers(50, size=4000)]
    X += 0.001 * rng.normal(size=X.shape)
    mask, far = rng.random(4000) < 0.1, rng.normal(size=(2000, 200))
    far[:, 0] += 30
    scans, scan = [], tree_or_scan.Scan
    monkeypatch.setattr(tree_or_scan, "Scan", lambda *a, **k: scans.append(0) or scan(*a, **k))
    model, tree = (
        NearestNeighbors(metric=metric, algorithm=name).fit(X) for name in ("auto", "kd_tree")
    )
    for queries, n_scans in (X[:2000], 0), (far, 1):
        found = model.kneighbors(queries, mask=mask)
        assert len(scans) == n_scans
        expected = tree.kneighbors(queries[:200], mask=mask)
        np.testing.assert_array_equal([each[:200] for each in found], expected)
