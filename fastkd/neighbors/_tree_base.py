"""What the trees with scikit-learn's interface hold: a fitted state, and its pickle."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._index.density import Density
from fastkd._index.index import Index
from fastkd._index.metrics.table import ALIASES, METRICS
from fastkd._input.arrays import Floats, as_points
from fastkd._input.columns import require_time_unit
from fastkd._input.table import Table
from fastkd._input.targets import as_sample_weight
from fastkd._storage import pickles
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._other_indexes import rows_of
from fastkd.neighbors._unsupervised import NearestNeighbors

_CACHED = ("_density", "data")
# These are made again on loading, or on first use.
_NOT_STORED = ("_state", *_CACHED)


class TreeBase:
    """The state of a tree. ``_other_indexes.py`` reads it as it reads an estimator's."""

    #: The names that ``metric`` may have.
    valid_metrics: ClassVar[list[str]] = [
        name for name in (*METRICS, *ALIASES) if name.isidentifier() and name != "precomputed"
    ]
    _state: Fitted

    @classmethod
    def _around(cls, state: Fitted) -> Self:
        """The tree of a ``state`` that ``weighted_rows`` made."""
        tree = object.__new__(cls)
        tree._state = state
        return tree

    def _adopt(self, state: Fitted) -> None:
        """Become the tree of ``state``. A subclass may do so again, to replace its rows."""
        self._state = state
        for name in _CACHED:
            vars(self).pop(name, None)

    def _fitted(self) -> Fitted:
        return self._state

    @cached_property
    @keeping_denormals
    def data(self) -> Floats:
        """The rows in their original order: a read-only copy, made on first use.

        It holds float64, or objects if some of Gower's categories are.
        """
        rows = rows_of(self)
        return _read_only(rows if rows.dtype.hasobject else np.asarray(rows, np.float64))

    @property
    def sample_weight(self) -> Floats | None:
        """The rows' weights, read-only, or None if none were given."""
        weights = self._state.learned["sample_weight"]
        return None if weights is None else _read_only(weights)

    @property
    def sum_weight(self) -> float:
        """The rows' total weight."""
        weights = self.sample_weight
        return float(self._state.index.n_rows if weights is None else weights.sum())

    @cached_property
    def _density(self) -> Density:
        return Density(self._state.index, self.sample_weight)

    def _queries(self, X: Any) -> Table:
        """``X`` as a table. Unlike an estimator, a tree pays no heed to the names of columns."""
        n_columns, _, time_unit = self._state.columns
        queries: Table = self._state.index.metric.table(X).require_dense().require_rows()
        if queries.shape[1] != n_columns:
            raise ValueError(
                "query data dimension must match training data dimension, but X has "
                f"{queries.shape[1]} columns and the tree {n_columns}"
            )
        if time_unit:
            require_time_unit(queries, time_unit)
        return queries

    @keeping_denormals
    def __getstate__(self) -> dict[str, Any]:
        return {
            pickles.VERSION_KEY: pickles.FORMAT_VERSION,
            "attributes": pickles.attributes_of(self, _NOT_STORED),
            "fitted": self._state.state(),
        }

    @keeping_denormals
    def __setstate__(self, stored: dict[str, Any]) -> None:
        pickles.version_of(stored)
        with pickles.reporting_damage():
            state = Fitted.from_state(stored["fitted"], Index.from_state)
            self._adopt(_with_weights(state, state.learned["sample_weight"]))
            pickles.set_attributes(self, stored["attributes"], _NOT_STORED)

    def __repr__(self) -> str:
        index = self._state.index
        return f"<{type(self).__name__} of {index.n_rows} rows under {index.metric.name}>"


def weighted_rows(
    X: Any,
    sample_weight: ArrayLike | None,
    metric: Any,
    metric_params: Mapping[str, Any] | None,
    **options: Any,
) -> Fitted:
    """The index of some dense rows, with their weights. A row of weight 0 stays a neighbour."""
    if metric == "precomputed":
        raise ValueError("A tree or a density needs the rows themselves, not metric='precomputed'")
    if not isinstance(metric_params, Mapping | None):
        raise TypeError(f"metric_params must be a dict or None, got {metric_params!r}")
    parameters = dict(metric_params or {})
    if metric == "pyfunc" and "func" in parameters:
        metric = parameters.pop("func")
    p = parameters.pop("p", 2) if isinstance(metric, str) else 2
    model = NearestNeighbors(metric=metric, p=p, metric_params=parameters, **options)
    state = model._fit_index(X, model._training_table(X).require_dense())
    return _with_weights(state._replace(learned={}), sample_weight)


def _with_weights(state: Fitted, sample_weight: ArrayLike | None) -> Fitted:
    """``state`` with a checked copy of the weights, which keep their scale."""
    n_rows = state.index.n_rows
    if as_sample_weight(sample_weight, n_rows) is None:
        return state.learning(sample_weight=None)
    weights = np.full(n_rows, as_points(sample_weight, "sample_weight"), np.float64)
    return state.learning(sample_weight=weights)


def _read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view
