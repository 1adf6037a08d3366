"""The local outlier factor of Breunig, Kriegel, Ng and Sander (2000)."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from fastkd import _compat
from fastkd._calls import keeping_denormals, warn
from fastkd._core import RowError
from fastkd._core.outliers import neighbor_means
from fastkd._docstrings import documented, public
from fastkd._index.batches import in_chunks, search_in_chunks
from fastkd._index.progress import progress
from fastkd._index.request import Answer
from fastkd._index.threads import worker_count
from fastkd._input.arrays import Array, Floats, Indices
from fastkd._input.parameters import require_integer, require_real
from fastkd.neighbors._fitted import Fitted
from fastkd.neighbors._nearest import KNeighborsBase

_AUTO_OFFSET = -1.5
# Rows with k duplicates would be infinitely dense, so scikit-learn adds this to every mean reach.
_PADDING = 1e-10
# On data of a tiny scale the padding would swamp the distances. So it is at most this share of the
# typical distance to a row's k-th neighbour.
_MOST_PADDING = 1e-6
_SUSPICIOUS_FACTOR = 1e7
_NEIGHBORS_A_CHUNK = 2**18


class _OnlyIf:
    """A method that a model has only under one value of ``novelty``, as ``hasattr`` shows."""

    def __init__(self, novelty: bool, method: Callable[..., Any]) -> None:
        self._novelty, self._method = novelty, method

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None or bool(model.novelty) == self._novelty:
            return self._method.__get__(model, owner)
        name = self._method.__name__
        cause = AttributeError(
            f"{name} is not available when novelty={model.novelty}. Use fit_predict with "
            "novelty=False for the training rows, and the other methods with True for new rows."
        )
        raise AttributeError(f"{type(model).__name__!r} has no attribute {name!r}") from cause


def _only_if(novelty: bool) -> Callable[[Callable[..., Any]], _OnlyIf]:
    return lambda method: _OnlyIf(novelty, keeping_denormals(documented(method)))


@public("fastkd")
class LocalOutlierFactor(_compat.OutlierMixin, KNeighborsBase):
    """Find the rows that lie in a sparser place than their neighbours do.

    A row's factor is its neighbours' mean density over its own, so about 1 for an inlier.

    Parameters
    ----------
    n_neighbors : int, default=20
        How many neighbours each row has, or all the other rows if they are fewer.
    $search
    contamination : "auto" or float, default="auto"
        The share of the training rows, up to 0.5, that are outliers. With ``"auto"``, outliers
        are the rows whose factor is above 1.5.
    novelty : bool, default=False
        If False, ``fit_predict`` judges the training rows. If True, ``predict``,
        ``decision_function`` and ``score_samples`` judge new rows.
    $verbose

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Minus the factor of each training row.
    offset_ : float
        The score below which a row is an outlier.
    n_neighbors_ : int
        The number of neighbours in use.
    $fitted

    Notes
    -----
    Scores are computed and judged in float64. For a float32 array they are then rounded to float32.

    Examples
    --------
    >>> from fastkd import LocalOutlierFactor
    >>> model = LocalOutlierFactor(2).fit([[0], [1], [2], [3], [20]])
    >>> model.negative_outlier_factor_.round(1).tolist()
    [-1.0, -1.0, -1.0, -1.0, -11.7]
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        standardize: bool = False,
        contamination: float | str = "auto",
        novelty: bool = False,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            algorithm, leaf_size, metric, p, metric_params, n_jobs, standardize, verbose
        )
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.novelty = novelty

    @keeping_denormals
    def fit(self, X: Any, y: object = None) -> Self:
        """Index the training rows, and find their factors.

        Parameters
        ----------
        $X_fit $y_ignored

        Returns
        -------
        $self

        Examples
        --------
        >>> from fastkd import LocalOutlierFactor
        >>> LocalOutlierFactor(2).fit([[0], [1], [2], [9]]).offset_
        -1.5
        """
        return self._adopt(self._fit(X)[0])

    @_only_if(novelty=False)
    def fit_predict(self, X: Any, y: object = None) -> Indices:
        """Fit, and tell the outliers among the training rows. It needs ``novelty=False``.

        Parameters
        ----------
        $X_fit $y_ignored

        Returns
        -------
        ndarray of shape (n_samples,)
            -1 for an outlier and 1 for an inlier.

        Examples
        --------
        >>> from fastkd import LocalOutlierFactor
        >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [3], [20]]).tolist()
        [1, 1, 1, 1, -1]
        """
        state, scores = self._fit(X)
        self._adopt(state)
        return _verdicts(state, scores)

    @_only_if(novelty=True)
    def predict(self, X: Any = None) -> Indices:
        """Tell the outliers among new rows. It needs ``novelty=True``.

        Parameters
        ----------
        $X_query

        Returns
        -------
        ndarray of shape (n_queries,)
            -1 for an outlier and 1 for an inlier.

        Examples
        --------
        >>> from fastkd import LocalOutlierFactor
        >>> LocalOutlierFactor(2, novelty=True).fit([[0], [1], [2]]).predict([[1.5], [9]]).tolist()
        [1, -1]
        """
        state = self._fitted()
        return _verdicts(state, self._scores(state, X))

    @_only_if(novelty=True)
    def decision_function(self, X: Any) -> Array:
        """Give ``score_samples(X) - offset_``. It needs ``novelty=True``.

        Parameters
        ----------
        $X_query

        Returns
        -------
        ndarray of shape (n_queries,)
            Negative for an outlier.

        Examples
        --------
        >>> from fastkd import LocalOutlierFactor
        >>> model = LocalOutlierFactor(1, novelty=True).fit([[0], [1]])
        >>> model.decision_function([[4]]).round(2)
        array([-1.5])
        """
        state = self._fitted()
        return _in_precision_of(X, self._scores(state, X) - state.learned["offset_"])

    @_only_if(novelty=True)
    def score_samples(self, X: Any) -> Array:
        """Give minus the factor of new rows. It needs ``novelty=True``.

        Parameters
        ----------
        $X_query

        Returns
        -------
        ndarray of shape (n_queries,)
            The lower, the more of an outlier.

        Examples
        --------
        >>> from fastkd import LocalOutlierFactor
        >>> LocalOutlierFactor(1, novelty=True).fit([[0], [1]]).score_samples([[4]]).round(2)
        array([-3.])
        """
        return _in_precision_of(X, self._scores(self._fitted(), X))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_integer(self.n_neighbors, "n_neighbors")
        if self.metric == "inner_product":
            raise ValueError("A density needs distances, which 'inner_product' does not give")
        if not isinstance(self.novelty, bool | np.bool_):
            raise TypeError(f"novelty must be True or False, got {self.novelty!r}")
        share = self.contamination
        if share != "auto" and not 0 < require_real(share, "contamination") <= 0.5:
            raise ValueError(f"contamination must be 'auto', or above 0 and up to 0.5; got {share}")

    def _fit(self, X: Any) -> tuple[Fitted, Floats]:
        """The fitted state, and the training rows' scores before any rounding."""
        state = self._fit_index(X, self._training_table(X))
        n_rows = state.index.n_rows
        if self.n_neighbors > n_rows:
            warn(
                f"n_neighbors ({self.n_neighbors}) is more than there are rows ({n_rows}), so "
                "n_neighbors will be set to (n_samples - 1)."
            )
        k = max(1, min(int(self.n_neighbors), n_rows - 1))
        distances, neighbors = self._nearest(state, None, k, True)
        radii = _complete(distances)[:, -1].copy()
        typical = np.quantile(radii[radii > 0], 0.5, method="lower") if radii.any() else np.inf
        padding = float(np.clip(_MOST_PADDING * typical, sys.float_info.min, _PADDING))
        each = partial(_for_each_row, shape=neighbors.shape, workers=worker_count(self.n_jobs))
        reaches = each(lambda rows: _mean_reaches(distances[rows], neighbors[rows], radii, padding))
        densities = 1 / reaches
        scores = each(lambda rows: _negative_factors(neighbors[rows], reaches[rows], densities))

        offset = _AUTO_OFFSET
        if not isinstance(self.contamination, str):
            finite = np.maximum(scores, -sys.float_info.max)
            offset = float(np.percentile(finite, 100 * self.contamination))
        if not self.novelty and scores.min() < -_SUSPICIOUS_FACTOR and not radii.all():
            warn(
                "Duplicate values are leading to incorrect results. Increase the number of "
                "neighbors for more accurate results."
            )
        state = state.learning(radii=radii, densities=densities, padding=padding, n_neighbors_=k)
        return state.learning(
            negative_outlier_factor_=_in_precision_of(X, scores), offset_=offset
        ), scores

    def _scores(self, state: Fitted, X: Any) -> Floats:
        learned = state.learned
        queries, request = self._nearest_request(state, X, learned["n_neighbors_"], True)
        scores = np.empty(queries.shape[0])

        def write(rows: slice, answer: Answer) -> None:
            distances, neighbors = _complete(answer.distances), answer.indices
            reaches = _mean_reaches(distances, neighbors, learned["radii"], learned["padding"])
            scores[rows] = _negative_factors(neighbors, reaches, learned["densities"])

        with progress(self.verbose, len(scores), "Scoring") as advance:
            search_in_chunks(state.index, queries, request, write, width=1, advance=advance)
        return scores


def _complete(distances: Floats) -> Floats:
    """``distances``, if no query is short of neighbours, as under ``nan_euclidean`` one may be."""
    if (lacking := np.isinf(distances[:, -1])).any():
        raise RowError(
            "Row {row} of X has fewer than n_neighbors neighbours", int(lacking.argmax())
        )
    return distances


def _mean_reaches(distances: Floats, neighbors: Indices, radii: Floats, padding: float) -> Floats:
    """One over each query's density. A row is reached no sooner than its own k-th neighbour."""
    return neighbor_means(radii, neighbors, distances) + padding


def _negative_factors(neighbors: Indices, reaches: Floats, densities: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return -reaches * neighbor_means(densities, neighbors, None)


def _for_each_row(
    function: Callable[[slice], Floats], shape: tuple[int, ...], workers: int
) -> Floats:
    """``function`` of some rows at a time, so that threads and Ctrl-C get their turn."""
    size = _NEIGHBORS_A_CHUNK // shape[1] + 1
    return np.concatenate(in_chunks(lambda rows, _: function(rows), shape[0], size, workers))


def _verdicts(state: Fitted, scores: Floats) -> Indices:
    return np.where(scores < state.learned["offset_"], -1, 1)


def _in_precision_of(X: Any, scores: Floats) -> Array:
    with np.errstate(over="ignore"):
        return scores.astype(np.float32) if getattr(X, "dtype", None) == np.float32 else scores
