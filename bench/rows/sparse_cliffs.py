"""Sparse rows that defeat a plain inverted index: large columns, and stored zeros."""

import functools

import numpy as np

from bench.cases import Case, Target, Timed, row
from bench.rows.metrics import K, generated_documents
from fastkd import NearestNeighbors

N_ROWS, N_QUERIES, PEER_QUERIES = 20_000, 2_000, 200
# The range of each large column's values.
LARGE_COLUMNS = {
    "a year": [(1990, 2025)],
    "a timestamp": [(1.4e9, 1.7e9)],
    "a year, a postcode and a day's timestamp": [(1990, 2025), (1e4, 1e5), (1.7e9, 1.7e9 + 1e5)],
}
# Beside a timestamp, scikit-learn's distances are only this accurate.
PEER_ROUNDING = {"cosine": 1e-14, "euclidean": 100}


def with_large_columns(ranges, share):
    """Rows and queries of word counts, beside columns that each have a value in this share."""
    from scipy.sparse import hstack, vstack

    rng = np.random.default_rng(0)
    counts = vstack(generated_documents(N_ROWS, 20_000, 40, 1.0)).sign()
    large = np.floor(rng.uniform(*np.transpose(ranges), (counts.shape[0], len(ranges))))
    both = hstack([large * (rng.random(large.shape) < share), counts], "csr")
    return both[:N_ROWS], both[N_ROWS:]


def search(metric, rows, estimator=NearestNeighbors, n_queries=N_QUERIES):
    return estimator(metric=metric).fit(rows[0]).kneighbors(rows[1][:n_queries], K)[0]


def scikit_learn(metric, rows):
    from sklearn.neighbors import NearestNeighbors

    return search(metric, rows, NearestNeighbors, PEER_QUERIES)


def stored_zeros(keep):
    rows, queries = generated_documents(N_ROWS, 20_000, 40, 1.0)
    return rows, queries * keep


@row("sparse cliffs", floor=1, goal=8)
def sparse_cliffs():
    for metric in "cosine", "euclidean":
        ours = functools.partial(search, metric)
        for name, ranges in LARGE_COLUMNS.items():
            for share in 1, 0.7:
                load = functools.partial(with_large_columns, ranges, share)
                theirs = functools.partial(scikit_learn, metric)
                yield Case(
                    f"words and {name} in {share:.0%} of 20k rows, {metric}",
                    Timed(ours, load),
                    {"scikit-learn": Timed(theirs, load, share=PEER_QUERIES / N_QUERIES)},
                    functools.partial(np.allclose, atol=PEER_ROUNDING[metric]),
                )
        yield Case(
            f"queries of stored zeros, {metric}",
            Timed(ours, functools.partial(stored_zeros, 0)),
            {"fastkd on clean queries": Timed(ours, functools.partial(stored_zeros, 1))},
            lambda ours, _: np.allclose(ours, 1),
            Target(floor=0.9, goal=None),
        )
