"""The one choice between scikit-learn's base classes and the stand-ins for them."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

HAVE_SKLEARN = find_spec("sklearn") is not None

if HAVE_SKLEARN and not TYPE_CHECKING:
    from sklearn import get_config
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
    from sklearn.exceptions import DataConversionWarning, NotFittedError
else:
    from fastkd.learn.standalone import (
        BaseEstimator,
        ClassifierMixin,
        DataConversionWarning,
        NotFittedError,
        RegressorMixin,
        TransformerMixin,
        get_config,
    )

__all__ = [
    "HAVE_SKLEARN",
    "BaseEstimator",
    "ClassifierMixin",
    "DataConversionWarning",
    "NotFittedError",
    "RegressorMixin",
    "TransformerMixin",
    "get_config",
]
