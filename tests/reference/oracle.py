"""Brute-force answers in plain NumPy, which share no code with fastkd.

Terms are summed in float64, one axis at a time, and rows are ordered by (the value before the
root, row number). For p = 1, 2 and infinity fastkd must agree to the last bit.
"""

import numpy as np


def wrap(points, boxsize):
    """``points`` moved into the periodic box; an axis of size 0 is open."""
    points = np.array(points, dtype=np.float64)
    for axis, size in enumerate(np.broadcast_to(boxsize, points.shape[1])):
        if size > 0:
            column = points[:, axis] % size
            points[:, axis] = np.where(column == size, 0.0, column)
    return points


def keys(data, queries, p=2, boxsize=None):
    """The (queries, rows) matrix of distances before the root. ``p=0`` counts differing axes."""
    sizes = np.broadcast_to(0.0 if boxsize is None else boxsize, np.shape(data)[1])
    data, queries = wrap(data, sizes), wrap(queries, sizes)
    total = np.zeros((len(queries), len(data)))
    for axis, size in enumerate(sizes):
        gap = np.abs(queries[:, axis, None] - data[None, :, axis])
        if size > 0:
            gap = np.minimum(gap, size - gap)
        if p == np.inf:
            total = np.maximum(total, gap)
        elif p == 0:
            total += gap != 0
        else:
            total += gap * gap if p == 2 else gap**p
    return total


def root(values, p=2):
    """The distances that ``keys`` stand for."""
    if p in (0, 1, np.inf):
        return values
    return np.sqrt(values) if p == 2 else values ** (1 / p)


def distances(data, queries, p=2, boxsize=None):
    """The (queries, rows) matrix of distances."""
    return root(keys(data, queries, p, boxsize), p)


def nearest(data, queries, k, p=2, *, boxsize=None, mask=None, own_rows=None, upper_bound=np.inf):
    """Distances and indices of shape (queries, k), padded with (inf, number of rows)."""
    found = np.full((len(queries), k), np.inf)
    indices = np.full((len(queries), k), len(data), dtype=np.intp)
    for i, (rows, reported) in enumerate(_ranked(data, queries, p, boxsize, mask, own_rows)):
        kept = np.flatnonzero(reported < upper_bound)[:k]
        found[i, : len(kept)] = reported[kept]
        indices[i, : len(kept)] = rows[kept]
    return found, indices


def within(data, queries, r, p=2, *, boxsize=None, mask=None, own_rows=None, by_row=False):
    """(indptr, indices, distances) of the rows within ``r``, nearest first or ``by_row``."""
    indptr, indices, found = [0], [], []
    ranked = _ranked(data, queries, p, boxsize, mask, own_rows)
    for (rows, reported), radius in zip(ranked, np.broadcast_to(r, len(queries)), strict=True):
        kept = np.flatnonzero(reported <= radius)
        if by_row:
            kept = kept[np.argsort(rows[kept])]
        indices.extend(rows[kept])
        found.extend(reported[kept])
        indptr.append(len(indices))
    return np.array(indptr, np.intp), np.array(indices, np.intp), np.array(found, np.float64)


def first_allowed(matrix, allowed, k, order=None):
    """``nearest``, given (queries, rows) matrices of the distances and of which rows count."""
    order = np.argsort(matrix, axis=1, kind="stable") if order is None else order
    found = np.full((len(matrix), k), np.inf)
    indices = np.full((len(matrix), k), matrix.shape[1], dtype=np.intp)
    for i, rows in enumerate(order):
        rows = rows[allowed[i, rows]][:k]
        found[i, : len(rows)], indices[i, : len(rows)] = matrix[i, rows], rows
    return found, indices


def assert_same(actual, expected):
    """Assert that two tuples of arrays have equal shapes, dtypes and values."""
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def _ranked(data, queries, p, boxsize, mask, own_rows):
    for i, values in enumerate(keys(data, queries, p, boxsize)):
        rows = np.argsort(values, kind="stable")
        if mask is not None:
            rows = rows[~np.asarray(mask)[rows]]
        if own_rows is not None:
            rows = rows[rows != own_rows[i]]
        yield rows, root(values[rows], p)
