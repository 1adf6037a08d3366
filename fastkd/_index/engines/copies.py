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
_SETTING_UP, _HASHING_A_ROW, _MOST_SHARE = 15_000, 40, 0.2  # nanoseconds, and a share of the scan
NO_COPY = -1


def worth_finding(rows: RowsCore, request: Request) -> bool:
    """Whether a copy would be a query's whole answer, and looking takes little beside a scan."""
    if not (request.k == 1 and request.goal == NEAREST and request.filter is NO_FILTER):
        return False
    norm, (n_rows, n_columns), n_queries = request.kernel.norm, rows.shape, len(request.queries)
    if norm == _core.INNER or request.kernel.period is not None or request.sort_keys:
        return False
    scanning = n_queries * costs.scan_time(n_rows, n_columns, norm, n_columns)
    is_cheap = _SETTING_UP + _HASHING_A_ROW * (n_rows + n_queries) < _MOST_SHARE * scanning
    return is_cheap and n_rows > 0


def first_copies(rows: RowsCore, queries: Points) -> Indices:
    """For each query the lowest row that equals it, or ``NO_COPY`` if none was found."""
    n_rows, n_columns = rows.shape
    count = min(_COLUMNS, n_columns)
    columns = (2 * np.arange(count) + 1) * n_columns // (2 * count)
    both = some_columns(rows, np.arange(n_rows), columns), queries[:, columns]
    keys = np.concatenate(both, out=np.empty((n_rows + len(queries), count)))
    keys += 0.0  # so that -0 has the bytes of 0
    first_rows, numbers = number_distinct(keys)
    copies: Indices = first_rows[numbers[n_rows:]]
    copies[copies >= n_rows] = NO_COPY

    def compare(part: slice) -> None:
        if len(some := part.start + (copies[part] != NO_COPY).nonzero()[0]):
            differs = (as_matrix(some_of(rows, copies[some])) != queries[some]).any(axis=1)
            copies[some[differs]] = NO_COPY

    in_parts(compare, queries, 1)
    return copies
