"""The maps from rows to their images, and the sums that estimate those maps."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from libc.stdint cimport int32_t, int64_t, uint8_t

from fastkd._core.call cimport Call, address, kd_dtype, kd_points, new_call, points_of, share_isa

import numpy as np

share_isa()


cdef extern from "transform/transform.h" nogil:
    enum:
        KD_OUT_OF_RANGE, KD_NO_DIRECTION, KD_TINY, KD_TRANSFORM_ROWS, KD_LARGEST, KD_SHRINK

    int kd_scale_count(const kd_map *)
    int kd_transform(
        const kd_map *, const kd_points *, double *images, double *scales, uint8_t *flags,
        double *scratch,
    )
    ctypedef void (*reader "kd_reader *")(
        const kd_rows *, int64_t, int64_t, int64_t, double *
    ) noexcept nogil
    reader kd_image_reader()
    void kd_column_sums(
        const kd_points *, const double *centre, double *units, double *sums, double *squares
    )


UNNORMALISED, UNIT = <int>KD_UNNORMALISED, <int>KD_UNIT
CENTRED_UNIT, SPHERE = <int>KD_CENTRED_UNIT, <int>KD_SPHERE
OUT_OF_RANGE, NO_DIRECTION, TINY = KD_OUT_OF_RANGE, KD_NO_DIRECTION, KD_TINY

# In the order of kd_dtype.
cdef tuple DTYPES = tuple(map(np.dtype, ("float32", "float64", "float16", "int8", "uint8")))


cdef kd_points stored_points(array) except *:
    """A contiguous matrix of any of those types."""
    count, dims = array.shape
    return kd_points(address(array, array.nbytes), <kd_dtype><int>DTYPES.index(array.dtype), count, dims)


@cython.final
cdef class MapCore:
    cdef kd_map map
    cdef int64_t dims
    cdef readonly int64_t image_dims, n_scales
    cdef readonly bint is_identity
    cdef object arrays  # the map reads them

    def __cinit__(
        self, int64_t dims, divisors=None, centre=None, factors=None, matrix=None,
        int normalisation=KD_UNNORMALISED,
    ):
        if normalisation == KD_SPHERE and dims != 2:
            raise ValueError("points on a sphere have two columns")
        if not 0 <= dims < (<int64_t>1) << 59:
            raise ValueError(f"a row cannot have {dims} columns")
        self.arrays = divisors, centre, factors, matrix
        self.dims = dims
        self.image_dims = 3 if normalisation == KD_SPHERE else dims
        self.map.divisors = <double *>address(divisors, dims * 8)
        self.map.centre = <double *>address(centre, dims * 8)
        self.map.factors = <double *>address(factors, dims * 8)
        if matrix is not None:  # sparse rows may have so many columns that the square overflows
            self.map.matrix = <double *>address(matrix, dims * dims * 8)
        self.map.normalisation = <kd_normalisation>normalisation
        self.n_scales = kd_scale_count(&self.map)
        self.is_identity = normalisation == KD_UNNORMALISED and not (
            self.map.divisors or self.map.centre or self.map.factors or self.map.matrix
        )

    def to_unit_length(self):
        """The map that takes these steps, and then scales each row to length 1."""
        return MapCore(self.dims, *self.arrays, KD_UNIT)

    def of_columns(self, columns):
        """The map that takes these steps on some columns, given the scales of the whole rows."""
        self.require_elementwise()
        arrays = [None if array is None else array[columns] for array in self.arrays]
        return MapCore(len(columns), *arrays, self.map.normalisation)

    def apply(self, points, images, flags):
        """Fill the images and flags of the points, and return the flags' union."""
        cdef kd_points source = points_of(points)
        cdef double *out = <double *>address(images, source.count * self.image_dims * 8, PyBUF_WRITABLE)
        return self.run(&source, out, NULL, flags, source.count if self.map.matrix else 0)

    def find_scales(self, points, scales, flags):
        """Likewise, but fill only the scales from which `RowsCore` makes the images again."""
        self.require_elementwise()
        cdef kd_points source = stored_points(points)
        cdef double *out = <double *>address(scales, source.count * self.n_scales * 8, PyBUF_WRITABLE)
        return self.run(&source, NULL, out, flags, KD_TRANSFORM_ROWS)

    cdef int require_elementwise(self) except -1:
        if self.map.matrix or self.map.normalisation == KD_SPHERE:
            raise ValueError("this map's images cannot be made a part at a time")
        return 0

    cdef int run(
        self, const kd_points *points, double *images, double *scales, flags, int64_t scratch_rows
    ) except -1:
        if points.dims != self.dims:
            raise ValueError("the points do not match the map")
        cdef uint8_t *marks = <uint8_t *>address(flags, points.count, PyBUF_WRITABLE)
        spare = bytearray(scratch_rows * self.dims * 8)
        cdef double *scratch = <double *>address(spare, len(spare), PyBUF_WRITABLE)
        cdef int found
        cdef Call call = new_call(None)
        with nogil:
            found = kd_transform(&self.map, points, images, scales, marks, scratch)
        return found


@cython.final
cdef class RowsCore:
    """The images of `points` under a `map` that found these `scales`, or the points themselves.

    `has_tiny` says whether a coordinate of an image is so small that squares may underflow.
    """

    def __cinit__(self, points, MapCore map=None, scales=None, bint has_tiny=False):
        self.points, self.map, self.scales = points, map, scales
        self.rows.points = points_of(points) if map is None else stored_points(points)
        self.has_tiny = self.rows.has_tiny = has_tiny
        self.shape = self.rows.points.count, self.rows.points.dims
        if map is None:
            return
        map.require_elementwise()
        if scales is None or map.dims != self.rows.points.dims:
            raise ValueError("the points do not match the map")
        self.rows.map, self.rows.read = map.map, kd_image_reader()
        self.rows.scales = <double *>address(scales, self.rows.points.count * map.n_scales * 8)

    def view(self, rows):
        """Some of the rows, with no copy. Its `points` and `scales` are still those of all."""
        cdef RowsCore view = RowsCore(self.points, self.map, self.scales, self.has_tiny)
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.rows.points.count:
            raise ValueError("there is no such row")
        view.places = rows.astype(np.int32) if self.places is None else self.places[rows]
        view.rows.places = <int32_t *>address(view.places, len(rows) * 4)
        view.rows.points.count, view.shape = len(rows), (len(rows), self.rows.points.dims)
        return view

    def read(self, images):
        """Fill a matrix with the images under the map."""
        cdef int64_t row, count = self.rows.points.count, dims = self.rows.points.dims
        cdef double *out = <double *>address(images, count * dims * 8, PyBUF_WRITABLE)
        if self.map is None or self.places is not None:
            raise ValueError("these rows are their own images, or a view")
        cdef Call call = new_call(None)
        with nogil:
            for row in range(count):
                self.rows.read(&self.rows, row, 0, dims, out + row * dims)

    def lengths(self):
        """The rows' lengths before a map took them to length 1."""
        with np.errstate(over="ignore", under="ignore"):
            scales = self.scales if self.places is None else self.scales[self.places]
            return scales[:, KD_LARGEST] / scales[:, KD_SHRINK]


def column_sums(points, centre):
    """Rows of units, sums and sums of squares."""
    cdef kd_points source = points_of(points)
    cdef int64_t dims = source.dims
    result = np.empty((3, dims))
    cdef double *middle = <double *>address(centre, dims * 8)
    cdef double *out = <double *>address(result, 3 * dims * 8)
    cdef Call call = new_call(None)
    with nogil:
        kd_column_sums(&source, middle, out, out + dims, out + 2 * dims)
    return result
