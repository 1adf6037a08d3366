"""Classifying a large batch with few searches.

A query that repeats is classified once, most others are settled (``_settler.py``), and only the
rest are searched for. Nothing is kept from one call to the next.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastkd._index.batches import WORKING_BYTES, at_rows, in_chunks, search_in_chunks
from fastkd._index.progress import progress
from fastkd._index.repeats import number_distinct, seem_to_repeat
from fastkd._index.request import Answer, Request
from fastkd._input.arrays import Array, Indices, Points
from fastkd._input.table import Table
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._settler import FEWEST_QUERIES, MOST_ROWS_A_QUERY, Settler, has_proof
from fastkd.neighbors._voting import Shares, Vote, Winners, predict_nearest, write_nearest
from fastkd.neighbors._weights import Weighting

# Where queries times columns times k is less than this, a search ends before planning could pay.
_LEAST_WORK = 2**18
_MAX_CHUNK = 2**20
_BYTES_A_COPY = 2**16


def is_large_batch(state: Fitted, vote: Vote, queries: Table, request: Request) -> bool:
    """Whether ``LargeBatch`` can classify these queries, and may do so sooner than a search."""
    n_queries = queries.shape[0]
    return (
        n_queries >= FEWEST_QUERIES
        and n_queries * queries.shape[1] * request.k >= _LEAST_WORK
        and isinstance(vote, Winners | Shares)
        and n_queries * MOST_ROWS_A_QUERY >= state.index.n_visible
        and has_proof(state.index, state.classes, request)
    )


class LargeBatch:
    """One call of ``predict`` or ``predict_proba``, for which ``is_large_batch`` holds."""

    def __init__(self, state: Fitted, vote: Any, weighting: Weighting, request: Request) -> None:
        self._state, self._weighting, self._request = state, weighting, request
        self._vote: Winners | Shares = vote
        self._settler = Settler(state.index, state.classes, request, isinstance(vote, Shares))

    def predict(self, queries: Table, verbose: bool) -> Any:
        """What ``predict_in_chunks`` would give, to the bit."""
        n_queries, workers = queries.shape[0], self._request.workers
        out = self._vote.allocate(n_queries)
        # A query has a place in a tree, a number, and a winner for each output.
        query_bytes = 8 * queries.shape[1] + 16 + 4 * len(self._state.classes)
        size, share = min(_MAX_CHUNK, WORKING_BYTES // query_bytes), -(-n_queries // workers)
        # Dense queries are the cheapest to settle. Where a thread's share would be sparse, all the
        # threads work on one chunk.
        is_dense = share >= min(size, max(2 * self._state.index.n_visible, FEWEST_QUERIES))
        outer, inner = (workers, 1) if is_dense else (1, workers)
        with progress(verbose, n_queries, "Predicting") as advance, queries:

            def predict_chunk(chunk: slice, _: int) -> None:
                rows, part = queries.read(chunk), _rows_of(out, chunk)
                if isinstance(rows, np.ndarray):
                    self._classify(rows, part, inner)
                else:
                    self._search(rows, part, inner)
                if advance:
                    advance(chunk.stop - chunk.start)

            in_chunks(predict_chunk, n_queries, min(size, share) if is_dense else size, outer)
        return out

    def _classify(self, points: Points, out: Any, workers: int) -> None:
        """Classify the distinct queries into the front of ``out``, and copy their outcomes."""
        if not seem_to_repeat(points):
            self._settle_or_search(points, out, workers)
            return
        first_rows, numbers = number_distinct(points)
        front = _rows_of(out, slice(len(first_rows)))
        at_rows(first_rows, self._settle_or_search, points.take(first_rows, 0), front, workers)
        # A query's number is at most its place. So copying from the back overwrites no outcome that
        # is still to be read.
        for output in out if isinstance(out, list) else [out]:
            step = _BYTES_A_COPY // output[:1].nbytes + 1
            for start in reversed(range(0, len(points), step)):
                output[start : start + step] = output.take(numbers[start : start + step], 0)

    def _settle_or_search(self, points: Points, out: Any, workers: int) -> None:
        left = self._settler.write(points, self._vote.each_output(out), workers)
        if left is None:
            self._search(points, out, workers)
        elif len(left):
            at_rows(left, self._search, points.take(left, 0), out, workers, left)

    def _search(self, queries: Any, out: Any, workers: int, places: Indices | None = None) -> None:
        """Write the votes of the queries' neighbours in order, or else over those at ``places``."""
        vote, request = self._vote, self._request.replace(workers=workers)
        write, width = partial(write_nearest, vote, self._weighting, out), vote.width
        if places is not None:
            write = partial(self._write_at, places, vote.each_output(out))
            width = -(-sum(output[:1].size for output in vote.each_output(out)) // request.k)
        search_in_chunks(self._state.index, Table(queries), request, write, width=width)

    def _write_at(self, places: Indices, out: Sequence[Array], part: slice, answer: Answer) -> None:
        found = predict_nearest(self._vote, answer.distances, answer.indices, self._weighting)
        for output, values in zip(out, self._vote.each_output(found)):
            output[places[part]] = values


def _rows_of(out: Any, rows: slice) -> Any:
    """A view of some rows of a vote's result."""
    return [output[rows] for output in out] if isinstance(out, list) else out[rows]
