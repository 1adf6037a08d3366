"""Exact k-nearest-neighbour search, classification and regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastkd._config import __version__ as __version__
from fastkd._config import show_config
from fastkd.search.kdtree import KDTree, cKDTree

if TYPE_CHECKING:
    from fastkd.learn.classification import KNeighborsClassifier, RadiusNeighborsClassifier
    from fastkd.learn.condensed import CondensedNearestNeighbors
    from fastkd.learn.cross_validation import KNeighborsClassifierCV, KNeighborsRegressorCV
    from fastkd.learn.dann import DANNClassifier
    from fastkd.learn.dann_subspace import DANNSubspace
    from fastkd.learn.edited import EditedNearestNeighbors
    from fastkd.learn.regression import KNeighborsRegressor, RadiusNeighborsRegressor
    from fastkd.learn.relieff import ReliefF
    from fastkd.learn.unsupervised import KNeighborsTransformer, NearestNeighbors
    from fastkd.learn.waknn import WAkNNClassifier

__all__ = [
    "CondensedNearestNeighbors",
    "DANNClassifier",
    "DANNSubspace",
    "EditedNearestNeighbors",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "ReliefF",
    "WAkNNClassifier",
    "cKDTree",
    "show_config",
]

# Estimators load on first use, because they import scikit-learn where it is installed.
_ESTIMATOR_MODULES = {
    "KNeighborsClassifier": "classification",
    "RadiusNeighborsClassifier": "classification",
    "CondensedNearestNeighbors": "condensed",
    "KNeighborsClassifierCV": "cross_validation",
    "KNeighborsRegressorCV": "cross_validation",
    "DANNClassifier": "dann",
    "DANNSubspace": "dann_subspace",
    "EditedNearestNeighbors": "edited",
    "KNeighborsRegressor": "regression",
    "RadiusNeighborsRegressor": "regression",
    "ReliefF": "relieff",
    "KNeighborsTransformer": "unsupervised",
    "NearestNeighbors": "unsupervised",
    "WAkNNClassifier": "waknn",
}


def __getattr__(name: str) -> Any:
    if name not in _ESTIMATOR_MODULES:
        raise AttributeError(f"module 'fastkd' has no attribute {name!r}")
    return getattr(import_module(f"fastkd.learn.{_ESTIMATOR_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
