"""Turning a contender's search for the nearest rows into one within a radius."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

import fastkd
from bench.peers import Library
from bench.survey.draws import POWERS, TREE_INTERFACES, Draw

_PROBES = 64


def choose(job: Draw, options: dict[str, Any], X: np.ndarray, batches: list[np.ndarray]) -> float:
    """A radius that holds about ``k`` rows on average, and that no row lies on."""
    Q = np.concatenate(batches)
    model = fastkd.NearestNeighbors(**options).fit(X)
    pooled = model.kneighbors(Q[:: len(Q) // _PROBES], min(len(X), _PROBES * job.k))[0]
    outside = np.sort(pooled, axis=None)[min(job.k * len(pooled), pooled.size - 1)]
    if outside == 0:  # many rows equal a query, and some peers would find none within 0
        return float(np.abs(pooled[pooled != 0]).min(initial=1e-3)) / 2
    inside = pooled[pooled < outside].max(initial=outside - abs(outside))
    return float(inside + outside) / 2


def _lengths(lists: Any) -> np.ndarray:
    return np.array([len(hits) for hits in lists])


def within(job: Draw, library: Library, radius: float) -> Library | None:
    """``library`` searching within ``radius``, with counts for distances; ``None`` if it cannot."""
    # Some libraries take the radius squared, or negated, as they report their distances.
    lowest = -1e30 if job.metric == "inner_product" else 0
    r = brentq(lambda r: library.distances([r]) - radius, lowest, 1e30, xtol=1e-300, maxiter=2000)
    p = POWERS.get(job.metric, 2)

    def by_estimator(model, Q, **filters):
        return model.radius_neighbors(Q, r, **filters)

    def by_our_tree(tree, Q, **filters):
        return tree.query_within(Q, r, p, **filters)

    def by_faiss(index, Q, **filters):
        return index.range_search(Q, int(r) + 1 if Q.dtype == np.uint8 else r, **filters)

    def first_lengths(found):
        return _lengths(found[0])

    ways = {
        "fastkd": (by_estimator, first_lengths),
        "sklearn.neighbors": (by_estimator, first_lengths),
        "faiss": (by_faiss, lambda found: np.diff(found[0].astype(np.intp))),
        "scipy.spatial": (lambda t, Q: t.query_ball_point(Q, r, p, return_sorted=False), _lengths),
        "napf": (lambda t, Q: t.query_ball_point(Q, r, False), _lengths),
        "flannrust": (lambda t, Q: t.query_radius(Q, r, sorted=False), first_lengths),
    }
    if job.interface in TREE_INTERFACES:
        ways["fastkd"] = by_our_tree, lambda hits: np.diff(hits.indptr)
    if library.module not in ways:
        return None
    search, counts = ways[library.module]
    return library._replace(
        query=lambda index, Q, k, **filters: search(index, Q, **filters), distances=counts
    )
