"""Leaving out the rows that are never a neighbour."""

import numpy as np

from fastkd._index.request import Answer, Request, Searcher
from fastkd._input.arrays import Bools, Indices


class Subset:
    """A searcher over all the rows, made of one that holds only the ``kept`` ones.

    Filtering the others out would make a search among them visit them all. The kept rows stay in
    order, so ties fall as they would have. Give a flag for each row, or the ascending numbers of
    those kept and ``n_rows``.
    """

    def __init__(
        self, searcher: Searcher, kept: Bools | Indices, n_rows: int | None = None
    ) -> None:
        self.n_rows = len(kept) if n_rows is None else n_rows
        self._searcher = searcher
        # The last entry renumbers the padding.
        self._numbers = np.append(np.flatnonzero(kept) if n_rows is None else kept, self.n_rows)
        self._rows = self._numbers[:-1]

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        inner = request.replace(filter=request.filter.for_rows(self._rows))
        answer = self._searcher.search(inner)
        if answer.indices is not None:
            # NumPy works in place without a buffer only in a mode that cannot fail.
            self._numbers.take(answer.indices, out=answer.indices, mode="clip")
        return answer


class Masked:
    """A searcher that holds all the rows, but filters out the ``hidden`` ones."""

    def __init__(self, searcher: Searcher, hidden: Bools) -> None:
        self.n_rows = searcher.n_rows
        self._searcher, self._hidden = searcher, hidden

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        return self._searcher.search(request.replace(filter=request.filter.hiding(self._hidden)))
