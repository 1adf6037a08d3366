"""The searcher protocol: a request goes in, and an answer comes out.

Engines answer a request by themselves. Every other searcher wraps some, and changes the request
on its way in or the answer on its way out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastkd._core import COUNT, LIST, NEAREST
from fastkd._index.groups import Groups
from fastkd._index.kernels import EUCLIDEAN, Kernel
from fastkd._input.arrays import Array, Bools, Floats, Indices

__all__ = ["COUNT", "LIST", "NEAREST", "NO_FILTER", "Answer", "Filter", "Request", "Searcher"]


class Filter(NamedTuple):
    """Which rows a query may not find."""

    #: Non-zero for each row that no query finds.
    hidden: Array | None = None
    #: For each query, one more row that it does not find. A number that no row has means none.
    own_rows: Indices | None = None
    #: The group of each row. Give it only with one of the next two.
    groups: Groups | None = None
    #: The only group that is found, and a group that is not: one number, or an int32 a query.
    in_group: int | Array | None = None
    not_in_group: int | Array | None = None
    #: A tree fills this in from ``groups``.
    tree_groups: tuple[Array, Array] | None = None

    @property
    def hides_rows(self) -> bool:
        """Whether it may leave a query with few rows, or none. Own rows do not count."""
        return self.hidden is not None or self.groups is not None

    def for_queries(self, queries: slice | Indices) -> "Filter":
        """The filter of some of the queries."""
        if self.own_rows is None and self.groups is None:
            return self
        return self._replace(
            own_rows=_of_queries(self.own_rows, queries),
            in_group=_of_queries(self.in_group, queries),
            not_in_group=_of_queries(self.not_in_group, queries),
        )

    def for_rows(self, rows: Indices) -> "Filter":
        """The filter for a searcher that holds only these ascending rows, numbered from 0.

        Pass the same array each time, so that what is known about their groups is kept.
        """
        if self is NO_FILTER:
            return self
        hidden, own_rows, groups = self[:3]
        if own_rows is not None and len(rows):
            places = rows.searchsorted(own_rows)
            own_rows = np.where(rows.take(places, mode="clip") == own_rows, places, -1)
        return self._replace(
            hidden=None if hidden is None else hidden[rows],
            own_rows=own_rows,
            groups=None if groups is None else groups.for_rows(rows),
        )

    def without_in_group(self) -> "Filter":
        """This filter, for rows that are all in the wanted group."""
        groups = None if self.not_in_group is None else self.groups
        if self.hidden is None and self.own_rows is None and groups is None:
            return NO_FILTER
        return self._replace(groups=groups, in_group=None)

    def hiding(self, hidden: Bools) -> "Filter":
        """This filter, with more rows hidden."""
        both = hidden if self.hidden is None else np.logical_or(hidden, self.hidden)
        return self._replace(hidden=both)


NO_FILTER = Filter()


def _of_queries(values: Any, queries: slice | Indices) -> Any:
    """The part of an array that has a value for each query. Anything else holds for all."""
    return values[queries] if isinstance(values, np.ndarray) else values


@dataclass(eq=False)
class Request:
    """What to find for each of some queries. Treat it as immutable, and use ``replace``."""

    #: ``NEAREST`` for the first ``k`` rows within the radius, ``LIST`` for all, or their ``COUNT``.
    goal: int
    #: A matrix or ``SparseRows``, with a row for each query. The batch loop fills this in.
    queries: Any = None
    k: int = 1
    #: Inclusive: one number, or one for each query. Nothing is within a negative radius.
    radius: float | Floats = math.inf
    filter: Filter = NO_FILTER
    #: An ``Index`` fills this in from its metric.
    kernel: Kernel = EUCLIDEAN
    #: For ``NEAREST``, the relative error that is allowed.
    eps: float = 0.0
    #: For ``NEAREST``, whether a sparse graph of given distances may leave a query short of rows.
    may_pad: bool = False
    #: For ``LIST``, whether to order by row number and not by distance.
    by_row: bool = False
    #: For ``LIST``, the answer to ``COUNT`` if that is known, which saves a search.
    counts: Indices | None = None
    #: Whether the answer must have these fields.
    distances: bool = True
    sort_keys: bool = False
    workers: int = 1

    def replace(self, **changes: Any) -> "Request":
        """A copy with other values in some fields, made several times as fast as by dataclasses."""
        request = object.__new__(Request)
        request.__dict__ = self.__dict__ | changes
        return request

    def only(self, which: Indices) -> "Request":
        """The request for the queries that have these numbers."""
        return self.part(which, self.queries[which], self.workers)

    def part(self, which: slice | Indices, queries: Any, workers: int) -> "Request":
        """The request for some ``queries``, given ``which`` of them all they are."""
        kernel = self.kernel
        return self.replace(
            queries=queries,
            kernel=kernel if kernel.forms is None else kernel._replace(forms=kernel.forms[which]),
            workers=workers,
            radius=_of_queries(self.radius, which),
            filter=self.filter.for_queries(which),
            counts=_of_queries(self.counts, which),
        )


class Answer(NamedTuple):
    """The rows found, ordered by distance and then by number. A field not asked for may be None.

    For ``NEAREST`` the arrays have shape (n_queries, k), and are padded with infinite distances
    and with the number of rows. For ``LIST`` they are flat. ``COUNT`` gives only ``counts``.
    """

    indices: Any = None
    distances: Any = None
    #: Numbers that order the rows as the search did, before any root. Different sums can share a
    #: root, so only these can merge the answers of two searchers.
    sort_keys: Any = None
    #: For ``LIST``: query ``i``'s rows are at ``indptr[i]:indptr[i + 1]``.
    indptr: Any = None
    counts: Any = None


class FarRowError(ValueError):
    """A neighbour's image was clipped. Its arguments are the metric's name and the row's number."""

    def __str__(self) -> str:
        return "The {} distance to training row {} overflows float64".format(*self.args)


class Searcher(Protocol):
    """Anything that finds neighbours among a fixed set of rows. Threads may share one."""

    @property
    def n_rows(self) -> int:
        """How many rows it numbers, which is also the index that pads an answer."""

    def search(self, request: Request) -> Answer:
        """The answer, in new arrays that the caller may change.

        A ``RowError`` numbers a query by its place in the request.
        """


def concatenate(answers: Sequence[Answer]) -> Answer:
    """The answers to consecutive parts of one request, as the answer to the whole."""
    if len(answers) == 1:
        return answers[0]
    joined = {
        name: np.concatenate(parts)
        for name, parts in zip(Answer._fields, zip(*answers))
        if name != "indptr" and all(part is not None for part in parts)
    }
    if answers[0].indptr is not None:
        joined["indptr"] = offsets(np.concatenate([np.diff(part.indptr) for part in answers]))
    return Answer(**joined)


def reordered(answer: Answer, queries: Indices) -> Answer:
    """The answer in order of query, given which of the ``queries`` each of its entries is for."""
    order = np.empty_like(queries)
    order[queries] = np.arange(len(queries))
    return picked(answer, order)


def picked(answer: Answer, order: Array) -> Answer:
    """The answers to the queries that ``order`` numbers, in that order, repeats included."""
    indptr = None
    if answer.indptr is not None:
        counts = np.diff(answer.indptr)[order]
        indptr = offsets(counts)
        order = np.repeat(answer.indptr[order] - indptr[:-1], counts) + np.arange(indptr[-1])

    def ordered(values: Array | None) -> Array | None:
        return None if values is None else values.take(order, axis=0)

    return Answer(*map(ordered, answer._replace(indptr=None)))._replace(indptr=indptr)


def offsets(counts: Indices) -> Indices:
    """The ``indptr`` of lists that have these lengths."""
    indptr = np.zeros(len(counts) + 1, np.intp)
    counts.cumsum(out=indptr[1:])
    return indptr
