"""scikit-learn's interface: what replaces ``sklearn.neighbors``."""

from fastkd.neighbors._classification import KNeighborsClassifier, RadiusNeighborsClassifier
from fastkd.neighbors._cross_validation import KNeighborsClassifierCV, KNeighborsRegressorCV
from fastkd.neighbors._imputation import KNNImputer
from fastkd.neighbors._regression import KNeighborsRegressor, RadiusNeighborsRegressor
from fastkd.neighbors._unsupervised import KNeighborsTransformer, NearestNeighbors

__all__ = [
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
]
