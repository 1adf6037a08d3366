"""``eps`` loosens the ranking of neighbours, and never the radius within which they are sought."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

from fastkd import KDTree


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize(("k", "bound"), [(1, 0.02), (5, 0.05), (40, 0.12)])
def test_eps_finds_as_many_rows_within_the_bound_as_an_exact_search(p, k, bound):
    rng = np.random.default_rng(0)
    data, queries = rng.random((5000, 3)), rng.random((100, 3))
    every = np.sort(oracle.distances(data, queries, p))[:, :k]
    exact = np.where(every < bound, every, np.inf)
    assert np.isfinite(exact).any()
    for eps in 0.5, 10, 1e200:
        found = KDTree(data).query(queries, range(1, k + 1), eps, p, bound)[0]
        assert_array_equal(np.isfinite(found), np.isfinite(exact))
        assert (found <= exact * (1 + eps)).all()
