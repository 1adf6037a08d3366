"""Queries that are copies of rows, or of each other."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastkd import NearestNeighbors
from fastkd._index.engines import copies
from fastkd._index.engines.engine import Engine


def always_look(monkeypatch):
    for name in ("_MOST_SHARE", "_MOST_SHARE_IF_LIKELY"):
        monkeypatch.setattr(copies, name, np.inf)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int8"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "hamming"])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e100])
def test_the_lowest_copy_is_the_nearest_row(monkeypatch, scale, metric, dtype):
    """Most values are zeros of either sign, so many rows agree in the hashed columns alone."""
    rng = np.random.default_rng(0)
    distinct = rng.integers(-2, 3, (400, 40)) * (rng.random((400, 40)) < 0.3)
    distinct[5] = 0
    X = distinct[rng.integers(300, size=1500)].astype(dtype)
    Q = distinct[rng.integers(400, size=600)].astype(dtype)
    if dtype == "float64":
        X, Q = X * scale, np.where(Q == 0, -0.0, Q) * scale
    found, first_copies = [], copies.first_copies
    monkeypatch.setattr(
        copies, "first_copies", lambda *a: found.append(first_copies(*a)) or found[0]
    )
    always_look(monkeypatch)
    monkeypatch.setattr(copies, "_FEWEST_ROWS_AT_ONCE", 1)
    model = NearestNeighbors(metric=metric, algorithm="brute").fit(X)
    for actual, ranked in zip(model.kneighbors(Q, 1), model.kneighbors(Q, len(X))):
        assert_array_equal(actual, ranked[:, :1])
    assert 100 < np.count_nonzero(found[0] != copies.NO_COPY) < 500


def test_an_error_among_copies_names_its_query(monkeypatch):
    always_look(monkeypatch)
    X = np.eye(40) * 1e308
    Q = X.copy()
    Q[31] = -1e308
    with pytest.raises(ValueError, match="row 31"):
        NearestNeighbors(algorithm="brute").fit(X).kneighbors(Q, 1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product", "jaccard", "canberra"])
def test_a_repeated_query_is_searched_once(monkeypatch, metric):
    rng = np.random.default_rng(0)
    X, distinct = rng.integers(3, size=(2000, 40)), rng.integers(3, size=(30, 40))
    chosen = rng.integers(30, size=3000)
    model = NearestNeighbors(metric=metric, algorithm="brute").fit(X)
    nearest = model.kneighbors(distinct)
    radius = float(np.median(nearest[0]))
    lists = model.radius_neighbors(distinct, radius)
    searched, fill = [], Engine._fill
    monkeypatch.setattr(
        Engine, "_fill", lambda self, *a: searched.append(len(a[0].queries)) or fill(self, *a)
    )
    for actual, expected in zip(model.kneighbors(distinct[chosen]), nearest):
        assert_array_equal(actual, expected[chosen])
    for actual, expected in zip(model.radius_neighbors(distinct[chosen], radius), lists):
        assert [*map(list, actual)] == [*map(list, expected[chosen])]
    assert set(searched) == {30}


def test_an_error_among_repeats_names_its_query():
    Q = np.zeros((3000, 40))
    Q[2500:] = -1e308
    with pytest.raises(ValueError, match="row 2500"):
        NearestNeighbors(algorithm="brute").fit(np.eye(40).repeat(50, 0) * 1e308).kneighbors(Q)
