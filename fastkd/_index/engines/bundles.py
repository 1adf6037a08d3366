"""Searching within groups, on an engine that cannot skip the rows of the others.

A *bundle* is one large group or several small ones, and has an engine of its own. A query then
takes time in proportion to its group's size, and not to all the rows.
"""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from fastkd._index.batches import at_rows
from fastkd._index.groups import Groups
from fastkd._index.request import Answer, Request, concatenate, offsets, reordered
from fastkd._index.searchers.subset import Subset
from fastkd._input.arrays import Array, Indices

if TYPE_CHECKING:
    from fastkd._index.engines.engine import Engine


class Bundles:
    """Answers the requests with ``in_group`` that come to ``engine.search_narrowing``.

    A group is large if it has ``engine.rows_at_once`` rows. A bundle of small groups has under
    twice that many, so it is not divided again, and its engine filters the other groups out.
    """

    def __init__(self, engine: Engine, groups: Groups, workers: int) -> None:
        self.n_rows, large = engine.n_rows, engine.rows_at_once
        present, sizes = groups.counted
        # Lay the groups end to end, and cut that into stretches of `large` rows. The small groups
        # that start in one stretch share a bundle.
        stretch = offsets(sizes)[:-1] // large
        begins = (sizes[1:] >= large) | (stretch[1:] > stretch[:-1])
        numbers = np.append(0, begins.cumsum())
        # The groups with no rows share one more bundle. An engine cannot always be empty, so that
        # has one row, which the filter hides. The last entry stands for all the unknown groups.
        self._of_group = np.full(int(present[-1]) + 2, numbers[-1] + 1)
        self._of_group[present] = numbers
        self._is_mixed = [*(np.bincount(numbers) > 1).tolist(), True]
        order, ends = _sorted_runs(self._of_group[groups.numbers])
        rows = [*(order[start:end] for start, end in pairwise(ends)), order[:1]]
        subset = engine.subsets(workers)
        self._searchers = [Subset(subset(some), some, self.n_rows) for some in rows]

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        wanted, last = request.filter.in_group, len(self._of_group) - 1
        assert wanted is not None
        if not (isinstance(wanted, np.ndarray) and len(wanted)):
            is_known = isinstance(wanted, int) and 0 <= wanted < last
            return self._search_in(int(self._of_group[wanted if is_known else last]), request)
        # Read as unsigned, NO_GROUP is huge, and so is clipped to the last entry too.
        numbers = self._of_group.take(wanted.view(np.uint32), mode="clip")
        order, ends = _sorted_runs(numbers)
        answers = []
        for start, end in pairwise(ends):
            some = order[start:end]
            answers.append(at_rows(some, self._search_in, numbers[some[0]], request.only(some)))
        return reordered(concatenate(answers), order)

    def _search_in(self, number: int, request: Request) -> Answer:
        if not self._is_mixed[number]:
            request = request.replace(filter=request.filter.without_in_group())
        return self._searchers[number].search(request)


def _sorted_runs(numbers: Array) -> tuple[Indices, list[int]]:
    """The stable order of ``numbers``, and the ends of its runs of equal ones, from 0."""
    # NumPy sorts small types in linear time.
    order = numbers.astype(np.min_scalar_type(numbers.max())).argsort(kind="stable")
    ordered = numbers[order]
    return order, [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(order)]
