"""A prediction follows from its explanation, and quantiles are NumPy's."""

import numpy as np
import oracle
import pytest
from combinations import WEIGHTS
from numpy.testing import assert_allclose, assert_array_equal

import fastkd

rng = np.random.default_rng(0)
X, Q = rng.integers(12, size=(80, 2)), rng.integers(12, size=(15, 2))
VALUES, LABELS = rng.integers(9, size=(80, 2)) / 2, rng.choice(list("aaabbc"), (80, 2))
ROW_WEIGHTS = rng.integers(4, size=80)
LEVELS = [0, 0.1, 0.2, 0.5, 0.7, 0.99, 1]


def quantile(targets, weights, level):
    """The smallest target that has so much of the weight at or below it."""
    return min(
        t for t in targets[weights > 0] if weights[targets <= t].sum() / weights.sum() >= level
    )


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    "votes",
    [{}, {"class_weight": "balanced"}, {"class_weight": {"c": 3}, "class_k": "proportional"}],
)
@pytest.mark.parametrize("y", [LABELS[:, 0], LABELS], ids=["one output", "two"])
def test_shares_add_up_to_probabilities(y, votes, weights):
    model = fastkd.KNeighborsClassifier(7, weights=weights, **votes).fit(X, y, ROW_WEIGHTS)
    indices, distances, targets, shares = model.explain(Q)
    oracle.assert_same((distances, indices), oracle.nearest(X, Q, 7, mask=ROW_WEIGHTS == 0))
    assert_array_equal(targets, y[indices])
    sums = np.array([(shares * (targets == name)).sum(axis=1) for name in "abc"])
    assert_allclose(sums.T, model.predict_proba(Q))


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("y", [VALUES[:, 0], VALUES], ids=["one output", "two"])
@pytest.mark.parametrize("queries", [Q, None], ids=["queries", "left out"])
def test_shares_weigh_the_targets(queries, y, weights):
    model = fastkd.KNeighborsRegressorCV([6], weights=weights).fit(X, y, ROW_WEIGHTS)
    why = model.explain(queries)
    assert_allclose((why.shares * why.targets).sum(axis=1), model.predict(queries))


def test_a_missing_neighbour_has_no_share():
    model = fastkd.KNeighborsRegressor(3).fit(
        [[0], [1], [2], [3]], [5, 7, 1, 2], groups=list("aabc")
    )
    why = model.explain([[0], [0]], in_group=["a", "b"])
    assert why.indices.tolist() == [[0, 1, 4], [2, 4, 4]]
    assert why.shares.tolist() == [[0.5, 0.5, 0], [1, 0, 0]]
    assert model.predict_quantiles([[0], [0]], [0, 1], in_group=["a", "b"]).tolist() == [
        [5, 7],
        [1, 1],
    ]
    with pytest.raises(ValueError, match="Query 1 has no neighbour"):
        model.explain([[0], [0]], in_group=["a", "z"])


@pytest.mark.parametrize("row_weights", [None, ROW_WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("function", [None, lambda distances: np.maximum(4 - distances.round(), 0)])
def test_quantiles(function, row_weights):
    model = fastkd.KNeighborsRegressor(10, weights=function)
    found = model.fit(X, VALUES, row_weights).predict_quantiles(Q, LEVELS)
    for distances, rows, of_query in zip(*model.kneighbors(Q), found, strict=True):
        weights = np.ones(10) if function is None else function(distances)
        weights *= 1 if row_weights is None else row_weights[rows]
        expected = [[quantile(y, weights, level) for y in VALUES[rows].T] for level in LEVELS]
        assert_array_equal(of_query, expected)
    model.fit(X, VALUES[:, 0], row_weights)
    assert_array_equal(model.predict_quantiles(Q, LEVELS), found[..., 0])
    many = model.predict_quantiles(np.tile(Q, (600, 1)), 0.5)
    assert_array_equal(many, np.tile(found[:, 3:4, 0], (600, 1)))


@pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="quantiles had no weights"
)
def test_quantiles_are_numpys():
    model = fastkd.KNeighborsRegressor(10, weights="distance").fit(X, VALUES[:, 0])
    why, levels = model.explain(Q), [0, 0.123, 0.789, 1]
    above_zero = np.maximum(levels, 1e-300)  # at 0, NumPy 2.0 may pick a target of no weight
    expected = np.quantile(why.targets, above_zero, 1, method="inverted_cdf", weights=why.shares)
    assert_array_equal(model.predict_quantiles(Q, levels), expected.T)


@pytest.mark.parametrize("quantiles", [50, -0.1, [np.nan], [[0.5]]])
def test_bad_quantiles(quantiles):
    with pytest.raises(ValueError, match="from 0 to 1"):
        fastkd.KNeighborsRegressor().fit(X, VALUES).predict_quantiles(Q, quantiles)


def test_a_vote_of_no_weight_is_refused():
    model = fastkd.KNeighborsRegressor(weights=np.zeros_like).fit(X, VALUES)
    for call in model.explain, lambda Q: model.predict_quantiles(Q, 0.5):
        with pytest.raises(ValueError, match="zero weights"):
            call(Q)


def test_after_adding_and_removing_rows():
    model = fastkd.KNeighborsClassifier(class_weight="balanced").fit(X[:50], LABELS[:50, 0])
    labels = np.r_[LABELS[:50, 0], ["A"] * 30]
    why = model.partial_fit(X[50:], labels[50:]).remove(np.arange(0, 80, 3)).explain(Q)
    assert_array_equal(why.indices, oracle.nearest(X, Q, 5, mask=np.arange(80) % 3 == 0)[1])
    assert_array_equal(why.targets, labels[why.indices])
    assert_allclose((why.shares * (why.targets == "A")).sum(axis=1), model.predict_proba(Q)[:, 0])
