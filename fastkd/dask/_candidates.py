"""Searching consecutive parts of one data set, and merging their answers into the whole's.

Candidates are an array of shape (fields, n_queries, n_candidates), so that Dask can slice and join
them like any other. Float64 holds a row number exactly up to 2**53.
"""

import sys

import numpy as np

from fastkd._calls import keeping_denormals
from fastkd._core import DistanceOverflowError
from fastkd._index.index import Index
from fastkd._index.request import Filter, Request
from fastkd._input.arrays import Floats, Indices
from fastkd._input.table import Table

SORT_KEY, ROW, DISTANCE = range(3)


@keeping_denormals
def search_shard(
    shard: Index, first_row: int, request: Request, own_rows: Indices | None, block: Floats
) -> Floats:
    """The ``k`` best of a shard that starts at ``first_row``.

    The key that pads them is infinite if a distance overflowed, and else NaN, which sorts last.
    """
    if own_rows is not None:
        own_rows = own_rows - first_row
        own_rows[(own_rows < 0) | (own_rows >= shard.n_rows)] = -1
    request = request.replace(
        queries=Table(block).read(), filter=Filter(own_rows=own_rows), sort_keys=True
    )
    try:
        answer = shard.search(request)
        answer.sort_keys[answer.indices == shard.n_rows] = np.nan
    except DistanceOverflowError:
        # This shard has too few rows at a finite distance, but the others may have enough.
        answer = shard.search(request.replace(radius=sys.float_info.max))
    fields = [answer.sort_keys, answer.indices + first_row, answer.distances]
    return np.stack(fields[: DISTANCE + request.distances])


@keeping_denormals
def merge(found: Floats, k: int) -> Floats:
    """The ``k`` best of several shards' candidates, which stand side by side in row order."""
    n_fields, n_queries, width = found.shape
    # Equal keys are already in row order, which a stable sort keeps.
    best = found[SORT_KEY].argsort(axis=1, kind="stable")[:, :k]
    best = best + width * np.arange(n_queries)[:, None]
    merged: Floats = found.reshape(n_fields, -1).take(best, axis=1)
    return merged


def neighbors(found: Floats, n_rows: int) -> tuple[Floats, Indices]:
    """The distances, if they were asked for, and the rows, from the candidates of all shards."""
    overflowed = np.isinf(found[SORT_KEY]).any(axis=1)
    if overflowed.any():
        raise DistanceOverflowError(int(overflowed.argmax()))
    return found[-1], np.where(np.isnan(found[SORT_KEY]), n_rows, found[ROW]).astype(np.intp)
