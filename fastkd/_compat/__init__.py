"""The base classes of scikit-learn where it is installed, and otherwise stand-ins for them."""

from contextlib import suppress
from typing import TYPE_CHECKING

from fastkd._compat.standalone import (
    BaseEstimator,
    ClassifierMixin,
    DataConversionWarning,
    EfficiencyWarning,
    NotFittedError,
    OutlierMixin,
    RegressorMixin,
    TransformerMixin,
    get_config,
)

if not TYPE_CHECKING:
    with suppress(ImportError):
        from sklearn import get_config
        from sklearn.base import (
            BaseEstimator,
            ClassifierMixin,
            OutlierMixin,
            RegressorMixin,
            TransformerMixin,
        )
        from sklearn.exceptions import DataConversionWarning, EfficiencyWarning, NotFittedError

HAVE_SKLEARN = BaseEstimator.__module__.startswith("sklearn.")

__all__ = [
    "HAVE_SKLEARN",
    "BaseEstimator",
    "ClassifierMixin",
    "DataConversionWarning",
    "EfficiencyWarning",
    "NotFittedError",
    "OutlierMixin",
    "RegressorMixin",
    "TransformerMixin",
    "get_config",
]
