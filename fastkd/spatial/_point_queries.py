"""What the public trees share: reading the arguments of a point query, and shaping its answer.

This is the general route. Each class tries its own shortcuts for a few plain queries first.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fastkd import _core
from fastkd._calls import keeping_denormals
from fastkd._index.batches import search_in_chunks
from fastkd._index.filters import Filters, NamedGroups
from fastkd._index.kernels import EUCLIDEAN, Kernel, minkowski
from fastkd._index.request import COUNT, LIST, NEAREST, NO_FILTER, Answer, Filter, Request, Searcher
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Floats, Indices, Points, as_array, as_points, require_finite
from fastkd._input.columns import require_time_unit
from fastkd._input.table import Table
from fastkd.spatial import _arguments, _boxes, _pairs, _periodic

#: The shortcuts take only the default values of ``eps``, ``workers`` and ``p``. Python has one
#: object for each small integer, so ``is`` tells those from 1.0, True or an array at once.
ZERO, ONE, TWO = 0, 1, 2


class Hits(NamedTuple):
    """Rows within a radius: those of query ``i`` are at ``indptr[i]:indptr[i + 1]``."""

    indptr: Indices
    indices: Indices
    distances: Floats


class BoxHits(NamedTuple):
    """Rows inside boxes: those of box ``i`` are at ``indptr[i]:indptr[i + 1]``."""

    indptr: Indices
    indices: Indices


class PointQueries:
    """The base of a tree. Its methods take the ``searcher``, so that a call reads it only once."""

    _euclidean = EUCLIDEAN  # with the box's period, if any
    _time_unit: str | None = None
    _groups: NamedGroups | None = None
    _nan_policy = "raise"

    @property
    def m(self) -> int:
        """The number of axes."""
        raise NotImplementedError

    def _kernel(self, p: float) -> Kernel:
        if type(p) is int and p == 2:
            return self._euclidean
        kernel, period = minkowski(p), self._euclidean.period
        return kernel if period is None else kernel._replace(period=period)

    @keeping_denormals
    def _nearest(
        self,
        searcher: Searcher,
        x: Any,
        k: Any,
        eps: Any,
        kernel: Kernel,
        bound: Any,
        workers: Any,
        filters: Filters | None = None,
    ) -> tuple[Any, Any]:
        """The result of ``query``."""
        ranks = _arguments.as_ranks(k)
        table, queries, shape = self._queries(x)
        # Every rank beyond the last row is missing alike.
        depth = int(ranks) if ranks.ndim == 0 else min(int(ranks.max()), searcher.n_rows + 1)
        request = Request(
            NEAREST,
            queries,
            depth,
            _arguments.inclusive_radius(bound),
            self._filter(searcher, filters, shape),
            kernel,
            _arguments.as_eps(eps),
            workers=worker_count(workers),
        )
        columns = np.minimum(ranks, depth) - 1 if ranks.ndim else None
        indices, distances, *_ = _search(searcher, table, request, columns)
        if ranks.ndim or depth > 1:
            shape += (indices.shape[1],)
        if not shape:
            return distances.item(), indices[0, 0]
        return distances.reshape(shape), indices.reshape(shape)

    def _hits(
        self,
        searcher: Searcher,
        x: Any,
        r: Any,
        kernel: Kernel,
        workers: Any,
        filters: Filters | None = None,
    ) -> Hits:
        """The result of ``query_within``."""
        answer, _ = self._within(searcher, Request(LIST, kernel=kernel), x, r, workers, filters)
        return Hits(answer.indptr, answer.indices, answer.distances)

    def _ball(
        self,
        searcher: Searcher,
        x: Any,
        r: Any,
        kernel: Kernel,
        workers: Any,
        lengths: bool,
        filters: Filters | None = None,
    ) -> Any:
        """The result of ``query_ball_point``: the lists, or only their ``lengths``."""
        request = Request(COUNT if lengths else LIST, kernel=kernel, by_row=True, distances=False)
        answer, shape = self._within(searcher, request, x, r, workers, filters)
        flat = answer.counts if lengths else _pairs.row_lists(answer, searcher.n_rows)
        return flat.reshape(shape)[()]

    @keeping_denormals
    def _in_boxes(
        self,
        searcher: Searcher,
        lower: Any,
        upper: Any,
        workers: Any,
        filters: Filters | None = None,
    ) -> BoxHits:
        """The result of ``query_box``."""
        corners = self._read(lower, "lower")[1], self._read(upper, "upper")[1]
        request, shape = _boxes.request(*corners, self._euclidean.period, self._nan_policy)
        rule = self._filter(searcher, filters, shape)
        answer = searcher.search(request.replace(filter=rule, workers=worker_count(workers)))
        return BoxHits(answer.indptr, answer.indices)

    @keeping_denormals
    def _within(
        self,
        searcher: Searcher,
        request: Request,
        x: Any,
        r: Any,
        workers: Any,
        filters: Filters | None,
    ) -> tuple[Answer, tuple[int, ...]]:
        table, queries, shape = self._queries(x)
        request = request.replace(
            queries=queries,
            radius=_arguments.radius_of_each(r, shape),
            filter=self._filter(searcher, filters, shape),
            workers=worker_count(workers),
        )
        return _search(searcher, table, request), shape

    def _filter(
        self, searcher: Searcher, filters: Filters | None, shape: tuple[int, ...]
    ) -> Filter:
        return filters.read(searcher.n_rows, self._groups, shape) if filters else NO_FILTER

    def _queries(self, x: Any) -> tuple[Table, Points, tuple[int, ...]]:
        """``x`` as a table, as a matrix of points in the box, and its shape but the last axis."""
        table, points = self._read(x, "x")
        queries = points.reshape(-1, self.m)
        if (period := self._euclidean.period) is not None:
            queries = _periodic.wrap(queries, period)
        return table, queries, points.shape[:-1]

    def _read(self, x: Any, name: str) -> tuple[Table, Any]:
        """The argument called ``name`` as a table, and as an array of points of any shape."""
        table = Table(x, name).require_dense()
        if self._time_unit:
            require_time_unit(table, self._time_unit)
        with table:
            points: Any = table.read()
        if (points.shape[-1] if points.ndim else 1) != (m := self.m):
            raise ValueError(
                f"{name} must consist of vectors of length {m} but has shape {points.shape}"
            )
        return table, points


def as_floats(x: Any) -> Any:
    """Lists and arrays of plain numbers in the form that the shortcuts take; all else as it is."""
    array = as_array(x, "x") if type(x) is list or type(x) is tuple else x
    return (
        as_points(array, "x") if type(array) is np.ndarray and array.dtype.kind in "biuf" else array
    )


def _search(
    searcher: Searcher, table: Table, request: Request, columns: Indices | None = None
) -> Answer:
    """The answer, or only those ``columns`` of it."""
    try:
        if columns is None:
            return searcher.search(request)
        return _columns_of(searcher, request, columns)
    except _core.NotFiniteError:
        with table:
            require_finite(request.queries, "x")
        raise


def _columns_of(searcher: Searcher, request: Request, columns: Indices) -> Answer:
    """Some ranks of a k-nearest answer, without ever holding all the others."""
    shape = (len(request.queries), len(columns))
    kept = Answer(np.empty(shape, np.intp), np.empty(shape))

    def keep(rows: slice, answer: Answer) -> None:
        kept.indices[rows] = answer.indices.take(columns, axis=1)
        kept.distances[rows] = answer.distances.take(columns, axis=1)

    if len(request.queries):
        queries = Table(request.queries)
        search_in_chunks(searcher, queries, request, keep, extra_bytes=48 * request.k)
    return kept
