"""An index to which rows have been added, or from which some have been removed."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastkd._core import ForestCore, Part
from fastkd._index import layouts
from fastkd._index.engines.scan import Scan
from fastkd._index.forest import Contents, Forest, restore_ids
from fastkd._index.index import Index, state_of
from fastkd._index.metrics.metric import Metric
from fastkd._index.request import Searcher
from fastkd._input.arrays import Bools, require_finite
from fastkd._input.mixed import drop_unused_categories
from fastkd._input.sparse import SparseRows
from fastkd._input.table import Rows, Table

_SMALL_SHARE = 16


class UpdatedIndex(Forest):
    """A forest of indexes under one metric, which stands in for an ``Index``.

    A row's id is its number, so ``n_rows`` counts the removed rows too.
    """

    # Each part costs a search as much Python as building an index of about so many rows does.
    _smallest = 512
    #: No single engine holds all the rows.
    engine = None

    def __init__(self, core: ForestCore, metric: Metric, algorithm: str, n_hidden: int) -> None:
        super().__init__(core)
        self.metric, self.algorithm, self.is_sparse = (
            metric,
            algorithm,
            core.parts[0].content.is_sparse,
        )
        self.n_visible = core.n_live - n_hidden
        self.bare_tree = core if all(part.tree for part in core.parts) else None

    @classmethod
    def of(cls, index: "Index | UpdatedIndex") -> "UpdatedIndex":
        """``index`` as a forest."""
        if isinstance(index, UpdatedIndex):
            return index
        return cls._around(index, np.arange(index.n_rows), index.n_rows)

    @classmethod
    def _around(cls, index: Index, ids: Any, n_rows: int) -> "UpdatedIndex":
        if index.metric.name == "precomputed":
            raise ValueError(
                "With metric='precomputed' the rows cannot change; fit on the new matrix"
            )
        core = ForestCore((_part(index, ids),), n_rows, index.metric.n_columns)
        return cls(core, index.metric, index.algorithm, index.n_rows - index.n_visible)

    @property
    def n_removed(self) -> int:
        """How many of the rows have been removed."""
        return self.n_rows - self.core.n_live

    @cached_property
    def hidden(self) -> Bools | None:
        """True for each row that is never a neighbour, removed or not; None if there is none."""
        if self.n_visible == self.n_rows:
            return None
        hidden = np.ones(self.n_rows, bool)
        hidden[self.ids()] = False
        for part in self.core.parts:
            if part.content.hidden is not None:
                hidden[part.ids] |= part.content.hidden
        return hidden

    def rows(self) -> Rows:
        """As for an ``Index``."""
        return Table(self.stored_rows()).read()

    def stored_rows(self) -> Rows:
        """As for an ``Index``, unless a row has been removed."""
        if self.n_removed:
            raise ValueError(
                "The training rows are not available after remove, which forgets their data. "
                "Pass the rows themselves as X."
            )
        return self.contents().rows

    def under(self, metric: Metric) -> Self:
        """This index with a ``metric`` that differs from its own only by more categories."""
        return type(self)(self.core, metric, self.algorithm, self.core.n_live - self.n_visible)

    def adding(self, rows: Rows, hidden: Bools | None = None, workers: int = 1) -> Self:
        """This index with more rows, which may be dense or sparse whichever its own are."""
        if isinstance(rows, SparseRows):
            rows = rows if self.is_sparse else rows.to_dense()
        elif self.is_sparse:
            require_finite(rows, "X")
            rows = SparseRows.from_dense(rows)
        n_hidden = 0 if hidden is None else int(np.count_nonzero(hidden))
        return self._changed(self.added(rows, hidden, workers), n_hidden)

    def removing(self, ids: Any, workers: int = 1) -> Self:
        """This index without some rows, as for ``removed``."""
        located = zip(self.core.parts, self.core.locate(ids))
        flags = [part.content.hidden[rows] for part, rows in located if _has_hidden(part)]
        return self._changed(self.removed(ids, workers), -sum(map(np.count_nonzero, flags)))

    def state(self) -> dict[str, Any]:
        """That of an ``Index`` of the live rows, and their numbers if any row has been removed."""
        rows, ids, hidden = contents = self.contents()
        numbers = {"ids": ids, "n_rows": self.n_rows} if self.n_removed else {}
        layout = layouts.entry(lambda: self.whole(contents).content.layout())
        metric = self.metric
        if self.n_removed and metric.has_categories:
            metric = metric.with_encoding(drop_unused_categories(rows, metric.arrays))
        return state_of(rows, metric, self.algorithm, hidden) | numbers | layout

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Index | UpdatedIndex":
        """The index that its own or an ``Index``'s ``state`` describes."""
        index = Index.from_state(state)
        if "ids" not in state:
            return index
        n_rows = state["n_rows"]
        return cls._around(index, restore_ids(state["ids"], index.n_rows, n_rows), n_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return UpdatedIndex.from_state, (self.state(),)

    def _changed(self, core: ForestCore, more_hidden: Any) -> Self:
        return type(self)(
            core, self.metric, self.algorithm, self.core.n_live - self.n_visible + int(more_hidden)
        )

    def _build(self, contents: Contents, workers: int) -> Part:
        rows, ids, hidden = contents
        hidden = hidden if hidden is not None and hidden.any() else None
        # Where a scan beat a tree on many rows, it need not be tried against one on a few.
        oldest: Index = self.core.parts[0].content
        is_small_scan = isinstance(oldest.engine, Scan) and len(ids) * _SMALL_SHARE < oldest.n_rows
        algorithm = "brute" if is_small_scan else self.algorithm
        return _part(Index(rows, self.metric, algorithm, hidden, workers, owned=True), ids)

    def _stored(self, part: Part) -> Contents:
        assert part.ids is not None
        return Contents(part.content.stored_rows(), part.ids, part.content.hidden)

    def _searcher(self, part: Part) -> Searcher:
        index: Index = part.content
        return index


def _part(index: Index, ids: Any) -> Part:
    # Groups remember what they know of a part by its array of ids, so that is always kept.
    return Part(index, index.bare_tree, index.n_rows, ids, True)


def _has_hidden(part: Part) -> bool:
    return part.content.hidden is not None
