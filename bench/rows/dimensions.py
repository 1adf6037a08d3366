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

_TREE, _SCAN = estimator("fastkd", algorithm="kd_tree"), estimator("fastkd", algorithm="brute")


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

        def errors():
            model = fastkd.KNeighborsClassifier(5, standardize=True).fit(X, fashion["y"])
            return 100 * (1 - model.score(Q, fashion["y_Q"]))

        yield Figure("standardised Fashion-MNIST, k = 5: wrong labels", errors, "%", limit=14.75)


def _low_rank(n, d, rank):
    mixing = np.linalg.qr(data.gaussian(d, rank, np.float32, seed=2))[0].T
    return data.gaussian(n, rank, np.float32) @ mixing


@row("auto", floor=0.77, goal=1)
def automatic_choice():
    """The default algorithm against both named ones. The floor is 1.3 times their time."""
    n_queries = 2000
    for n in 1000, 10_000, 100_000, 1_000_000:
        for d in 2, 6, 8, 12, 32, 256:
            for rank in [rank for rank in (3, 6) if 2 * rank <= d] + [d]:
                X, Q = np.split(_low_rank(n + n_queries, d, rank), [n])
                built = Indexes(X).built
                # Where a tree visits nearly every row, a few queries show that it has lost.
                tree_rows = 32 if rank >= 32 and n >= 100_000 else 0
                ours, tree, scan = (
                    query(library, partial(built, library), Q, 10, rows)
                    for library, rows in ((OUR_ESTIMATOR, 0), (_TREE, tree_rows), (_SCAN, 0))
                )
                name = f"{'Gaussian' if rank == d else f'rank {rank}'} {data.shape(X)}"
                yield Case(name, ours, {"fastkd kd_tree": tree, "fastkd brute": scan})
