"""Building a ``KDTree``, and asking it for nearest neighbours."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import fastkd
from bench import data, peers
from bench.cases import Case, Target, Timed, row
from bench.peers import Indexes

DTYPES = ("float64", "float32")


def in_spatial_order(points):
    """Points of the unit cube, sorted along a Z-order curve."""
    cells = (points * 1024).astype(np.int64)
    d = points.shape[1]
    code = sum(
        (cells[:, axis] >> bit & 1) << (bit * d + axis) for bit in range(10) for axis in range(d)
    )
    return points[np.argsort(code)]


def small_k(name, X, Q):
    indexes = Indexes(X)
    for k in (1, 10):
        yield indexes.case(f"{name}, k={k}", Q, k)


def real_clouds():
    """The name, points and queries of each real low-dimensional data set."""
    if cloud := data.real("lone_star"):
        yield "lone_star", cloud["X"], cloud["X"]
    if cloud := data.real("room_scan"):
        yield "room_scan", cloud["X"], cloud["Q"]
    if cloud := data.real("geonames_cities500"):
        yield "geonames", cloud["X"], (data.uniform(200_000, 2) - 0.5) * (180, 360)


@row("shuffled", floor=8, goal=16)
def shuffled():
    for dtype in DTYPES:
        X, Q = data.uniform(1_000_000, 3, dtype), data.uniform(500_000, 3, dtype, seed=1)
        yield from small_k(f"1M x 3 {dtype}, 500k queries", X, Q)


@row("cached", floor=2.5, goal=5)
def cached():
    for dtype in DTYPES:
        X, Q = data.uniform(1_000_000, 3, dtype), data.uniform(500_000, 3, dtype, seed=1)
        yield from small_k(f"1M x 3 {dtype}, 500k ordered queries", X, in_spatial_order(Q))
        yield from small_k(f"10k x 3 {dtype}, 500k queries", X[:10_000], Q)


@row("scans", floor=2.5, goal=5)
def scans():
    for name, X, Q in real_clouds():
        yield from small_k(f"{name}, {data.shape(X)}, {data.count(len(Q))} queries", X, Q)


def build_case(name, X, libraries):
    """Trees are compared by what they answer to a few queries."""
    probes = X[:: len(X) // 100].copy()

    def contender(library):
        return Timed(
            lambda build: build(),
            setup=lambda: peers.builder(library, X),
            answer=lambda tree: library.distances(library.query(tree, probes, 5)),
        )

    rivals = {peer: contender(library) for peer, library in libraries.items()}
    return Case(f"{name}, {data.shape(X)} {X.dtype}", contender(peers.OUR_TREE), rivals)


@row("build", floor=2, goal=4)
def build():
    quickest_scipy = peers.TREES["scipy"]._replace(
        build=lambda library, X: library.cKDTree(X, balanced_tree=False, compact_nodes=False)
    )
    libraries = peers.TREES | {"scipy": quickest_scipy}
    del libraries["flannrust l2_simple"]  # the metric plays no part in a build
    for dtype in DTYPES:
        for n, d in ((100_000, 2), (100_000, 3), (1_000_000, 2), (1_000_000, 3), (10_000_000, 3)):
            yield build_case("uniform", data.uniform(n, d, dtype), libraries)
    for name, X, _ in real_clouds():
        yield build_case(name, X, libraries)


@row("threads", floor=1.7, goal=1.95)
def threads():
    X, Q = data.uniform(1_000_000, 3), data.uniform(1_000_000, 3, seed=1)
    y = (X[:, 0] > 0.5) + 2 * (X[:, 1] > 0.5)
    tree = fastkd.KDTree(X)

    def speedup(name, using, **options):
        return Case(name, using(2), {"fastkd on one thread": using(1)}, np.array_equal, **options)

    def query_from(threads):
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda part: tree.query(part, 10)[1], np.split(Q, threads)))

    yield speedup(
        "query, 1M x 3, k=10, workers=2", lambda n: lambda: tree.query(Q, 10, workers=n)[1]
    )
    yield speedup(
        "two user threads on one tree", lambda n: Timed(lambda: query_from(n), answer=np.vstack)
    )
    yield speedup(
        "predict, 1M x 3, k=5, n_jobs=2",
        lambda n: Timed(
            lambda model: model.predict(Q),
            setup=lambda: fastkd.KNeighborsClassifier(n_jobs=n).fit(X, y),
        ),
    )
    for points in (X, data.uniform(10_000_000, 3)):
        yield speedup(
            f"build, {data.shape(points)}, workers=2",
            lambda n, points=points: Timed(
                lambda: fastkd.KDTree(points, workers=n),
                answer=lambda built: built.query(Q[:1000], 5)[1],
            ),
            target=Target(1.4, 1.8),
        )


@row("one query", goal=1)
def one_query():
    X, Q = data.uniform(100_000, 3), data.uniform(1000, 3, seed=1)
    y = (X[:, 0] > 0.5) + 2 * (X[:, 1] > 0.5)
    rows = np.split(Q, len(Q))

    def one_by_one(library, points, k):
        return Timed(
            lambda tree: [library.query(tree, point, k) for point in points],
            setup=lambda: peers.builder(library, X)(),
            answer=lambda results: np.array([library.distances(one) for one in results]),
        )

    for k in (1, 10):
        yield Case(
            f"1,000 query calls, 100k x 3, k={k}",
            one_by_one(peers.OUR_TREE, rows, k),
            {peer: one_by_one(library, rows, k) for peer, library in peers.TREES.items()},
            against={"scipy": Target(8, None)},
        )

    def sklearn_model():
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier().fit(X, y)

    def predict_each(model):
        return [model.predict(point) for point in rows]

    yield Case(
        "1,000 one-row predict calls, 100k x 3",
        Timed(predict_each, setup=lambda: fastkd.KNeighborsClassifier().fit(X, y)),
        {"scikit-learn": Timed(predict_each, setup=sklearn_model)},
        np.array_equal,
        Target(50, 100),
    )


@row("piles", floor=20, goal=100)
def piles():
    X = data.uniform(100_000, 3)
    X[::2] = 0.5
    offsets = 1e-4 * data.gaussian(2000, 3, seed=1)
    # A tree that may return any of the tied rows can stop at once on a distance of zero.
    yield from small_k("100k x 3, half identical, 2k queries on the pile", X, 0.5 + 0 * offsets)
    yield from small_k("100k x 3, half identical, 2k queries just beside it", X, 0.5 + offsets)


@row("large k", floor=2, goal=4)
def large_k():
    for n, d, queries, k in ((200_000, 2, 50_000, 100), (50_000, 3, 100, 10_000)):
        X, Q = data.uniform(n, d), data.uniform(queries, d, seed=1)
        yield Indexes(X).case(f"{data.shape(X)}, {data.count(queries)} queries, k={k}", Q, k)
