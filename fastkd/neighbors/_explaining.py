"""What lies behind a k-nearest prediction: the neighbours, their shares, and their quantiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastkd._calls import keeping_denormals
from fastkd._docstrings import documented
from fastkd._index.filters import filters_of
from fastkd._input.arrays import Array, Floats, Indices, as_points
from fastkd.neighbors._indexing import is_overridden
from fastkd.neighbors._nearest import KNeighborsBase
from fastkd.neighbors._targets import Classes, Responses, classes_at, require_weight
from fastkd.neighbors._voting import predict_nearest
from fastkd.neighbors._weights import Weighting, require_weighting_suits


class Explanation(NamedTuple):
    """Each query's neighbours, nearest first, and what they bring to its prediction."""

    indices: Indices
    distances: Floats
    targets: Array
    shares: Floats


@documented
class Explains(KNeighborsBase):
    """A k-nearest classifier or regressor."""

    weights: Weighting

    @keeping_denormals
    def explain(
        self,
        X: Any,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Explanation:
        """Give the neighbours behind each prediction, and each one's share of the vote.

        A class's probability is the sum of its neighbours' shares. A regressor predicts the sum of
        the targets times their shares.

        Parameters
        ----------
        $X_query $filters

        Returns
        -------
        named tuple of ``indices``, ``distances``, ``targets`` and ``shares``
            Arrays of shape (n_queries, n_neighbors). With several outputs, the last two have a
            third axis for them. A missing neighbour has share 0, and repeats the first's target.

        Examples
        --------
        >>> from fastkd import KNeighborsClassifier
        >>> model = KNeighborsClassifier(2, weights="distance").fit([[0], [4], [9]], list("abb"))
        >>> why = model.explain([[1]])
        >>> why.indices.tolist(), why.targets.tolist(), why.shares.tolist()
        ([[0, 1]], [['a', 'b']], [[0.75, 0.25]])
        """
        state, filters = self._fitted(), filters_of(mask, in_group, not_in_group)
        require_weighting_suits(self.weights, state.index.metric.name)
        if is_overridden(self.kneighbors, KNeighborsBase.kneighbors):
            distances, indices = self._ask_override(True, filters, X)
        else:
            distances, indices = self._nearest(state, X, self._default_k(state), True, filters)
        n_rows, responses = state.index.n_rows, state.responses
        voters = (responses,) if responses else state.classes
        vote = _NeighborShares(voters, indices.shape[1])
        # A weights function may change the distances that it is given.
        shares = predict_nearest(vote, distances.copy(), indices, self.weights, n_rows)
        rows = np.where(indices < n_rows, indices, indices[:, :1])
        targets = responses.values[rows] if responses else classes_at(state.classes, rows)
        shares = shares[..., 0] if targets.ndim == 2 else np.broadcast_to(shares, targets.shape)
        return Explanation(indices, distances, targets, np.array(shares, order="C"))


@documented
class PredictsQuantiles(Explains):
    """A k-nearest regressor."""

    @keeping_denormals
    def predict_quantiles(
        self,
        X: Any,
        quantiles: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        in_group: ArrayLike | None = None,
        not_in_group: ArrayLike | None = None,
    ) -> Floats:
        """Give quantiles of each query's neighbours' targets, weighted as in ``predict``.

        They are those of ``np.quantile`` with ``method="inverted_cdf"``: the smallest target at
        which the neighbours' shares add up to the quantile.

        Parameters
        ----------
        $X_query
        quantiles : float or array-like of shape (n_quantiles,)
            Each from 0 to 1.
        $filters

        Returns
        -------
        ndarray of shape (n_queries, n_quantiles)
            One number counts as a list of one. Several outputs make a third axis.

        Examples
        --------
        >>> from fastkd import KNeighborsRegressor
        >>> model = KNeighborsRegressor(4).fit([[0], [1], [2], [3]], [5, 1, 90, 3])
        >>> model.predict_quantiles([[0]], [0.1, 0.5, 0.9])
        array([[ 1.,  3., 90.]])
        """
        state, filters = self._fitted(), filters_of(mask, in_group, not_in_group)
        levels = np.atleast_1d(as_points(quantiles, "quantiles")).astype(np.float64)
        if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"quantiles must be a list of numbers from 0 to 1, got {quantiles!r}")
        assert state.responses is not None
        vote = _Quantiles(state.responses, levels)
        found: Floats = self._predict(state, X, vote, self.weights, filters)
        return found


class _NeighborShares:
    """A ``Vote`` that gives each of k neighbours' shares, with a last axis for the ``voters``."""

    width = 1

    def __init__(self, voters: Sequence[Classes | Responses], k: int) -> None:
        self._voters, self._k = voters, k

    def allocate(self, n_queries: int) -> Floats:
        return np.zeros((n_queries, self._k, len(self._voters)))

    def write(
        self, out: Any, rows: slice, neighbors: Indices, weights: Floats | None, indptr: Any
    ) -> None:
        for number, voter in enumerate(self._voters):
            out[rows, : neighbors.shape[1], number] = voter.neighbor_shares(neighbors, weights)


class _Quantiles:
    """A ``Vote`` among k neighbours that gives the quantiles at some ``levels``."""

    def __init__(self, responses: Responses, levels: Floats) -> None:
        self._responses, self._levels, self.width = responses, levels, responses.n_outputs

    def allocate(self, n_queries: int) -> Floats:
        return np.empty((n_queries, len(self._levels), *self._responses.values.shape[1:]))

    def write(
        self, out: Any, rows: slice, neighbors: Indices, weights: Floats | None, indptr: Any
    ) -> None:
        targets, k = self._responses.values.take(neighbors, 0), neighbors.shape[1]
        if (weights := self._responses.votes(neighbors, weights)) is None:
            targets.sort(axis=1)
            out[rows] = targets[:, (np.arange(1, k + 1) / k).searchsorted(self._levels)]
            return
        require_weight(weights.sum(axis=1))
        order = targets.argsort(axis=1, kind="stable")
        weights = weights if targets.ndim == 2 else weights[..., None]
        reached = np.take_along_axis(weights, order, 1).cumsum(axis=1)
        reached /= reached[:, -1:].copy()
        for column, level in enumerate(self._levels):
            # Even at level 0, a target of no weight is passed over.
            place = ((reached >= level) if level else reached > 0).argmax(axis=1, keepdims=True)
            chosen = np.take_along_axis(order, place, 1)
            out[rows, column] = np.take_along_axis(targets, chosen, 1)[:, 0]
