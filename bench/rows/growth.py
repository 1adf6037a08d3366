"""How each feature's CPU time and peak memory grow when its job is ten times as large.

Whatever can grow with the rows does: the queries, groups, classes, categories and calls. A cost of
one times another then shows as a growth of 100. Only a scan keeps its number of queries.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import fastkd
from bench import data
from bench.cases import row
from bench.rows.limits import STATUS, Growth, linear, n_log_n
from bench.timing import version


def cube(n):
    return data.uniform(n, 3)


def ordered(n):
    X = cube(n)
    return X[X[:, 0].argsort()]


def repeats(n):
    """A hundred distinct rows."""
    return cube(100)[labels(n, 100)]


def gaps(n):
    return np.where(data.uniform(n, 3, seed=1) < 0.1, np.nan, cube(n))


def wide(n, dtype=np.float32):
    return (30 * data.gaussian(n, 128, np.float32)).clip(-127, 127).astype(dtype)


def halves(n):
    """No row has a value in both halves of the columns."""
    X = data.uniform(n, 4)
    X[::2, :2] = X[1::2, 2:] = np.nan
    return X


def bits(n):
    return np.random.default_rng(0).integers(4, size=(n, 256), dtype=np.uint8) == 0


def sparse(n):
    from scipy.sparse import csr_array

    rows = np.arange(20 * n) // 20
    return csr_array((data.uniform(20 * n, 1).ravel(), (rows, labels(20 * n, n))), (n, n))


def labels(n, count):
    return np.random.default_rng(2).integers(max(count, 1), size=n)


def names(numbers):
    return numbers.astype(str).astype(object)


def categories(n):
    """Two numbers, and one of a category for every three rows."""
    return np.column_stack([data.uniform(n, 2).astype(object), names(labels(n, n // 3))])


def radius(n):
    """It holds about ten rows of the cube."""
    return (2.4 / n) ** (1 / 3)


def masked(n):
    X = cube(n)
    return partial(fastkd.KDTree(X).query, X, 5, mask=X[:, 0] * 8 % 1 < 0.5)


def grouped(n, keyword, size=20, rows=cube, **parameters):
    """Every row is a query, and the groups are runs of ``size`` rows."""
    X, groups = rows(n), np.arange(n) // size
    model = fastkd.NearestNeighbors(**parameters)
    return lambda: model.fit(X, groups=groups).kneighbors(X, **{keyword: groups})


def omitting(n):
    X = gaps(n)
    return lambda: fastkd.KDTree(X, nan_policy="omit").query(X, 5)


def boxes(n):
    X = cube(n)
    return partial(fastkd.KDTree(X).query_box, X, X + 1.6 * radius(n))


def choosing_k(n, scoring, rows_a_class=None, **parameters):
    X = cube(n)
    y = (X[:, 0] * (n // rows_a_class if rows_a_class else 2)).astype(int)
    model = fastkd.KNeighborsClassifierCV(ks=[1, 5, 10], scoring=scoring, **parameters)
    return partial(model.fit, X, y, groups=labels(n, n // 5))


def sliding_window(n, rows=cube):
    """Single adds, then as many steps of an add, a removal and a query, and then removals."""
    X = rows(2 * n)

    def job():
        tree = fastkd.DynamicKDTree(X[:0])
        for step in range(3 * n):
            if step < 2 * n:
                tree.add(X[step])
            if step >= n:
                tree.query(X[step - n], 3)
                tree.remove(step - n)

    return job


def stream(n, rows=cube, rows_a_class=None, **parameters):
    """Fit most rows. Then, once for each 200, add two rows, remove one, and predict."""
    X, groups, first = rows(n), np.arange(n) // 4, n - n // 100
    y = np.arange(n) // rows_a_class if rows_a_class else labels(n, 2)
    if "class_weight" in parameters:  # under which a new class takes a pass over the labels
        y[first:] = 0

    def job():
        model = fastkd.KNeighborsClassifier(1, **parameters)
        model.fit(X[:first], y[:first], groups=groups[:first])
        for start in range(first, n, 2):
            new = slice(start, start + 2)
            model.partial_fit(X[new], y[new], groups=groups[new]).remove(n - start)
            model.predict(X[new], not_in_group=groups[new])

    return job


def round_trip(n, mmap=False, label=np.asarray):
    X = cube(n)
    model = fastkd.KNeighborsClassifier().fit(
        X, label(labels(n, n // 10)), groups=label(np.arange(n))
    )

    def job():
        with tempfile.TemporaryDirectory() as folder:
            fastkd.save(model, path := Path(folder, "model"))
            fastkd.load(path, mmap=mmap).predict(X[:100])

    return job


def search(n, rows=cube, n_queries=None, **parameters):
    X = rows(n)
    return lambda: fastkd.NearestNeighbors(**parameters).fit(X).kneighbors(X[:n_queries])


def single_queries(n, rows, **parameters):
    X = rows(n)
    model = fastkd.NearestNeighbors(n_neighbors=1, **parameters).fit(X)
    return lambda: [model.kneighbors(X[i : i + 1]) for i in range(n // 50)]


def largest_gap(x, y):
    return abs(x - y).max()


def call(n, function, rows=cube):
    return partial(function, rows(n))


def outlier_factors(X):
    return fastkd.LocalOutlierFactor(novelty=True).fit(X).score_samples(X)


def densities(X, **parameters):
    return fastkd.KernelDensity(bandwidth=radius(len(X)), **parameters).fit(X).score_samples(X)


def impute(X):
    return fastkd.KNNImputer().fit_transform(X)


def graphs(X):
    fastkd.kneighbors_graph(X, 5)
    graph = fastkd.radius_neighbors_graph(X, radius(len(X)), mode="distance")
    return fastkd.sort_graph_by_row_values(graph, warn_when_not_sorted=False)


def explain(X):
    return fastkd.KNeighborsClassifier().fit(X, labels(len(X), len(X) // 10)).explain(X)


def quantiles(X):
    model = fastkd.KNeighborsRegressor(10, weights="distance").fit(X, X[:, 0])
    return model.predict_quantiles(X, [0.1, 0.5, 0.9])


def ball_tree(X):
    tree, r = fastkd.neighbors.BallTree(X), radius(len(X))
    return tree.query(X, 5), tree.query_radius(X, r), tree.two_point_correlation(X, [r / 2, r])


def accelerated(X):
    import scipy.spatial
    from sklearn.cluster import DBSCAN

    import fastkd.accel

    fastkd.accel.install()  # the process ends with this job
    return DBSCAN(radius(len(X))).fit(X), scipy.spatial.KDTree(X).query(X, 5)


def large_batch(X):
    """Four queries a row, and classes that are cubes of 2,000 rows, so that most votes settle."""
    rows = X[: len(X) // 4]
    side = max(round((len(rows) / 2000) ** (1 / 3)), 2)
    y = (rows * side).astype(int) @ [side**2, side, 1]
    return fastkd.KNeighborsClassifier().fit(rows, y).predict(X)


def partial_match(n):
    """A query that is placed by only half of a tree's splits visits about the root of its rows."""
    return n**1.5


def case(name, n, prepare, needs=n_log_n, **arguments):
    return Growth(name, partial(prepare, **arguments), n, needs)


def scan(name, n, rows, n_queries=1500, **parameters):
    return case(name, n, search, linear, rows=rows, n_queries=n_queries, **parameters)


GOWER = {"rows": categories, "metric": "gower", "metric_params": {"categorical": [2]}}
within, beside = partial(grouped, keyword="in_group"), partial(grouped, keyword="not_in_group")
many_classes = partial(choosing_k, rows_a_class=10)

CASES = [
    case("mask", 150_000, masked),
    case("in_group", 150_000, within),
    case("in_group, a row a group", 100_000, within, size=1),
    case("in_group, scan", 15_000, within, rows=wide),
    case("in_group, jaccard", 10_000, within, rows=bits, metric="jaccard"),
    case("in_group, canberra", 30_000, within, metric="canberra"),
    case("in_group, sparse", 15_000, within, rows=sparse),
    case("not_in_group, ordered rows", 100_000, beside, size=100, rows=ordered),
    case("not_in_group, repeats", 60_000, beside, size=1, rows=repeats),
    case("nan_policy=omit", 100_000, omitting),
    case("query_box", 50_000, boxes),
    case("leave-one-group-out, roc_auc", 80_000, choosing_k, scoring="roc_auc"),
    case("leave-one-group-out, any scorer", 40_000, choosing_k, scoring="matthews_corrcoef"),
    case("many classes, f1_macro", 80_000, many_classes, scoring="f1_macro"),
    case("many classes, Brier", 40_000, many_classes, scoring="neg_brier_score"),
    case(
        "many classes, log loss",
        30_000,
        many_classes,
        scoring="neg_log_loss",
        class_k="proportional",
    ),
    case("DynamicKDTree", 2000, sliding_window),
    case("DynamicKDTree, ordered rows", 2000, sliding_window, rows=ordered),
    case("DynamicKDTree, repeats", 2000, sliding_window, rows=repeats),
    case("partial_fit", 30_000, stream),
    case("partial_fit, new classes", 30_000, stream, rows_a_class=1),
    case("partial_fit, balanced", 20_000, stream, rows_a_class=10, class_weight="balanced"),
    case("partial_fit, listed weights", 30_000, stream, rows_a_class=10, class_weight={0: 2}),
    case("partial_fit, new categories", 10_000, stream, **GOWER),
    case("save and load", 400_000, round_trip, linear),
    case("save and map, object labels", 80_000, round_trip, linear, mmap=True, label=names),
    scan("inner_product", 25_000, wide, metric="inner_product"),
    scan("jaccard", 80_000, bits, metric="jaccard"),
    scan("int8", 25_000, partial(wide, dtype=np.int8)),
    scan("float16, cosine", 40_000, partial(wide, dtype=np.float16), metric="cosine"),
    scan("sparse manhattan", 50_000, sparse, metric="manhattan"),
    scan("a function", 4000, cube, 5, metric=largest_gap),
    case("canberra", 90_000, search, metric="canberra"),
    case("braycurtis", 90_000, search, metric="braycurtis"),
    case("nan_euclidean", 10_000, search, partial_match, rows=gaps, metric="nan_euclidean"),
    case("nan_euclidean, two kinds of row", 30_000, search, rows=halves, metric="nan_euclidean"),
    case("gower, many categories", 10_000, search, partial_match, **GOWER),
    case("gower, many categories, single queries", 30_000, single_queries, partial_match, **GOWER),
    case("LocalOutlierFactor", 40_000, call, function=outlier_factors),
    case("LocalOutlierFactor, repeats", 80_000, call, function=outlier_factors, rows=repeats),
    case("KernelDensity, rtol", 15_000, call, function=partial(densities, rtol=1e-4)),
    case("KernelDensity, linear", 30_000, call, function=partial(densities, kernel="linear")),
    case("KNNImputer", 15_000, call, partial_match, function=impute, rows=gaps),
    case("graphs", 30_000, call, function=graphs),
    case("explain, many classes", 100_000, call, function=explain),
    case("predict_quantiles", 50_000, call, function=quantiles),
    case("scikit-learn's trees", 30_000, call, function=ball_tree),
    case("accel", 20_000, call, function=accelerated),
    case("large batch, many classes", 300_000, call, function=large_batch),
]


@row("growth")
def growth():
    if STATUS.exists() and version("scikit-learn"):
        for job in CASES:
            yield job.of_time()
            yield job.of_memory(15)  # buffers that double make a peak uneven
