"""A metric together with what it has learned, and how it reads its input."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from fastkd import _core
from fastkd._index import kernels
from fastkd._index.metrics import formulas
from fastkd._index.metrics.affine import (
    IDENTITY,
    Affine,
    as_parameter,
    remove_offsets,
)
from fastkd._index.metrics.moments import ColumnStatistics, MapBlocks
from fastkd._index.metrics.parameters import packing, resolve
from fastkd._index.metrics.table import METRICS, require_takes_sparse
from fastkd._index.metrics.transforms import Transform
from fastkd._input.arrays import Array, Bools, Floats
from fastkd._input.mixed import CATEGORIES, BitTable, CategoryNumbers, MixedTable, category_numbers
from fastkd._input.sparse import SparseRows
from fastkd._input.table import Table


class Metric:
    """A row of the table, with all that it has learned from the training data.

    Attributes
    ----------
    name : str
        The key in ``METRICS``. An unweighted ``minkowski`` takes its norm's name, if it has one.
    p : float
        The power, for ``minkowski``.
    deviations : ndarray or None
        What ``standardize`` divides each column by.
    affine : Affine
        The map that follows it.
    options : dict
        Any other settings, as plain values; but for a metric that is a function, that too.
    arrays : dict of str to ndarray
        What a metric with an engine of its own has learned: see ``formulas.py``.
    has_categories : bool
        Whether some columns are stored as the numbers of their categories, which ``table`` finds.
    transform : Transform or None
        Both of those and the normalisation, unless the kernel works on the points as they are.
    """

    def __init__(
        self,
        name: str,
        p: float,
        n_columns: int,
        deviations: Floats | None = None,
        affine: Affine = IDENTITY,
        options: Mapping[str, Any] | None = None,
        arrays: Mapping[str, Array] | None = None,
    ) -> None:
        self.name, self.p, self.n_columns = name, p, n_columns
        self.deviations, self.affine, self.options = deviations, affine, dict(options or {})
        self.definition, self.arrays = METRICS[name], dict(arrays or {})
        self.has_categories = any(key.startswith(CATEGORIES) for key in self.arrays)
        self.kernel = self.definition.kernel or kernels.minkowski(p)
        normalisation = self.definition.normalisation
        changes = normalisation != _core.UNNORMALISED or any(
            part is not None for part in (deviations, *affine)
        )
        any_longitude = bool(self.options.get("any_longitude"))
        self.transform = (
            Transform(n_columns, deviations, affine, normalisation, any_longitude)
            if changes
            else None
        )

    @classmethod
    def learn(
        cls,
        X: Any,
        metric: str = "euclidean",
        *,
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        standardize: bool = False,
        hidden: Bools | None = None,
        map_blocks: MapBlocks = map,
        encoding: Mapping[str, Array] | None = None,
    ) -> "Metric":
        """Check a metric's parameters, and estimate from ``X`` those that are not given.

        ``X`` is ``SparseRows``, or a matrix that ``map_blocks`` reads: see ``ColumnStatistics``.
        The ``hidden`` rows take no part in any estimate. If a ``MixedTable`` read ``X``, pass its
        ``encoding``.
        """
        name, power, parameters = resolve(metric, p, metric_params)
        definition = METRICS[name]
        if standardize and not definition.standardizable:
            raise ValueError(f"standardize=True cannot be used with metric={name!r}")
        rows = None if hidden is None else np.flatnonzero(~hidden)
        if isinstance(X, SparseRows):
            require_takes_sparse(name)
        if definition.learn_arrays:
            if standardize:
                parameters["standardize"] = True
            if encoding:
                parameters["encoding"] = encoding
            arrays = definition.learn_arrays(ColumnStatistics(X, rows, map_blocks), **parameters)
            return cls(name, power, X.shape[1], arrays=arrays)
        if not (standardize or definition.learn):
            options = (
                packing(X.shape[1], **parameters) if definition.engine == "bits" else parameters
            )
            return cls(name, power, X.shape[1], options=options)
        if isinstance(X, SparseRows):
            return cls(name, power, X.shape[1], (X if rows is None else X[rows]).deviations())
        columns = ColumnStatistics(X, rows, map_blocks)
        deviations = columns.standardizing_divisors() if standardize else None
        affine = IDENTITY
        if definition.learn is not None:
            standardized = ColumnStatistics(X, rows, map_blocks, deviations)
            affine = definition.learn(standardized, **parameters)
        if deviations is not None and affine.centre is None and not definition.has_origin:
            affine = remove_offsets(columns, deviations)
        return cls(name, power, X.shape[1], deviations, affine)

    def table(self, X: Any, keep_sparse: bool = False) -> Table:
        """The queries ``X`` as a table that reads them as the training rows were read."""
        if self.definition.takes_missing:
            return MixedTable(X, self.arrays, self.category_numbers)
        return BitTable(X) if self.definition.engine == "bits" else Table(X, "X", keep_sparse)

    @cached_property
    def category_numbers(self) -> CategoryNumbers:
        """What every ``table`` shares, so that a call's time does not grow with the categories."""
        return category_numbers(self.arrays)

    def with_encoding(
        self, encoding: Mapping[str, Array], numbers: CategoryNumbers | None = None
    ) -> "Metric":
        """This ``gower`` metric with other lists of categories, and their numbers if at hand."""
        metric = Metric(self.name, self.p, self.n_columns, options=self.options, arrays=encoding)
        if numbers is not None:
            metric.category_numbers = numbers
        return metric

    def state(self) -> dict[str, Any]:
        """Plain values, from which ``from_state`` makes an equal metric."""
        return {
            "name": self.name,
            "p": self.p,
            "n_columns": self.n_columns,
            "deviations": self.deviations,
            **self.affine._asdict(),
            "options": self.options,
            "arrays": self.arrays,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Metric":
        """The metric that ``state`` describes, checked as new input would be."""
        n_columns = state["n_columns"]

        def array(key: str, n_axes: int) -> Floats | None:
            shape = (n_columns,) * n_axes
            return None if state[key] is None else as_parameter(state[key], key, shape)

        affine = Affine(array("centre", 1), array("factors", 1), array("matrix", 2))
        deviations = array("deviations", 1)
        arrays = formulas.checked_arrays(state.get("arrays", {}), n_columns)
        return cls(
            state["name"], state["p"], n_columns, deviations, affine, state["options"], arrays
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Metric.from_state, (self.state(),)


def training_table(
    X: Any, metric: object, p: float | None, metric_params: Mapping[str, Any] | None
) -> Table:
    """The training rows ``X`` as a table that reads them as an estimator's metric needs."""
    name, _, parameters = resolve(metric, p, metric_params)
    if name == "gower":
        return MixedTable(X).require_rows().learn_categories(parameters.get("categorical"))
    if METRICS[name].takes_missing:
        return MixedTable(X).require_rows()
    if METRICS[name].engine == "bits" or name == "hamming":
        return BitTable(X).require_rows()
    return Table(X, "X", METRICS[name].takes_sparse and name != "precomputed").require_rows()
