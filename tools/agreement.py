"""Show that platforms agree to the byte, and load each other's pickles and saved files.

``agreement.py write NAME`` fits models on seeded data, and saves them with their answers.
``agreement.py check NAME...`` compares what each named platform saved with this one's answers.
"""

import hashlib
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

import fastkd

# The data avoids the mathematics library and BLAS, whose last bits differ between platforms.
rng = np.random.default_rng(0)
LOW, HIGH = rng.random((20_000, 3)), rng.random((2000, 40), np.float32)
GRID = rng.integers(6, size=(2000, 4))  # full of ties
BYTES = rng.integers(256, size=(2000, 70), dtype=np.uint8)
BITS = rng.random((2000, 150)) < 0.3
GAPS = np.where(rng.random((2000, 4)) < 0.1, np.nan, GRID)
SPARSE = csr_array(HIGH * (HIGH > 0.8))
LABELS = rng.integers(5, size=2000)


class Job(NamedTuple):
    """A model, and a function that gives its answers as arrays."""

    model: Any
    ask: Callable[[Any], list]
    #: Screens serve one instruction set, so another may have to build them again.
    has_screens: bool = False


def search(tree: Any) -> list:
    """Queries that are far apart, and so go down the tree one by one."""
    queries = LOW[:300] * 0.999
    arrays = [*tree.query_within(queries, 0.05)]
    for k, p in ((1, 2), (10, 2), (100, 2), (10, 1), (10, np.inf)):
        arrays += tree.query(queries, k, p=p)
    return arrays


def join(tree: Any) -> list:
    """Pairs within one tree."""
    pairs = tree.query_pairs(0.05, output_type="ndarray")
    return [pairs, tree.count_neighbors(tree, [0.01, 0.1]), *tree.query_self(4)]


def classify(queries: Any, model: Any) -> list:
    """The neighbours and their vote."""
    return [*model.kneighbors(queries), model.predict(queries)]


def tree_jobs() -> Iterator[tuple[str, Job]]:
    """The kinds of tree, and each way through one."""
    yield "tree", Job(fastkd.KDTree(LOW), search)
    yield "periodic", Job(fastkd.KDTree(LOW, boxsize=1), search)
    dynamic = fastkd.DynamicKDTree(LOW[:15_000])
    dynamic.remove(dynamic.add(LOW[15_000:])[::3] - 9000)
    yield "dynamic", Job(dynamic, search)
    small = fastkd.KDTree(LOW[:2000].astype(np.float32), groups=LABELS)
    yield "join", Job(small, join)
    yield "groups", Job(small, lambda tree: tree.query(LOW[:200], 5, in_group=LABELS[:200]))
    # Many queries to a leaf are searched in packets, and their votes are settled without a search.
    yield "packets", Job(small, lambda tree: tree.query(LOW, 5))
    voter = fastkd.KNeighborsClassifier(9).fit(LOW[:2000, :2], LOW[:2000, 0] > LOW[:2000, 1])
    yield "settle", Job(voter, lambda m: [m.predict(LOW[:, 1:]), m.predict_proba(LOW[:, 1:])])
    for kernel in ("gaussian", "exponential", "epanechnikov", "cosine"):
        # The final logarithm is the platform's, so the last bits of a density are rounded off.
        density = fastkd.KernelDensity(bandwidth=0.2, kernel=kernel).fit(LOW[:2000])
        yield f"density-{kernel}", Job(density, lambda m: [np.float32(m.score_samples(LOW[-50:]))])


def metric_jobs() -> Iterator[tuple[str, Job]]:
    """Every engine, under the metrics whose bits are the same on all platforms."""
    norms = ("euclidean", "manhattan", "chebyshev", "hamming")
    dense = {"high": HIGH, "grid": GRID}
    for algorithm, metrics, data in (
        ("kd_tree", norms, dense),
        ("brute", (*norms, "inner_product"), dense | {"bytes": BYTES}),
        ("auto", ("hamming", "jaccard", "yule"), {"bits": BITS}),
        ("auto", ("canberra", "braycurtis"), dense),
        ("auto", ("nan_euclidean", "gower"), {"gaps": GAPS}),
        ("auto", ("euclidean", "manhattan", "inner_product"), {"sparse": SPARSE}),
        ("auto", ("precomputed",), {"square": LOW.reshape(-1, 200)[:200]}),
    ):
        for metric in metrics:
            for name, X in data.items():
                model = fastkd.KNeighborsClassifier(7, metric=metric, algorithm=algorithm)
                model.fit(X, LABELS[: X.shape[0]])
                ask = partial(classify, X[:50] if X is BITS else X[:50] / 2)
                yield f"{algorithm}-{metric}-{name}", Job(model, ask, algorithm == "brute")


def digest(job: Job, model: Any) -> str:
    """A hash of the bytes of every distance, index and label that the model answers."""
    return hashlib.sha256(b"".join(array.tobytes() for array in job.ask(model))).hexdigest()


def write(platform: str, name: str, job: Job) -> None:
    """Store the model in both ways, with its answers."""
    Path(platform).mkdir(exist_ok=True)
    Path(platform, f"{name}.pickle").write_bytes(pickle.dumps((job.model, digest(job, job.model))))
    fastkd.save(job.model, Path(platform, f"{name}.fastkd"))


def digests_from(platform: str, name: str, job: Job) -> Iterator[tuple[str, str]]:
    """What a platform answered, and what its stored models answer here."""
    model, answers = pickle.loads(Path(platform, f"{name}.pickle").read_bytes())
    yield "answers", answers
    yield "pickle", digest(job, model)
    for source, mmap in (("file", False), ("mapped file", True)):
        with warnings.catch_warnings(action="ignore" if job.has_screens else "error"):
            model = fastkd.load(Path(platform, f"{name}.fastkd"), mmap=mmap)
        yield source, digest(job, model)


def main(command: str, *platforms: str) -> None:
    """Run ``write`` or ``check``."""
    fastkd.show_config()
    jobs = dict([*tree_jobs(), *metric_jobs()])
    if command == "write":
        for name, job in jobs.items():
            write(*platforms, name, job)
        return
    differences = []
    for name, job in jobs.items():
        ours = digest(job, job.model)
        for platform in platforms:
            found = digests_from(platform, name, job)
            differences += [f"{name}: {platform}'s {what}" for what, its in found if its != ours]
    if differences:
        sys.exit("\n".join(["These differ from the answers here:", *differences]))
    print(f"{len(jobs)} models agree with the answers, pickles and files of", ", ".join(platforms))


if __name__ == "__main__":
    main(*sys.argv[1:])
