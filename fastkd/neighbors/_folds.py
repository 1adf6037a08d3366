"""Splitting the training rows for cross-validation, as scikit-learn's ``cv`` parameter does."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastkd._index.groups import Groups
from fastkd._index.request import NO_FILTER, Filter
from fastkd._input.arrays import Array, Floats, Indices
from fastkd._input.parameters import require_integer
from fastkd._input.sparse import SparseRows, as_sparse_rows
from fastkd._input.table import Rows


class Fold(NamedTuple):
    """Rows to train on and rows to score."""

    train: Indices
    test: Indices
    #: The weights of all the rows.
    weights: Floats | None
    #: Leave-one-out is one fold: every row of any weight is scored, without its own vote.
    leave_out: bool = False
    #: With ``leave_out``, also without the votes of its group.
    groups: Groups | None = None

    def filter(self) -> Filter:
        """Which of the training rows each test row must not find."""
        if self.groups:
            return Filter(groups=self.groups, not_in_group=self.groups.numbers[self.test])
        return Filter(own_rows=self.test) if self.leave_out else NO_FILTER

    @property
    def train_weights(self) -> Floats | None:
        """The weights of the training rows."""
        return None if self.weights is None else self.weights[self.train]

    @property
    def test_weights(self) -> Floats | None:
        """The weights of the test rows."""
        return None if self.weights is None else self.weights[self.test]

    def test_weight(self) -> float:
        """The total weight of the test rows."""
        return len(self.test) if self.weights is None else float(self.weights[self.test].sum())

    def n_visible(self) -> int:
        """How many neighbours a test row can have."""
        weights = self.train_weights
        visible = len(self.train) if weights is None else int(np.count_nonzero(weights))
        if self.groups:
            return visible - int(np.bincount(self.groups.numbers[self.test]).max())
        return visible - self.leave_out

    def cut(self, data: Rows, pairwise: bool) -> tuple[Rows, Rows]:
        """The training rows and the test rows of ``data``, which may be ``pairwise`` distances."""
        if self.leave_out:
            return data, data if len(self.test) == len(self.train) else data[self.test]
        if pairwise:
            return _submatrix(data, self.train, self.train), _submatrix(data, self.test, self.train)
        if isinstance(data, np.ndarray):  # several times as fast as indexing, on short rows
            return data.take(self.train, axis=0), data.take(self.test, axis=0)
        return data[self.train], data[self.test]


def leaving_out(n_rows: int, weights: Floats | None, groups: Groups | None) -> Fold:
    """The one fold of leave-one-out, or with ``groups`` of leave-one-group-out."""
    rows = np.arange(n_rows)
    return Fold(rows, rows if weights is None else rows[weights > 0], weights, True, groups)


def make_folds(
    cv: Any,
    X: Any,
    y: Any,
    groups: Any,
    n_rows: int,
    weights: Floats | None,
    strata: Array | None = None,
) -> list[Fold]:
    """The folds that ``cv`` describes. An integer spreads each of the ``strata`` evenly."""
    if groups is not None and not hasattr(cv, "split"):
        raise ValueError("groups needs cv=None, or a splitter that uses them, such as GroupKFold()")
    rows = np.arange(n_rows)
    pairs: Iterable[Any]
    if isinstance(cv, Integral):
        count = require_integer(cv, "cv", minimum=2)
        if count > n_rows:
            raise ValueError(f"Cannot make cv={count} folds of n_samples={n_rows} rows")
        fold_of_row = _assign_folds(np.zeros(n_rows, np.int32) if strata is None else strata, count)
        pairs = ((fold_of_row != i, fold_of_row == i) for i in range(count))
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be None, an integer, a splitter or (train, test) pairs: {cv!r}")
    else:
        pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    folds = [Fold(rows[a,], rows[b,], weights) for a, b in pairs]
    if not folds or not all(fold.test_weight() for fold in folds):
        raise ValueError("cv gives no folds, or a fold whose test rows have zero weight")
    return folds


def _submatrix(data: Rows, rows: Indices, columns: Indices) -> Rows:
    if isinstance(data, SparseRows):
        return as_sparse_rows(data.to_scipy()[np.ix_(rows, columns)])
    return data[np.ix_(rows, columns)]


def _assign_folds(strata: Array, count: int) -> Indices:
    """Each row's fold, as an unshuffled ``StratifiedKFold`` or, with one stratum, ``KFold`` has it.

    Line the rows up by stratum, the strata in order of first appearance, and deal the places to
    the folds in turn. A stratum's rows then fill its places in the lowest fold first.
    """
    n_rows = len(strata)
    first_row = np.full(int(strata.max()) + 1, n_rows)
    np.minimum.at(first_row, strata, np.arange(n_rows))
    rank = first_row.argsort().argsort().astype(np.min_scalar_type(len(first_row)))
    lined_up = np.argsort(rank[strata], kind="stable")
    places = rank[strata[lined_up]].astype(np.intp) * count + np.arange(n_rows) % count
    fold_of_row = np.empty(n_rows, np.intp)
    fold_of_row[lined_up] = np.sort(places) % count
    return fold_of_row
