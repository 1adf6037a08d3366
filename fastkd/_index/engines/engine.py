"""What all engines share: allocating an answer, and having C fill it on several threads."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from fastkd import _core
from fastkd._core import NotFiniteError, RowError
from fastkd._index import threads
from fastkd._index.batches import at_rows
from fastkd._index.engines.narrowing import search_narrowed
from fastkd._index.images import sample_numbers
from fastkd._index.kernels import Kernel
from fastkd._index.repeats import number_distinct, seem_to_repeat
from fastkd._index.request import COUNT, NEAREST, NO_FILTER, Answer, Request, offsets, picked
from fastkd._input.arrays import Indices, Points

# A tree orders each window of queries by locality. That keeps the tree in the cache, but scatters
# the window's reads and writes, so a window is best a few times as large as the tree. Then its
# queries are also dense enough to share their leaves.
_SMALLEST_WINDOW, _LARGEST_WINDOW = 1 << 15, 1 << 19
_WINDOW_NEIGHBOURS = 1 << 23
_TYPICAL_HITS = 16
# With fewer queries than this, or a shorter search, looking for repeated queries does not pay.
_FEWEST_REPEATING, _REPEATS_NANOSECONDS = 128, 200_000

# A draft (csrc/fastkd.h) holds lists whose lengths are not known beforehand. It saves a search that
# only counts, but each row found must then be copied to its place. So it pays for lists of up to
# 128 rows, and for longer ones while the copying takes less time than that search.
_COPY_NANOSECONDS, _LONGEST_DRAFT = 4, 128
# A draft may always have this many places. A larger one is sized by counting a sample's lists.
_FREE_DRAFT, _SAMPLED_LISTS = 1 << 20, 256

Subsets: TypeAlias = Callable[[Indices], "Engine"]


class Engine(ABC):
    """A searcher over a structure that C code reads. Subclasses say how to find candidates.

    NaN or infinity raises a bare ``NotFiniteError``, for the caller to explain in the user's terms.
    """

    n_rows: int
    #: Whether it skips the regions that a filter hides, and whether each group has its own regions.
    prunes = keeps_groups_apart = False
    #: A search that may find only one row in n takes about n times as long, up to this factor.
    most_waste = 8
    #: Whether repeated queries are set aside before its C code sees them. Their rows must be dense.
    skips_repeats = False
    #: Searching fewer rows than this takes no less time.
    rows_at_once = 32

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        if request.filter is not NO_FILTER:
            return self.search_narrowing(request)
        if request.queries.shape[0] >= _FEWEST_REPEATING and self._may_repeat(request):
            first_rows, numbers = number_distinct(request.queries)
            return picked(at_rows(first_rows, self._search_all, request.only(first_rows)), numbers)
        return self._search_all(request)

    def _may_repeat(self, request: Request) -> bool:
        """Whether it pays to answer each distinct query once, and to copy those answers."""
        return (
            self.skips_repeats
            and not isinstance(request.radius, np.ndarray)
            and self.batch_time(request) > _REPEATS_NANOSECONDS
            and seem_to_repeat(request.queries)
        )

    def search_narrowing(self, request: Request) -> Answer:
        """``search``, for a request that a subclass has already prepared."""
        narrowed = request.filter.hides_rows and search_narrowed(self, request)
        return narrowed or self._search_all(request)

    def subsets(self, workers: int) -> Subsets:
        """What makes an engine of some ascending rows, for the requests of ``search_narrowing``.

        Any pass over all the rows happens here, so that many subsets can share it.
        """
        raise NotImplementedError

    def subset_time(self, n_rows: int) -> float:
        """Roughly the nanoseconds that a first subset takes, or infinity if there is none."""
        return math.inf

    def is_slowed_by_hidden(self, request: Request, n_hidden: int, nanoseconds: float) -> bool:
        """Whether the place of the hidden rows, and not their share, makes it take so long."""
        return False

    def batch_time(self, request: Request) -> float:
        """Roughly the nanoseconds that the request would take without its filter."""
        n_queries: int = request.queries.shape[0]
        return n_queries * self._query_cost()

    def _search_all(self, request: Request) -> Answer:
        n_queries = request.queries.shape[0]
        if request.goal == NEAREST:
            return self._fill(request, new_answer(request, (n_queries, request.k)))
        if request.goal == COUNT:
            return self._fill(request, Answer(counts=np.empty(n_queries, np.intp)))
        if request.counts is None and (room := self._room_to_draft(request)):
            return self._list_from_draft(request, room)
        # Counting first sizes the result exactly, and one too large fails before listing.
        indptr = offsets(self._counts(request) if request.counts is None else request.counts)
        return self._fill(request, new_answer(request, indptr[-1], indptr))

    def _room_to_draft(self, request: Request) -> int:
        """The places that each query should get in a draft, or 0 if counting first is quicker."""
        n_queries, cost = request.queries.shape[0], self._query_cost()
        longest = int(min(self.n_rows, max(cost / _COPY_NANOSECONDS, _LONGEST_DRAFT)))
        if n_queries * longest <= _FREE_DRAFT:
            return longest
        sample = sample_numbers(n_queries, min(_SAMPLED_LISTS, n_queries // 16 + 1))
        # After an error, the plain search says which of all the queries is at fault.
        with suppress(RowError, NotFiniteError):
            hits = self._counts(request.only(sample)).mean()
            if hits <= longest:
                return max(int(1.25 * hits) + 2, _FREE_DRAFT // n_queries)
        return 0

    def _list_from_draft(self, request: Request, room: int) -> Answer:
        """List and count in one search. Only the queries whose lists did not fit need another."""
        n_queries = request.queries.shape[0]
        starts, counts = np.empty(n_queries, np.intp), np.empty(n_queries, np.intp)
        rows, distances, keys = new_answer(request, n_queries * room, dtype=np.int32)[:3]
        self._fill(request, Answer(rows, distances, keys, None, counts), starts)
        indptr = offsets(counts)

        def in_order(draft: Any) -> Any:
            return None if draft is None else _core.in_order(draft, starts, indptr, threads.poll)

        # Each array is freed once it is copied, the narrow rows last, which keeps the peak low.
        keys = in_order(keys)
        distances = in_order(distances)
        rows = in_order(rows)
        answer = Answer(rows, distances, keys, indptr)
        # The second search writes the missing lists into the gaps that were left for them.
        if len(rest := (starts < 0).nonzero()[0]):
            gaps = answer._replace(indptr=np.append(indptr[rest], indptr[-1]), counts=counts[rest])
            at_rows(rest, self._fill, request.only(rest), gaps)
        return answer

    def _counts(self, request: Request) -> Any:
        return Engine._search_all(self, request.replace(goal=COUNT)).counts

    def _fill(self, request: Request, answer: Answer, starts: Indices | None = None) -> Answer:
        k = request.k if request.goal == NEAREST else _TYPICAL_HITS
        self._answer(_core.Question(request, answer, starts), request.queries, request.workers, k)
        return answer

    @abstractmethod
    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        """Answer ``question`` for ``queries[start:stop]``."""

    @abstractmethod
    def _query_cost(self) -> float:
        """Roughly the nanoseconds that one neighbour takes, so that small jobs start no thread."""

    def _answer(self, question: _core.Question, queries: Any, workers: int, k: int) -> None:
        n_queries = queries.shape[0]
        if n_queries <= 1 or (workers == 1 and n_queries * k <= _SMALLEST_WINDOW):
            self._search(question, queries, 0, n_queries, threads.poll)
            return
        workers = threads.worth_starting(workers, n_queries * k * self._query_cost())
        window = min(max(4 * self.n_rows, _SMALLEST_WINDOW), _LARGEST_WINDOW)
        threads.run(
            lambda rows, poll: self._search(question, queries, rows.start, rows.stop, poll),
            threads.even_ranges(n_queries, min(window, _WINDOW_NEIGHBOURS // k), workers),
            workers,
        )


def new_answer(
    request: Request, shape: Any, indptr: Indices | None = None, dtype: Any = np.intp
) -> Answer:
    """Room for the rows that a request finds, and for whatever it wants to know of each."""
    return Answer(
        np.empty(shape, dtype),
        np.empty(shape) if request.distances else None,
        np.empty(shape) if request.sort_keys else None,
        indptr,
    )


def trial_question(
    queries: Points, k: int, kernel: Kernel, radius: float = np.inf
) -> _core.Question:
    """A question whose answer is thrown away, for measuring the work that it takes."""
    answer = Answer(np.empty((len(queries), k), np.intp))
    return _core.Question(Request(NEAREST, queries, k, radius, kernel=kernel), answer)
