"""The metrics that are no norm, in plain NumPy, and a check of a model against any of them.

Each gives a row of distances for each query, with infinity for a row that is not a neighbour. Terms
are added in axis order, so that most must match to the last bit.
"""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def _total(terms):
    return np.cumsum(terms, axis=2, dtype=np.float64)[..., -1]


def _ratio(above, below):
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(above == 0, 0.0, above / below)


def _gaps(X, Q):
    return np.abs(np.asarray(Q, np.float64)[:, None] - X)


def on_bits(name, X, Q):
    X, Q = (np.asarray(rows != 0, np.float64) for rows in (X, Q))
    both, neither = Q @ X.T, (1 - Q) @ (1 - X).T
    only_query, only_row = Q @ (1 - X).T, (1 - Q) @ X.T
    differing, n = only_query + only_row, X.shape[1]
    fractions = {
        "hamming": (differing, n),
        "jaccard": (differing, both + differing),
        "dice": (differing, 2 * both + differing),
        "rogerstanimoto": (2 * differing, both + neither + 2 * differing),
        "russellrao": (n - both, n),
        "sokalsneath": (2 * differing, both + 2 * differing),
        "yule": (2 * only_query * only_row, both * neither + only_query * only_row),
    }
    return _ratio(*fractions[name])


def canberra(X, Q):
    return _total(_ratio(_gaps(X, Q), np.abs(Q, dtype=np.float64)[:, None] + np.abs(X)))


def braycurtis(X, Q):
    return _ratio(_total(_gaps(X, Q)), _total(_gaps(-X, Q)))


def hamming(X, Q, w):
    return _total((_gaps(X, Q) > 0) * np.asarray(w)) / np.cumsum(w)[-1]


def minkowski(X, Q, p, w=1):
    return _total(_gaps(X, Q) ** p * w) ** (1 / p)


def nan_squares(X, Q):
    gaps, n = _gaps(X, Q), X.shape[1]
    sums, counts = _total(np.nan_to_num(gaps) ** 2), _total(~np.isnan(gaps))
    return np.where(counts == n, sums, np.where(counts, _ratio(sums * n, counts), np.inf))


def nan_euclidean(X, Q):
    return np.sqrt(nan_squares(X, Q))


def gower(X, Q, categorical=(), visible=slice(None)):
    X, gaps = np.asarray(X, np.float64), _gaps(X, Q)
    ranges = np.fmax.reduce(X[visible]) - np.fmin.reduce(X[visible])
    terms = np.nan_to_num(gaps) / np.where(ranges > 0, ranges, np.inf)
    terms[..., list(categorical)] = gaps[..., list(categorical)] > 0
    counts = _total(~np.isnan(gaps))
    return np.where(counts, _ratio(_total(terms), counts), np.inf)


def check_model(model, queries, true, ks=(1, 6, 40), rtol=0, keys=None):
    """A model's neighbours, nearest and within radii, follow from the ``true`` distances.

    With ``rtol`` the model's own distances, once found close to those, take their place. The
    ``keys`` decide the order, where that is done before a root.
    """
    n_rows = true.shape[1]
    if rtol:
        distances, rows = model.kneighbors(queries, n_rows)
        own = np.full((len(true), n_rows + 1), np.inf)
        np.put_along_axis(own, rows, distances, axis=1)
        assert_allclose(own[:, :-1], true, rtol)
        true = own[:, :-1]
    order = (true if keys is None else keys).argsort(axis=1, kind="stable")
    ranked = np.take_along_axis(true, order, axis=1)
    order[np.isinf(ranked)] = n_rows
    for k in {min(k, n_rows) for k in ks}:
        distances, rows = model.kneighbors(queries, k)
        assert_array_equal(rows, order[:, :k])
        assert_array_equal(distances, ranked[:, :k])
    reported = ranked[0, min(8, n_rows - 1)]
    for radius in 0, reported, np.nextafter(reported, 0), np.inf:
        found = model.radius_neighbors(queries, radius, return_distance=False, sort_results=False)
        for rows, of_query in zip(found, true):
            assert_array_equal(rows, np.flatnonzero((of_query <= radius) & (of_query < np.inf)))
