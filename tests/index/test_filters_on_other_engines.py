"""Filters on rows of bits, under a formula and under a function, with and without a subset."""

import tracemalloc

import combinations
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastkd import NearestNeighbors
from fastkd._index.engines import bits, formula, function
from fastkd._index.engines.engine import Engine


@pytest.mark.parametrize("subset_time", [0, np.inf])
@pytest.mark.parametrize("name", ["yule", "hamming on bits", "packed dice", "gower", "a function"])
def test_filters_pick_from_the_whole_ranking(monkeypatch, name, subset_time):
    for engine in bits.Bits, formula.Formula, function.Function:
        monkeypatch.setattr(engine, "subset_time", lambda self, n_rows: subset_time)
    metric, rng = combinations.METRICS[name], np.random.default_rng(0)
    X = metric.prepare(rng.integers(4, size=(1200, metric.widths[0])) * 1.0)
    groups, asked, mask = rng.integers(3, size=1200), np.arange(9) % 4, rng.random(1200) < 0.9
    model = NearestNeighbors(**metric.parameters)
    ranking = model.fit(X, groups=groups).kneighbors(X[:9], 1200)[1]
    for filters, allowed in [
        ({"mask": mask}, ~mask[ranking]),
        ({"in_group": asked}, groups[ranking] == asked[:, None]),
        (
            {"not_in_group": asked, "mask": mask},
            (groups[ranking] != asked[:, None]) & ~mask[ranking],
        ),
    ]:
        expected = [[*rows[kept], *[1200] * 5][:5] for rows, kept in zip(ranking, allowed)]
        assert_array_equal(model.kneighbors(X[:9], **filters)[1], expected)


def watch_pairs(monkeypatch):
    """A list that gets the number of pairs of a query and a row in each search of an engine."""
    pairs, answer = [], Engine._answer

    def counting(self, question, queries, *arguments):
        pairs.append(self.n_rows * queries.shape[0])
        answer(self, question, queries, *arguments)

    monkeypatch.setattr(Engine, "_answer", counting)
    return pairs


@pytest.mark.parametrize(
    ("metric", "width", "is_sparse"),
    [
        ("jaccard", 200, False),
        ("canberra", 3, False),
        ("euclidean", 40, False),
        ("cosine", 0, True),
    ],
)
def test_queries_in_small_groups_meet_few_other_rows(monkeypatch, metric, width, is_sparse):
    n, rng = 20_000, np.random.default_rng(0)
    X = rng.integers(3, size=(n, width)) * 1.0
    if is_sparse:
        places = np.arange(30 * n) // 30, rng.zipf(1.2, 30 * n) % 2000
        X = pytest.importorskip("scipy.sparse").csr_array((rng.random(30 * n), places))
    # Some groups are large, most are small, and some that queries ask for have no row.
    groups = np.where(
        rng.random(n) < 0.1, 500 * rng.integers(3, size=n), rng.integers(4000, size=n)
    )
    asked, mask = np.where(rng.random(n) < 0.9, groups, -groups), rng.random(n) < 0.1
    model = NearestNeighbors(metric=metric, algorithm="brute" if width > 3 else "auto")
    model.fit(X, groups=groups)
    sample = rng.choice(n, 40)
    distances, ranking = model.kneighbors(X[sample], n)
    allowed = (groups[ranking] == asked[sample, None]) & ~mask[ranking]

    pairs = watch_pairs(monkeypatch)
    found = model.kneighbors(X, in_group=asked, mask=mask)
    assert sum(pairs) < n * n / 8
    for actual, whole, padding in zip(found, (distances, ranking), (np.inf, n)):
        expected = [[*row[kept], *[padding] * 5][:5] for row, kept in zip(whole, allowed)]
        assert_array_equal(actual[sample], expected)


@pytest.mark.parametrize(
    ("metric", "width", "size"),
    [("euclidean", 256, 1), ("jaccard", 1024, 1), ("jaccard", 1024, 40)],
)
def test_the_engines_of_many_groups_keep_less_than_the_rows_take(metric, width, size):
    """None may keep a table of all the groups, nor pad a few rows of bits to a whole strip."""
    n = 12_000
    X, groups = (
        np.random.default_rng(0).integers(2, size=(n, width), dtype="u1"),
        np.arange(n) // size,
    )
    model = NearestNeighbors(n_neighbors=1, metric=metric, algorithm="brute").fit(X, groups=groups)
    tracemalloc.start()
    try:
        for row in range(0, n, 32):
            assert model.kneighbors(X[[row] * 8], in_group=groups[row])[1][0, 0] == row
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept < X.nbytes


@pytest.mark.parametrize("subset_time", [0, np.inf])
def test_lists_of_the_training_rows_under_both_group_filters(monkeypatch, subset_time):
    monkeypatch.setattr(formula.Formula, "subset_time", lambda self, n_rows: subset_time)
    monkeypatch.setattr(formula.Formula, "batch_time", lambda self, request: 1e9)
    rng = np.random.default_rng(0)
    X, groups = rng.random((300, 2)), np.minimum(rng.integers(100, size=300), 40)
    asked, shunned = rng.integers(45, size=(2, 300))
    model = NearestNeighbors(radius=0.8, metric="canberra").fit(X, groups=groups)
    allowed = (groups == asked[:, None]) & (groups != shunned[:, None]) & ~np.eye(300, dtype=bool)
    is_near = (abs(X - X[:, None]) / (X + X[:, None])).sum(axis=2) <= 0.8
    graph = model.radius_neighbors(return_distance=False, in_group=asked, not_in_group=shunned)
    assert [*map(list, graph)] == [[*np.flatnonzero(row)] for row in allowed & is_near]


def test_a_function_is_not_called_for_rows_that_are_filtered_out():
    calls = []
    X, groups = np.arange(400.0)[:, None], np.arange(400) // 5
    model = NearestNeighbors(n_neighbors=1, metric=lambda x, y: calls.append(0) or abs(x - y)[0])
    model.fit(X, groups=groups)
    assert_array_equal(model.kneighbors(X + 9, in_group=groups)[1].ravel(), 5 * groups + 4)
    assert_array_equal(model.kneighbors(X, mask=groups > 0)[1].ravel(), np.minimum(X.ravel(), 4))
    assert len(calls) <= 400 * 20


@pytest.mark.parametrize("is_region", [False, True])
def test_boxes_of_a_formula_do_not_visit_a_hidden_region(monkeypatch, is_region):
    rng = np.random.default_rng(0)
    X, Q = rng.random((50_000, 2)), rng.random((1000, 2))
    mask = (X[:, 0] if is_region else rng.random(50_000)) < 0.4
    model = NearestNeighbors(metric="braycurtis").fit(X)
    expected = NearestNeighbors(metric="braycurtis").fit(X[~mask]).kneighbors(Q)[0]
    copies, subsets = [], formula.Formula.subsets
    monkeypatch.setattr(formula.Formula, "subsets", lambda *a: copies.append(0) or subsets(*a))
    assert_array_equal(model.kneighbors(Q, mask=mask)[0], expected)
    assert len(copies) == is_region
