"""The linear scan engine."""

from typing import Any

import numpy as np

from fastkd import _core
from fastkd._core import RowError, RowsCore
from fastkd._index import threads
from fastkd._index.batches import at_rows
from fastkd._index.engines import copies, costs, pairs
from fastkd._index.engines.engine import Engine, Subsets, new_answer
from fastkd._index.engines.screens import Screens
from fastkd._index.images import Images, as_matrix, in_parts, survey
from fastkd._index.request import NEAREST, Answer, Request
from fastkd._input.arrays import Array, Indices, Points

# A small scan measures each row for many queries, so it makes their images once, in up to 2 MiB.
_MOST_KEPT_VALUES = 1 << 18

# No sum of products overflows below the second, and above the first few digits can underflow.
_SMALLEST_PRODUCT, _LARGEST_PRODUCT = 2.0**-960, 2.0**1023
_ORDINARY = 2.0**400  # and ``inspect_points`` finds the values below its inverse


class Scan(Engine):
    """Visits every row for each query. It copies a matrix of ``images`` unless it is ``owned``."""

    skips_repeats = True
    most_waste = 64  # while the bound is loose, the screen rules nothing out

    def __init__(self, images: Images, workers: int = 1, owned: bool = False) -> None:
        self.n_rows, self.n_columns = images.shape
        self._rows = images if isinstance(images, RowsCore) else _own(images, workers, owned)
        self._points = self._rows.points
        if self._rows.map and self.n_rows * self.n_columns <= _MOST_KEPT_VALUES:
            self._rows = RowsCore(as_matrix(self._rows), has_tiny=self._rows.has_tiny)
        self.screens = Screens(self._rows)

    def points(self) -> Array:
        """The rows as they are stored, which the caller must not change."""
        return self._points

    def subsets(self, workers: int) -> Subsets:
        """See ``Engine``. They share this scan's rows, and have screens of their own."""

        def subset(rows: Indices) -> Scan:
            scan = object.__new__(type(self))
            vars(scan).update(vars(self), n_rows=len(rows), _rows=self._rows.view(rows))
            scan.screens = self.screens.of_view(scan._rows, rows)
            return scan

        return subset

    def subset_time(self, n_rows: int) -> float:
        """See ``Engine``. Encoding scattered rows takes about twice as long."""
        width = self.n_columns
        return 2 * (costs.encoding_time(n_rows, width) - costs.encoding_time(0, width))

    def batch_time(self, request: Request) -> float:
        """See ``Engine``."""
        measured: int = len(request.queries) * request.k * self.n_columns
        return super().batch_time(request) + measured * costs.COSTS.measure_coordinate

    def _search_all(self, request: Request) -> Answer:
        if copies.worth_finding(self._rows, request):
            return self._search_after_copies(request)
        return self._scan(request)

    def _search_after_copies(self, request: Request) -> Answer:
        rows = copies.first_copies(self._rows, request.queries)
        rows[np.less(request.radius, 0)] = copies.NO_COPY  # not even a copy is within that
        rest = (rows == copies.NO_COPY).nonzero()[0]
        if len(rest) == len(rows):
            return self._scan(request)
        answer = new_answer(request, (len(rows), 1))
        answer.indices[:, 0] = rows
        if request.distances:
            answer.distances[:] = 0
        if len(rest):
            found = at_rows(rest, self._scan, request.only(rest))
            for array, values in zip(answer, found):
                if array is not None:
                    array[rest] = values
        return answer

    def _scan(self, request: Request) -> Answer:
        if request.goal == NEAREST and pairs.may_pair(self._rows, request):
            return self._search_own_rows(request)
        return super()._search_all(request)

    def _search_own_rows(self, request: Request) -> Answer:
        rows, queries, workers = self._rows, request.queries, request.workers
        answer = new_answer(request, (len(queries), request.k))
        question = _core.Question(request, answer)
        self.screens.expect(question, queries, workers, are_rows=True)
        screen = self.screens.best(question, len(queries))
        lists = pairs.shortlists(rows, screen, request) if screen and screen.can_pair else None

        def search(part: range, poll: threads.Poll) -> None:
            _core.scan(rows, screen, question, queries, part.start, part.stop, poll, lists)

        threads.run(search, threads.even_ranges(len(queries), len(queries), workers), workers)
        return answer

    def _answer(self, question: _core.Question, queries: Any, workers: int, k: int) -> None:
        self.screens.expect(question, queries, workers)
        super()._answer(question, queries, workers, k)

    def _search(
        self, question: _core.Question, queries: Any, start: int, stop: int, poll: threads.Poll
    ) -> None:
        screen = self.screens.best(question, stop - start)
        _core.scan(self._rows, screen, question, queries, start, stop, poll)

    def _query_cost(self) -> float:
        return costs.scan_neighbour_time(self.n_rows, self.n_columns)


class InnerProductScan(Scan):
    """A scan for the inner product alone. It screens the rows by direction and length."""

    def __init__(self, images: Images, workers: int = 1, owned: bool = False) -> None:
        super().__init__(images, workers, owned)
        rows = self._rows
        mapping = (rows.map or _core.MapCore(self.n_columns)).to_unit_length()
        directions, _ = survey(rows.points, mapping, workers)
        self._longest = float(directions.lengths().max(initial=0))
        self.screens = Screens(rows, directions)

    def search(self, request: Request) -> Answer:
        """See ``Searcher``."""
        # Where no value is extreme, there is no need to look at each query, which takes longer.
        queries = request.queries
        size = max(float(queries.max(initial=0)), -float(queries.min(initial=0)))
        is_ordinary = size < _ORDINARY and 1 / _ORDINARY < self._longest < _ORDINARY
        if not is_ordinary or _core.inspect_points(queries):
            self._require_products_in_range(queries)
        return super().search(request)

    def _require_products_in_range(self, queries: Points) -> None:
        largest = np.maximum(queries.max(axis=1), -queries.min(axis=1), dtype=np.float64)
        with np.errstate(all="ignore"):
            products = largest * self._longest
            overflows = products * self.n_columns**0.5 > _LARGEST_PRODUCT
        # The search itself refuses a query that is not finite.
        refused = (overflows | (products < _SMALLEST_PRODUCT)) & (largest > 0) & (largest < np.inf)
        if self._longest and refused.any():
            raise RowError(
                "The inner products of query row {row} could leave the range of float64; rescale "
                "the data, or remove the extreme rows",
                int(refused.argmax()),
            )


def _own(points: Points, workers: int, owned: bool) -> RowsCore:
    kept = points if owned else np.empty_like(points)

    def copy(rows: slice) -> bool:
        if not owned:
            kept[rows] = points[rows]
        return _core.inspect_points(kept[rows])

    has_tiny = any(in_parts(copy, points, workers))
    kept.flags.writeable = False
    return RowsCore(kept, has_tiny=has_tiny)
