"""An index: some rows, a metric, and the stack of searchers that they call for."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastkd._core import NotFiniteError, RowsCore, TreeCore
from fastkd._index.engines.bits import Bits, HammingBits
from fastkd._index.engines.choose import choose_engine
from fastkd._index.engines.engine import Engine
from fastkd._index.engines.formula import Formula
from fastkd._index.engines.function import Function
from fastkd._index.engines.inverted import InvertedIndex
from fastkd._index.engines.precomputed import GivenDistances
from fastkd._index.engines.scan import Scan
from fastkd._index.engines.tree import Tree
from fastkd._index.images import FEWEST_COLUMNS, Images, some_of
from fastkd._index.metrics.table import Metric, require_takes_sparse
from fastkd._index.metrics.transforms import Transform
from fastkd._index.request import NEAREST, NO_FILTER, Answer, Request, Searcher
from fastkd._index.searchers.subset import Masked, Subset
from fastkd._index.searchers.transformed import DenseImages, SparseImages, sparse_images
from fastkd._index.searchers.zero_vectors import ZeroVectors
from fastkd._input.arrays import Array, Bools, Points, require_finite, require_no_infinity
from fastkd._input.parameters import require_choice
from fastkd._input.sparse import SparseRows, restore_rows
from fastkd._input.table import Rows, Table

_ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute")


class _Stack(NamedTuple):
    """The outermost searcher, the engine inside it, and how to get the rows back."""

    searcher: Searcher
    engine: Engine
    rows: Callable[[], Rows]


class Index:
    """A searcher over an immutable copy of some rows, in the distances of one metric.

    Parameters
    ----------
    rows : ndarray or SparseRows
        Or for ``precomputed``, the square matrix or graph of their distances.
    metric : Metric
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}
        How to search dense rows. It never changes an answer.
    hidden : ndarray of bool, optional
        True for each row that is never a neighbour.
    workers : int
        The threads to build with.
    owned : bool
        Whether nothing else will change ``rows``, so that they need no copy.

    Attributes
    ----------
    stored_rows : callable
        Returns the rows in the type that they are stored in, which the caller must not change.
    bare_tree : TreeCore or None
        The tree, if searching it directly gives the index's answers.
    """

    def __init__(
        self,
        rows: Rows,
        metric: Metric,
        algorithm: str = "auto",
        hidden: Bools | None = None,
        workers: int = 1,
        owned: bool = False,
    ) -> None:
        self.n_rows: int = rows.shape[0]
        if rows.shape[1] != metric.n_columns or (hidden is not None and len(hidden) != self.n_rows):
            raise ValueError("The rows do not match the metric, or the flags that hide some")
        self.metric, self.hidden = metric, hidden
        self.algorithm = require_choice(algorithm, "The 'algorithm' parameter", _ALGORITHMS)
        self.n_visible = self.n_rows - (0 if hidden is None else int(np.count_nonzero(hidden)))
        self.is_sparse = isinstance(rows, SparseRows) and metric.name != "precomputed"

        if metric.name == "precomputed":
            stack = _precomputed_stack(rows, hidden)
        elif metric.definition.engine or _is_hamming_on_bits(rows, metric):
            stack = _own_engine_stack(rows, metric, hidden, algorithm, workers)
        elif isinstance(rows, SparseRows):
            stack = _sparse_stack(rows, metric, hidden)
        else:
            stack = _dense_stack(rows, metric, hidden, algorithm, workers, owned)
        self._searcher, self.engine, self.stored_rows = stack
        is_bare = hidden is None and not (metric.transform or metric.definition.report)
        self.bare_tree: TreeCore | None = (
            self.engine.core if is_bare and isinstance(self.engine, Tree) else None
        )

    def search(self, request: Request) -> Answer:
        """See ``Searcher``. The radius and the distances are the metric's, not its kernel's."""
        metric, report = self.metric, self.metric.definition.report
        if (n_columns := request.queries.shape[1]) != metric.n_columns:
            raise ValueError(f"X has {n_columns} features, but the index has {metric.n_columns}")
        if report is None:
            is_ready = request.kernel is metric.kernel
            return self._searcher.search(
                request if is_ready else request.replace(kernel=metric.kernel)
            )
        radius = report.kernel_radius(request.radius, metric.n_columns)
        answer = self._searcher.search(request.replace(kernel=metric.kernel, radius=radius))
        if answer.distances is not None:
            report.to_distances(answer.distances, metric.n_columns)
            if request.goal == NEAREST and self._may_pad(request):
                answer.distances[answer.indices == self.n_rows] = np.inf
        return answer

    def _may_pad(self, request: Request) -> bool:
        is_plain = type(request.radius) is float and request.radius == math.inf
        return not (is_plain and request.filter is NO_FILTER and request.k <= self.n_visible)

    def rows(self) -> Rows:
        """The rows, sparse or as float32 or float64, which the caller must not change."""
        return Table(self.stored_rows()).read()

    def state(self) -> dict[str, Any]:
        """Plain values and arrays, from which ``from_state`` builds an equal index."""
        rows = self.stored_rows()
        return {
            "rows": dict(vars(rows)) if isinstance(rows, SparseRows) else rows,
            "metric": self.metric.state(),
            "algorithm": self.algorithm,
            "hidden": self.hidden,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Index":
        """The index that ``state`` describes, checked as new input would be."""
        stored, hidden = state["rows"], state["hidden"]
        rows = restore_rows(stored) if isinstance(stored, dict) else Table(stored).read_to_store()
        hidden = None if hidden is None else np.array(hidden, bool).ravel()
        return cls(rows, Metric.from_state(state["metric"]), state["algorithm"], hidden)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index.from_state, (self.state(),)


def _precomputed_stack(distances: Rows, hidden: Bools | None) -> _Stack:
    distances = Table(distances).read()
    engine, copy = GivenDistances(distances), distances.copy()
    return _Stack(engine if hidden is None else Masked(engine, hidden), engine, lambda: copy)


def _sparse_stack(rows: SparseRows, metric: Metric, hidden: Bools | None) -> _Stack:
    require_takes_sparse(metric.name)
    copy = rows.copy()
    images = sparse_images(copy, metric)
    visible = images if hidden is None else images[np.flatnonzero(~hidden)]
    engine = InvertedIndex(visible, metric.kernel.norm, metric.definition.angular)
    searcher = engine if hidden is None else Subset(engine, ~hidden)
    return _Stack(SparseImages(searcher, metric), engine, lambda: copy)


def _dense_stack(
    points: Points, metric: Metric, hidden: Bools | None, algorithm: str, workers: int, owned: bool
) -> _Stack:
    transform = metric.transform
    if points.itemsize < 4 and metric.n_columns < FEWEST_COLUMNS:
        points, owned = points.astype(np.float32), True
    elif points.itemsize < 4 and not transform:
        transform = Transform(metric.n_columns)  # which only widens the values
    images: Images = points
    clipped = zero = None
    if transform:
        points = points if owned else points.copy()
        images, clipped, zero = transform.of_rows(points, workers)
    kept = np.ones(len(points), bool) if hidden is None else ~hidden
    zero_rows = np.zeros(0, bool) if zero is None else zero & kept
    if zero is not None:
        kept &= ~zero

    build = partial(choose_engine, kernel=metric.kernel, algorithm=algorithm, workers=workers)
    searcher: Searcher
    if hidden is None and zero is None:
        try:
            searcher = engine = build(images, owned=owned or images is not points)
        except NotFiniteError:
            require_finite(points, "X")
            raise
        get_rows = engine.points
    else:
        if not transform:
            require_finite(points, "X")
        engine = build(some_of(images, kept), owned=True)
        searcher = Subset(engine, kept)
        get_rows = partial(_reassemble, engine.points, points[~kept], kept)
    if metric.transform and not (isinstance(engine, Scan) and isinstance(images, RowsCore)):
        get_rows = points.view  # the engine holds only their images

    if metric.definition.angular:
        searcher = ZeroVectors(searcher, kept, zero_rows)
    return _Stack(DenseImages(searcher, metric, clipped), engine, get_rows)


def _is_hamming_on_bits(rows: Rows, metric: Metric) -> bool:
    return metric.name == "hamming" and isinstance(rows, np.ndarray) and HammingBits.suits(rows)


def _own_engine_stack(
    rows: Any, metric: Metric, hidden: Bools | None, algorithm: str, workers: int
) -> _Stack:
    definition, options = metric.definition, metric.options
    if definition.engine == "function":
        function = Function(
            rows, options["function"], options["arguments"], definition.takes_missing
        )
        return _Stack(
            function if hidden is None else Masked(function, hidden), function, function.points
        )
    if isinstance(rows, SparseRows):
        require_takes_sparse(metric.name)

    def build(some: Any) -> Bits | Formula:
        if definition.engine == "formula":
            return Formula(some, metric.name, metric.p, metric.arrays, algorithm, workers)
        return (
            Bits(some, metric.name, options.get("n_bits"))
            if definition.engine
            else HammingBits(some)
        )

    if hidden is None:
        engine = build(rows)
        return _Stack(DenseImages(engine, metric, None), engine, engine.points)
    (require_no_infinity if definition.takes_missing else require_finite)(rows, "X")
    engine = build(rows[~hidden])
    get_rows = partial(_reassemble, engine.points, rows[hidden], ~hidden)
    return _Stack(DenseImages(Subset(engine, ~hidden), metric, None), engine, get_rows)


def _reassemble(get_kept: Callable[[], Array], others: Points, kept: Bools) -> Points:
    points: Points = np.empty_like(others, shape=(len(kept), others.shape[1]))
    points[kept], points[~kept] = get_kept(), others
    return points
