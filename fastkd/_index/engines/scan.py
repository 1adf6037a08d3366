"""The linear scan engine."""

from typing import Any

import numpy as np

from fastkd import _core
from fastkd._core import RowError, RowsCore
from fastkd._index import threads
from fastkd._index.engines import costs, pairs
from fastkd._index.engines.engine import Engine, Subsets, new_answer
from fastkd._index.engines.screens import Screens
from fastkd._index.images import Images, in_parts, some_of, survey
from fastkd._index.request import NEAREST, Answer, Request
from fastkd._input.arrays import Array, Points

# No sum of products overflows below the second, and above the first few digits can underflow.
_SMALLEST_PRODUCT, _LARGEST_PRODUCT = 2.0**-960, 2.0**1023


class Scan(Engine):
    """Visits every row for each query. It copies a matrix of ``images`` unless it is ``owned``."""

    most_waste = 64  # while the bound is loose, the screen rules nothing out

    def __init__(self, images: Images, workers: int = 1, owned: bool = False) -> None:
        self.n_rows, self.n_columns = images.shape
        self._rows = images if isinstance(images, RowsCore) else _own(images, workers, owned)
        self.screens = Screens(self._rows)

    def points(self) -> Array:
        """The rows as they are stored, which the caller must not change."""
        return self._rows.points

    def subsets(self, workers: int) -> Subsets:
        """See ``Engine``."""
        return lambda rows: type(self)(some_of(self._rows, rows), workers)

    def subset_time(self, n_rows: int) -> float:
        """See ``Engine``. Copying the rows takes about as long as encoding them twice."""
        width = self.n_columns
        return 3 * (costs.encoding_time(n_rows, width) - costs.encoding_time(0, width))

    def _search_all(self, request: Request) -> Answer:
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

    def _answer(self, question: _core.Question, queries: Any, workers: int, k: int) -> None:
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
        super()._answer(question, queries, workers, k)


def _own(points: Points, workers: int, owned: bool) -> RowsCore:
    kept = points if owned else np.empty_like(points)

    def copy(rows: slice) -> bool:
        if not owned:
            kept[rows] = points[rows]
        return _core.inspect_points(kept[rows])

    has_tiny = any(in_parts(copy, points, workers))
    kept.flags.writeable = False
    return RowsCore(kept, has_tiny=has_tiny)
