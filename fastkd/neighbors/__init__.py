"""scikit-learn's interface: what replaces ``sklearn.neighbors``."""

from fastkd.neighbors._classification import KNeighborsClassifier, RadiusNeighborsClassifier
from fastkd.neighbors._cross_validation import KNeighborsClassifierCV, KNeighborsRegressorCV
from fastkd.neighbors._density import KernelDensity
from fastkd.neighbors._graphs import (
    kneighbors_graph,
    radius_neighbors_graph,
    sort_graph_by_row_values,
)
from fastkd.neighbors._imputation import KNNImputer
from fastkd.neighbors._outliers import LocalOutlierFactor
from fastkd.neighbors._regression import KNeighborsRegressor, RadiusNeighborsRegressor
from fastkd.neighbors._trees import BallTree, KDTree
from fastkd.neighbors._unsupervised import (
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsTransformer,
)

__all__ = [
    "BallTree",
    "KDTree",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "KernelDensity",
    "LocalOutlierFactor",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
    "sort_graph_by_row_values",
]
