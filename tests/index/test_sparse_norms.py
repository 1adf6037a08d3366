"""Sparse rows under the Manhattan distance and the inner product."""

import definitions
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastkd import NearestNeighbors

sparse = pytest.importorskip("scipy.sparse")


def draw(seed, whole):
    """Signed rows and queries that use listed, panel and large columns, and both ways to score."""
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.choice([1, 70, 1500]), rng.choice([3, 80])
    shape = n_rows + 6, n_columns
    odds = np.arange(1.0, n_columns + 1) ** -rng.choice([0, 1.2])
    present = rng.random(shape) < odds * rng.choice([0.5, 6]) / odds.sum()
    both = present * (rng.integers(-2, 4, shape) * 1.0 if whole else rng.normal(size=shape))
    if not whole:
        both = both[rng.integers(rng.choice([5, len(both)]), size=len(both))]
        both *= 1 + rng.choice([0, 1e-7, 1e-3]) * rng.normal(size=shape)
        both *= 10.0 ** (rng.choice([0, 3, 25]) * rng.uniform(-1, 1, (len(both), 1)))
    if rng.random() < 0.3:
        both[:, 1] = rng.integers(2000, 2020, len(both)) * (rng.random(len(both)) < 0.8)
    both[-1], both[-2] = 0, both[0]
    return both[:n_rows], both[n_rows:]


@given(seed=st.integers(0, 2**32), whole=st.booleans(), scale=st.sampled_from([0, 0, -900, 900]))
def test_manhattan_equals_its_definition(isa, seed, whole, scale):
    X, Q = (np.ldexp(rows, scale) for rows in draw(seed, whole))
    model = NearestNeighbors(metric="manhattan").fit(sparse.csr_array(X))
    true = np.abs(Q[:, None] - X).sum(axis=2)
    definitions.check_model(model, sparse.csr_array(Q), true, rtol=0 if whole else 1e-13)


def test_manhattan_never_makes_rows_dense():
    X = sparse.csr_array(([3.0, -4.0, 12.0], [7, 2**39, 7], [0, 2, 3]), (2, 2**40))
    oracle.assert_same(
        NearestNeighbors(n_neighbors=1, p=1).fit(X).kneighbors(), ([[13.0], [13.0]], [[1], [0]])
    )


@given(seed=st.integers(0, 2**32), whole=st.booleans(), scale=st.sampled_from([0, 0, -700, 700]))
def test_inner_products_are_those_of_a_loop_over_the_columns(isa, seed, whole, scale):
    X, Q = draw(seed, whole)
    X = np.ldexp(X, scale)
    model = NearestNeighbors(metric="inner_product").fit(sparse.csr_array(X))
    true = 0 - np.cumsum(Q[:, None] * X, axis=2)[..., -1]
    definitions.check_model(model, sparse.csr_array(Q), true)


@pytest.mark.parametrize(("scale", "message"), [(1e-170, "underflow"), (1e170, "overflow")])
def test_inner_products_out_of_range_are_refused(scale, message):
    model = NearestNeighbors(n_neighbors=1, metric="inner_product")
    model.fit(sparse.csr_array([[scale, 0], [scale * 2, 0]]))
    with pytest.raises(ValueError, match=f"row 1 .*{message}"):
        model.kneighbors([[1, 0], [scale, 0]])
