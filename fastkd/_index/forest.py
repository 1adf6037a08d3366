"""Adding and removing rows, with searchers that never change.

A forest is a sequence of immutable parts, from old and large to new and small. Each row has an id,
and the ids ascend through the parts, so merging the parts' answers breaks ties as one index would.

New rows become a new part, together with the newest parts that are not much larger (Bentley and
Saxe's logarithmic method). So there are O(log n) parts, and a row is built into O(log n) of them. A
removed row is filtered out until half of its part is gone, and then the part is built again.

An update returns a new forest that shares the unchanged parts. A search therefore needs no lock,
and an update that fails has changed nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastkd._core import (
    MAX_ROWS,
    SMALLEST_TREE,
    DistanceOverflowError,
    ForestCore,
    Part,
    TreeCore,
    merge_into,
)
from fastkd._index.batches import from_row
from fastkd._index.engines.tree import Tree
from fastkd._index.request import COUNT, NEAREST, NO_FILTER, Answer, FarRowError, Request, Searcher
from fastkd._input.arrays import Bools, Floats, Indices
from fastkd._input.sparse import SparseRows
from fastkd._input.table import Rows

_MOST_KEPT_VALUES = 1 << 21
# Two fixed costs in Python, each as the number of queries that would take as long: that of a search
# of several parts, and that of building one part of them all.
_QUERIES_A_CALL, _FEWEST_PAYING = 64, 1024


class Contents(NamedTuple):
    """Some rows, their ascending ids, and which of them are kept but are never a neighbour."""

    rows: Rows
    ids: Indices
    hidden: Bools | None = None

    @staticmethod
    def joined(pieces: "Sequence[Contents]") -> "Contents":
        """The pieces in one, whose arrays are new."""
        # An empty piece must not widen the dtype.
        pieces = [piece for piece in pieces if len(piece.ids)] or pieces
        rows: Any = [piece.rows for piece in pieces]
        hidden = None
        if any(piece.hidden is not None and piece.hidden.any() for piece in pieces):
            hidden = np.concatenate(
                [np.zeros(len(ids), bool) if flags is None else flags for _, ids, flags in pieces]
            )
        return Contents(_stacked(rows), np.concatenate([piece.ids for piece in pieces]), hidden)


def _stacked(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], SparseRows):
        return SparseRows.stacked(pieces)
    # NumPy joins signed and unsigned bytes as int16, which no engine stores.
    dtype = np.result_type(*pieces)
    return np.concatenate(pieces, dtype=np.float16 if dtype == np.int16 else dtype)


class Forest(ABC):
    """A searcher whose rows are numbered by their ids. It has at least one part, if an empty one.

    Subclasses say what a part is made of.
    """

    #: A part with fewer rows joins the next ones that are added.
    _smallest: ClassVar[int]

    def __init__(self, core: ForestCore) -> None:
        self.core, self.n_rows, self._demand = core, core.n_rows, 0

    @abstractmethod
    def _build(self, contents: Contents, workers: int) -> Part:
        """A part, which may keep the arrays of the ``contents``."""

    @abstractmethod
    def _stored(self, part: Part) -> Contents:
        """What a part was built of."""

    @abstractmethod
    def _searcher(self, part: Part) -> Searcher:
        """What searches a part, in its own row numbers."""

    def added(self, rows: Rows, hidden: Bools | None = None, workers: int = 1) -> ForestCore:
        """The parts with more rows, which take the next ids."""
        core, count = self.core, rows.shape[0]
        if core.n_live + count > MAX_ROWS:
            raise ValueError(f"An index holds up to {MAX_ROWS} rows, not {core.n_live + count}")
        if not count:
            return core
        n_kept = core.n_kept(count, self._smallest)
        new = Contents(rows, np.arange(core.n_rows, core.n_rows + count), hidden)
        merged = Contents.joined([*map(self._live, core.parts[n_kept:]), new])
        # Only a new row can be at fault, and the caller numbers those from 0.
        part = from_row(count - len(merged.ids), self._build, merged, workers)
        return ForestCore((*core.parts[:n_kept], part), core.n_rows + count, core.dims)

    def removed(self, ids: Indices, workers: int = 1) -> ForestCore:
        """The parts without some distinct, ascending ids. An unknown one is a ``KeyError``."""
        parts = self.core.parts_without(ids)
        parts = [
            part if 2 * part.n_live >= part.n_rows else self._build(self._live(part), workers)
            for part in [part for part in parts if part.n_live] or parts[:1]
        ]
        return ForestCore(tuple(parts), self.n_rows, self.core.dims)

    def ids(self) -> Indices:
        """The ids of the live rows."""
        return np.concatenate([ids_of(part)[_live_rows(part)] for part in self.core.parts])

    def contents(self) -> Contents:
        """All the live rows."""
        return Contents.joined([self._live(part) for part in self.core.parts])

    def whole(self, contents: Contents | None = None, workers: int = 1) -> Part:
        """One part that holds the live rows and no others. Pass their ``contents`` if at hand."""
        first, *others = self.core.parts
        return (
            self._build(contents or self.contents(), workers) if others or first.removed else first
        )

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        parts = self.core.parts
        if len(parts) == 1 and not parts[0].removed:
            return self._search_part(parts[0], request)
        if whole := self._whole_for(request):
            return self._search_part(whole, request)
        try:
            return self._search_parts(parts, request)
        except (DistanceOverflowError, FarRowError):
            # The row that is too far may be among its part's nearest, but not among those of all.
            return self._search_part(self._kept_whole, request)

    def _whole_for(self, request: Request) -> Part | None:
        """One part with all the live rows, if the queries so far would have paid for building it.

        A small one is kept until the next update. Any other serves one batch, and so takes no more
        memory than a few times its queries do.
        """
        n_queries, n_live = request.queries.shape[0], self.core.n_live
        if n_live * self.core.dims > _MOST_KEPT_VALUES:
            return self.whole(workers=request.workers) if 2 * n_queries > n_live else None
        self._demand += n_queries + _QUERIES_A_CALL  # a count lost in a race only delays it
        return self._kept_whole if 2 * self._demand > n_live + _FEWEST_PAYING else None

    @cached_property
    def _kept_whole(self) -> Part:
        return self.whole()

    def _search_parts(self, parts: Sequence[Part], request: Request) -> Answer:
        is_ranked = request.goal == NEAREST or (request.goal != COUNT and not request.by_row)
        request = request.replace(
            counts=None, distances=request.distances or is_ranked, sort_keys=is_ranked
        )
        answer = self._search_part(parts[0], request)
        for part in parts[1:]:
            if request.goal == NEAREST:
                radius = np.minimum(answer.distances[:, -1], request.radius)
                request = request.replace(radius=radius)
            more = self._search_part(part, request)
            if request.goal == COUNT:
                answer.counts[:] += more.counts
            else:
                merge_into(answer, more, not is_ranked)
        return answer

    def _search_part(self, part: Part, request: Request) -> Answer:
        rule = request.filter
        if rule is not NO_FILTER:
            rule = rule.for_rows(ids_of(part))
        if reading := part.removed and part.removed.read():
            rule = rule.hiding(reading.flags)
        try:
            answer = self._searcher(part).search(request.replace(filter=rule))
        except FarRowError as error:
            metric, row = error.args
            raise FarRowError(metric, int(ids_of(part)[row])) from None
        if answer.indices is not None:
            part.renumber(answer.indices, self.n_rows)
        return answer

    def _live(self, part: Part) -> Contents:
        if part.removed is None:
            return self._stored(part)
        (rows, ids, hidden), live = self._stored(part), _live_rows(part)
        return Contents(rows[live], ids[live], None if hidden is None else hidden[live])


class TreeForest(Forest):
    """A forest of plain kd-trees, which ``_core/shortcuts.pyx`` can also search and add to."""

    _smallest = SMALLEST_TREE

    @classmethod
    def of(cls, tree: TreeCore, ids: Indices | None = None, n_rows: int = 0) -> "TreeForest":
        """The forest of one tree, whose rows have these of ``n_rows`` ids, or else their own."""
        part = Part(tree, tree, tree.shape[0], ids, False)
        return cls(ForestCore((part,), part.n_rows if ids is None else n_rows, tree.shape[1]))

    def points(self, ids: Indices) -> Floats:
        """The points that have these ascending ids. An unknown one is a ``KeyError``."""
        located = zip(self.core.parts, self.core.locate(ids))
        found = [part.content.take(rows) for part, rows in located if len(rows)]
        return np.concatenate([np.empty((0, self.core.dims)), *found])

    def _build(self, contents: Contents, workers: int) -> Part:
        points: Any = contents.rows
        tree = Tree(points, workers).core
        return Part(tree, tree, len(points), contents.ids, False)

    def _stored(self, part: Part) -> Contents:
        return Contents(part.content.points(), ids_of(part))

    def _searcher(self, part: Part) -> Searcher:
        return Tree.around(part.content)


def ids_of(part: Part) -> Indices:
    """The ids of all the rows that a part holds, live or not."""
    return np.arange(part.first, part.first + part.n_rows) if part.ids is None else part.ids


def as_ids(ids: Any, name: str) -> Indices:
    """``ids`` as an array of row numbers, of the same shape."""
    numbers = np.asarray(ids)
    if numbers.size and numbers.dtype.kind not in "iu":
        if all(type(number) is int for number in numbers.ravel().tolist()):
            raise ValueError(f"{name} holds an integer beyond 64 bits, which no row has")
        raise TypeError(f"{name} must be integers, got values of dtype {numbers.dtype}")
    return numbers.astype(np.intp, copy=False)


def distinct_ids(ids: Indices) -> Indices:
    """Each of the ``ids`` once, in ascending order."""
    ordered = np.sort(ids, axis=None)
    repeats = ordered[1:] == ordered[:-1]
    return np.delete(ordered, repeats.nonzero()[0]) if repeats.any() else ordered


def restore_ids(stored: Any, count: int, n_rows: Any) -> Indices:
    """The ids of ``count`` stored rows, if they ascend and are among the ``n_rows`` issued."""
    ids = np.ascontiguousarray(as_ids(stored, "ids"))
    if not (
        type(n_rows) is int
        and count <= n_rows < 2**62
        and ids.shape == (count,)
        and (not count or (ids[0] >= 0 and ids[-1] < n_rows and (ids[1:] > ids[:-1]).all()))
    ):
        raise ValueError("The stored ids are damaged: they do not fit the rows")
    return ids


def _live_rows(part: Part) -> Indices | slice:
    if part.removed is None:
        return slice(None)
    reading = part.removed.read()
    return np.flatnonzero(~reading.flags)
