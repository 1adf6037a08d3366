"""Memory, the response to Ctrl-C, and growth with size. Memory is measured on Linux only."""

import ctypes
import functools
import math
import multiprocessing
import re
import signal
import threading
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fastkd
from bench import data
from bench.cases import Figure, row

STATUS = Path("/proc/self/status")
# Memory comes in pages of up to 2 MB, so a smaller peak than this says little.
SMALLEST_PEAK = 4e6


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", STATUS.read_text())[1])


def footprint(job):
    """A job's result, the bytes that stay resident after it, and those at its peak."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resident("VmRSS")
    result = job()
    return result, resident("VmRSS") - before, resident("VmHWM") - before


@functools.cache
def in_new_process(function, *arguments):
    """Memory that earlier cases freed would be reused, and so go uncounted."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["fastkd.neighbors"])  # which takes a second to import
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def tree_bytes(n, dtype):
    X = data.uniform(n, 3, dtype)
    fastkd.KDTree(X[:1000])  # loads the code
    return footprint(lambda: fastkd.KDTree(X))[1:]


def scan_bytes_a_byte(dtype):
    X = data.gaussian(200_000, 64, dtype)
    fastkd.NearestNeighbors(algorithm="brute").fit(X[:100]).kneighbors(X[:100])
    model = fastkd.NearestNeighbors(algorithm="brute")
    return footprint(lambda: model.fit(X).kneighbors(X[:100]))[1] / X.nbytes


def bytes_a_hit():
    tree, Q = fastkd.KDTree(data.uniform(1_000_000, 3)), data.uniform(500_000, 3, seed=1)
    hits, _, peak = footprint(lambda: tree.query_within(Q, 0.0193))
    return peak / len(hits.indices)


def predict_megabytes(n):
    X, Q = data.uniform(100_000, 3), data.uniform(n, 3, seed=1)
    model = fastkd.KNeighborsClassifier(10).fit(X, np.arange(len(X)) % 4)
    labels, _, peak = footprint(lambda: model.predict(Q))
    return (peak - labels.nbytes) / 1e6


@row("memory")
def memory():
    if not STATUS.exists():
        return
    for n in (1_000_000, 10_000_000):
        for dtype in ("float64", "float32"):
            points = 3 * np.dtype(dtype).itemsize
            allowed = points + max(12, 0.3 * points)
            for i, (what, limit) in enumerate([("tree", allowed), ("peak of build", 2 * allowed)]):
                yield Figure(
                    f"{what}, {data.count(n)} x 3 {dtype}",
                    lambda: in_new_process(tree_bytes, n, dtype)[i] / n,
                    "bytes a point",
                    limit,
                )
    for dtype in ("float64", "float32"):
        scan = functools.partial(in_new_process, scan_bytes_a_byte, dtype)
        yield Figure(f"scan, 200k x 64 {dtype}", scan, "times its points", 2.5)
    yield Figure("peak of query_within", lambda: in_new_process(bytes_a_hit), "bytes a hit", 24)
    for n in (1_000_000, 10_000_000):
        working_set = functools.partial(in_new_process, predict_megabytes, n)
        yield Figure(f"predict beyond its output, {data.count(n)} rows", working_set, "MB", 300)


def latency(job, delays=(0.02, 0.1, 0.25, 0.6)):
    """The longest wait for ``KeyboardInterrupt``, in ms, over signals sent after each delay."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    waits = []
    for delay in delays:
        due = time.perf_counter() + delay
        try:
            threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()
            while True:
                job()
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - due)
    return 1000 * max(waits)


@row("interrupt")
def interrupt():
    def search(name, index, X, job):
        def measure():
            points = X()
            return latency(functools.partial(job, index(points), points))

        return Figure(f"Ctrl-C in {name}", measure, "ms", 200)

    def cube():
        return data.uniform(5_000_000, 3)

    def cloud():
        return data.gaussian(200_000, 64)

    def scan(X):
        return fastkd.NearestNeighbors(algorithm="brute").fit(X)

    tree = fastkd.KDTree
    yield search("query, 5M x 3", tree, cube, lambda t, X: t.query(X, 10))
    yield search("query, workers=2", tree, cube, lambda t, X: t.query(X, 10, workers=2))
    yield search("query, k=1M", tree, cube, lambda t, X: t.query(X[:20], 1_000_000))
    yield search("query, 200k x 64, p=3", tree, cloud, lambda t, X: t.query(X, 10, p=3))
    yield search("query_within", tree, cube, lambda t, X: t.query_within(X, 0.005))
    yield search("count_neighbors", tree, cube, lambda t, X: t.count_neighbors(t, 0.1))
    yield search("a scan, 200k x 64", scan, cloud, lambda model, X: model.kneighbors(X))
    for workers in (1, 2):
        yield Figure(
            f"Ctrl-C in a build, 10M x 3, workers={workers}",
            lambda: latency(functools.partial(tree, data.uniform(10_000_000, 3), workers=workers)),
            "ms",
            1000,
        )


def linear(n):
    return n


def n_log_n(n):
    return n * math.log(n)


def seconds_and_bytes(prepare, n):
    """The CPU time and the peak memory of the job that ``prepare(n)`` returns."""
    prepare(n // 100)()  # loads the code
    job = prepare(n)
    ctypes.CDLL(None).malloc_trim(0)  # or the job would reuse what preparing it freed
    timer = timeit.Timer(job, timer=time.process_time)
    first, _, peak = footprint(lambda: timer.timeit(1))
    return min(first, timer.timeit(1)), peak


class Growth(NamedTuple):
    """The job ``prepare(n)`` at ten times ``n``. It ``needs`` such time, and linear memory."""

    name: str
    prepare: Callable[[int], Callable[[], object]]
    n: int
    needs: Callable[[int], float] = n_log_n

    def measured(self, factor):
        return in_new_process(seconds_and_bytes, self.prepare, factor * self.n)

    def of_time(self):
        needed = self.needs(10 * self.n) / self.needs(self.n)
        # The smaller job partly fits in the cache, hence the slack. A quadratic one would show 100.
        return Figure(
            f"{self.name}, growth of time",
            lambda: self.measured(10)[0] / self.measured(1)[0],
            f"times that of {data.count(self.n)} (the job needs {needed:.1f})",
            2 * needed,
        )

    def of_memory(self, limit):
        return Figure(
            f"{self.name}, growth of memory",
            lambda: self.measured(10)[1] / max(self.measured(1)[1], SMALLEST_PEAK),
            f"times that of {data.count(self.n)}",
            limit,
        )


def classify(n):
    X = data.uniform(n, 3)
    y = X[:, 0] > X[:, 1]
    return lambda: fastkd.KNeighborsClassifier().fit(X, y).predict(X)


def scan_1000(n):
    X = data.uniform(n, 32)
    return lambda: fastkd.NearestNeighbors(algorithm="brute").fit(X).kneighbors(X[:1000])


def build(n):
    return functools.partial(fastkd.KDTree, data.uniform(n, 3))


@row("scaling")
def scaling():
    if not STATUS.exists():
        return
    for job in (
        Growth("build, 10M x 3", build, 1_000_000),
        Growth("fit + predict every row, 10M x 3", classify, 1_000_000),
        Growth("fit + scan for 1k queries, 1M x 32", scan_1000, 100_000, linear),
    ):
        yield Figure(f"{job.name}, time", lambda: job.measured(10)[0], "s")
        yield job.of_time()
        yield Figure(f"{job.name}, peak memory", lambda: job.measured(10)[1] / 1e6, "MB")
        yield job.of_memory(11)
