"""The features that ``test_combinations.py`` draws together: a table for each kind.

A new metric, container, way of storing a model or way of weighing is one entry here.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import definitions
import numpy as np
import oracle
from containers import FRAME_LIBRARIES, frame_of_rows


class Metric(NamedTuple):
    """How to ask for a metric, and its definition in plain NumPy."""

    parameters: dict
    #: ``distances(X, Q, visible)`` has a row for each query. Estimates use ``X[visible]``.
    distances: Callable
    #: The power of a metric that must match ``oracle.keys`` to the last bit, and in its order.
    exact_power: float | None = None
    widths: tuple = (1, 2, 3, 8, 21, 40)
    takes_sparse: bool = False
    #: Moves rows, whose values lie from 0 to 3, into the metric's domain.
    prepare: Callable = lambda rows: rows
    #: The weights that it takes, if not all.
    weights: tuple = ()
    #: Limits the batch, for a metric that Python computes.
    most_queries: int | None = None


def _minkowski(p, report=lambda distances, width: distances):
    return lambda X, Q, visible: report(oracle.distances(X, Q, p), X.shape[1])


def _scaled(ddof, p=2):
    def distances(X, Q, visible):
        deviations = X[visible].std(axis=0, ddof=ddof)
        return oracle.distances(X / deviations, Q / deviations, p)

    return distances


def _weighted(X, Q, visible):
    return (np.abs(Q[:, None] - X) ** 3 @ [4, 0, 1]) ** (1 / 3)


def _mahalanobis(X, Q, visible):
    whiten = np.linalg.cholesky(np.linalg.inv(np.cov(X[visible].T)))
    return oracle.distances(X @ whiten, Q @ whiten)


def _cosine(X, Q, visible):
    lengths = np.outer(np.linalg.norm(Q, axis=1), np.linalg.norm(X, axis=1))
    return 1 - Q @ X.T / np.where(lengths > 0, lengths, 1)


def _correlation(X, Q, visible):
    # The first subtraction makes a constant row exactly zero.
    X, Q = X - X[:, :1], Q - Q[:, :1]
    return _cosine(X - X.mean(axis=1)[:, None], Q - Q.mean(axis=1)[:, None], visible)


def _haversine(X, Q, visible):
    latitude, longitude = np.moveaxis(np.sin((Q[:, None] - X) / 2) ** 2, 2, 0)
    return 2 * np.arcsin(np.sqrt(latitude + np.outer(np.cos(Q[:, 0]), np.cos(X[:, 0])) * longitude))


def _unlearned(distances):
    return lambda X, Q, visible: distances(X, Q)


def _bits(rows):
    return rows > 1.5


def _unpacked(rows):
    return np.unpackbits(rows.astype(np.uint8), axis=1)


def largest_ratio(x, y):
    """A metric of a user's own, which is not symmetric."""
    return max((x[0] + 1) / (y[0] + 1), (x[1] + 1) / (y[1] + 1))


def _largest_ratios(X, Q):
    return ((Q[:, None] + 1) / (X + 1)).max(axis=2)


METRICS = {
    "euclidean": Metric({}, _minkowski(2), 2, takes_sparse=True),
    "manhattan": Metric({"metric": "manhattan"}, _minkowski(1), 1, takes_sparse=True),
    "chebyshev": Metric({"p": np.inf}, _minkowski(np.inf), np.inf),
    "sqeuclidean": Metric(
        {"metric": "sqeuclidean"}, lambda X, Q, visible: oracle.keys(X, Q), 2, takes_sparse=True
    ),
    "hamming": Metric({"metric": "hamming"}, _minkowski(0, np.divide), 0),
    "p=1.5": Metric({"p": 1.5}, _minkowski(1.5)),
    "weighted": Metric({"p": 3, "metric_params": {"w": [4, 0, 1]}}, _weighted, widths=(3,)),
    "standardized": Metric({"standardize": True}, _scaled(0), takes_sparse=True),
    "standardized manhattan": Metric(
        {"standardize": True, "p": 1}, _scaled(0, p=1), takes_sparse=True
    ),
    "seuclidean": Metric({"metric": "seuclidean"}, _scaled(1)),
    "mahalanobis": Metric({"metric": "mahalanobis"}, _mahalanobis, widths=(2, 3, 8)),
    "cosine": Metric({"metric": "cosine"}, _cosine, takes_sparse=True),
    "correlation": Metric({"metric": "correlation"}, _correlation, widths=(3, 8, 21)),
    "inner_product": Metric(
        {"metric": "inner_product"},
        lambda X, Q, visible: -Q @ X.T,
        takes_sparse=True,
        weights=("uniform", np.exp),
    ),
    "haversine": Metric(
        {"metric": "haversine"}, _haversine, widths=(2,), prepare=lambda rows: rows / 2
    ),
    **{
        name: Metric(
            {"metric": name},
            _unlearned(partial(definitions.on_bits, name)),
            widths=(3, 21, 70),
            prepare=_bits,
        )
        for name in ("jaccard", "yule")
    },
    "hamming on bits": Metric(
        {"metric": "hamming"}, _minkowski(0, np.divide), 0, widths=(40,), prepare=_bits
    ),
    "packed dice": Metric(
        {"metric": "dice", "metric_params": {"packed": True}},
        _unlearned(lambda X, Q: definitions.on_bits("dice", _unpacked(X), _unpacked(Q))),
        prepare=lambda rows: np.floor(rows * 40),
    ),
    "canberra": Metric({"metric": "canberra"}, _unlearned(definitions.canberra)),
    "braycurtis": Metric({"metric": "braycurtis"}, _unlearned(definitions.braycurtis)),
    "weighted hamming": Metric(
        {"metric": "hamming", "metric_params": {"w": [4, 0, 1]}},
        _unlearned(partial(definitions.hamming, w=[4, 0, 1])),
        widths=(3,),
    ),
    "p=0.4": Metric({"p": 0.4}, _unlearned(partial(definitions.minkowski, p=0.4))),
    "nan_euclidean": Metric({"metric": "nan_euclidean"}, _unlearned(definitions.nan_euclidean)),
    "gower": Metric(
        {"metric": "gower", "metric_params": {"categorical": [0]}},
        lambda X, Q, visible: definitions.gower(X, Q, [0], visible),
    ),
    "a function": Metric(
        {"metric": largest_ratio}, _unlearned(_largest_ratios), widths=(2,), most_queries=9
    ),
}

#: Each draws values from 0 to 3, of a given shape.
VALUES = {
    "lattice": lambda rng, shape: rng.integers(4, size=shape),
    "tenths": lambda rng, shape: rng.integers(30, size=shape) / 10,
    "uniform": lambda rng, shape: rng.random(shape) * 3,
    "half zeros": lambda rng, shape: rng.uniform(1, 3, shape) * rng.integers(2, size=shape),
}
DTYPES = ["float64", "float64", "float32", "float32", "int64", "uint8", "int8", "float16"]


def _sparse(layout, rows):
    from scipy import sparse

    stored = rows.astype(np.float32) if rows.dtype == np.float16 else rows  # which SciPy lacks
    return sparse.coo_array(stored).asformat(layout)


def _read_only(rows):
    return np.broadcast_to(rows, rows.shape)


#: Each holds the numbers of an array unchanged.
ARRAYS = {
    "array": np.copy,
    "read-only": _read_only,
    "column-major": np.asfortranarray,
    "strided": lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    "other byte order": lambda rows: rows.astype(rows.dtype.newbyteorder()),
    "list": np.ndarray.tolist,
}
FRAMES = {name: partial(frame_of_rows, name) for name in FRAME_LIBRARIES if find_spec(name)}
SPARSE = {name: partial(_sparse, name) for name in ("csr", "csc", "coo") if find_spec("scipy")}


def inverse_shifted(distances):
    """A weights function that treats each distance alone."""
    return 1 / (1 + distances)


WEIGHTS = ["uniform", "distance", "distance_squared", inverse_shifted]
SAMPLE_WEIGHTS = {
    "none": lambda rng, n: None,
    "positive": lambda rng, n: rng.integers(1, 9, n) / 4,
    "some zero": lambda rng, n: rng.integers(4, size=n) / 2,
}

#: Each gives a label to every one of so many rows.
GROUPS = {
    "few": lambda rng, n: rng.integers(3, size=n),
    "many strings": lambda rng, n: rng.integers(n // 2, size=n).astype(str).astype(object),
    "one dominant": lambda rng, n: rng.integers(9, size=n) * (rng.random(n) < 0.1) - 5,
}
HIDDEN_SHARES = [0, 0, 0.2, 0.9, 1]

#: Each picks a radius, given some distances that the model has reported.
RADII = {
    "zero": lambda rng, reported: 0.0,
    "denormal": lambda rng, reported: 5e-324,
    "reported": lambda rng, reported: float(rng.choice(reported)),
    "just below reported": lambda rng, reported: float(np.nextafter(rng.choice(reported), 0)),
    "infinite": lambda rng, reported: np.inf,
}

#: Shortcuts end at 2,048 queries or neighbours, and a vote goes to threads from 16,384 queries.
#: None stands for ``X=None``.
BATCH_SIZES = [None, None, 1, 1, 2, 9, 409, 410, 2048, 2049, 16_500]
KS = [1, 2, 5, 20]
