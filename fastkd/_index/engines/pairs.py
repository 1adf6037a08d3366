"""The neighbours of all a scan's own rows, from half the tiles: see ``csrc/scan/pairs.h``."""

import numpy as np

from fastkd import _core
from fastkd._core import RowsCore
from fastkd._index import threads
from fastkd._index.engines import costs
from fastkd._index.engines.engine import trial_question
from fastkd._index.images import sample_rows
from fastkd._index.request import Request

_PROBES = 24
_FREE_BYTES = 2**28  # the shortlists may take this, or as much as the rows


def may_pair(rows: RowsCore, request: Request) -> bool:
    """Whether the queries seem to be the rows, and are so many that halving the tiles could pay."""
    queries = request.queries
    if queries.shape != rows.shape or not costs.pairing_gain(*rows.shape, 4 * request.k) > 0:
        return False
    if request.filter.hides_rows or request.kernel.norm == _core.INNER:
        return False
    return np.array_equal(sample_rows(queries, _PROBES), sample_rows(rows, _PROBES))


def shortlists(rows: RowsCore, screen: _core.Screen, request: Request) -> _core.Shortlists | None:
    """Each row's most promising neighbours, or None if a trial shows that too many are needed."""
    (n_rows, n_columns), probes = rows.shape, sample_rows(rows, _PROBES)

    def work(radius: float) -> int:
        question = trial_question(probes, request.k + 1, request.kernel, radius)
        return _core.scan(rows, screen, question, probes, 0, len(probes), threads.poll)

    try:
        measured = (work(np.inf) - work(-1.0)) / (len(probes) * (n_columns + 16))
    except ValueError:  # the search itself will say which query is at fault
        return None
    capacity = _core.CODE_BLOCK * int(1 + max(3 * measured, 4 * request.k) / _core.CODE_BLOCK)
    fits = 8 * capacity * n_rows <= max(rows.points.nbytes, _FREE_BYTES)
    if not (
        fits
        and capacity <= _core.MOST_LISTED
        and costs.pairing_gain(n_rows, n_columns, capacity) > 0
    ):
        return None

    # The rows are cut into parts, and in each round no part is in two of the threads' pairs.
    lists, workers = _core.Shortlists(screen, capacity), request.workers
    n_parts = 1 if workers == 1 else 2 * workers
    for turn in range(n_parts):
        pairs = [(i, j) for i in range(n_parts) if i <= (j := (turn - i) % n_parts)]
        threads.run(lambda pair, poll: lists.pair(*pair, n_parts, poll), pairs, workers)
    return lists
