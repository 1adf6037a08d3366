"""More dimensions than a tree likes, and the choice between tree and scan."""

import functools

import numpy as np

import fastkd
from bench import data
from bench.cases import Case, Figure, Timed, row
from bench.peers import (
    OUR_ESTIMATOR,
    SCANS,
    TREE_ESTIMATORS,
    TREES,
    Indexes,
    build_and_query,
    estimator,
    query,
    builder,
)


def _fit_and_query(name, X, Q, k, peer_rows):
    """We fit and answer every query. The peers' fits are a mere copy, and are not timed."""
    peers = {
        peer: query(library, lambda library=library: builder(library, X)(), Q, k, peer_rows)
        for peer, library in SCANS.items()
    }
    return Case(name, build_and_query(OUR_ESTIMATOR, X, Q, k), peers)


@row("mid d", floor=3, goal=8)
def mid_dimensions():
    peers = TREES | TREE_ESTIMATORS | SCANS
    for n, d, peer_rows in (200_000, 8, 2000), (100_000, 16, 500):
        X, Q = data.gaussian(n, d), data.gaussian(10_000, d, seed=1)
        indexes = Indexes(X, peers, OUR_ESTIMATOR)
        yield indexes.case(f"Gaussian {data.shape(X)}, k = 10", Q, 10, peer_rows)
    for name in "shuttle", "letter":
        if table := data.real(name):
            X, Q = np.split(table["X"].astype(float), [table["n_train"]])
            yield Indexes(X, peers, OUR_ESTIMATOR).case(f"{name}, k = 5", Q, 5, 4000)


@row("high d", floor=2, goal=4)
def high_dimensions():
    for d in 32, 128:
        for dtype in np.float32, np.float64:
            X, Q = data.gaussian(100_000, d, dtype), data.gaussian(10_000, d, dtype, seed=1)
            yield _fit_and_query(f"Gaussian {data.shape(X)}, {X.dtype}", X, Q, 10, 2048)


@row("images", floor=4, goal=10)
def images():
    if fashion := data.fashion_mnist():
        X, Q = fashion["X"].astype(np.float32), fashion["Q"].astype(np.float32)
        yield _fit_and_query("Fashion-MNIST, k = 5", X, Q, 5, 1024)
