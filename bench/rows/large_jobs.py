"""Queries streamed from a file, and Dask's cost beside threads on the same two cores."""

import functools
import tempfile
import threading
import time
import timeit
import warnings

import numpy as np

import fastkd
from bench import data
from bench.cases import Figure, row
from bench.rows.limits import STATUS, in_new_process, resident
from bench.timing import version

BLOCK = 1_000_000


def training_set():
    X = data.uniform(1_000_000, 3)
    return X, (4 * X[:, 0]).astype(np.int8)


def stream(n):
    """Seconds a row for the first million rows of a file and for all, and the MB that all took."""
    model = fastkd.KNeighborsClassifier().fit(*training_set())
    with tempfile.NamedTemporaryFile() as file:
        for seed in range(1, 1 + n // BLOCK):
            file.write(data.uniform(BLOCK, 3, np.float32, seed))
        file.flush()
        Q = np.memmap(file.name, np.float32, "r", shape=(n, 3))

        # Linux keeps no peak of anonymous memory alone, and the file's pages must not count.
        samples, done = [resident("RssAnon")], threading.Event()

        def watch():
            while not done.wait(0.01):
                samples.append(resident("RssAnon"))

        threading.Thread(target=watch, daemon=True).start()
        short = np.median(timeit.repeat(lambda: model.predict(Q[:BLOCK]), number=1, repeat=5))
        start = time.perf_counter()
        labels = model.predict(Q)
        long = time.perf_counter() - start
        done.set()
    return short / BLOCK, long / n, (max(samples) - samples[0] - labels.nbytes) / 1e6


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
        low, Q = training_set(), data.uniform(10_000_000, 3, np.float32, seed=1)
        high = data.gaussian(200_000, 64, np.float32), np.arange(200_000) % 4
        return (
            overhead(*low, Q, BLOCK),
            overhead(*low, Q[: 2 * BLOCK], BLOCK // 2, shards=2),
            overhead(*high, data.gaussian(20_000, 64, np.float32, seed=1), 10_000, shards=2),
        )


@row("large jobs")
def large_jobs():
    if STATUS.exists():
        streamed = functools.partial(in_new_process, stream, 100_000_000)
        name = "predict on a 100M x 3 memory map"
        yield Figure(f"{name}, beyond its output", lambda: streamed()[2], "anonymous MB", 300)
        yield Figure(f"{name}, a row", lambda: 1e9 * streamed()[1], "ns")
        yield Figure(
            f"{name}, a row, against 1M",
            lambda: streamed()[1] / streamed()[0],
            "times as long",
            1.15,
        )
    if version("distributed"):
        jobs = (
            "Dask predict, 1M x 3, 10M queries",
            "Dask, 2 shards, 1M x 3, 2M queries",
            "Dask, 2 shards, 200k x 64, 20k queries",
        )
        for i, job in enumerate(jobs):
            unit = "times as long as n_jobs=2"
            yield Figure(f"{job}, with fit", lambda: dask_overheads()[i], unit)
