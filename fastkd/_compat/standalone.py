"""What the estimators need of scikit-learn's base classes, for when it is not installed."""

import inspect
from typing import Any, Self


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before ``fit``."""


class DataConversionWarning(UserWarning):
    """An input was reshaped to what the estimator expects."""


class EfficiencyWarning(UserWarning):
    """An input was in a form that takes extra work."""


class BaseEstimator:
    """Keeps each argument of ``__init__`` in an attribute of the same name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in sorted(_defaults(type(self)))}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments."""
        valid = sorted(_defaults(type(self)))
        for name in params:
            if name not in valid:
                raise ValueError(
                    f"Invalid parameter {name!r} for estimator {self}. "
                    f"Valid parameters are: {valid}."
                )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = _defaults(type(self))
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        raise ImportError("Estimator tags need scikit-learn")


class ClassifierMixin:
    """Marks a classifier."""


class RegressorMixin:
    """Marks a regressor."""


class OutlierMixin:
    """Marks a detector of outliers."""


class TransformerMixin:
    """Marks a transformer."""

    def fit_transform(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit to ``X``, then transform it."""
        return self.fit(X, y, **fit_params).transform(X)


def get_config() -> dict[str, Any]:
    """scikit-learn's global settings, of which there are none."""
    return {}


def _defaults(estimator_type: type) -> dict[str, Any]:
    parameters = inspect.signature(estimator_type).parameters
    return {name: parameter.default for name, parameter in parameters.items()}
