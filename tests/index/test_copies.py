"""Queries that are copies of a scan's rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastkd import NearestNeighbors
from fastkd._index.engines import copies


@pytest.mark.parametrize("dtype", ["float64", "float32", "int8"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "hamming"])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e100])
def test_the_lowest_copy_is_the_nearest_row(monkeypatch, scale, metric, dtype):
    """Most values are zeros of either sign, so many rows agree in the hashed columns alone."""
    rng = np.random.default_rng(0)
    distinct = rng.integers(-2, 3, (400, 40)) * (rng.random((400, 40)) < 0.3)
    distinct[5] = 0
    X, Q = (distinct[rng.integers(high, size=600)].astype(dtype) for high in (300, 400))
    if dtype == "float64":
        X, Q = X * scale, np.where(Q == 0, -0.0, Q) * scale
    found, first_copies = [], copies.first_copies
    monkeypatch.setattr(
        copies, "first_copies", lambda *a: found.append(first_copies(*a)) or found[0]
    )
    monkeypatch.setattr(copies, "_MOST_SHARE", np.inf)
    model = NearestNeighbors(metric=metric, algorithm="brute").fit(X)
    for actual, ranked in zip(model.kneighbors(Q, 1), model.kneighbors(Q, len(X))):
        assert_array_equal(actual, ranked[:, :1])
    assert 100 < np.count_nonzero(found[0] != copies.NO_COPY) < 500


def test_an_error_among_copies_names_its_query(monkeypatch):
    monkeypatch.setattr(copies, "_MOST_SHARE", np.inf)
    X = np.eye(40) * 1e308
    Q = X.copy()
    Q[31] = -1e308
    with pytest.raises(ValueError, match="row 31"):
        NearestNeighbors(algorithm="brute").fit(X).kneighbors(Q, 1)
