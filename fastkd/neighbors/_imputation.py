"""Filling in missing values from the nearest rows that have them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import public
from fastkd._index.threads import worker_count
from fastkd._input.arrays import (
    Array,
    Floats,
    Points,
    as_points,
    is_missing,
    require_finite,
    require_no_infinity,
)
from fastkd._input.columns import Columns
from fastkd._input.mixed import MixedTable
from fastkd._input.parameters import require_choice, require_integer
from fastkd.neighbors._donors import Donors
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._roles import Transformer, input_names
from fastkd.neighbors._weights import Weighting, needs_distances


@public("fastkd")
class KNNImputer(Transformer):
    """Fill each missing value with the mean over the nearest training rows that have that column.

    Of equally near rows the lowest numbered count. Where no such row shares a column with the
    query, the value is the column's mean in the training data.

    Parameters
    ----------
    missing_values : float or None, default=np.nan
        What marks a missing value. NaN also stands for None and for a frame's own nulls.
    n_neighbors : int, default=5
        How many rows to average, or all that there are if those are fewer.
    weights : {"uniform", "distance", "distance_squared"} or callable, default="uniform"
        How much each row counts: equally, by its inverse distance or the square of that, or as a
        function of a matrix of distances says. The function must treat each row of that alone.
    metric : "nan_euclidean" or callable, default="nan_euclidean"
        A function is called as ``metric(x, y, missing_values=missing_values)`` for each pair of
        rows, and returns NaN if they cannot be compared.
    copy : bool, default=True
        If False, ``transform`` fills in a writable array of floats in place.
    add_indicator : bool, default=False
        Whether to append, for each column that had a missing value in ``fit``, one that holds 1
        where the value was missing.
    keep_empty_features : bool, default=False
        Whether a column that had no value in ``fit`` is filled with 0, and not dropped.
    $n_jobs

    Attributes
    ----------
    n_features_in_ : int
        The number of columns in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` was a frame whose names are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from fastkd import KNNImputer
    >>> KNNImputer(n_neighbors=2).fit_transform([[0, 10], [1, np.nan], [2, 20], [9, 90]])[1]
    array([ 1., 15.])
    """

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: Weighting = "uniform",
        metric: str | Callable[..., float] = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.missing_values = missing_values
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features
        self.n_jobs = n_jobs

    @keeping_denormals
    def fit(self, X: Any, y: None = None) -> Self:
        """Keep the training rows.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_features)
            Dense rows, which may have missing values.
        $y_ignored

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import KNNImputer
        >>> KNNImputer().fit([[0, None], [1, 2]]).n_features_in_
        2
        """
        require_integer(self.n_neighbors, "n_neighbors")
        needs_distances(self.weights)
        if not callable(self.metric):
            require_choice(self.metric, "The 'metric' parameter", ["nan_euclidean"])
        table, marker = MixedTable(X).require_rows(), _marker(self.missing_values)
        columns, rows = Columns.of(table), _read(table, marker, to_index=True)
        missing = np.isnan(rows)
        learned = {
            "rows": rows,
            "marker": marker,
            "function": self.metric if callable(self.metric) else None,
            "kept": np.flatnonzero(~missing.all(axis=0) | bool(self.keep_empty_features)),
            "indicated": np.flatnonzero(missing.any(axis=0)) if self.add_indicator else None,
        }
        return self._adopt(Fitted(columns, learned))

    @keeping_denormals
    def transform(self, X: Any) -> Array:
        """Fill in the missing values.

        Parameters
        ----------
        X : array-like or frame of shape (n_samples, n_features)
            Dense rows, which may have missing values.

        Returns
        -------
        ndarray of shape (n_samples, n_output_features)
            The completed columns, and then any indicators. Float32 stays float32.

        Examples
        --------
        >>> from fastkd import KNNImputer
        >>> KNNImputer(n_neighbors=1).fit([[0, 10], [5, 50]]).transform([[4, None]])
        array([[ 4., 50.]])
        """
        state = self._fitted()
        learned, table = state.learned, MixedTable(X).require_rows()
        state.columns.require_in(table, self)
        k = require_integer(self.n_neighbors, "n_neighbors")
        filled = _read(table, learned["marker"])
        missing = np.isnan(filled)
        with table:
            filled[missing] = state.derived.estimates(
                filled, missing, k, self.weights, worker_count(self.n_jobs)
            )
        if not self.copy and type(X) is np.ndarray and X.dtype.kind == "f" and X.flags.writeable:
            X[missing] = filled[missing]
            filled = X
        if len(learned["kept"]) < filled.shape[1]:
            filled = filled[:, learned["kept"]]
        indicated = learned["indicated"]
        return filled if indicated is None else np.hstack([filled, missing[:, indicated]])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the columns that ``transform`` returns.

        Parameters
        ----------
        $input_features

        Returns
        -------
        ndarray of str
            The kept columns' names, and then those of any indicators.

        Examples
        --------
        >>> from fastkd import KNNImputer
        >>> model = KNNImputer(add_indicator=True).fit([[0, None], [1, 2]])
        >>> model.get_feature_names_out().tolist()
        ['x0', 'x1', 'missingindicator_x1']
        """
        state = self._fitted()
        names, indicated = input_names(state, input_features), state.learned["indicated"]
        more = [] if indicated is None else [f"missingindicator_{n}" for n in names[indicated]]
        return np.array([*names[state.learned["kept"]], *more], object)

    @property
    def indicator_(self) -> Any:
        """scikit-learn's ``MissingIndicator`` for the appended columns, or else None."""
        state = self._fitted()
        marker, indicated = state.learned["marker"], state.learned["indicated"]
        if indicated is None:
            return None
        from sklearn.impute import MissingIndicator

        example = np.full((1, state.columns.n_columns), float(marker == 0))
        example[0, indicated] = marker
        return MissingIndicator(missing_values=marker, error_on_new=False).fit(example)

    def _derive(self, state: Fitted) -> Fitted:
        learned = state.learned
        rows = as_points(learned["rows"], "X")
        function = learned["function"] and partial(_call, learned["function"], learned["marker"])
        return state._replace(derived=Donors(rows, function))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = math.isnan(_marker(self.missing_values))
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _marker(missing_values: Any) -> float:
    """The number that marks a missing value once a table has been read."""
    if isinstance(missing_values, Real):
        return float(missing_values)
    if np.ndim(missing_values) == 0 and is_missing(missing_values):
        return math.nan
    raise ValueError(f"missing_values must be a number, NaN or None, got {missing_values!r}")


def _read(table: MixedTable, marker: float, to_index: bool = False) -> Points:
    """A copy of the rows, with NaN where they have the ``marker``."""
    with table:
        table.require_dense()
        read: Any = table.read_to_index() if to_index else table.read()
        rows: Points = read.astype(np.float32 if table.holds_float32() else np.float64)
        if not math.isnan(marker):
            marked = read == marker
            require_finite(np.where(marked, 0, read), "X")
            rows[marked] = np.nan
        require_no_infinity(rows, "X")
    return rows


def _call(function: Callable[..., float], marker: float, x: Floats, y: Floats) -> float:
    """A user's metric, which expects missing values to have their own ``marker``."""
    x, y = (np.where(np.isnan(row), marker, row) for row in (x, y))
    return function(x, y, missing_values=marker)
