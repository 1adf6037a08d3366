"""Searches within a radius that holds about 30 points."""

import functools
import math
from importlib import import_module

import numpy as np

import fastkd
from bench import data
from bench.cases import Case, Target, Timed, row

N = 200_000
R = (30 / N / (4 / 3 * math.pi)) ** (1 / 3)


def lengths(lists):
    return np.array([len(hits) for hits in lists])


def pair_codes(pairs):
    return np.sort(pairs[:, 0] * N + pairs[:, 1])


def listing_peers(tree, Q):
    """Each peer's quickest way to list the hits, even unsorted or without their distances."""

    def listing(peer, search, hits=lambda result: result):
        return Timed(search, lambda: tree(peer), lambda result: lengths(hits(result)))

    return {
        "scipy": listing("scipy", lambda t: t.query_ball_point(Q, R, return_sorted=False)),
        "scikit-learn": listing("scikit-learn", lambda t: t.query_radius(Q, R)),
        "napf": listing("napf", lambda t: t.query_ball_point(Q, R * R, False)),
        "flannrust": listing(
            "flannrust", lambda t: t.query_radius(Q, R * R, sorted=False), lambda found: found[0]
        ),
    }


@row("radius", floor=3, goal=8)
def radius():
    X, Q = data.uniform(N, 3), data.uniform(N // 2, 3, seed=1)
    classes = {
        "fastkd": lambda: fastkd.KDTree,
        "scipy": lambda: import_module("scipy.spatial").cKDTree,
        "scikit-learn": lambda: import_module("sklearn.neighbors").KDTree,
        "napf": lambda: import_module("napf").KDT,
        "flannrust": lambda: import_module("flannrust").KDTree,
    }
    tree = functools.cache(lambda library, **options: classes[library]()(X, **options))

    def case(name, ours, rivals, **options):
        return Case(f"200k x 3, {name}", ours, rivals, np.array_equal, **options)

    def as_in_scipy(name, call, answer=np.asarray, others=(), target=None, **options):
        def contender(library):
            return Timed(call, lambda: tree(library, **options), answer)

        rivals = dict(others) | {"scipy": contender("scipy")}
        return case(name, contender("fastkd"), rivals, target=target)

    def within(**options):
        return Timed(
            lambda t: t.query_within(Q, R),
            lambda: tree("fastkd", **options),
            lambda hits: np.diff(hits.indptr),
        )

    def counts(t):
        return t.query_ball_point(Q, R, return_length=True)

    def lists(t):
        return t.query_ball_point(Q, R)

    listing = listing_peers(tree, Q)
    counting = Timed(lambda t: t.query_radius(Q, R, count_only=True), lambda: tree("scikit-learn"))
    periodic = {"scipy": listing_peers(functools.partial(tree, boxsize=1.0), Q)["scipy"]}
    radii = np.linspace(R / 10, R, 10)

    yield case("query_within, 100k queries", within(), listing)
    yield as_in_scipy("counts, 100k queries", counts, others=listing | {"scikit-learn": counting})
    yield as_in_scipy("Python lists, 100k queries", lists, lengths, target=Target(1.5, 8))
    yield as_in_scipy("query_pairs", lambda t: t.query_pairs(R, output_type="ndarray"), pair_codes)
    yield as_in_scipy("count_neighbors", lambda t: t.count_neighbors(t, R))
    yield as_in_scipy("count_neighbors, 10 radii", lambda t: t.count_neighbors(t, radii))
    yield case("periodic query_within, 100k queries", within(boxsize=1.0), periodic)
    yield as_in_scipy("periodic counts, 100k queries", counts, boxsize=1.0)
