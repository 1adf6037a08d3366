"""Flush-to-zero, which any library may turn on, changes no answer and is left as it was."""

import contextlib
import pickle
from importlib.util import find_spec

import numpy as np
import pytest

import fastkd
from fastkd import _core

TINY = 5e-324
rng = np.random.default_rng(0)
LATTICE = rng.integers(4, size=(300, 3)).astype(float)
WIDE = rng.integers(3, size=(300, 40)).astype(float)
y = rng.integers(3, size=300)
# These are made now, since under flush-to-zero NumPy itself would make them wrongly.
ROWS = {
    "ordinary": LATTICE,
    "wide": WIDE,
    "denormal": LATTICE * 1e-310,
    "denormal squares": LATTICE * 1e-158,
    "denormal float32": (LATTICE * 1e-41).astype(np.float32),
    "denormal float16": (LATTICE * 1e-7).astype(np.float16),
    "wide and denormal": WIDE * 1e-310,
    "one denormal column": LATTICE * [1, 1e-310, 1],
}
METRICS = [
    "euclidean",
    "sqeuclidean",
    "manhattan",
    "chebyshev",
    "seuclidean",
    "mahalanobis",
    "cosine",
    "hamming",
]


def is_flushing():
    return (np.array([TINY]) * 2).tobytes() == bytes(8)


@contextlib.contextmanager
def flush_to_zero():
    _core.flush_denormals()
    try:
        yield
    finally:
        _core.keep_denormals()


def tree(X):
    index = pickle.loads(pickle.dumps(fastkd.KDTree(X)))
    yield index.data, index.mins, index.maxes
    for p in (1, 2, 3, np.inf):
        yield index.query(X, 4, p=p), index.query(X[0], 4, p=p), index.query_self(2, p=p)
    for r in (0.0, TINY, 1e-310):
        yield index.query(X, 2, distance_upper_bound=r), index.query(X[0], distance_upper_bound=r)
        yield index.query_within(X, r), index.query_ball_point(X[0], r)
        yield index.query_pairs(r, output_type="ndarray"), index.count_neighbors(index, r)
        yield index.query_ball_tree(index, r)
        yield index.sparse_distance_matrix(index, r, output_type="ndarray")["v"]
    yield fastkd.KDTree(X, boxsize=3).query(X, 4)


def threads(X):
    queries = np.tile(X, (70, 1))
    yield fastkd.KDTree(queries, workers=2).query(queries, 2, workers=2)
    yield fastkd.KNeighborsRegressor(weights="distance", n_jobs=2).fit(X, y).predict(queries)


def searches(model, X, queries):
    yield model.fit(X).kneighbors(queries), model.kneighbors()
    yield [model.radius_neighbors(queries, r) for r in (0.0, TINY)]


def metrics(X):
    for metric in METRICS:
        for algorithm in ("kd_tree", "brute"):
            model = fastkd.NearestNeighbors(metric=metric, algorithm=algorithm)
            # A variance that is itself denormal has no inverse, and is refused.
            with contextlib.suppress(*[ValueError] * (metric in ("seuclidean", "mahalanobis"))):
                yield from searches(model, X, X[:40])


def precomputed(X):
    distances = np.tile(X[:40, 1], (40, 1))
    yield from searches(fastkd.NearestNeighbors(metric="precomputed"), distances, distances)


def sparse_rows(X):
    from scipy.sparse import csr_array

    # SciPy would take the denormals for zeros, so every value is stored.
    values = X.ravel() if X.dtype != np.float16 else np.ones(X.size)
    columns, indptr = np.tile(np.arange(X.shape[1]), len(X)), np.arange(0, X.size + 1, X.shape[1])
    rows = csr_array((values, columns, indptr))
    for metric in ("euclidean", "cosine"):
        yield from searches(fastkd.NearestNeighbors(metric=metric), rows, X[:40])
    graph = fastkd.KNeighborsTransformer().fit_transform(X)
    yield graph.data, graph.indices


def votes(X):
    weights = np.where(y == 0, 1e-310, 1)
    for weighting in ("uniform", "distance"):
        model = fastkd.KNeighborsClassifier(weights=weighting).fit(X, y, weights)
        yield model.predict(X), model.predict_proba(X), model.predict(X[:1])
        yield fastkd.KNeighborsRegressor(weights=weighting).fit(X, X[:, 1]).predict(X)
        yield fastkd.RadiusNeighborsClassifier(0, weights=weighting).fit(X, y).predict_proba(X)
        yield fastkd.RadiusNeighborsRegressor(TINY, weights=weighting).fit(X, X[:, 1]).predict(X)
    yield fastkd.KNeighborsClassifier(standardize=True).fit(X, y).predict_proba(X)
    yield fastkd.KNeighborsClassifierCV([1, 3]).fit(X, y).cv_scores_
    yield fastkd.KNeighborsRegressorCV([1, 3], cv=2).fit(X, y).cv_scores_


def densities(X):
    weights = np.where(y == 0, 1e-310, 1)
    for kernel in ("gaussian", "linear"):
        yield fastkd.KernelDensity(kernel=kernel).fit(X, None, weights).score_samples(X[:20])
    yield fastkd.LocalOutlierFactor(novelty=True).fit(X).score_samples(X[:20])
    yield fastkd.KNeighborsRegressor(weights="distance").fit(X, y, weights).explain(X[:20])


def methods(X):
    for method in ("fcnn", "hart"):
        yield fastkd.CondensedNearestNeighbors(method).fit(X, y).sample_indices_
    yield fastkd.EditedNearestNeighbors().fit(X, y).sample_indices_
    yield fastkd.ReliefF().fit(X, y).feature_importances_
    yield fastkd.DANNClassifier().fit(X, y).predict_proba(X[:20])
    yield fastkd.DANNSubspace(2).fit(X, y).transform(X)
    yield fastkd.WAkNNClassifier(max_iter=1).fit(X, y).predict_proba(X)


def as_bytes(answer):
    if isinstance(answer, list | tuple) or getattr(answer, "dtype", None) == np.dtype(object):
        return b"|".join(map(as_bytes, answer))
    return np.asarray(answer).tobytes()


def outcomes(job, X):
    """The bytes of each answer in turn, with the float mode after it."""
    return [(as_bytes(answer), is_flushing()) for answer in job(X)]


needs_scipy = pytest.mark.skipif(not find_spec("scipy"), reason="needs SciPy")


@pytest.mark.parametrize("X", ROWS.values(), ids=ROWS)
@pytest.mark.parametrize(
    "job",
    [
        tree,
        threads,
        metrics,
        precomputed,
        pytest.param(sparse_rows, marks=needs_scipy),
        votes,
        densities,
        methods,
    ],
)
def test_the_same_bytes_with_flush_to_zero(job, X):
    if job is threads:
        X = X[:, :3]  # a tree of wide rows would be slow
    expected, modes = zip(*outcomes(job, X))
    assert not any(modes)
    with flush_to_zero():
        assert is_flushing()
        found, modes = zip(*outcomes(job, X))
    assert all(modes)
    assert [ours == theirs for ours, theirs in zip(found, expected, strict=True)] == [True] * len(
        found
    )


def test_a_refusal_leaves_the_mode_alone():
    with flush_to_zero():
        for call in (fastkd.KDTree, fastkd.KDTree([[0.0]]).query, fastkd.NearestNeighbors().fit):
            with pytest.raises(ValueError, match="NaN"):
                call([[np.nan]])
            assert is_flushing()
    assert not is_flushing()
