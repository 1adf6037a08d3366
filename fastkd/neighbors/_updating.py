"""``partial_fit`` and ``remove``: a new fitted state that shares most of the old one."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import documented
from fastkd._index.forest import as_ids, distinct_ids
from fastkd._index.threads import worker_count
from fastkd._index.updated import UpdatedIndex
from fastkd._index.writers import lock_of
from fastkd._input.targets import as_raw_weights
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._growing import Change, Spare, with_categories, with_groups, with_weights
from fastkd.neighbors._indexing import NeighborsBase, hidden_by

_NO_ROWS = np.zeros(0, np.intp)


@documented
class Updating(NeighborsBase):
    """An estimator whose training rows can change. Subclasses look after their targets."""

    _index_type = UpdatedIndex

    if TYPE_CHECKING:

        def fit(self, *arguments: Any, **options: Any) -> Self: ...

    @keeping_denormals
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Add training rows, which take the next row numbers. An unfitted estimator is fitted.

        The answers are then those of a new fit on all the rows, except that what the metric
        learned at first, and a chosen k, stay. The time follows the new rows and not the old.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
            The new rows. The metric cannot be ``"precomputed"``.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets, which may be of new classes. ``NearestNeighbors`` ignores them.
        classes : array-like, or a list of them for several outputs, optional
            Labels that a classifier is to have in ``classes_`` even if no row has them yet.
        sample_weight : array-like of shape (n_samples,), optional
            On the same scale as those of the other rows. Rows that were given none weigh 1.
        groups : array-like of shape (n_samples,), optional
            Each new row's group, if and only if the other rows have groups.

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import KNeighborsClassifier
        >>> model = KNeighborsClassifier(1).fit([[0], [5]], ["low", "mid"])
        >>> model.partial_fit([[9]], ["high"]).predict([[8], [1]]).tolist()
        ['high', 'low']
        """
        if sample_weight is not None and not hasattr(self, "predict"):
            raise ValueError(f"{type(self).__name__} does not vote, so it takes no sample_weight")
        with lock_of(self):
            if "_state" not in vars(self):
                return self._fit_first(X, y, classes, sample_weight, groups)
            state = self._state_to_update()
            if X is None:
                raise TypeError("partial_fit needs the new rows, but X is None")
            table = self._queries(state, X)
            n_old, n_new = state.index.n_rows, table.shape[0]
            given = None if sample_weight is None else as_raw_weights(sample_weight, n_new)
            assert state.spare is not None
            with table:
                index = with_categories(state.index, table, state.spare)
                rows = table.read_to_store()
                index = index.adding(rows, hidden_by(given), worker_count(self.n_jobs))
            state = state._replace(
                index=index,
                weights=with_weights(state.weights, n_old, given, n_new, state.spare),
                groups=with_groups(state.groups, groups, n_new, state.spare),
            ).learning(n_samples_fit_=index.n_rows)
            change = _change(state, n_new)
            return super()._adopt(self._update_targets(state, change, y, classes))

    @keeping_denormals
    def remove(self, rows: ArrayLike) -> Self:
        """Forget some training rows. The others keep their numbers.

        The answers are then those of a new fit in which these rows weigh nothing. Their data is
        never stored again, so the training rows can no longer be the queries (``X=None``).

        Parameters
        ----------
        rows : int or array-like of int
            The numbers of the rows. If one is unknown or was removed before, this raises
            ``ValueError`` and removes none.

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import NearestNeighbors
        >>> model = NearestNeighbors(n_neighbors=1).fit([[0], [1], [5]])
        >>> model.remove([1]).kneighbors([[2]])
        (array([[2.]]), array([[0]]))
        """
        numbers = distinct_ids(as_ids(rows, "rows"))
        with lock_of(self):
            state = self._state_to_update()
            try:
                index = state.index.removing(numbers, worker_count(self.n_jobs))
            except KeyError as error:
                (row,), n_rows = error.args, state.index.n_rows
                cause = "was removed" if 0 <= row < n_rows else f"is not among the {n_rows} rows"
                raise ValueError(f"Row {row} cannot be removed: it {cause}") from None
            state = state._replace(index=index)
            change = _change(state, removed=numbers)
            return super()._adopt(self._update_targets(state, change, None, None))

    def _adopt(self, state: Fitted) -> Self:
        """Wait for any update, which would otherwise put its own state in place of this one."""
        with lock_of(self):
            return super()._adopt(state)

    def _update_targets(self, state: Fitted, change: Change, y: Any, classes: Any) -> Fitted:
        """``state`` with its targets brought up to date. ``y`` is that of any added rows."""
        if classes is not None:
            raise ValueError(f"{type(self).__name__} is no classifier, so classes must be None")
        return state

    def _fit_first(self, X: Any, y: Any, classes: Any, sample_weight: Any, groups: Any) -> Self:
        """``partial_fit`` when unfitted. It fits a copy, so that this one changes in one step."""
        given = {"sample_weight": sample_weight, "groups": groups}
        options = {name: value for name, value in given.items() if value is not None}
        model = copy.copy(self)
        if classes is None:
            model.fit(X, y, **options)
        else:
            model._fit_expecting(classes, X, y, **options)
            state = model._state_to_update()
            change = _change(state)
            model._adopt(model._update_targets(state, change, None, classes))
        self.__dict__ = vars(self) | vars(model)
        return self

    def _fit_expecting(self, classes: Any, X: Any, y: Any, **options: Any) -> None:
        """Fit a private copy, to which the ``classes`` that ``y`` lacks are added next."""
        self.fit(X, y, **options)

    def _state_to_update(self) -> Fitted:
        """The fitted state, with its index as a forest, and with spare room."""
        state = self._fitted()
        self._check_parameters()
        if state.weights is not None and state.weights.exponent is None:
            raise ValueError(
                "This weighted model was pickled by fastkd 0.1.0, which did not keep the scale of "
                "its weights. Fit it again before updating it."
            )
        index = UpdatedIndex.of(state.index)
        return state._replace(index=index, spare=state.spare or Spare())


def _change(state: Fitted, n_added: int = 0, removed: Any = _NO_ROWS) -> Change:
    assert state.spare is not None
    weights = None if state.weights is None else state.weights.values
    return Change(state.index, weights, state.spare, n_added, removed)
