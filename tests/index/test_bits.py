"""The metrics on bits, packed or not, against their definitions."""

import pickle

import definitions
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastkd import KNeighborsRegressor, NearestNeighbors

NAMES = ["hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]


def draw_bits(rng, n_rows, n_bits):
    """Rows and six queries, some empty, full or repeated, of one density or of many."""
    densities = rng.choice([0.03, 0.5, 0.95], rng.choice([1, n_rows + 6]))
    both = rng.random((n_rows + 6, n_bits)) < densities[:, None]
    if rng.random() < 0.3:
        both = both[rng.integers(7, size=len(both))]
    both[rng.integers(n_rows, size=3)], both[rng.integers(n_rows)] = False, True
    both[-1], both[-2], both[-3] = False, True, both[0]
    return both[:n_rows], both[n_rows:]


@given(
    seed=st.integers(0, 2**32),
    name=st.sampled_from(NAMES),
    n_rows=st.sampled_from([1, 40, 512, 1100, 2600]),
    n_bits=st.sampled_from([1, 7, 33, 64, 130, 300]),
    packed=st.booleans(),
)
def test_answers_equal_the_definition(isa, seed, name, n_rows, n_bits, packed):
    X, Q = draw_bits(np.random.default_rng(seed), n_rows, n_bits)
    true = definitions.on_bits(name, X, Q)
    params = {"packed": True, "n_bits": n_bits} if packed else None
    if packed:
        X, Q = np.packbits(X, axis=1), np.packbits(Q, axis=1)
    model = NearestNeighbors(metric=name, metric_params=params).fit(X)
    definitions.check_model(pickle.loads(pickle.dumps(model)), Q, true)


def test_many_queries_and_long_rows(isa):
    X, _ = draw_bits(np.random.default_rng(1), 120, 9000)
    true = definitions.on_bits("jaccard", X, X)
    definitions.check_model(NearestNeighbors(metric="tanimoto").fit(X), X, true)
    np.fill_diagonal(true, np.inf)
    found = NearestNeighbors(metric="jaccard", n_jobs=2).fit(X).kneighbors()[1]
    assert (found == true.argsort(kind="stable")[:, :5]).all()


@pytest.mark.parametrize("name", NAMES)
def test_the_definitions_are_scipys(name):
    distance = pytest.importorskip("scipy.spatial.distance")
    X = np.random.default_rng(0).random((50, 37)) < 0.4
    np.testing.assert_allclose(definitions.on_bits(name, X, X), distance.cdist(X, X, name), 1e-15)


def test_any_value_but_zero_is_a_set_bit():
    X = np.random.default_rng(0).integers(-1, 3, (30, 9))
    true = definitions.on_bits("dice", X, X)
    for rows in X, X / 7, X.astype(np.uint8), X.tolist():
        definitions.check_model(NearestNeighbors(metric="dice").fit(rows), rows, true)


def test_hamming_on_bits_takes_queries_of_any_value():
    rng = np.random.default_rng(0)
    X, Q = rng.random((90, 40)) < 0.5, rng.integers(3, size=(5, 40))
    true = oracle.distances(X.astype(float), Q, 0) / 40
    definitions.check_model(NearestNeighbors(metric="hamming").fit(X), Q, true)


def test_rows_of_weight_zero_are_no_neighbours_but_are_stored():
    X = np.packbits(np.eye(12, dtype=bool), axis=1)
    model = KNeighborsRegressor(1, metric="jaccard", metric_params={"packed": True})
    model = pickle.loads(pickle.dumps(model.fit(X, np.arange(12), np.arange(12) > 2)))
    assert model.predict(X).tolist() == [3, 3, 3, *range(3, 12)]


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"packed": True}, [[0], [256]], "bytes from 0 to 255, but row 1"),
        ({"packed": True}, np.int8([[1], [-1]]), "bytes from 0 to 255, but row 1"),
        ({"packed": True}, [[0.5]], "bytes from 0 to 255"),
        ({"packed": True, "n_bits": 3}, [[32], [16]], "Row 1 of X has a bit set beyond"),
        ({"packed": True, "n_bits": 8}, [[1, 0], [1, 1]], "Row 1 of X has a bit set beyond"),
        ({"packed": True, "n_bits": 9}, [[1]], "only 1 bytes"),
        ({"n_bits": 8}, [[1]], "needs packed=True"),
        ({}, [[1], [np.nan]], "NaN.*row 1"),
    ],
)
@pytest.mark.parametrize("name", ["hamming", "jaccard"])
def test_refusals(name, params, X, message):
    model = NearestNeighbors(n_neighbors=1, metric=name, metric_params=params)
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    with pytest.raises(ValueError, match=message):
        model.fit(np.zeros(np.shape(X))).kneighbors(X)
