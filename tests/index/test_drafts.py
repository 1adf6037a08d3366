"""Lists that are made in one search, and the second search for those that did not fit."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from searching import Scan, Tree

from fastkd import KDTree, NearestNeighbors
from fastkd._index.engines.engine import Engine


def set_room(monkeypatch, room):
    monkeypatch.setattr(Engine, "_room_to_draft", lambda self, request: room)


@pytest.mark.parametrize("engine", [Scan, Tree])
@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("scale", [1, 1e-200])
@pytest.mark.parametrize("room", [0, 1, 6, 1000])
def test_lists_do_not_depend_on_the_room(isa, monkeypatch, engine, room, scale, by_row):
    set_room(monkeypatch, room)
    points, queries = np.split(np.random.default_rng(0).normal(size=(1250, 6)), [1000])
    radii, own_rows = np.linspace(0, 1.5, 250), np.arange(250)
    radii[[7, 150]] = 4
    hits = engine(points * scale).within(
        queries * scale, radii * scale, own_rows=own_rows, by_row=by_row
    )
    expected = oracle.within(points, queries, radii, own_rows=own_rows, by_row=by_row)
    oracle.assert_same(hits[:2], expected[:2])
    assert_allclose(hits.distances / scale, expected[2], rtol=1e-14)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("room", [None, 2, 12])
def test_a_large_batch_of_repeated_queries(monkeypatch, room, workers):
    """The second search is long enough to reorder its queries, and must keep the drafted lists."""
    rng = np.random.default_rng(0)
    points, distinct = rng.random((30_000, 2)), rng.random((20_000, 2))
    tree, chosen = KDTree(points), rng.integers(len(distinct), size=60_000)
    expected = oracle.within(points, distinct[chosen[::600]], 0.015)
    with monkeypatch.context() as counting_first:
        set_room(counting_first, 0)
        counted = tree.query_within(distinct[chosen], 0.015)
    if room:
        set_room(monkeypatch, room)
    hits = tree.query_within(distinct[chosen], 0.015, workers=workers)
    oracle.assert_same(hits, counted)
    sampled = [hits.indices[hits.indptr[i] : hits.indptr[i + 1]] for i in range(0, 60_000, 600)]
    assert_array_equal(np.concatenate(sampled), expected[1])


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize(("n_queries", "radius"), [(1, 0.1), (3, 2.0), (900, 0.02), (2500, 0.03)])
def test_an_array_for_each_query(algorithm, n_queries, radius):
    rng = np.random.default_rng(0)
    points, queries = rng.random((2000, 2)), rng.random((n_queries, 2))
    found = NearestNeighbors(algorithm=algorithm).fit(points).radius_neighbors(queries, radius)
    indptr, rows, distances = oracle.within(points, queries, radius, by_row=True)
    for lists, flat in zip(found, (distances, rows)):
        assert [*map(len, lists)] == [*np.diff(indptr)]
        assert_array_equal(np.concatenate(lists), flat, strict=True)
        assert all(each.flags.c_contiguous and each.flags.writeable for each in lists)


@pytest.mark.parametrize("room", [1, 9])
def test_an_error_names_its_query_in_either_search(monkeypatch, room):
    set_room(monkeypatch, room)
    queries = np.zeros((250, 3))
    queries[201] = -1e308
    with pytest.raises(ValueError, match="row 201"):
        Scan(np.full((9, 3), 1e308) * [1, 0, 0]).within(queries, np.inf)
