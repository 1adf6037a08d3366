"""What the samplers share: they choose training rows, and hand them back as they came."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import documented
from fastkd._input.arrays import Array, Indices
from fastkd._input.columns import Columns
from fastkd._input.frames import take_labelled
from fastkd._input.table import Table
from fastkd._input.targets import as_labels, encode_labels
from fastkd.neighbors._base import Estimator
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._targets import Classes


@documented
class Sampler(Estimator):
    """A step of an imbalanced-learn ``Pipeline`` that keeps some of the rows."""

    # This tells imbalanced-learn's ensembles that there is no `sampling_strategy` to set.
    _sampling_type = "bypass"
    #: The numbers of the rows to keep.
    _select: Callable[[Table, Classes], Indices]

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Choose the rows, and list them in ``sample_indices_``.

        Parameters
        ----------
        $X_sampled $y_labels

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import EditedNearestNeighbors
        >>> X, y = [[0], [1], [2], [3], [10], [11], [12]], [0, 1, 0, 0, 1, 1, 1]
        >>> EditedNearestNeighbors().fit(X, y).sample_indices_
        array([0, 2, 3, 4, 5, 6])
        """
        return self._adopt(self._fit(X, y)[0])

    def fit_resample(self, X: Any, y: ArrayLike) -> tuple[Any, Any]:
        """Choose the rows, and return them. Frames, series and dtypes stay what they were.

        Parameters
        ----------
        $X_sampled $y_labels

        Returns
        -------
        X_kept : array, frame or sparse matrix of shape (n_kept, n_features)
            The rows that ``sample_indices_`` lists.
        y_kept : array or series of shape (n_kept,)
            Their labels.

        Examples
        --------
        >>> from fastkd import EditedNearestNeighbors
        >>> X, y = [[0], [1], [2], [3], [10], [11], [12]], [0, 1, 0, 0, 1, 1, 1]
        >>> EditedNearestNeighbors().fit_resample(X, y)[1]
        array([0, 0, 0, 1, 1, 1])
        """
        state, table, targets = self._fit(X, y)
        rows = state.learned["sample_indices_"]
        labelled = take_labelled(y, rows)
        kept = table.take(rows), targets[rows] if labelled is None else labelled
        self._adopt(state)
        return kept

    def _training_table(self, X: Any) -> Table:
        return Table(X).require_rows()

    @keeping_denormals
    def _fit(self, X: Any, y: Any) -> tuple[Fitted, Table, Array]:
        table = self._training_table(X)
        columns, targets = Columns.of(table), as_labels(y, table.shape[0])
        with table:
            rows = self._select(table, Classes(*encode_labels(targets)))
        return Fitted(columns, {"sample_indices_": rows}), table, targets

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
