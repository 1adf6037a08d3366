"""The batch loop: reading, searching and using a batch of queries within a fixed working set."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np

from fastkd._core import RowError
from fastkd._index import threads
from fastkd._index.progress import Advance
from fastkd._index.request import COUNT, LIST, Answer, Request, Searcher, concatenate
from fastkd._input.arrays import Indices
from fastkd._input.table import Table

Result = TypeVar("Result")

#: What one thread may hold for the chunk it is working on.
WORKING_BYTES = 48 * 2**20
#: What a tree holds for each query, to visit them in a good order.
VISIT_BYTES = 16
# A tree visits a chunk's queries in spatial order, which pays more the more of them there are.
_MAX_CHUNK = 2**19
# In fewer queries, using the answers takes less time than starting a thread.
_MIN_QUERIES_A_THREAD = 2**13
# So many numbers stay in the cache while a vote makes its temporary arrays of them.
_VALUES_A_PART = 2**16
# A hit has a row number, a distance, a label or response, two weights and a divisor.
_MAX_HITS = WORKING_BYTES // 48
_BYTES_A_LIST = 48
_BAR_STEPS = 20
_MIN_QUERIES_A_BAR_STEP = 2**10


def search_in_chunks(
    searcher: Searcher,
    queries: Table,
    request: Request,
    use: Callable[[slice, Answer], object],
    *,
    width: int = 0,
    extra_bytes: int = VISIT_BYTES,
    in_order: bool = False,
    advance: Advance | None = None,
) -> None:
    """Answer a ``NEAREST`` or ``LIST`` request, and call ``use(rows, answer)`` for each part.

    Parameters
    ----------
    searcher, queries, request
        The request stands for all the queries, but does not hold them.
    use : callable
        Gets a slice of the queries and their answer. Several threads may call it at once.
    width : int
        How many numbers ``use`` gathers for each neighbour. If given, it gets small parts.
    extra_bytes : int
        What ``use`` or the searcher holds for each query, beside the query and its answer.
    in_order : bool
        Whether to call ``use`` from this thread, on parts that do not depend on the number of
        threads. Then neither does the rounding of a sum over them.
    advance : callable, optional
        Gets the number of queries that have just been finished.
    """
    n_queries, workers = queries.shape[0], request.workers
    lists = request.goal == LIST
    answer_bytes = _BYTES_A_LIST if lists else request.k * (16 if request.distances else 8)
    size = min(_MAX_CHUNK, WORKING_BYTES // (answer_bytes + extra_bytes + queries.row_bytes() + 1))
    if n_queries >= workers * _MIN_QUERIES_A_THREAD and not in_order:
        size = min(size, -(-n_queries // workers))

    def search(chunk: slice, workers_for_it: int) -> None:
        asked = request.part(chunk, queries.read(chunk), workers if in_order else workers_for_it)
        parts = _lists_in_parts if lists else _nearest_in_parts
        parts(searcher, asked, width, lambda rows, answer: use(_shifted(rows, chunk), answer))
        if advance:
            advance(chunk.stop - chunk.start)

    if advance and not in_order:
        size = min(size, _bar_step(n_queries))
    with queries:
        in_chunks(search, n_queries, size, 1 if in_order else workers)


def search_whole(
    searcher: Searcher, queries: Table, request: Request, advance: Advance | None = None
) -> Answer:
    """The answer for all the queries at once, which only a progress bar needs to split up."""
    n_queries = queries.shape[0]
    with queries:
        if advance is None:
            return searcher.search(request.replace(queries=queries.read()))

        def search(chunk: slice, workers: int) -> Answer:
            answer = searcher.search(request.part(chunk, queries.read(chunk), workers))
            advance(chunk.stop - chunk.start)
            return answer

        return concatenate(in_chunks(search, n_queries, _bar_step(n_queries), request.workers))


def in_chunks(
    task: Callable[[slice, int], Result], count: int, size: int, workers: int = 1
) -> list[Result]:
    """``task(chunk, workers_for_it)`` for equal slices of ``range(count)``, none above ``size``.

    Whole chunks go to the threads, so that reading and voting are parallel too. If there are too
    few chunks for that, each is given all the workers in turn.
    """
    if count <= size:
        return [task(slice(0, count), workers)]
    chunks = [slice(part.start, part.stop) for part in threads.even_ranges(count, size, workers)]
    outer, inner = (workers, 1) if len(chunks) >= workers else (1, workers)
    return threads.run(lambda chunk, poll: from_row(chunk.start, task, chunk, inner), chunks, outer)


def from_row(start: int, function: Callable[..., Result], *arguments: object) -> Result:
    """Call a function that numbers rows from 0, and number them from ``start`` in its errors."""
    try:
        return function(*arguments)
    except RowError as error:
        error.row += start
        raise


def at_rows(rows: Indices, function: Callable[..., Result], *arguments: object) -> Result:
    """Likewise, for a function that is given these ``rows``."""
    try:
        return function(*arguments)
    except RowError as error:
        error.row = int(rows[error.row])
        raise


def _nearest_in_parts(
    searcher: Searcher, request: Request, width: int, use: Callable[[slice, Answer], object]
) -> None:
    answer = searcher.search(request)
    indices, distances = answer[:2]
    n_queries = len(indices)
    size = (_VALUES_A_PART // (request.k * width) or 1) if width else n_queries
    for start in range(0, n_queries, size):
        rows = slice(start, min(start + size, n_queries))
        part = Answer(indices[rows], None if distances is None else distances[rows])
        from_row(start, use, rows, part)


def _lists_in_parts(
    searcher: Searcher, request: Request, width: int, use: Callable[[slice, Answer], object]
) -> None:
    """Lists have no fixed length, so they are counted first, and listed a few at a time."""
    n_queries, most_hits = request.queries.shape[0], _MAX_HITS // max(width, 1) or 1
    if n_queries == 1 or n_queries * searcher.n_rows <= most_hits:
        use(slice(0, n_queries), searcher.search(request))
        return
    counts = searcher.search(request.replace(goal=COUNT)).counts
    counted = request.replace(counts=counts)

    def search(rows: slice) -> None:
        use(rows, searcher.search(counted.part(rows, request.queries[rows], request.workers)))

    cuts = 1 + np.flatnonzero(np.diff(np.cumsum(counts) // most_hits))
    for start, stop in pairwise([0, *cuts.tolist(), n_queries]):
        from_row(start, search, slice(start, stop))


def _shifted(rows: slice, chunk: slice) -> slice:
    return slice(chunk.start + rows.start, chunk.start + rows.stop)


def _bar_step(n_queries: int) -> int:
    return max(n_queries // _BAR_STEPS, _MIN_QUERIES_A_BAR_STEP)
