"""No container hides that a value would lose its last digits, its unit or its imaginary part."""

import numpy as np
import pytest
from containers import FRAME_LIBRARIES, frame
from numpy.testing import assert_array_equal

import fastkd

BIG = 1_700_000_000_000_000_000  # float64 is spaced 256 apart here


def with_a_gap(library, integers):
    if library == "objects":
        missing = pytest.importorskip("pandas").NA
        return np.array([[value, 1] for value in [*integers, missing]], object)
    column = [*integers, None]
    if library == "pandas":
        column = pytest.importorskip("pandas").array(column)
    return frame(library, {"a": column, "b": [1.0] * len(column)})


@pytest.mark.parametrize("metric", ["nan_euclidean", "gower"])
@pytest.mark.parametrize("library", [*FRAME_LIBRARIES, "objects"])
def test_integers_beside_a_missing_value(library, metric):
    model = fastkd.NearestNeighbors(n_neighbors=1, metric=metric)
    with pytest.raises(ValueError, match="cannot tell apart"):
        model.fit(with_a_gap(library, [BIG, BIG + 1]))
    X = with_a_gap(library, [BIG, 0])
    assert_array_equal(model.fit(X).kneighbors(X)[1][:2], [[0], [1]])


def test_integers_among_the_floats_of_a_column_of_vectors():
    vectors = pytest.importorskip("pandas").Series([[BIG, 0.5], [BIG + 1, 0.5]])
    with pytest.raises(ValueError, match=r"column 0.*cannot tell apart"):
        fastkd.KDTree(vectors)


@pytest.mark.parametrize(
    "value", [np.datetime64(5, "s"), np.timedelta64(5, "ms"), np.complex128(1j), np.complex64(1j)]
)
def test_a_time_or_a_complex_number_among_objects_is_refused(value):
    X = np.ones((3, 2), object)
    X[2, 1] = value
    with pytest.raises(TypeError, match=r"row 2.*not a real number.*column 1"):
        fastkd.KDTree(X)


@pytest.mark.parametrize("library", FRAME_LIBRARIES)
def test_columns_of_interleaved_kinds_keep_their_places(library):
    rng = np.random.default_rng(0)
    kinds = [bool, float, np.int8, bool, np.float32, float, np.int64]
    columns = {f"x{i}": rng.integers(0, 3, 400).astype(kind) for i, kind in enumerate(kinds)}
    assert_array_equal(fastkd.KDTree(frame(library, columns)).data.T, list(columns.values()))
    with pytest.raises(TypeError, match=r"row 0.*text.*column 'x3'"):
        fastkd.KDTree(frame(library, columns | {"x3": ["a"] * 400}))
