"""Input as people have it gives the answer for a clean array, or an error that names the cause."""

import numpy as np
import oracle
import pytest

from fastkd import KDTree
from fastkd._input.arrays import as_points, require_finite

CLEAN = np.random.default_rng(0).integers(0, 100, (90, 3)).astype(np.float64)
CLEAN[:, 2] %= 2


def unaligned(points):
    return np.frombuffer(b"\0" + points.tobytes(), points.dtype, offset=1).reshape(points.shape)


def mixed_frame(points):
    frame = pytest.importorskip("pandas").DataFrame(points, index=np.arange(len(points))[::-1])
    return frame.astype({0: "Int64", 1: "Float32", 2: bool})


def mixed_polars(points):
    columns = points[:, 0].astype("i1"), points[:, 1].astype("f4"), points[:, 2] > 0
    return pytest.importorskip("polars").DataFrame(dict(zip("abc", columns, strict=True)))


FORMS = {
    "lists": np.ndarray.tolist,
    "list of arrays": list,
    "Fortran order": np.asfortranarray,
    "column slice": lambda points: np.repeat(points, 2, axis=1)[:, ::2],
    "negative strides": lambda points: points[::-1].copy()[::-1],
    "unaligned and read-only": unaligned,
    "nothing masked": lambda points: np.ma.array(points, mask=False),
    "pandas": mixed_frame,
    "polars": mixed_polars,
} | {
    dtype: lambda points, dtype=dtype: points.astype(dtype)
    for dtype in (">f8", ">f4", "f2", "f4", "g", "u1", ">i2", "i4", "u8", "O")
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_gives_the_clean_answer(form):
    expected = oracle.nearest(CLEAN[:70], CLEAN[70:], 4)
    oracle.assert_same(KDTree(form(CLEAN[:70])).query(CLEAN[70:], 4), expected)
    tree, queries = KDTree(CLEAN[:70]), form(CLEAN[70:])
    oracle.assert_same(tree.query(queries, 4), expected)
    oracle.assert_same(tree.query(np.asarray(queries)[3], 4), [part[3] for part in expected])


def test_booleans_and_memory_maps(tmp_path):
    np.save(tmp_path / "points.npy", CLEAN > 50)
    mapped = np.load(tmp_path / "points.npy", mmap_mode="r")
    oracle.assert_same(KDTree(mapped).query(mapped, 3), oracle.nearest(mapped, mapped, 3))


def test_integers_keep_their_precision():
    data = np.array([[2**24], [2**24 + 1]], np.int32)
    assert KDTree(data).query(data[1]) == (0, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_clean_array_is_not_copied(dtype):
    points = CLEAN.astype(dtype)
    assert as_points(points, "X") is points


def with_row_5(value):
    points = CLEAN.astype(object)
    points[5, 0] = value
    return points


def masked(points):
    return np.ma.array(points, mask=np.arange(points.size).reshape(points.shape) == 16)


def nullable_frame():
    return pytest.importorskip("pandas").DataFrame(with_row_5(None)).astype("Int64")


BAD = {
    "complex": (lambda: CLEAN + 0j, "complex data"),
    "complex object": (lambda: with_row_5(1j), "row 5"),
    "text": (lambda: CLEAN.astype(str), "real numbers"),
    "ragged": (lambda: [[1, 2, 3], [1, 2]], "rectangular"),
    "None": (lambda: with_row_5(None), "NaN.* row 5"),
    "word": (lambda: with_row_5("n/a"), "'n/a' in row 5"),
    "huge integer": (lambda: with_row_5(10**400), "row 5"),
    "masked": (lambda: masked(CLEAN), "masked entries, first in row 5"),
    "masked rows": (lambda: list(masked(CLEAN)), "masked entries, first in row 5"),
    "pandas NA": (nullable_frame, "row 5"),
    "sparse": (lambda: pytest.importorskip("scipy.sparse").csr_array(CLEAN), "Sparse"),
}


@pytest.mark.parametrize(("make", "message"), BAD.values(), ids=BAD)
def test_bad_input_is_refused(make, message):
    values = make()
    for call in (KDTree, KDTree(CLEAN).query):
        with pytest.raises((ValueError, TypeError), match=message):
            call(values)


def test_a_masked_point_is_refused():
    with pytest.raises(ValueError, match="masked"):
        KDTree(CLEAN).query(masked(CLEAN)[5])


def test_rows_are_numbered_across_chunks_of_the_check():
    points = np.zeros((700_000, 2), np.float32)
    points[600_000:, 1] = np.inf
    with pytest.raises(ValueError, match="row 600000;"):
        require_finite(points, "X")
