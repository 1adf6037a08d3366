"""Searching consecutive parts of one data set, and merging their answers into the whole's.

Candidates are an array of shape (fields, n_queries, n_candidates), so that a scheduler can slice
and join them like any other. Float64 holds a row number exactly up to 2**53.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from fastkd import _core
from fastkd._input.arrays import Floats, Indices
from fastkd.search.index import Index

# Different sums can share a root, so distances alone would not order the candidates.
SORT_KEY, ROW, DISTANCE = range(3)


class Search(NamedTuple):
    """What every shard is asked. With ``leave_out``, query ``i`` must not find row ``i``."""

    k: int
    distances: bool
    leave_out: bool
    workers: int

    @property
    def n_fields(self) -> int:
        """The length of the candidates' first axis."""
        return DISTANCE + self.distances


def candidates(index: Index, first_row: int, X: Any, first_query: int, search: Search) -> Floats:
    """The ``k`` best of a shard that starts at ``first_row``, padded with infinite keys."""
    own_rows = None
    if search.leave_out:
        own_rows = np.arange(X.shape[0]) + (first_query - first_row)
        own_rows[(own_rows < 0) | (own_rows >= index.n_rows)] = -1
    found = np.empty((search.n_fields, X.shape[0], search.k))
    try:
        _fill(found, index, X, own_rows, first_query, search)
    except _core.DistanceOverflowError:
        # This shard has too few rows at a finite distance, but the others may have enough.
        counts = index.count(X, sys.float_info.max, own_rows=own_rows, first_row=first_query)
        counts = np.minimum(counts, search.k)
        found.fill(np.inf)
        for k in np.unique(counts[counts > 0]):
            group = np.flatnonzero(counts == k)
            part = np.empty((search.n_fields, len(group), k))
            _fill(part, index, X[group], None if own_rows is None else own_rows[group], 0, search)
            found[:, group, :k] = part
    found[ROW] += first_row
    return found


def _fill(
    found: Floats, index: Index, X: Any, own_rows: Indices | None, first_query: int, search: Search
) -> None:
    distances, found[ROW] = index.nearest(
        X,
        found.shape[2],
        workers=search.workers,
        own_rows=own_rows,
        distances=search.distances,
        first_row=first_query,
        sort_keys=found[SORT_KEY],
    )
    if search.distances:
        found[DISTANCE] = distances


def merge(found: Floats, k: int) -> Floats:
    """The ``k`` best of several shards' candidates, which stand side by side in row order."""
    n_fields, n_queries, width = found.shape
    # Equal keys are already in row order, which a stable sort keeps.
    best = found[SORT_KEY].argsort(axis=1, kind="stable")[:, :k]
    best = best + width * np.arange(n_queries)[:, None]
    merged: Floats = found.reshape(n_fields, -1).take(best, axis=1)
    return merged


def neighbors(found: Floats, first_query: int) -> Indices:
    """The rows among the merged candidates of all the shards."""
    lacking = np.isinf(found[SORT_KEY, :, -1])
    if lacking.any():
        raise _core.DistanceOverflowError(first_query + int(lacking.argmax()))
    return np.asarray(found[ROW], np.intp)
