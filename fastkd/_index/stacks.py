"""Which searchers an index stacks on which engine, for each kind of rows and metric."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from fastkd._core import NotFiniteError, RowsCore
from fastkd._index import layouts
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
from fastkd._index.metrics.metric import Metric
from fastkd._index.metrics.table import require_takes_sparse
from fastkd._index.metrics.transforms import Transform
from fastkd._index.request import Searcher
from fastkd._index.searchers.subset import Masked, Subset
from fastkd._index.searchers.transformed import DenseImages, SparseImages, sparse_images
from fastkd._index.searchers.tree_or_scan import TreeOrScan
from fastkd._index.searchers.zero_vectors import ZeroVectors
from fastkd._input.arrays import Array, Bools, Points, require_finite, require_no_infinity
from fastkd._input.sparse import SparseRows
from fastkd._input.table import Rows, Table


class Stack(NamedTuple):
    """The outermost searcher, the engine inside it, and how to get the rows back."""

    searcher: Searcher
    engine: Engine
    rows: Callable[[], Rows]
    #: What a layout needs beside the engine: the ``clipped`` and ``zero`` flags of the images.
    flags: Mapping[str, Bools | None] = MappingProxyType({})


def build_stack(
    rows: Rows,
    metric: Metric,
    hidden: Bools | None,
    algorithm: str,
    workers: int,
    owned: bool,
    layout: layouts.Layout | None,
    k: int,
) -> Stack:
    """The stack of the ``Index`` that has these arguments."""
    if metric.name == "precomputed":
        return _precomputed_stack(rows, hidden, owned)
    if layout and "tree" in layout.fields and isinstance(rows, np.ndarray):
        return _saved_tree_stack(rows, metric, hidden, algorithm, layout)
    if metric.definition.engine or (not layout and _is_hamming_on_bits(rows, metric)):
        return _own_engine_stack(rows, metric, hidden, algorithm, workers)
    if isinstance(rows, SparseRows):
        return _sparse_stack(rows, metric, hidden, owned)
    stack = _dense_stack(rows, metric, hidden, "brute" if layout else algorithm, workers, owned, k)
    if layout and isinstance(stack.engine, Scan) and (screens := layout.fields["screens"]):
        stack.engine.screens.restore(screens)
    return stack


def _precomputed_stack(distances: Rows, hidden: Bools | None, owned: bool) -> Stack:
    distances = Table(distances).read()
    engine, copy = GivenDistances(distances), distances if owned else distances.copy()
    return Stack(engine if hidden is None else Masked(engine, hidden), engine, lambda: copy)


def _sparse_stack(rows: SparseRows, metric: Metric, hidden: Bools | None, owned: bool) -> Stack:
    require_takes_sparse(metric.name)
    copy = rows if owned else rows.copy()
    images = sparse_images(copy, metric)
    visible = images if hidden is None else images[np.flatnonzero(~hidden)]
    engine = InvertedIndex(visible, metric.kernel.norm, metric.definition.angular)
    searcher = engine if hidden is None else Subset(engine, ~hidden)
    return Stack(SparseImages(searcher, metric), engine, lambda: copy)


def _dense_stack(
    points: Points,
    metric: Metric,
    hidden: Bools | None,
    algorithm: str,
    workers: int,
    owned: bool,
    k: int,
) -> Stack:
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
    kept = _kept(hidden, zero)
    if kept is not None and not transform:
        require_finite(points, "X")
    try:
        engine = choose_engine(
            images if kept is None else some_of(images, kept),
            metric.kernel,
            algorithm,
            workers,
            owned=owned or images is not points or kept is not None,
            k=k,
        )
    except NotFiniteError:
        require_finite(points, "X")
        raise
    holds_rows = not metric.transform or (isinstance(engine, Scan) and isinstance(images, RowsCore))
    return _stack_on(
        engine, holds_rows, points, metric, hidden, algorithm, clipped=clipped, zero=zero
    )


def _saved_tree_stack(
    points: Points, metric: Metric, hidden: Bools | None, algorithm: str, layout: layouts.Layout
) -> Stack:
    """The stack that ``_dense_stack`` made, without reading the points."""
    flags = {name: layouts.flags_from(layout, name, len(points)) for name in ("clipped", "zero")}
    kept = _kept(hidden, flags["zero"])
    n_kept = len(points) if kept is None else layouts.count(kept)
    tree = Tree.around(layouts.tree_from(layout, n_kept, layout.fields["width"]))
    return _stack_on(tree, not metric.transform, points, metric, hidden, algorithm, **flags)


def _kept(hidden: Bools | None, zero: Bools | None) -> Bools | None:
    """The rows that an engine holds, or None for all."""
    left_out = [flags for flags in (hidden, zero) if flags is not None]
    return ~np.logical_or.reduce(left_out) if left_out else None


def _stack_on(
    engine: Tree | Scan,
    holds_rows: bool,
    points: Points,
    metric: Metric,
    hidden: Bools | None,
    algorithm: str,
    **flags: Bools | None,
) -> Stack:
    """The searchers around an engine of the kept points' images, or that ``holds_rows``."""
    zero = flags["zero"]
    kept = _kept(hidden, zero)
    searcher: Searcher = engine
    if algorithm == "auto" and isinstance(engine, Tree) and TreeOrScan.suits(engine):
        searcher = TreeOrScan(engine)
    if kept is not None:
        searcher = Subset(searcher, kept)
    get_rows: Callable[[], Rows] = engine.points if holds_rows else points.view
    if holds_rows and kept is not None:
        get_rows = partial(_reassemble, engine.points, points[~kept], kept)
    if metric.definition.angular:
        zero_rows = np.zeros(0, bool) if zero is None else zero
        if zero is not None and hidden is not None:
            zero_rows = zero & ~hidden
        unit_rows = np.broadcast_to(True, len(points)) if kept is None else kept
        searcher = ZeroVectors(searcher, unit_rows, zero_rows)
    return Stack(DenseImages(searcher, metric, flags["clipped"]), engine, get_rows, flags)


def _is_hamming_on_bits(rows: Rows, metric: Metric) -> bool:
    return metric.name == "hamming" and isinstance(rows, np.ndarray) and HammingBits.suits(rows)


def _own_engine_stack(
    rows: Any, metric: Metric, hidden: Bools | None, algorithm: str, workers: int
) -> Stack:
    definition, options = metric.definition, metric.options
    if definition.engine == "function":
        function = Function(
            rows, options["function"], options["arguments"], definition.takes_missing
        )
        return Stack(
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
        return Stack(DenseImages(engine, metric, None), engine, engine.points)
    (require_no_infinity if definition.takes_missing else require_finite)(rows, "X")
    engine = build(rows[~hidden])
    get_rows = partial(_reassemble, engine.points, rows[hidden], ~hidden)
    return Stack(DenseImages(Subset(engine, ~hidden), metric, None), engine, get_rows)


def _reassemble(get_kept: Callable[[], Array], others: Points, kept: Bools) -> Points:
    points: Points = np.empty_like(others, shape=(len(kept), others.shape[1]))
    points[kept], points[~kept] = get_kept(), others
    return points
