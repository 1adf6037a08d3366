"""Finding the queries that are copies of rows, whose one nearest row needs no scan.

Equal rows agree in any few columns. So the first row that agrees with a query in those is its
nearest, if it turns out to agree in all.
"""

import numpy as np

from fastkd import _core
from fastkd._core import RowsCore
from fastkd._index.engines import costs
from fastkd._index.images import as_matrix, in_parts, some_columns, some_of
from fastkd._index.repeats import number_distinct
from fastkd._index.request import NEAREST, NO_FILTER, Request
from fastkd._input.arrays import Indices, Points

_COLUMNS = 8
_FEWEST_ROWS_AT_ONCE = 1 << 16
_SETTING_UP, _HASHING_A_ROW = 15_000, 40  # nanoseconds
# The share of a scan's time that looking for copies may take. It may take more if the first query
# equals the first row, since the queries are then likely to be the training rows.
_MOST_SHARE, _MOST_SHARE_IF_LIKELY = 0.02, 0.5
NO_COPY = -1


def worth_finding(rows: RowsCore, request: Request) -> bool:
    """Whether a copy would be a query's whole answer, and looking takes little beside a scan."""
    if not (request.k == 1 and request.goal == NEAREST and request.filter is NO_FILTER):
        return False
    norm, (n_rows, n_columns), n_queries = request.kernel.norm, rows.shape, len(request.queries)
    if norm == _core.INNER or request.kernel.period is not None or request.sort_keys:
        return False
    scanning = n_queries * costs.scan_time(n_rows, n_columns, norm, n_columns)
    share = (_SETTING_UP + _HASHING_A_ROW * (n_rows + n_queries)) / max(scanning, 1)
    if not (n_rows and share < _MOST_SHARE_IF_LIKELY):
        return False
    first_row = as_matrix(some_of(rows, slice(1)))
    return share < _MOST_SHARE or np.array_equal(first_row, request.queries[:1])


def first_copies(rows: RowsCore, queries: Points) -> Indices:
    """For each query the lowest row that equals it, or ``NO_COPY`` if none was found."""
    copies = _first_agreeing(rows, queries)

    def compare(part: slice) -> None:
        (some,) = (copies[part] != NO_COPY).nonzero()
        if len(some):
            asked = queries[part] if len(some) == len(copies[part]) else queries[part][some]
            differs = as_matrix(some_of(rows, copies[part][some])) != asked
            if differs.any():
                copies[part][some[differs.any(axis=1)]] = NO_COPY

    in_parts(compare, queries, 1)
    return copies


def _first_agreeing(rows: RowsCore, queries: Points) -> Indices:
    """For each query the lowest row that has its values in a few columns, or ``NO_COPY``."""
    (n_rows, n_columns), n_queries = rows.shape, len(queries)
    count = min(_COLUMNS, n_columns)
    columns = (2 * np.arange(count) + 1) * n_columns // (2 * count)
    asked, found = queries.take(columns, axis=1), np.full(n_queries, NO_COPY)
    # Taking the rows in parts keeps the memory in proportion to the queries. The first part comes
    # last, so that the lowest row overwrites the others.
    step = max(n_queries, _FEWEST_ROWS_AT_ONCE)
    for start in reversed(range(0, n_rows, step)):
        held = some_columns(rows, slice(start, start + step), columns)
        keys = np.concatenate([held, asked], dtype=np.float64)
        keys += 0.0  # so that -0 has the bytes of 0
        first_rows, numbers = number_distinct(keys)
        firsts = first_rows.take(numbers[len(held) :])
        np.copyto(found, start + firsts, where=firsts < len(held))
    return found
