"""Awkward input must cost about what clean input does. Each figure is the ratio of the two."""

import functools
import time
import timeit
import tracemalloc
from importlib.util import find_spec

import numpy as np

import fastkd
from bench import data
from bench.cases import Figure, row
from bench.rows.limits import latency


def seconds(job):
    """CPU time, which also counts the threads of any library that the job calls."""
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=3))


def peak_bytes(job):
    """What NumPy and Python allocate, which is where these cliffs lie."""
    job()  # imports and caches are not the job's
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def cliff(name, awkward, clean, limit, cost=seconds):
    unit = f"times the {'time' if cost is seconds else 'memory'} of clean input"
    return Figure(name, lambda: cost(awkward) / cost(clean), unit, limit)


def ranks():
    X = data.uniform(5000, 3)
    tree = fastkd.KDTree(X)
    yield cliff(
        "query with k=[2000], 5,000 queries against 2,500",
        lambda: tree.query(X, [2000]),
        lambda: tree.query(X[:2500], [2000]),
        1.2,
        peak_bytes,
    )


def masks():
    X = data.uniform(100_000, 3)
    tree, mask = fastkd.KDTree(X), X[:, 0] * 1e6 % 1 < 0.1

    def one_by_one(flags):
        return lambda: [tree.query(point, mask=flags) for point in X[:1000]]

    yield cliff("a uint8 mask, a point a call", one_by_one(mask.view("u1")), one_by_one(mask), 1.5)


def zero_vectors():
    X = data.gaussian(26_000, 32)

    @functools.cache
    def fitted(n_rows, n_zeros):
        rows = np.r_[X[: n_rows - n_zeros], np.zeros((n_zeros, 32))]
        return fastkd.NearestNeighbors(metric="cosine").fit(
            np.random.default_rng(0).permutation(rows)
        )

    def within(n_zeros, n_queries=200):
        return lambda: fitted(5000, n_zeros).radius_neighbors(X[:n_queries], 1.0)

    def nearest(n_rows, n_zeros):
        return lambda: fitted(n_rows, n_zeros).kneighbors(X[-1000:])

    name = "cosine radius of 1, one zero row"
    yield cliff(name, within(1), within(0), 1.5)
    yield cliff(f"{name}, memory", within(1), within(0), 1.5, peak_bytes)
    yield Figure(f"{name}, Ctrl-C", lambda: latency(within(1, 4000), (0.25, 0.5, 1, 2)), "ms", 200)
    yield cliff("cosine kNN, half the rows zero", nearest(50_000, 25_000), nearest(25_000, 0), 1.5)


def zero_products():
    X, Q = data.uniform(50_000, 64), data.uniform(500, 64, seed=1)

    def search(rows, queries):
        model = functools.cache(lambda: fastkd.NearestNeighbors(metric="inner_product").fit(rows))
        return lambda: model().kneighbors(queries)

    name = "inner_product, nine in ten rows zero and nearest"
    yield cliff(name, search(X * (X[:, :1] < 0.1), -Q), search(X, -Q), 1)
    yield cliff(
        "inner_product, half the queries zero", search(X, Q * (Q[:, :1] < 0.5)), search(X, Q), 1.5
    )


def sparse_rows():
    from scipy import sparse

    def counts(n_rows, n_columns, per_row):
        rng, stored = np.random.default_rng(0), n_rows * per_row
        cells = np.arange(stored) // per_row, rng.integers(n_columns, size=stored)
        return sparse.csr_matrix((rng.integers(1, 9, stored), cells), (n_rows, n_columns))

    X = counts(100_000, 5000, 10).astype(float)
    Q, y = X[:1000], np.arange(X.shape[0]) % 2
    stored_zeros = sparse.csr_matrix((0 * Q.data, Q.indices, Q.indptr), Q.shape)

    @functools.cache
    def fitted(metric, every):
        weights = np.arange(len(y)) % every == 0
        return fastkd.KNeighborsClassifier(metric=metric).fit(X, y, weights)

    def search(metric, queries, every=1):
        return lambda: fitted(metric, every).kneighbors(queries)

    for metric in ("euclidean", "cosine"):
        clean = search(metric, Q)
        yield cliff(f"sparse {metric}, 99.9% of weight 0", search(metric, Q, 1000), clean, 2)
        yield cliff(
            f"sparse {metric}, queries of stored zeros", search(metric, stored_zeros), clean, 2
        )

    if find_spec("pandas"):
        import pandas as pd

        matrix = counts(20_000, 2000, 2)
        frame = pd.DataFrame.sparse.from_spmatrix(matrix)
        yield Figure(
            "fit on a sparse frame, 20k x 2,000, 0.1% filled",
            lambda: peak_bytes(lambda: fastkd.NearestNeighbors().fit(frame)) / 1e6,
            "MB (320 if dense)",
            32,
        )


def many_classes():
    X = data.uniform(200_000, 2)
    y = np.arange(len(X)) // 2

    def choose(scoring):
        return lambda: fastkd.KNeighborsClassifierCV(range(1, 11), scoring=scoring).fit(X, y)

    yield cliff("f1_macro against accuracy, 100k classes", choose("f1_macro"), choose(None), 2)


def threads():
    X = data.uniform(1000, 3)
    tree = fastkd.KDTree(X)

    def one_by_one(workers):
        return lambda: [tree.query(point, workers=workers) for point in X]

    yield cliff("counting the CPUs: workers=-1 against 2", one_by_one(-1), one_by_one(2), 1.5)

    if find_spec("threadpoolctl"):
        from threadpoolctl import threadpool_limits

        def busy_threads():
            # Rows that lie near a subspace make the scan project them.
            rows = data.gaussian(60_000, 12) @ data.gaussian(12, 512, seed=1)
            model = fastkd.NearestNeighbors(algorithm="brute", n_jobs=1).fit(rows[:40_000])
            model.kneighbors(rows[40_000:])  # builds the screens
            with threadpool_limits(2):
                time.sleep(1)  # a BLAS thread that has just been started spins for a while
                own, total = time.thread_time(), time.process_time()
                model.kneighbors(rows[40_000:])
                return (time.process_time() - total) / (time.thread_time() - own)

        yield Figure(
            "a projected scan with n_jobs=1, BLAS free", busy_threads, "threads busy", 1.05
        )


@row("cliffs")
def cliffs():
    for cases in (ranks, masks, zero_vectors, zero_products, many_classes, threads):
        yield from cases()
    if find_spec("scipy"):
        yield from sparse_rows()
