"""Drawing a job at random, and generating its data."""

import math
from typing import NamedTuple

import numpy as np

from bench import data

MAX_NUMBERS = 30_000_000  # in the points, in the queries, or in the answer
# A small batch is timed in a loop, and a branch predictor would learn a single one by heart.
QUERIES_IN_A_CYCLE = 4000

POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": math.inf, "minkowski": 3}
OTHER_METRICS = ("cosine", "correlation", "seuclidean", "mahalanobis", "hamming", "haversine")
INTERFACES = ("KDTree.query", "kneighbors", "predict", "fit + kneighbors")


def _clustered(rng, n, d):
    cluster = rng.integers(50, size=n)
    widths = 10 ** rng.uniform(-3, -1, (50, 1))
    return rng.random((50, d))[cluster] + widths[cluster] * rng.standard_normal((n, d))


def _surface(rng, n, d):
    return np.sin(rng.random((n, 2)) @ rng.normal(0, 3, (2, d)) + rng.uniform(0, 6, d))


def _low_rank(rng, n, d):
    rank = max(1, round(math.sqrt(d)))
    signal = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, d))
    return signal + 0.01 * rng.standard_normal((n, d))


DISTRIBUTIONS = {
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "clustered": _clustered,
    "surface": _surface,
    "heavy-tailed": lambda rng, n, d: rng.standard_t(2, (n, d)),
    "grid": lambda rng, n, d: rng.integers(max(3, round(n ** (1 / d))), size=(n, d)) + 1.0,
    "low-rank": _low_rank,
}


# How a batch's queries relate to the points and to each other.
ARRANGEMENTS = {
    "random": lambda rng, Q: Q,
    "ordered": lambda rng, Q: Q[np.lexsort(Q.T[:3])],
    "repeated": lambda rng, Q: Q[rng.integers(len(Q) // 20 + 1, size=len(Q))],
    "shifted": lambda rng, Q: Q + Q.std(axis=0) * rng.standard_normal(Q.shape[1]),
}


class Draw(NamedTuple):
    """One job. ``seed`` and ``number`` determine the rest."""

    seed: int
    number: int
    interface: str
    metric: str
    distribution: str
    dtype: str
    n: int
    d: int
    k: int
    batch: int
    arrangement: str

    def __str__(self) -> str:
        return (
            f"#{self.number} {self.interface}, {self.metric}, {self.distribution} "
            f"{data.count(self.n)} x {self.d} {self.dtype}, k={self.k}, "
            f"batch {data.count(self.batch)} {self.arrangement}"
        )

    def generate(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The points and one or more batches of queries."""
        rng = np.random.default_rng([self.seed, self.number, 1])
        batches = max(1, QUERIES_IN_A_CYCLE // self.batch)
        points = DISTRIBUTIONS[self.distribution](rng, self.n + batches * self.batch, self.d)
        points[self.n :] = ARRANGEMENTS[self.arrangement](rng, points[self.n :])
        if self.dtype == "uint8":
            low, high = np.quantile(points, [0.001, 0.999])
            points = np.clip((points - low) / (high - low) * 254 + 1, 1, 255)
        if self.metric == "haversine":
            points *= 1.5 / np.abs(points).max()
        X, Q = np.split(points.astype(self.dtype), [self.n])
        queries = np.split(Q, batches)
        return queries[0] if self.interface == "fit + kneighbors" else X, queries


def draw(seed: int, number: int) -> Draw:
    """Sizes are log-uniform, and half of the jobs are Euclidean."""
    rng = np.random.default_rng([seed, number])

    def pick(options):
        return options[rng.integers(len(options))]

    def log_uniform(low, high):
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    interface = pick(INTERFACES)
    metrics = tuple(POWERS) + (() if interface == "KDTree.query" else OTHER_METRICS)
    metric = "euclidean" if rng.random() < 0.5 else pick(metrics[1:])
    distribution = "grid" if metric == "hamming" else pick(tuple(DISTRIBUTIONS))
    # Fewer axes leave the angular metrics nothing but ties.
    d = 2 if metric == "haversine" else log_uniform(3 if metric in OTHER_METRICS[:2] else 1, 1000)
    n = log_uniform(100, min(10_000_000, MAX_NUMBERS // d))
    if metric == "mahalanobis":  # the peers need a covariance that they can invert
        distribution = "low-rank" if distribution == "surface" else distribution
        n = max(n, 4 * d)
    k = log_uniform(1, min(n, 1000 if rng.random() < 0.2 else 30))
    batch = log_uniform(1, min(1_000_000, MAX_NUMBERS // max(d, k)))
    if interface == "fit + kneighbors":
        n = batch = max(k, min(n, MAX_NUMBERS // k, 1_000_000))
    dtype = pick(("float64", "float32") * 2 + ("uint8",) * (metric in POWERS))
    arrangement = pick(("random", *ARRANGEMENTS)) if interface != "fit + kneighbors" else "random"
    return Draw(seed, number, interface, metric, distribution, dtype, n, d, k, batch, arrangement)
