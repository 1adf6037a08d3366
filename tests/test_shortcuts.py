"""A call with a few queries accepts, refuses and answers exactly as one with many does.

Small calls take shortcuts. Each test here makes the same call twice: with a few queries, and with
those queries at the head of a batch too long for any shortcut.
"""

from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastkd

# ruff: noqa: B023 (each function that is made in a loop is called at once)

LONG = 2049
rng = np.random.default_rng(0)
X = rng.integers(8, size=(40, 2)) / 8
y = rng.integers(3, size=len(X))

NUMBERS = [0, 1, 2, -1, 0.3, 1.0, 2.0, -0.0, 5e-324, np.inf, -np.inf, np.nan, True, False]
NUMBERS += [np.int8(1), np.uint64(2), np.float32(0.3), np.float64(1), np.True_, np.array(1)]
NUMBERS += [np.array([1]), [1], Fraction(1), 1 + 0j, "1", None]
COUNTS = [*NUMBERS, 40, 41, [1, 3], []]
POINTS = {
    "clean": X[:3],
    "one": X[:1],
    "float32": X[:3].astype(np.float32),
    "float16": X[:3].astype(np.float16),
    "integers": np.eye(2, dtype=int),
    "booleans": np.eye(2, dtype=bool),
    "objects": X[:3].astype(object),
    "other byte order": X[:3].astype(X.dtype.newbyteorder()),
    "outside the box": X[:3] * 5 - 2,
    "denormal": X[:3] * 1e-310,
    "huge": np.array([[0, 0], [1e200, 0]]),
    "overflowing": np.array([[0, 0], [1.7e308, -1.7e308]]),
    "NaN": np.array([[0, 0], [0, np.nan]]),
    "infinite": np.array([[0, 0], [-np.inf, 0]]),
    "complex": X[:3] + 0j,
    "text": X[:3].astype(str),
    "masked": np.ma.masked_array(X[:2], [[0, 0], [0, 1]]),
    "too wide": np.zeros((3, 3)),
    "too narrow": np.zeros((3, 1)),
}


@contextmanager
def noting(case):
    """Say which of a loop's cases has failed."""
    try:
        yield
    except Exception as error:
        error.add_note(case)
        raise


def lengthened(points):
    return points[np.arange(LONG) % len(points)]


def outcome(call, points):
    """The answer as a tuple of arrays with a row for each query, or else the refusal's type."""
    try:
        answer = call(points)
    except (TypeError, ValueError) as refusal:
        return type(refusal)
    return answer if isinstance(answer, tuple) else (answer,)


def as_lists(value):
    return [*map(as_lists, value)] if isinstance(value, list | np.ndarray) else value


def assert_same_rows(short, long, rows):
    if isinstance(short, type) or isinstance(long, type):
        assert short is long
        return
    for ours, theirs in zip(short, long, strict=True):
        if getattr(theirs, "dtype", None) == np.dtype(object):
            assert as_lists(ours) == as_lists(theirs[rows])
        else:
            assert_array_equal(ours, theirs[rows], strict=True)


def compare(call, points):
    assert_same_rows(outcome(call, points), outcome(call, lengthened(points)), slice(len(points)))


def within(tree, x, **arguments):
    """``query_within``, with an entry for each query."""
    indptr, *flat = tree.query_within(x, **arguments)
    pieces = (np.split(values, indptr[1:-1]) for values in flat)
    return tuple(np.fromiter(piece, object) for piece in pieces)


def lengths(tree, x, **arguments):
    return tree.query_ball_point(x, **arguments, return_length=True)


TREES = {"open": fastkd.KDTree(X), "periodic": fastkd.KDTree(X, boxsize=[1, 0])}
#: Each method, with a valid value for each argument that a shortcut reads.
TREE_METHODS = {
    fastkd.KDTree.query: {"k": 2, "eps": 0, "p": 2, "distance_upper_bound": 0.4, "workers": 1},
    fastkd.KDTree.query_ball_point: {"r": 0.2, "p": 2, "eps": 0, "workers": 1},
    lengths: {"r": 0.2, "p": 2, "workers": 1},
    within: {"r": 0.2, "p": 2, "workers": 1},
}
every_tree = pytest.mark.parametrize("tree", TREES.values(), ids=TREES)
every_method = pytest.mark.parametrize("method", TREE_METHODS)
every_kind_of_points = pytest.mark.parametrize("points", POINTS.values(), ids=POINTS)


@pytest.mark.parametrize(
    ("method", "name"), [(method, name) for method, valid in TREE_METHODS.items() for name in valid]
)
def test_tree_arguments(method, name):
    for value in COUNTS if name == "k" else NUMBERS:
        arguments = TREE_METHODS[method] | {name: value}
        with noting(f"{name}={value!r:.20}"):
            compare(lambda x: method(TREES["open"], x, **arguments), X[:3])


@every_tree
@every_method
@every_kind_of_points
def test_tree_points(tree, method, points):
    compare(lambda x: method(tree, x, **TREE_METHODS[method]), points)


@every_tree
@pytest.mark.parametrize("method", [fastkd.KDTree.query, fastkd.KDTree.query_ball_point, lengths])
@pytest.mark.parametrize("container", [np.asarray, list, tuple, np.ndarray.tolist])
def test_one_point(tree, method, container):
    def call(x):
        return method(tree, x, **TREE_METHODS[method])

    for name, points in POINTS.items():
        if name != "masked":  # only an array can hold a mask
            long = outcome(call, lengthened(points[-1:]))
            assert_same_rows(outcome(call, container(points[-1])), long, 0)


@every_kind_of_points
def test_building(points):
    def nearest_distance(data):
        return fastkd.KDTree(data).query(np.zeros((1, data.shape[1])))

    assert_same_rows(
        *(outcome(nearest_distance, p) for p in (points, lengthened(points))), slice(1)
    )


def test_building_arguments():
    for name in ("workers", "leafsize"):
        for value in NUMBERS:
            with noting(f"{name}={value!r:.20}"):
                short, long = (
                    outcome(lambda data: fastkd.KDTree(data, **{name: value}).query(X), data)
                    for data in (X, lengthened(X))
                )
                assert_same_rows(short, long, slice(None))


ESTIMATOR_METHODS = [
    (fastkd.NearestNeighbors, "kneighbors"),
    (fastkd.KNeighborsClassifier, "predict"),
    (fastkd.KNeighborsClassifier, "predict_proba"),
    (fastkd.KNeighborsRegressor, "predict"),
]
every_estimator = pytest.mark.parametrize(("estimator", "method"), ESTIMATOR_METHODS)


@every_estimator
@pytest.mark.parametrize("parameters", [{}, {"p": 1}, {"metric": "cosine"}], ids=str)
def test_estimator_points(estimator, method, parameters):
    call = getattr(estimator(**parameters).fit(X, y), method)
    for name, points in POINTS.items():
        with noting(name):
            compare(call, points)


@every_estimator
def test_estimator_parameters_set_after_fit(estimator, method):
    weights = ["distance", "distance_squared", None, "other", np.exp, np.negative, np.zeros_like]
    changes = {"n_neighbors": COUNTS, "n_jobs": NUMBERS, "weights": weights}
    for name in changes.keys() & estimator().get_params():
        for value in changes[name]:
            with noting(f"{name}={value!r:.20}"):
                model = estimator().fit(X, y).set_params(**{name: value})
                compare(getattr(model, method), X[:3])


def test_kneighbors_arguments():
    model = fastkd.NearestNeighbors().fit(X)
    for k in COUNTS:
        for return_distance in (True, False):
            with noting(f"k={k!r:.20}"):
                compare(lambda x: model.kneighbors(x, k, return_distance), X[:3])
