"""The questions that every index answers, whatever its structure."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from fastkd import _core
from fastkd._index import threads
from fastkd._input.arrays import Bools, Floats, Indices, Points, require_finite


class Kernel(NamedTuple):
    """A distance that the C code computes. ``csrc/fastkd.h`` describes the fields."""

    norm: int
    p: float = 2.0
    squared: bool = False
    period: Floats | None = None
    forms: Floats | None = None


EUCLIDEAN = Kernel(_core.L2)
SQUARED_EUCLIDEAN = Kernel(_core.L2, squared=True)
MANHATTAN = Kernel(_core.L1, 1.0)
CHEBYSHEV = Kernel(_core.LINF, math.inf)
HAMMING = Kernel(_core.HAMMING)

_NAMED_POWERS = {1.0: MANHATTAN, 2.0: EUCLIDEAN, math.inf: CHEBYSHEV}


def minkowski(p: float) -> Kernel:
    """The kernel of the ``p``-norm."""
    if not p >= 1:
        raise ValueError(f"p must be at least 1, got {p!r}")
    return _NAMED_POWERS.get(float(p)) or Kernel(_core.LP, float(p))


def quadratic(forms: Floats) -> Kernel:
    """A kernel with its own quadratic form for each query, which only a tree answers.

    ``forms[i, 0]`` holds non-negative axis weights ``w`` and ``forms[i, 1:]`` directions ``a``.
    At offset ``v`` from query ``i`` the distance is ``sum(w * v**2) + sum((a @ v)**2)``.
    """
    return Kernel(_core.QUADRATIC, forms=np.ascontiguousarray(forms, dtype=np.float64))


class Hits(NamedTuple):
    """Rows within a radius: those of query ``i`` are at ``indptr[i]:indptr[i + 1]``."""

    indptr: Indices
    indices: Indices
    distances: Floats


class Exclusion(NamedTuple):
    """Rows that are no query's neighbour, or not a certain query's."""

    hidden: Bools | None = None
    own_rows: Indices | None = None


NO_EXCLUSION = Exclusion()
_NO_DISTANCES = np.empty(0)

# A tree orders each window of queries by locality. That keeps the tree in the cache, but scatters
# the window's reads and writes, so a window is best about as large as the tree.
_SMALLEST_WINDOW, _LARGEST_WINDOW = 1 << 15, 1 << 19
_WINDOW_NEIGHBOURS = 1 << 23
_TYPICAL_HITS = 16


def require_row_limit(n_rows: int) -> None:
    """Refuse more rows than an engine can number."""
    if n_rows > _core.MAX_ROWS:
        raise ValueError(f"an index holds at most {_core.MAX_ROWS:,} rows, got {n_rows:,}")


class Engine(ABC):
    """An immutable set of points. Subclasses decide how to find candidates for a question.

    Queries are what ``arrays.as_points`` returns, and ``workers`` is a positive thread count.
    Where ``distances`` is false, an empty array stands in for them.
    """

    n_rows: int
    n_columns: int

    @abstractmethod
    def points(self) -> Points:
        """The points in their original order, which the caller must not change."""

    @abstractmethod
    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        """Answer ``question`` for ``queries[start:stop]``."""

    @abstractmethod
    def _query_cost(self) -> float:
        """Roughly the nanoseconds that one neighbour takes, so that small jobs start no thread."""

    def nearest(
        self,
        queries: Points,
        k: int,
        kernel: Kernel = EUCLIDEAN,
        workers: int = 1,
        exclusion: Exclusion = NO_EXCLUSION,
        *,
        radius: float = math.inf,
        eps: float = 0.0,
        distances: bool = True,
        sort_keys: Floats | None = None,
    ) -> tuple[Floats, Indices]:
        """Each query's ``k`` nearest rows within ``radius``, padded with ``(inf, n_rows)``.

        ``sort_keys``, if given, is filled with numbers that order the neighbours as the search
        did, before any root, and that compare between engines.
        """
        shape = (queries.shape[0], k)
        indices = np.empty(shape, np.intp)
        found = np.empty(shape) if distances else None
        question = _core.ask_nearest(kernel, exclusion, radius, eps, indices, found, sort_keys)
        self._answer(question, queries, workers, k)
        return _NO_DISTANCES if found is None else found, indices

    def count(
        self,
        queries: Points,
        radius: float | Floats,
        kernel: Kernel = EUCLIDEAN,
        workers: int = 1,
        exclusion: Exclusion = NO_EXCLUSION,
    ) -> Indices:
        """The number of rows within ``radius``: one, or one a query."""
        counts = np.empty(queries.shape[0], np.intp)
        question = _core.ask_count(kernel, exclusion, np.asarray(radius, np.float64, "C"), counts)
        self._answer(question, queries, workers, _TYPICAL_HITS)
        return counts

    def within(
        self,
        queries: Points,
        radius: float | Floats,
        kernel: Kernel = EUCLIDEAN,
        workers: int = 1,
        exclusion: Exclusion = NO_EXCLUSION,
        *,
        by_row: bool = False,
        distances: bool = True,
    ) -> Hits:
        """The rows within ``radius`` (one, or one a query), nearest first or ``by_row``."""
        radii = np.asarray(radius, np.float64, "C")
        # Counting first sizes the result exactly, and one too large fails before it is listed.
        counts = self.count(queries, radii, kernel, workers, exclusion)
        indptr = np.zeros(queries.shape[0] + 1, np.intp)
        counts.cumsum(out=indptr[1:])
        del counts
        indices = np.empty(indptr[-1], np.intp)
        found = np.empty(indptr[-1]) if distances else None
        question = _core.ask_list(kernel, exclusion, radii, indptr, by_row, indices, found)
        self._answer(question, queries, workers, _TYPICAL_HITS)
        return Hits(indptr, indices, _NO_DISTANCES if found is None else found)

    def _answer(self, question: _core.Question, queries: Any, workers: int, k: int = 1) -> None:
        n_queries = queries.shape[0]
        try:
            if n_queries <= 1 or (workers == 1 and n_queries * k <= _SMALLEST_WINDOW):
                self._search(question, queries, 0, n_queries, threads.poll)
                return
            workers = threads.worth_starting(workers, n_queries * k * self._query_cost())
            window = min(max(self.n_rows, _SMALLEST_WINDOW), _LARGEST_WINDOW)
            threads.run(
                lambda rows, poll: self._search(question, queries, rows.start, rows.stop, poll),
                threads.even_ranges(n_queries, min(window, _WINDOW_NEIGHBOURS // k), workers),
                workers,
            )
        except _core.NotFiniteError:
            require_finite(queries, "x")
            raise
