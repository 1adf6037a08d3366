"""Integers, times and long doubles, which float64 cannot always hold, and what is no number."""

import numpy as np
import oracle
import pytest
from containers import FRAME_LIBRARIES, frame

import fastkd

BIG = 1_700_000_000_000_000_000  # float64 is spaced 256 apart here
LABELS = [0, 1, 0, 1, 0]
BUILDERS = {
    "tree": fastkd.KDTree,
    "periodic tree": lambda X: fastkd.KDTree(X, boxsize=[10, 0]),
    "search": lambda X: fastkd.NearestNeighbors().fit(X),
    "scan": lambda X: fastkd.NearestNeighbors(algorithm="brute").fit(X),
    "hamming": lambda X: fastkd.NearestNeighbors(metric="hamming").fit(X),
    "standardized": lambda X: fastkd.KNeighborsRegressor(1, standardize=True).fit(X, LABELS),
    "choosing k": lambda X: fastkd.KNeighborsClassifierCV([1]).fit(X, LABELS),
    "condensing": lambda X: fastkd.CondensedNearestNeighbors().fit(X, LABELS),
    "editing": lambda X: fastkd.EditedNearestNeighbors(1).fit(X, LABELS),
    "relieff": lambda X: fastkd.ReliefF(n_neighbors=1).fit(X, LABELS),
}
every_builder = pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)


def integers(step):
    """Five rows whose second column is large, and ``step`` apart."""
    return np.c_[np.zeros(5, np.int64), BIG + step * np.arange(5)]


CONVERSIONS = {
    "int64": lambda X: X,
    "negative": lambda X: -X,
    "uint64": lambda X: X.astype(np.uint64),
    "list": lambda X: X.tolist(),
    "objects": lambda X: X.astype(object),
    "datetime64": lambda X: X.astype("datetime64[ns]"),
    "timedelta64": lambda X: X.astype("timedelta64[ns]"),
}
if np.finfo(np.longdouble).nmant > 60:
    CONVERSIONS["long double"] = lambda X: X.astype(np.longdouble)
every_type = pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)


@every_builder
@every_type
def test_values_that_rounding_would_merge_are_refused(build, convert):
    with pytest.raises(ValueError, match="column 1"):
        build(convert(integers(step=1)))


@every_builder
@pytest.mark.parametrize("library", FRAME_LIBRARIES)
def test_the_merged_column_of_a_frame_is_named(build, library):
    with pytest.raises(ValueError, match="stamp"):
        build(frame(library, {"size": np.arange(5) / 2, "stamp": integers(step=1)[:, 1]}))


@pytest.mark.skipif("long double" not in CONVERSIONS, reason="a long double is a double here")
@pytest.mark.parametrize("n_rows", [2, 3000])
def test_merged_long_doubles_in_a_frame_are_refused(n_rows):
    pandas = pytest.importorskip("pandas")
    fine = np.arange(1, 1 + n_rows, dtype=np.longdouble)
    assert fastkd.KDTree(pandas.DataFrame({"size": 1, "fine": fine})).n == n_rows
    fine[-1] = fine[0] + 2.0**-60
    with pytest.raises(ValueError, match=r"column 'fine'.* 1\.0000000000000000009"):
        fastkd.KDTree(pandas.DataFrame({"size": 1, "fine": fine}))


@every_type
@pytest.mark.parametrize("shape", [(5, 2), (5, 1, 2)])
def test_merged_values_are_not_added_to_a_tree(convert, shape):
    tree = fastkd.DynamicKDTree(np.empty((0, 2)))
    with pytest.raises(ValueError, match="column 1"):
        tree.add(convert(integers(step=1).reshape(shape)))
    assert len(tree) == 0


def test_merged_values_in_sparse_rows_are_refused():
    sparse = pytest.importorskip("scipy.sparse")
    with pytest.raises(ValueError, match="column 1"):
        fastkd.NearestNeighbors().fit(sparse.csr_array(integers(step=1)))


def test_merged_values_are_found_however_far_apart_their_rows_are():
    column = BIG + 1024 * np.arange(300_000)
    column[-1] = column[0] + 1
    with pytest.raises(ValueError, match="column 0"):
        fastkd.KDTree(column[:, None])


@every_type
def test_harmless_rounding_is_accepted(convert):
    X = integers(step=1001)[[0, 1, 2, 3, 4, 4]]  # equal values are not merged by rounding
    expected = oracle.nearest(X.astype(float), X.astype(float), 2)
    oracle.assert_same(fastkd.KDTree(convert(X)).query(convert(X), 2), expected)
    model = fastkd.NearestNeighbors().fit(convert(X))
    oracle.assert_same(model.kneighbors(convert(X), 2), expected)


def test_neither_different_columns_nor_queries_are_compared():
    X = np.array([[BIG, BIG + 1], [0, 0]])
    queries = BIG + np.arange(6).reshape(3, 2)
    assert fastkd.KDTree(X).query(queries)[1].tolist() == [0, 0, 0]
    assert fastkd.KNeighborsClassifier(1).fit(X, [7, 8]).predict(queries).tolist() == [7, 7, 7]


@pytest.mark.parametrize("dtype", ["datetime64[s]", "datetime64[D]", "timedelta64[ms]"])
def test_times_count_in_their_own_unit(dtype):
    counts = np.random.default_rng(0).integers(20_000, size=(40, 2))
    times, expected = counts.astype(dtype), oracle.nearest(counts, counts, 3)
    oracle.assert_same(fastkd.KDTree(times).query(times, 3), expected)
    oracle.assert_same(fastkd.NearestNeighbors().fit(times).kneighbors(times, 3), expected)


@pytest.mark.parametrize("dtype", ["datetime64[s]", "timedelta64[s]"])
def test_not_a_time_is_refused(dtype):
    times = np.arange(8).reshape(4, 2).astype(dtype)
    broken = times.copy()
    broken[2, 1] = "NaT"
    model = fastkd.NearestNeighbors(n_neighbors=1)
    for call in (fastkd.KDTree, fastkd.KDTree(times).query, model.fit(times).kneighbors, model.fit):
        with pytest.raises(ValueError, match="row 2"):
            call(broken)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: iter([[0.0]]), "iterator"),
        (lambda: ([x] for x in range(3)), "generator"),
        (lambda: fastkd.KDTree([[0.0]]), "KDTree"),
    ],
)
def test_what_is_no_array_is_not_called_missing(make, name):
    model = fastkd.KNeighborsClassifier(1).fit([[0.0]], [0])
    for call in (fastkd.KDTree, fastkd.KDTree([[0.0]]).query, model.predict, model.kneighbors):
        with pytest.raises(TypeError, match=name) as refusal:
            call(make())
        assert "NaN" not in str(refusal.value)


@pytest.mark.parametrize("p", ["a", "2", [2], 2j])
def test_a_power_that_is_no_number_is_named(p):
    tree = fastkd.KDTree([[0.0]])
    for call in (
        lambda: tree.query([0.0], p=p),
        lambda: tree.query_ball_point([0.0], 1, p=p),
        lambda: tree.query_pairs(1, p=p),
        lambda: fastkd.NearestNeighbors(p=p).fit([[0.0]]),
        lambda: fastkd.NearestNeighbors(p=None, metric_params={"p": p}).fit([[0.0]]),
    ):
        with pytest.raises((TypeError, ValueError), match=r"\bp\b"):
            call()
