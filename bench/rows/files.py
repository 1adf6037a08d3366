"""Saved files that are mapped. Memory is measured on Linux only."""

import functools
import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import fastkd
from bench import data
from bench.cases import Case, Figure, row
from bench.rows.limits import STATUS, in_new_process, resident

N_POINTS, N_PROCESSES = 20_000_000, 4


def answer(model, n_queries):
    Q = data.uniform(n_queries, 3, seed=1)
    return model.query(Q)[1] if isinstance(model, fastkd.KDTree) else model.predict(Q)


def private_megabytes(path):
    answer(fastkd.KNeighborsClassifier(1).fit(np.eye(3), [0, 1, 2]), 1)  # loads the code
    before = resident("RssAnon")
    answer(model := fastkd.load(path, mmap=True), 1000)
    return model and (resident("RssAnon") - before) / 1e6


def proportional_size():
    """Resident bytes, with each shared page divided among the processes that use it."""
    return 1024 * int(re.search(r"Pss:\s*(\d+)", Path("/proc/self/smaps_rollup").read_text())[1])


def share_of_one(path, together):
    answer(fastkd.KNeighborsClassifier(1).fit(np.eye(3), [0, 1, 2]), 1)
    together.wait()
    before, model = proportional_size(), fastkd.load(path, mmap=True)
    answer(model, 300_000)  # which touches nearly every page of the tree
    together.wait()
    share = proportional_size() - before
    together.wait()
    return share


def copies_held(path):
    """What several processes hold between them, over what one holds alone."""

    def total(count):
        context = multiprocessing.get_context("spawn")
        with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
            together = manager.Barrier(count)
            return sum(pool.map(share_of_one, [path] * count, [together] * count))

    return total(N_PROCESSES) / total(1)


@row("mapped files", floor=10, goal=100)
def mapped_files():
    X = data.uniform(N_POINTS, 3)
    y = (X[:, 0] * 4).astype(np.int8)
    builds = {
        "KDTree": lambda: fastkd.KDTree(X),
        "KNeighborsClassifier": lambda: fastkd.KNeighborsClassifier().fit(X, y),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, build in builds.items():
            fastkd.save(build(), path := Path(folder, name))
            yield Case(
                f"{name}, {data.shape(X)}, load and 1k queries",
                lambda path=path: answer(fastkd.load(path, mmap=True), 1000),
                {"fastkd build": lambda build=build: answer(build(), 1000)},
                np.array_equal,
            )
            if STATUS.exists():
                private = functools.partial(in_new_process, private_megabytes, path)
                yield Figure(f"{name}, private memory after that", private, "MB", 25)
        if STATUS.exists():
            title = f"copies that {N_PROCESSES} processes hold of the classifier"
            yield Figure(title, lambda: copies_held(path), "x", 1.15)
