"""Dask's cost beside threads on the same two cores."""

import functools
import timeit
import warnings

import numpy as np

import fastkd
from bench import data
from bench.cases import Figure, row
from bench.timing import version

BLOCK = 500_000


@functools.cache
def dask_overheads():
    """For each job, its time on two worker processes over its time with ``n_jobs=2``."""
    import dask.array as da
    import distributed

    from fastkd.dask import ShardedKNeighborsClassifier, predict

    def overhead(X, y, Q, query_block, shards=None):
        lazy = da.from_array(Q, (query_block, -1)).persist()
        points = da.from_array(X, (len(X) // (shards or 1), -1)).persist()
        answers = []

        def on_threads():
            answers.append(fastkd.KNeighborsClassifier(n_jobs=2).fit(X, y).predict(Q))

        def on_cluster():
            model = ShardedKNeighborsClassifier() if shards else fastkd.KNeighborsClassifier()
            answers.append(predict(model.fit(points if shards else X, y), lazy).compute())

        cluster, threads = (
            min(timeit.repeat(job, number=1, repeat=2)) for job in (on_cluster, on_threads)
        )
        if not np.array_equal(answers[0], answers[-1]):
            raise SystemExit("Dask's answer differs from the single machine's")
        return cluster / threads

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        warnings.filterwarnings("ignore", "Sending large graph")
        X, Q = data.uniform(1_000_000, 3), data.uniform(5_000_000, 3, np.float32, seed=1)
        low = X, (4 * X[:, 0]).astype(np.int8)
        high = data.gaussian(200_000, 64, np.float32), np.arange(200_000) % 4
        return (
            overhead(*low, Q, BLOCK),
            overhead(*low, Q[: 4 * BLOCK], BLOCK, shards=2),
            overhead(*high, data.gaussian(20_000, 64, np.float32, seed=1), 10_000, shards=2),
        )


@row("dask")
def dask():
    if not version("distributed"):
        return
    jobs = (
        "fit + lazy predict, 1M x 3, 5M queries",
        "fit + predict on 2 shards, 1M x 3, 2M queries",
        "fit + predict on 2 shards, 200k x 64, 20k queries",
    )
    for i, job in enumerate(jobs):
        yield Figure(job, lambda: dask_overheads()[i], "times as long as n_jobs=2")
