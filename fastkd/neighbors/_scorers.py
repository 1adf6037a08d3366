"""Choosing k by any scorer. It is shown a model that predicts from neighbours already found."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastkd import _compat
from fastkd._calls import warn
from fastkd._index.request import Answer
from fastkd._input.arrays import Array, Floats, Indices, as_points
from fastkd._input.table import Table
from fastkd.neighbors._choosing_k import SearchFold
from fastkd.neighbors._folds import Fold
from fastkd.neighbors._other_indexes import rows_of
from fastkd.neighbors._roles import Classifier, Regressor
from fastkd.neighbors._voting import Vote, predict_nearest
from fastkd.neighbors._weights import Weighting, needs_distances


class _Found(NamedTuple):
    """The neighbours of the test rows ``X`` for one k."""

    X: Any
    distances: Floats | None
    indices: Array
    weighting: Weighting

    def predict(self, X: Any, vote: Vote) -> Any:
        if X is not self.X:
            raise ValueError(
                "A scorer that chooses k may predict only the X that it is given, unchanged. "
                "For any other, use GridSearchCV."
            )
        distances = None if self.distances is None else self.distances.copy()
        return predict_nearest(vote, distances, self.indices.astype(np.intp), self.weighting)


class HeldOut:
    """What a scorer sees of a fold's model. ``votes`` are those of ``predict`` and its kin."""

    def __init__(self, found: _Found, votes: tuple[Vote, ...], classes: Any) -> None:
        self.found, self.votes, self.classes = found, votes, classes
        self.n_neighbors = self.n_neighbors_ = found.indices.shape[1]

    def predict(self, X: Any) -> Any:
        """The predictions for the fold's test rows."""
        return self.found.predict(X, self.votes[0])


class HeldOutRegressor(HeldOut, Regressor):
    """A regressor that knows only one fold's predictions."""


class HeldOutClassifier(HeldOut, Classifier):
    """A classifier that knows only one fold's predictions."""

    @property
    def classes_(self) -> Any:
        """Those of all the rows, whichever the fold has."""
        return self.classes

    def predict_proba(self, X: Any) -> Any:
        """The probabilities for the fold's test rows."""
        return self.found.predict(X, self.votes[1])


class Scorer:
    """A scikit-learn scorer's name, or a function of ``(estimator, X, y)``, with ``fit``'s data.

    Attributes
    ----------
    name : str
        What messages and plots call it.
    """

    def __init__(self, scoring: Any, X: Any, y: Array, sample_weight: Any) -> None:
        self._function = _as_function(scoring)
        self.name = scoring if isinstance(scoring, str) else _name_of(scoring)
        self._rows, self._y, self._weights = rows_of(X), y, None
        if sample_weight is not None and _takes_weights(self._function):
            self._weights = np.full(len(y), as_points(sample_weight, "sample_weight"), np.float64)
        elif sample_weight is not None:
            warn(f"The scorer {self.name} takes no sample_weight, so its score is not weighted.")

    def score_fold(
        self,
        votes: tuple[Vote, ...],
        classes: Any,
        weighting: Weighting,
        fold: Fold,
        ks: Indices,
        search: SearchFold,
    ) -> Floats:
        """The score of each k. A regressor has no ``classes``."""
        shape = len(fold.test), int(ks[-1])
        indices = np.empty(shape, np.int32)
        distances = np.empty(shape) if needs_distances(weighting) else None

        def keep(rows: slice, answer: Answer) -> None:
            indices[rows] = answer.indices
            if distances is not None:
                distances[rows] = answer.distances

        search(keep)
        X, y = _take(self._rows, fold.test), self._y[fold.test]
        options = {} if self._weights is None else {"sample_weight": self._weights[fold.test]}
        kind = HeldOutRegressor if classes is None else HeldOutClassifier

        def score(k: int) -> float:
            nearest = None if distances is None else distances[:, :k]
            model = kind(_Found(X, nearest, indices[:, :k], weighting), votes, classes)
            result = self._function(model, X, y, **options)
            if not isinstance(result, Real) and getattr(result, "shape", None) != ():
                raise TypeError(f"scoring must return one number, but {self.name} gave {result!r}")
            return float(result)

        return np.array([score(k) for k in ks])


def _take(X: Any, rows: Indices) -> Any:
    """Some rows in the container that they came in. A list's may hold text, under ``gower``."""
    return [X[row] for row in rows] if isinstance(X, list | tuple) else Table(X).take(rows)


def _as_function(scoring: str | Callable[..., Any]) -> Callable[..., Any]:
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError(f"scoring must be a name or a callable, got {scoring!r}")
    if not _compat.HAVE_SKLEARN:
        if isinstance(scoring, str):
            raise ValueError(f"scoring={scoring!r} is unknown, or for this y needs scikit-learn")
        return scoring
    from sklearn.metrics import check_scoring

    function: Callable[..., Any] = check_scoring(scoring=scoring)
    return function


def _name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", function))


def _takes_weights(function: Callable[..., Any]) -> bool:
    """A scorer from ``make_scorer`` always has the argument, even if its metric does not."""
    parameters = inspect.signature(getattr(function, "_score_func", function)).parameters
    return "sample_weight" in parameters or any(
        parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()
    )
