"""Building a ``KDTree``, and asking it for nearest neighbours."""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np

import fastkd
from bench import data, peers
from bench.cases import Case, Target, Timed, row
from bench.peers import Indexes

DTYPES = ("float64", "float32")
# The rows' own targets are for the libraries that Python users can install.
AGAINST_KIDDO = Target(1.5, 3)


def in_spatial_order(points):
    """Points of the unit cube, sorted along a Z-order curve."""
    cells = (points * 1024).astype(np.int64)
    d = points.shape[1]
    code = sum(
        (cells[:, axis] >> bit & 1) << (bit * d + axis) for bit in range(10) for axis in range(d)
    )
    return points[np.argsort(code)]


def small_k(name, X, Q):
    indexes, with_kiddo = Indexes(X), Indexes(X, peers.KIDDO)
    for k in (1, 10):
        yield indexes.case(f"{name}, k={k}", Q, k)
        yield with_kiddo.case(f"{name}, k={k}, against kiddo", Q, k, target=AGAINST_KIDDO)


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


def build_cases(name, X, libraries):
    """Trees are compared by what they answer to a few queries."""
    probes = X[:: len(X) // 100].copy()

    def contender(library):
        return Timed(
            lambda build: build(),
            setup=lambda: peers.builder(library, X),
            answer=lambda tree: library.distances(library.query(tree, probes, 5)),
        )

    rivals = {peer: contender(library) for peer, library in libraries.items()}
    name, ours = f"{name}, {data.shape(X)} {X.dtype}", contender(peers.OUR_TREE)
    yield Case(name, ours, rivals)
    kiddo = {"kiddo": contender(peers.KIDDO["kiddo"])}
    yield Case(f"{name}, against kiddo", ours, kiddo, target=AGAINST_KIDDO)


@row("build", floor=2, goal=4)
def build():
    quickest_scipy = peers.TREES["scipy"]._replace(
        build=lambda library, X: library.cKDTree(X, balanced_tree=False, compact_nodes=False)
    )
    libraries = peers.TREES | {"scipy": quickest_scipy}
    del libraries["flannrust l2_simple"]  # the metric plays no part in a build
    for dtype in DTYPES:
        for n, d in ((100_000, 2), (100_000, 3), (1_000_000, 2), (1_000_000, 3), (10_000_000, 3)):
            yield from build_cases("uniform", data.uniform(n, d, dtype), libraries)
    for name, X, _ in real_clouds():
        yield from build_cases(name, X, libraries)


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
    indexes = Indexes(X)
    for where, Q in ("on the pile", 0.5 + 0 * offsets), ("just beside it", 0.5 + offsets):
        for k in 1, 10:
            # A tree that may return any of the tied rows can stop at once on a distance of zero.
            target = Target(1, 2) if (where, k) == ("on the pile", 1) else None
            name = f"100k x 3, half identical, 2k queries {where}, k={k}"
            yield indexes.case(name, Q, k, target=target)


@row("repeated rows", floor=2, goal=6)
def repeated_rows():
    """Tables of small integers, where most distances tie. The queries are drawn like the rows."""
    for n, d, k in (2000, 2, 39), (50_000, 3, 50), (35_000, 7, 13):
        X, Q = np.split(np.random.default_rng(0).binomial(6, 0.4, (n + 10_000, d)) * 1.0, [n])
        yield Indexes(X).case(f"binomial {data.shape(X)}, 10k queries, k={k}", Q, k)
        if d == 3:
            Q = Q + 0.1 * data.gaussian(len(Q), d)
            yield Indexes(X).case(f"binomial {data.shape(X)}, 10k distinct queries, k={k}", Q, k)
    if skin := data.real("skin"):
        X = skin["X"].astype(float)
        yield Indexes(X).case(f"skin, {data.shape(X)}, its own rows, k=5", X, 5)


@row("real queries", floor=2, goal=6)
def real_queries():
    """Queries that repeat, or come in the order of a raster."""
    X, Q = data.uniform(100_000, 3), data.uniform(1000, 3, seed=1)
    Q = Q[np.random.default_rng(0).integers(len(Q), size=200_000)]
    yield Indexes(X).case("100k x 3, 200k queries of which 1k are distinct, k=5", Q, 5)
    if towns := data.real("geonames_cities500"):
        axes = np.linspace(-60, 75, 500), np.linspace(-180, 180, 1000)
        Q = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 2)
        indexes = Indexes(towns["X"])
        for k in 1, 5:
            yield indexes.case(f"geonames, a 500 x 1,000 raster, k={k}", Q, k)
    if (skin := data.real("skin")) and find_spec("sklearn") and find_spec("PIL"):
        from sklearn.datasets import load_sample_images

        Q = np.reshape(load_sample_images().images, (-1, 3))[:, ::-1].astype(float)
        yield Indexes(skin["X"].astype(float)).case(
            "skin, the pixels of two photographs, k=5", Q, 5
        )


@row("large k", floor=2, goal=4)
def large_k():
    for n, d, queries, k in ((200_000, 2, 50_000, 100), (50_000, 3, 100, 10_000)):
        X, Q = data.uniform(n, d), data.uniform(queries, d, seed=1)
        yield Indexes(X).case(f"{data.shape(X)}, {data.count(queries)} queries, k={k}", Q, k)
