"""More dimensions than a tree likes, and the choice between tree and scan."""

from functools import partial

import numpy as np

import fastkd
from bench import data
from bench.cases import Case, Figure, row
from bench.peers import (
    OUR_ESTIMATOR,
    SCANS,
    TREE_ESTIMATORS,
    TREES,
    Indexes,
    build_and_query,
    builder,
    estimator,
    query,
)

_SCAN_ROWS = 2048  # enough queries for a matrix product to reach its full speed
_TREE, _SCAN = estimator("fastkd", algorithm="kd_tree"), estimator("fastkd", algorithm="brute")


def _fit_and_query(name, X, Q, k, peer_rows):
    """We fit and answer every query. The peers' fits are a mere copy, and are not timed."""
    peers = {
        peer: query(library, lambda library=library: builder(library, X)(), Q, k, peer_rows)
        for peer, library in SCANS.items()
    }
    return Case(name, build_and_query(OUR_ESTIMATOR, X, Q, k), peers)


@row("mid d", floor=6, goal=16)
def mid_dimensions():
    peers = TREES | TREE_ESTIMATORS | SCANS
    for n, d, tree_rows in (200_000, 8, 1000), (100_000, 16, 100):
        X, Q = data.gaussian(n, d), data.gaussian(10_000, d, seed=1)
        name = f"Gaussian {data.shape(X)}, k = 10"
        trees = Indexes(X, TREES | TREE_ESTIMATORS, OUR_ESTIMATOR).case(name, Q, 10, tree_rows)
        scans = Indexes(X, SCANS).case(name, Q, 10, _SCAN_ROWS)
        yield Case(name, trees.ours, {**trees.peers, **scans.peers})
    for name in "shuttle", "letter":
        if table := data.real(name):
            X, Q = np.split(table["X"].astype(float), [table["n_train"]])
            yield Indexes(X, peers, OUR_ESTIMATOR).case(f"{name}, k = 5", Q, 5, 4000)


@row("high d", floor=2, goal=4)
def high_dimensions():
    for d in 32, 128:
        for dtype in np.float32, np.float64:
            X, Q = data.gaussian(100_000, d, dtype), data.gaussian(10_000, d, dtype, seed=1)
            yield _fit_and_query(f"Gaussian {data.shape(X)}, {X.dtype}", X, Q, 10, _SCAN_ROWS)


@row("images", floor=4, goal=10)
def images():
    if fashion := data.fashion_mnist():
        X, Q = fashion["X"].astype(np.float32), fashion["Q"].astype(np.float32)
        yield _fit_and_query("Fashion-MNIST, k = 5", X, Q, 5, 1024)

        def errors():
            model = fastkd.KNeighborsClassifier(5, standardize=True).fit(X, fashion["y"])
            return 100 * (1 - model.score(Q, fashion["y_Q"]))

        yield Figure("standardised Fashion-MNIST, k = 5: wrong labels", errors, "%", limit=14.75)


def _low_rank(n, d, rank):
    if rank == d:
        return data.gaussian(n, d, np.float32)
    mixing = np.linalg.qr(data.gaussian(d, rank, np.float32, seed=2))[0].T
    return data.gaussian(n, rank, np.float32) @ mixing


def _settled(library, X, Q):
    """An index that has answered enough queries to have built whatever filters it will."""
    index = builder(library, X)()
    if library is not _TREE:
        index.kneighbors(np.tile(Q, (3, 1)), 10)
    return index


@row("auto", floor=0.77, goal=1)
def automatic_choice():
    """The default algorithm against both named ones. The floor is 1.3 times their time."""
    for n, n_queries in (1000, 2000), (10_000, 2000), (100_000, 1000), (1_000_000, 500):
        for d in 2, 8, 32, 256:
            for rank in sorted({min(4, d), d}):
                X, Q = np.split(_low_rank(n + n_queries, d, rank), [n])
                # Where a tree visits nearly every row, a few queries show that it has lost.
                tree_rows = 32 if rank >= 32 and n >= 100_000 else 0
                ours, tree, scan = (
                    query(library, partial(_settled, library, X, Q), Q, 10, rows)
                    for library, rows in ((OUR_ESTIMATOR, 0), (_TREE, tree_rows), (_SCAN, 0))
                )
                name = f"{'Gaussian' if rank == d else f'rank {rank}'} {data.shape(X)}"
                yield Case(name, ours, {"fastkd kd_tree": tree, "fastkd brute": scan})
