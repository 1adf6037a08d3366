"""Drawing a job at random, and generating its data."""

import math
from typing import NamedTuple

import numpy as np

from bench import data

MAX_NUMBERS = 30_000_000  # in the points, in the queries, or in the answer
# A small batch is timed in a loop, and a branch predictor would learn a single one by heart.
QUERIES_IN_A_CYCLE = 4000

POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": math.inf, "minkowski": 3}
BIT_METRICS = ("jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
OTHER_METRICS = (
    *("cosine", "correlation", "inner_product", "sqeuclidean", "seuclidean", "mahalanobis"),
    *("haversine", "canberra", "braycurtis", "p=0.5", "nan_euclidean", "gower", "hamming"),
    *BIT_METRICS,
)
TREE_INTERFACES = ("KDTree.query", "KDTree.query_within")
RADIUS_INTERFACES = ("KDTree.query_within", "radius_neighbors")
INTERFACES = ("KDTree.query", "kneighbors", "predict", "fit + kneighbors") * 2 + RADIUS_INTERFACES
SMALL_TYPES = ("uint8", "int8", "float16")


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


def _as_type(points, dtype):
    """``points`` in the range of ``dtype``, as whoever chose that type would have them."""
    if dtype == "bool":
        return points >= np.quantile(points, 0.7)
    if dtype in SMALL_TYPES:
        low, high = np.quantile(points, [0.001, 0.999])
        points = np.clip((points - low) / (high - low), 0, 1)
        points = {"uint8": 1 + 254 * points, "int8": 254 * points - 127}.get(dtype, points)
    return points.astype(dtype)


class Draw(NamedTuple):
    """One job. ``seed`` and ``number`` determine the rest.

    A radius search gets a radius that holds about ``k`` rows. ``variation`` names a filter or a
    kind of index from ``variations.py``, if any.
    """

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
    variation: str

    def __str__(self) -> str:
        return (
            f"#{self.number} {self.interface}, {self.metric}, {self.distribution} "
            f"{data.count(self.n)} x {self.d} {self.dtype}, k={self.k}, "
            f"batch {data.count(self.batch)} {self.arrangement}"
            + f", {self.variation}"
            * bool(self.variation)
        )

    @property
    def n_categories(self) -> int:
        """How many of the leading columns hold categories."""
        return self.d // 2 if self.metric == "gower" else 0

    def generate(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The points and one or more batches of queries."""
        rng = np.random.default_rng([self.seed, self.number, 1])
        batches = max(1, QUERIES_IN_A_CYCLE // self.batch)
        points = DISTRIBUTIONS[self.distribution](rng, self.n + batches * self.batch, self.d)
        points[self.n :] = ARRANGEMENTS[self.arrangement](rng, points[self.n :])
        if self.metric == "haversine":
            points *= 1.5 / np.abs(points).max()
        elif self.metric == "braycurtis":  # it is meant for counts
            points = np.abs(points)
        elif self.metric == "nan_euclidean":  # every row keeps its first value
            points[:, 1:][rng.random(points[:, 1:].shape) < 0.1] = np.nan
        points[:, : self.n_categories] = np.floor(3 * points[:, : self.n_categories]) % 5
        if self.metric == "gower":  # an updated index keeps the ranges of its first rows
            points[:2] = points.min(axis=0), points.max(axis=0)
        X, Q = np.split(_as_type(points, self.dtype), [self.n])
        queries = np.split(Q, batches)
        return queries[0] if self.interface == "fit + kneighbors" else X, queries


def _types(metric: str) -> tuple[str, ...]:
    if metric in BIT_METRICS:
        return ("bool",)
    if metric == "hamming":
        return ("float64", "uint8", "bool")
    takes_small = metric in (*POWERS, "cosine", "inner_product", "sqeuclidean")
    return ("float64", "float32") * 3 + SMALL_TYPES * takes_small


def _variations(interface: str) -> tuple[str, ...]:
    if interface == "fit + kneighbors":
        return ("",)
    by_group = ("in_group", "not_in_group") * (interface in ("KDTree.query", "kneighbors"))
    return ("",) * 4 + ("mask", "updated", "mapped", *by_group)


def draw(seed: int, number: int) -> Draw:
    """Sizes are log-uniform, and the commoner metrics are drawn more often."""
    rng = np.random.default_rng([seed, number])

    def pick(options):
        return options[rng.integers(len(options))]

    def log_uniform(low, high):
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    interface = pick(INTERFACES)
    others = () if interface in TREE_INTERFACES else ("cosine",) * 3 + OTHER_METRICS
    if interface in RADIUS_INTERFACES:  # no peer has a radius search under gower
        others = tuple(name for name in others if name != "gower")
    metric = "euclidean" if rng.random() < 0.4 else pick(tuple(POWERS)[1:] * 2 + others)
    dtype = pick(_types(metric))
    is_grid = metric == "hamming" and dtype != "bool"
    distribution = "grid" if is_grid else pick(tuple(DISTRIBUTIONS))
    # Fewer axes leave these metrics nothing but ties.
    fewest = 16 if dtype == "bool" else 3 if metric in ("cosine", "correlation") else 1
    d = 2 if metric == "haversine" else log_uniform(fewest, 1000)
    n = log_uniform(100, min(10_000_000, MAX_NUMBERS // d))
    if metric == "mahalanobis":  # the peers need a covariance that they can invert
        distribution = "low-rank" if distribution == "surface" else distribution
        n = max(n, 4 * d)
    variation = pick(_variations(interface))
    k = log_uniform(1, min(n // 8 if variation else n, 1000 if rng.random() < 0.2 else 30))
    batch = log_uniform(1, min(1_000_000, MAX_NUMBERS // max(d, k)))
    arrangement = pick(("random", *ARRANGEMENTS))
    if interface == "fit + kneighbors":
        n = batch = max(k, min(n, MAX_NUMBERS // k, 1_000_000))
        arrangement = "random"
    job = interface, metric, distribution, dtype, n, d, k, batch, arrangement, variation
    return Draw(seed, number, *job)
