"""Condensing chooses the rows of its definition where one column is a timestamp."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastkd import CondensedNearestNeighbors
from fastkd.methods import _cells
from fastkd.methods import _condensed as condensed

TIMES = {
    "seconds": lambda rng, n: 1.7e9 + np.arange(n),
    "uneven": lambda rng, n: np.sort(rng.uniform(1.6e18, 1.7e18, n)),
    "days": lambda rng, n: np.sort(rng.integers(n // 4, size=n)) * 86400.0,
    "unsorted": lambda rng, n: rng.permutation(n) * 10.0,
    "none": lambda rng, n: rng.integers(3, size=n),
}


@pytest.mark.parametrize("method", ["fcnn", "hart"])
@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    times=st.sampled_from(sorted(TIMES)),
    n=st.sampled_from([17, 100, 190]),
    dims=st.sampled_from([1, 3, 21]),
    run=st.sampled_from([1, 5]),
)
def test_the_rows_are_those_of_the_definition(monkeypatch, method, seed, times, n, dims, run):
    # With these limits, even a few rows take the paths for a line.
    for name in "_PASSES_BETWEEN_CHECKS", "_LINE_SHARE", "_LINE_ROWS_A_SITE", "_SEARCH_WORK":
        monkeypatch.setattr(_cells, name, 0)
    monkeypatch.setattr(condensed, "_FEWEST_ROUNDS_OF_A_LINE", 1)
    monkeypatch.setattr(condensed, "_FEWEST_PART_ROWS", 8)
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(n, dims)) / 2
    X[:, 0] = TIMES[times](rng, n)
    y = rng.integers(3, size=n).repeat(run)[:n]
    sampler = CondensedNearestNeighbors(method)
    sampler.fit_resample(X, y)
    assert sampler.sample_indices_.tolist() == getattr(naive, method)(X, y)
