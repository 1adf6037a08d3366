"""The search layer as the estimators see it: any input, any metric, one set of questions."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from fastkd import _core, pickling
from fastkd._index.directions import Directions
from fastkd._index.engines import precomputed
from fastkd._index.engines.choose import choose_engine
from fastkd._index.engines.engine import Engine, Exclusion, Hits, require_row_limit
from fastkd._index.engines.inverted import InvertedIndex
from fastkd._index.engines.tree import Tree
from fastkd._index.metrics.table import Metric, require_takes_sparse
from fastkd._index.subset import VisibleRows
from fastkd._index.threads import poll
from fastkd._input.arrays import Bools, Floats, Indices, Points, as_matrix, require_finite
from fastkd._input.sparse import SparseRows, as_sparse_rows, is_sparse, restore_rows

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute")
_VALUES_PER_DENSE_BLOCK = 1 << 20


class Index:
    """An immutable copy of some rows, searchable under one metric.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_columns)
        The rows, or for ``metric="precomputed"`` their square matrix or graph of distances.
    metric : str or Metric
        A name from ``metrics.METRICS`` or ``metrics.ALIASES``, or a metric that has already been
        learned, as when several indexes hold the shards of one data set.
    p, metric_params, standardize
        As for the estimators. They are ignored with a learned ``Metric``.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}
        How to search dense rows. It never changes an answer.
    workers : int
        The threads to build with.
    hidden : ndarray of bool, optional
        True for each row that is never a neighbour.
    first_row : int
        The number that error messages give the first row, here and in each question.

    Notes
    -----
    In a question, ``own_rows[i]`` is a row that query ``i`` leaves out, ``radius`` is one number or
    one a query, and where ``distances`` is false the array in their place means nothing.
    """

    def __init__(
        self,
        X: Any,
        metric: str | Metric = "euclidean",
        *,
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        standardize: bool = False,
        algorithm: str = "auto",
        workers: int = 1,
        hidden: Bools | None = None,
        first_row: int = 0,
    ) -> None:
        if not (isinstance(algorithm, str) and algorithm in ALGORITHMS):
            raise ValueError(
                f"The 'algorithm' parameter must be one of {ALGORITHMS}, got {algorithm!r}"
            )
        if shape := getattr(X, "shape", None):
            require_row_limit(shape[0])
        name = metric.name if isinstance(metric, Metric) else metric
        given = isinstance(name, str) and name == "precomputed"
        rows = precomputed.as_distances(X, first_row) if given else _as_rows(X, first_row)
        self.n_rows: int = rows.shape[0]
        self.n_columns: int = rows.shape[1]
        if not isinstance(metric, Metric):
            if self.n_rows == 0:
                raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
            metric = Metric.learn(
                rows, metric, p=p, metric_params=metric_params, standardize=standardize
            )
        self.metric = metric
        self._require_columns(metric.n_columns)
        if hidden is not None:
            hidden = np.array(hidden, bool)
            if hidden.shape != (self.n_rows,):
                raise ValueError(f"hidden must have shape ({self.n_rows},), got {hidden.shape}")
        self._exclusion = Exclusion(hidden)
        self._n_visible = self.n_rows - (0 if hidden is None else int(np.count_nonzero(hidden)))
        self._requested_algorithm = algorithm
        self._kernel, self._report = metric.kernel, metric.definition.report
        self._transform = metric.transform
        self._clipped: Bools | None = None
        converted = rows is not X and isinstance(X, np.ndarray) and not np.may_share_memory(X, rows)
        self._build(rows, converted, workers, first_row)

    def _build(self, rows: Points | SparseRows, owned: bool, workers: int, first_row: int) -> None:
        metric = self.metric
        self._engine: Engine | VisibleRows
        self._rows: Points | SparseRows | None = None  # None where the engine's points tell them
        self._directions: Directions | None = None
        self._is_dense = False
        if metric.name == "precomputed":
            precomputed.require_valid(rows, first_row)
            self._engine = precomputed.GivenDistances(rows)
            self._rows = rows.copy()
        elif isinstance(rows, SparseRows):
            require_takes_sparse(metric.name)
            self._rows = rows = rows.copy()
            self._engine = InvertedIndex(self._standardized(rows, 0), metric.definition.angular)
        else:
            self._is_dense = True
            self._build_dense(rows, owned, workers, first_row)
        self._searcher = self._directions or self._engine
        self._answers_as_found = self._is_dense and self._clipped is None and not self._report
        plain = self._answers_as_found and not self._transform and self._exclusion.hidden is None
        self._bare_tree = self._engine._core if plain and isinstance(self._engine, Tree) else None

    def _build_dense(self, rows: Points, owned: bool, workers: int, first_row: int) -> None:
        points = rows
        if self._transform:
            points, self._clipped, self._originals = self._transform.of_rows(
                rows, first_row, workers
            )
            if self._originals.kept_rows is None:
                self._rows = self._originals.kept
        algorithm = self._requested_algorithm.replace("ball_tree", "auto")
        hidden = self._exclusion.hidden
        build = partial(choose_engine, kernel=self._kernel, algorithm=algorithm, workers=workers)
        try:
            if hidden is not None and 0 < self._n_visible < self.n_rows:
                require_finite(points, "X", first_row)
                self._engine = VisibleRows(points, hidden, partial(build, owned=True))
            else:
                self._engine = build(points, owned=owned or points is not rows)
        except ValueError as error:
            raise self._renumbered(error, points, first_row) from None
        if self.metric.definition.angular:
            self._directions = Directions(self._engine, points, hidden)

    @property
    def algorithm(self) -> str:
        """The algorithm in use: ``"kd_tree"`` or ``"brute"``."""
        engine = self._engine.engine if isinstance(self._engine, VisibleRows) else self._engine
        return "kd_tree" if isinstance(engine, Tree) else "brute"

    def data(self) -> Any:
        """The original rows, which the caller must not change. Sparse ones are a ``csr_array``."""
        rows = self._original_rows()
        return rows.to_scipy() if isinstance(rows, SparseRows) else rows

    def _original_rows(self) -> Points | SparseRows:
        if self._rows is not None:
            return self._rows
        points = self._engine.points()
        return self._transform.restore(points, self._originals) if self._transform else points

    def quick_nearest(self, X: Any, k: int) -> tuple[Floats, Indices] | None:
        """``nearest`` for a few clean queries to a bare tree, in a third of the time; else None."""
        tree = self._bare_tree
        return None if tree is None else _core.quick_nearest(tree, X, k, self._kernel, poll)

    def nearest(
        self,
        X: Any,
        k: int,
        *,
        workers: int = 1,
        own_rows: Indices | None = None,
        distances: bool = True,
        first_row: int = 0,
        sort_keys: Floats | None = None,
    ) -> tuple[Floats, Indices]:
        """Each query's ``k`` nearest rows as (distances, indices), padded with ``(inf, n_rows)``.

        ``sort_keys``, of the same shape, is filled with numbers that order the neighbours as the
        search did. They compare between indexes that share a ``Metric``.
        """
        if type(X) is not np.ndarray and self._is_dense and is_sparse(X):
            parts = [
                self.nearest(
                    block,
                    k,
                    workers=workers,
                    own_rows=_part(own_rows, rows),
                    first_row=first_row + rows.start,
                    sort_keys=_part(sort_keys, rows),
                )
                for rows, block in self._dense_blocks(X, first_row)
            ]
            return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])
        queries = self._queries(X, workers, first_row)
        exclusion = self._exclusion if own_rows is None else self._excluding(own_rows)
        try:
            found, indices = self._searcher.nearest(
                queries,
                k,
                self._kernel,
                workers,
                exclusion,
                distances=distances,
                sort_keys=sort_keys,
            )
        except ValueError as error:
            raise self._renumbered(error, queries, first_row) from None
        if self._answers_as_found:
            return found, indices
        if self._clipped is not None:
            self._refuse_clipped(indices)
        if self.metric.name == "precomputed" and isinstance(queries, SparseRows):
            # As in scikit-learn, a training row is expected to list itself.
            needed = k + (own_rows is not None)
            precomputed.require_enough_edges(queries, needed, indices, first_row)
        if distances and self._report:
            self._report.to_distances(found, self.n_columns)
            if k >= self._n_visible:
                found[indices == self.n_rows] = np.inf
        return found, indices

    def within(
        self,
        X: Any,
        radius: float | Floats,
        *,
        workers: int = 1,
        own_rows: Indices | None = None,
        by_row: bool = False,
        distances: bool = True,
        first_row: int = 0,
    ) -> Hits:
        """The rows whose reported distance is at most ``radius``, nearest first or ``by_row``."""
        parts = []
        for queries, bounds, exclusion, start in self._radius_questions(
            X, radius, workers, own_rows, first_row
        ):
            try:
                hits = self._searcher.within(
                    queries,
                    bounds,
                    self._kernel,
                    workers,
                    exclusion,
                    by_row=by_row,
                    distances=distances,
                )
            except ValueError as error:
                raise self._renumbered(error, queries, start) from None
            if self._clipped is not None:
                self._refuse_clipped(hits.indices)
            if distances and self._report:
                self._report.to_distances(hits.distances, self.n_columns)
            parts.append(hits)
        if len(parts) == 1:
            return parts[0]
        return Hits(
            np.concatenate([[0], *(np.diff(hits.indptr) for hits in parts)]).cumsum(dtype=np.intp),
            np.concatenate([hits.indices for hits in parts]),
            np.concatenate([hits.distances for hits in parts]),
        )

    def count(
        self,
        X: Any,
        radius: float | Floats,
        *,
        workers: int = 1,
        own_rows: Indices | None = None,
        first_row: int = 0,
    ) -> Indices:
        """How many rows ``within`` would list for each query."""
        parts = []
        for queries, bounds, exclusion, start in self._radius_questions(
            X, radius, workers, own_rows, first_row
        ):
            try:
                parts.append(
                    self._searcher.count(queries, bounds, self._kernel, workers, exclusion)
                )
            except ValueError as error:
                raise self._renumbered(error, queries, start) from None
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _queries(self, X: Any, workers: int, first_row: int) -> Any:
        """``X`` in the form that the engine takes."""
        if self._is_dense:
            points = as_matrix(X, "X")
            if points.shape[1] != self.n_columns:
                self._require_columns(points.shape[1])
            return (
                self._transform.of_queries(points, first_row, workers)
                if self._transform
                else points
            )
        if not isinstance(self._engine, InvertedIndex):
            given = precomputed.as_distances(X, first_row)
            self._require_columns(given.shape[1])
            return given
        rows = _as_rows(X, first_row)
        self._require_columns(rows.shape[1])
        if not isinstance(rows, SparseRows):
            require_finite(rows, "X", first_row)
            rows = SparseRows.from_dense(rows)
        return self._engine.renumbered(self._standardized(rows, first_row))

    def _radius_questions(
        self, X: Any, radius: float | Floats, workers: int, own_rows: Indices | None, first_row: int
    ) -> Iterator[tuple[Any, Floats, Exclusion, int]]:
        """The queries, kernel radii, exclusion and first row of each block of ``X``."""
        bounds = np.asarray(radius, np.float64, "C")
        if self._report:
            bounds = self._report.kernel_radius(bounds, self.n_columns)
        densify = self._is_dense and is_sparse(X)
        for rows, block in self._dense_blocks(X, first_row) if densify else [(slice(0, None), X)]:
            start = first_row + rows.start
            queries = self._queries(block, workers, start)
            exclusion = self._excluding(_part(own_rows, rows))
            yield queries, bounds[rows] if bounds.ndim else bounds, exclusion, start

    def _dense_blocks(self, X: Any, first_row: int) -> Iterator[tuple[slice, Floats]]:
        """Sparse queries for a dense index, a few megabytes at a time and at least one block."""
        require_takes_sparse(self.metric.name)
        rows = as_sparse_rows(X, first_row)
        self._require_columns(rows.shape[1])
        step = max(1, _VALUES_PER_DENSE_BLOCK // self.n_columns)
        for start in range(0, max(rows.shape[0], 1), step):
            yield slice(start, start + step), rows.dense_block(start, start + step)

    def _standardized(self, rows: SparseRows, first_row: int) -> SparseRows:
        deviations = self.metric.deviations
        return rows if deviations is None else rows.divided_by(deviations, first_row)

    def _excluding(self, own_rows: Indices | None) -> Exclusion:
        return Exclusion(self._exclusion.hidden, own_rows)

    def _require_columns(self, n_columns: int) -> None:
        if n_columns != self.n_columns:
            raise ValueError(
                f"X has {n_columns} features, but the index is expecting {self.n_columns} features"
            )

    def _renumbered(self, error: ValueError, points: Any, first_row: int) -> ValueError:
        """An engine's complaint about ``points``, with the row as the caller numbers it."""
        if isinstance(error, _core.DistanceOverflowError):
            return _core.DistanceOverflowError(first_row + error.row)
        if self.metric.name == "precomputed":
            precomputed.require_valid(points, first_row)
        elif isinstance(points, np.ndarray):
            require_finite(points, "X", first_row)
        return error

    def _refuse_clipped(self, indices: Indices) -> None:
        """A clipped row is only known to be far away, so it may not be part of an answer."""
        assert self._clipped is not None
        found = indices[indices < self.n_rows]
        if len(clipped := found[self._clipped[found]]):
            raise ValueError(
                f"The {self.metric.name} distance to training row {clipped[0]} overflows float64"
            )

    def __getstate__(self) -> dict[str, Any]:
        rows = self._original_rows()
        return pickling.stamp(
            {
                "rows": rows._asdict() if isinstance(rows, SparseRows) else rows,
                "metric": self.metric.state(),
                "algorithm": self._requested_algorithm,
                "hidden": self._exclusion.hidden,
            }
        )

    def __setstate__(self, state: object) -> None:
        fields = pickling.unstamp(state, "rows", "metric", "algorithm", "hidden")
        rows = fields["rows"]
        Index.__init__(
            self,
            restore_rows(rows) if isinstance(rows, dict) else rows,
            Metric.from_state(fields["metric"]),
            algorithm=fields["algorithm"],
            hidden=fields["hidden"],
        )


def _as_rows(X: Any, first_row: int) -> Points | SparseRows:
    return as_sparse_rows(X, first_row) if is_sparse(X) else as_matrix(X, "X")


def _part(array: Any, rows: slice) -> Any:
    return None if array is None else array[rows]
