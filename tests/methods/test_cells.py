"""Cells give each row the site that a search among all the sites would."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastkd.methods import _cells as module
from fastkd.methods._cells import COINCIDENT, Cells


def far_clusters(rng, shape):
    """Distances within a cluster are around float32's rounding of those between clusters."""
    return rng.normal(size=shape) + rng.integers(2, size=(shape[0], 1)) * 10 ** rng.uniform(2, 5)


def with_marker(rng, shape):
    points = rng.normal(size=shape)
    points[rng.integers(shape[0])] = rng.choice([1e28, 1e32, 3.4e38])
    return points


DRAWS = {
    "grid": lambda rng, shape: rng.integers(3, size=shape) / 10,
    "near ties": lambda rng, shape: rng.integers(3, size=shape) + rng.normal(0, 1e-9, shape),
    "offset": lambda rng, shape: rng.random(shape) + np.eye(1, shape[1]) * 1.7e9,
    "far clusters": far_clusters,
    "marker": with_marker,
    "float32": lambda rng, shape: rng.random(shape, np.float32),
}


def check(points, batches, n_parts=1, scale=1.0):
    sites = np.concatenate(batches)
    squares = np.array([naive.distances(points, points[site]) for site in sites])
    parts = Cells.covering(points * scale, n_parts, workers=1)
    for cells in parts:
        for batch in batches:
            cells.add(batch)
    assert_array_equal(np.concatenate([cells.owners for cells in parts]), sites[squares.argmin(0)])
    assert_array_equal(np.concatenate([c.keys for c in parts]) == COINCIDENT, squares.min(0) == 0)


@given(
    seed=st.integers(0, 10**6),
    draw=st.sampled_from(sorted(DRAWS)),
    n=st.sampled_from([1, 33, 300, 700]),
    dims=st.sampled_from([1, 2, 3, 9, 17]),
    n_parts=st.integers(1, 3),
)
def test_owners_are_exact(isa, seed, draw, n, dims, n_parts):
    rng = np.random.default_rng(seed)
    sites = rng.permutation(n)[: n // 2 + 1]
    check(DRAWS[draw](rng, (n, dims)), np.split(sites, [1, 1, 4, 40]), n_parts)


@pytest.mark.parametrize("scale", [1.0, 2.0**-600, 2.0**-390, 2.0**470, 2.0**600])
@pytest.mark.parametrize("search_work", [0, 100])
def test_claims_and_searches_mix_at_any_scale(isa, monkeypatch, scale, search_work):
    monkeypatch.setattr(module, "_SEARCH_WORK", search_work)
    monkeypatch.setattr(module, "_SEARCH_WORK_A_COLUMN", 0)
    rng = np.random.default_rng(0)
    batches = np.split(rng.permutation(600)[:300], [10, 200, 205, 215])
    check(DRAWS["grid"](rng, (600, 8)), batches, scale=scale)
