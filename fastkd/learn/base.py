"""What every estimator shares: an atomic ``fit``, checks of ``X`` against it, and pickling."""

import functools
import io
import pickle
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from fastkd.learn import compat, scoring
from fastkd.learn.targets import as_responses, as_targets, require_comparable
from fastkd.learn.validation import (
    Array,
    Table,
    as_sample_weight,
    as_table,
    feature_names,
    require_same_names,
)
from fastkd.pickling import stamp, unstamp

Method = TypeVar("Method", bound=Callable[..., Any])

# Where scikit-learn keeps what `set_fit_request` and its kin were told, in an object of its own.
_ROUTING = "_metadata_request"


def atomic(fit: Method) -> Method:
    """Make a fitting method work on a draft of the estimator, adopted only if the method returns.

    The draft is a shallow copy, so the method must replace attributes, not change them in place.
    """

    @functools.wraps(fit)
    def fit_draft(self: Any, *args: Any, **kwargs: Any) -> Any:
        draft = object.__new__(type(self))
        vars(draft).update(vars(self))
        result = fit(draft, *args, **kwargs)
        self.__dict__ = vars(draft)
        return self if result is draft else result

    return cast(Method, fit_draft)


class _RoutingPickler(pickle.Pickler):
    """Routing refers back to its estimator, but only to name it in messages: keep the name."""

    def reducer_override(self, value: Any) -> Any:
        return (str, (type(value).__name__,)) if isinstance(value, Estimator) else NotImplemented


class Estimator(compat.BaseEstimator):
    """The base of every estimator. Its attributes are its pickle, so keep them plain."""

    n_features_in_: int
    feature_names_in_: Array

    def _learn_features(self, X: Any) -> Table:
        """Note the columns of the training data, and return it as a table."""
        table = as_table(X)
        self.n_features_in_ = table.shape[1]
        vars(self).pop("feature_names_in_", None)
        if (names := feature_names(table)) is not None:
            self.feature_names_in_ = names
        return table

    def _check_features(self, X: Any) -> Table:
        """``X`` as a table, if the estimator is fitted and ``X`` has the columns it saw."""
        fields = self.__dict__
        fitted_names = fields.get("feature_names_in_")
        if type(X) is np.ndarray and X.ndim == 2 and fitted_names is None:
            n_rows, n_columns = X.shape
            if n_rows and n_columns == fields.get("n_features_in_"):
                return X
        self._require_fitted()
        table = as_table(X)
        if fitted_names is not None or type(table) is not np.ndarray:
            require_same_names(fitted_names, feature_names(table), type(self).__name__)
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return table

    def _require_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise compat.NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )

    def __getstate__(self) -> dict[str, Any]:
        fields = dict(vars(self))
        if _ROUTING in fields:
            # As bytes it loads on a machine without scikit-learn, which has no use for it.
            _RoutingPickler(stream := io.BytesIO()).dump(fields[_ROUTING])
            fields[_ROUTING] = stream.getvalue()
        return stamp(fields)

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = unstamp(state)
        routing = fields.pop(_ROUTING, None)
        if routing is not None and compat.HAVE_SKLEARN:
            fields[_ROUTING] = pickle.loads(routing)
        vars(self).update(fields)


class Classifier(compat.ClassifierMixin, Estimator):
    """An estimator whose ``predict`` returns labels."""

    if TYPE_CHECKING:

        def predict(self, X: Any) -> Array: ...

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of ``predict(X)``. With several outputs, a row must have them all right."""
        predicted = np.asarray(self.predict(X))
        n_rows = len(predicted)
        labels = _as_columns_of(predicted, as_targets(y, n_rows))
        predicted = predicted.reshape(labels.shape)
        for column, example in zip(labels.T, predicted[0], strict=True):
            require_comparable(column, example)
        right = (predicted == labels).all(axis=1)
        return float(np.average(right, weights=as_sample_weight(sample_weight, n_rows)))


class Regressor(compat.RegressorMixin, Estimator):
    """An estimator whose ``predict`` returns numbers."""

    if TYPE_CHECKING:

        def predict(self, X: Any) -> Array: ...

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination of ``predict(X)``, averaged over the outputs."""
        predicted = np.asarray(self.predict(X))
        n_rows = len(predicted)
        weights = as_sample_weight(sample_weight, n_rows)
        responses = scoring.weighing(_as_columns_of(predicted, as_responses(y, n_rows)), weights)
        predicted = scoring.weighing(predicted.reshape(responses.shape), weights)
        units = scoring.units(responses)
        responses /= units
        squares = np.square(predicted / units - responses)
        return float(scoring.r2(np.average(squares, 0, weights), responses, weights).mean())


class Transformer(compat.TransformerMixin, Estimator):
    """An estimator with a ``transform``."""

    def _input_names(self, input_features: Any) -> Array:
        """The names of the input's columns, for ``get_feature_names_out(input_features)``."""
        self._require_fitted()
        fitted: Array | None = vars(self).get("feature_names_in_")
        if input_features is None:
            return numbered_names("x", self.n_features_in_) if fitted is None else fitted
        names = np.asarray(input_features, dtype=object)
        if fitted is not None and not np.array_equal(fitted, names):
            raise ValueError("input_features is not equal to feature_names_in_")
        if len(names) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(names)}"
            )
        return names


def numbered_names(prefix: str, count: int) -> Array:
    """Column names in scikit-learn's style: ``prefix0``, ``prefix1`` and so on."""
    return np.array([f"{prefix}{i}" for i in range(count)], dtype=object)


def _as_columns_of(predicted: Array, targets: Array) -> Array:
    if targets.size != predicted.size:
        raise ValueError(f"y has shape {targets.shape}, but the predictions {predicted.shape}")
    return targets.reshape(len(targets), -1)
