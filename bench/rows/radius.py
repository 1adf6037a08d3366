"""Searches within a radius, and the pairs of two trees."""

import functools
import math
from importlib import import_module

import numpy as np

import fastkd
from bench import data, peers
from bench.cases import Case, Target, Timed, row

N = 200_000
R = (30 / N / (4 / 3 * math.pi)) ** (1 / 3)


def lengths(lists):
    return np.array([len(hits) for hits in lists])


def pair_codes(pairs):
    return np.sort(pairs[:, 0] * N + pairs[:, 1])


def record_codes(records):
    return np.sort(records["i"] * N + records["j"])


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
    """A radius that holds about 30 points."""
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


def joins(X, Y, r):
    """Each method that joins trees: its name, the call, and what is compared of its answer."""
    radii = np.geomspace(r / 100, r, 50)
    weights = (np.arange(len(X)) % 7.0, np.arange(len(Y)) % 5.0)
    return {
        "query_pairs": (lambda a, b: a.query_pairs(r, output_type="ndarray"), pair_codes),
        "query_pairs as a set": (lambda a, b: a.query_pairs(r), sorted),
        "query_ball_tree": (lambda a, b: a.query_ball_tree(b, r), lengths),
        "sparse_distance_matrix": (
            lambda a, b: a.sparse_distance_matrix(b, r, output_type="ndarray"),
            record_codes,
        ),
        "sparse_distance_matrix as dok": (lambda a, b: a.sparse_distance_matrix(b, r), len),
        "count_neighbors": (lambda a, b: a.count_neighbors(b, r), np.asarray),
        "count_neighbors, 50 radii": (lambda a, b: a.count_neighbors(b, radii), np.asarray),
        "count_neighbors, weighted": (
            lambda a, b: a.count_neighbors(b, r, weights=weights),
            np.asarray,
        ),
    }


@row("two trees", floor=3, goal=8)
def two_trees():
    """Cases whose time goes to Python's own objects, which both sides make, have lower floors."""
    for n, d, hits in [(50_000, 3, 30), (50_000, 2, 30), (5000, 3, 500), (5000, 8, 30)]:
        X, Y = data.uniform(n, d), data.uniform(n, d, seed=1)
        r = float(np.median(fastkd.KDTree(Y).query(X[:200], [hits])[0]))

        def trees(module):
            return [import_module(module).cKDTree(points) for points in (X, Y)]

        for name, (call, answer) in joins(X, Y, r).items():
            if " as " in name and (d, hits) != (3, 30):
                continue
            ours, theirs = (
                Timed(lambda both: call(*both), functools.partial(trees, module), answer)
                for module in ("fastkd", "scipy.spatial")
            )
            target = Target(None, 2) if " as " in name else None
            yield Case(
                f"{data.shape(X)}, {hits} hits, {name}",
                ours,
                {"scipy": theirs},
                np.array_equal,
                Target(1.5, 8) if name == "query_ball_tree" else target,
            )


@row("joins on threads", floor=1.7, goal=1.95)
def joins_on_threads():
    left, right = (fastkd.KDTree(data.uniform(N, 3, seed=seed)) for seed in (0, 1))
    radii, weights = np.linspace(R / 10, R, 10), np.sqrt(np.arange(N))
    for name, call in {
        "query_pairs": functools.partial(left.query_pairs, R, output_type="ndarray"),
        "sparse_distance_matrix": functools.partial(
            left.sparse_distance_matrix, right, R, output_type="ndarray"
        ),
        "count_neighbors, 10 radii": functools.partial(left.count_neighbors, right, radii),
        "count_neighbors, weighted": functools.partial(left.count_neighbors, left, R, 2, weights),
    }.items():
        one, two = (functools.partial(call, workers=workers) for workers in (1, 2))
        yield Case(
            f"200k x 3, {name}, workers=2", two, {"fastkd on one thread": one}, np.array_equal
        )


@row("small calls", goal=1)
def small_calls():
    X = data.uniform(100, 3)

    def building(library):
        return Timed(
            lambda build: build(),
            lambda: peers.builder(library, X),
            lambda tree: library.distances(library.query(tree, X, 3)),
        )

    rivals = {peer: building(library) for peer, library in peers.TREES.items()}
    yield Case("100 x 3, build", building(peers.OUR_TREE), rivals)

    large = data.uniform(N, 3)
    for name, points, call, answer in [
        ("100 x 3, query_pairs", X, lambda t: t.query_pairs(0.3, 2, 0, "ndarray"), pair_codes),
        ("100 x 3, count_neighbors", X, lambda t: t.count_neighbors(t, 0.3), np.asarray),
        ("100 x 3, query_ball_tree", X, lambda t: t.query_ball_tree(t, 0.3), lengths),
        ("200k x 3, query_ball_point of one", large, lambda t: t.query_ball_point(X[0], R), sorted),
    ]:
        ours, theirs = (
            Timed(call, build, answer)
            for build in (
                lambda: fastkd.KDTree(points),
                lambda: import_module("scipy.spatial").cKDTree(points),
            )
        )
        yield Case(name, ours, {"scipy": theirs}, np.array_equal)
